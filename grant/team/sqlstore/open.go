package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/grantwire/grantwire/envelope/sqlnonce"
	"github.com/grantwire/grantwire/weburl"
)

const connections = 8 // for reads, and as many for PostgreSQL's writes

// ErrNewerRelease is the refusal of a database that a newer release has migrated.
var ErrNewerRelease = errors.New("it is from a newer release; upgrade this program")

// A mistyped URL must not pass for a path: errors and file names show those.
var serverSource = regexp.MustCompile(`(?i)://|^postgres(ql)?:|(^|\s)(host|dbname|user|password|service)\s*=`)

// IsURL reports whether [Open] takes source for a server's, and not for a path.
func IsURL(source string) bool { return serverSource.MatchString(source) }

func (s *Store) openPostgreSQL(ctx context.Context, source string) error {
	config, err := pgx.ParseConfig(source)
	if err != nil { // it may quote the password
		return errors.New("want a path, or a URL like postgres://user@host:5432/name?sslmode=verify-full")
	}
	if mayFallBack(&config.Config) {
		return errors.New("off loopback, set sslmode: verify-full, or disable on a network that you trust")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	// A replica may not have a member's removal yet, and a pool would keep it.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	s.dialect = dialect{
		nonces:    sqlnonce.PostgreSQL,
		isolation: sql.LevelReadCommitted, // each statement must see what was committed while it waited for a lock
		// A withdrawal must be on disk before it is confirmed, whatever the
		// default, and an instance that freezes must not keep its locks.
		begin: `SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
			CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		lockStore:  `SELECT pg_advisory_xact_lock(hashtext('grantwire_sessions'))`,
		notify:     `SELECT pg_notify('` + channel + `', $1)`,
		lockRows:   ` FOR UPDATE`,
		skipLocked: ` FOR UPDATE SKIP LOCKED`,
	}
	pooled, err := isPooled(ctx, config)
	if err != nil {
		return err
	}
	// A pooler gives each transaction another server connection, which has neither
	// this client's named statements nor its LISTEN.
	if s.dialect.prepares = !pooled; pooled {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		s.watchers.listenTo(config)
	}
	s.reads, s.writes = pool(stdlib.OpenDB(*config), connections), pool(stdlib.OpenDB(*config), connections)
	return s.migrate(ctx)
}

// isPooled relies on a pooler, such as PgBouncer, making up the process id that
// it gives a client.
func isPooled(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	var backend uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&backend)
	return backend != conn.PgConn().PID(), err
}

// mayFallBack spots pgx's default, which tries TLS and then goes without. Whoever
// is on that network could then read the password, and change the members.
func mayFallBack(config *pgconn.Config) bool {
	last := &pgconn.FallbackConfig{Host: config.Host, TLSConfig: config.TLSConfig}
	for _, next := range config.Fallbacks {
		if next.Host == last.Host && (next.TLSConfig == nil) != (last.TLSConfig == nil) && !weburl.IsLoopback(next.Host) {
			return true
		}
		last = next
	}
	return false
}

func (s *Store) openSQLite(ctx context.Context, path string) error {
	if path == "" {
		return errors.New("its path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if path, err = createPrivate(path); err != nil {
		return err
	}
	name := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)" +
			"&_pragma=fullfsync(ON)", // on macOS, fsync leaves the data in the drive's cache
	}
	connector, err := sqlite.NewConnector(name.String())
	if err != nil {
		return err
	}
	s.dialect = dialect{nonces: sqlnonce.SQLite, prepares: true}
	s.reads, s.writes = pool(sql.OpenDB(connector), connections), pool(sql.OpenDB(connector), 1)
	if err := s.migrate(ctx); err != nil {
		return err
	}
	// This comes last since it changes the file. It does not wait for a lock.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		_, err := s.writes.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		if cause, ok := errors.AsType[*sqlite.Error](err); !ok || cause.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

func pool(db *sql.DB, size int) *sql.DB {
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// A file that has been released never changes. Add another.
//
//go:embed migrations/*.sql
var migrations embed.FS

const readVersion = `SELECT coalesce(max(version), 0) FROM grantwire_migrations`

// migrate checks the version and applies what is missing in one transaction, so
// instances that start together run one at a time, and a refusal changes nothing.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version int
	// With the tables in place, the database's user needs no right to make one.
	if s.writes.QueryRowContext(ctx, readVersion).Scan(&version) == nil && version == len(files) {
		return nil
	}
	return s.write(ctx, operator, func(t *tx) {
		t.exec(t.lockStore)
		t.exec(`CREATE TABLE IF NOT EXISTS grantwire_migrations (version INTEGER NOT NULL PRIMARY KEY)`)
		if t.err = t.query(readVersion).Scan(&version); version > len(files) {
			t.err = ErrNewerRelease
		}
		for ; t.err == nil && version < len(files); version++ {
			var script []byte
			script, t.err = migrations.ReadFile(files[version])
			t.exec(string(script))
			t.exec(`INSERT INTO grantwire_migrations VALUES ($1)`, version+1)
		}
	})
}
