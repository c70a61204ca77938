package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"github.com/grantwire/grantwire/envelope/sqlnonce"
	"github.com/grantwire/grantwire/sqlsafe"
	"github.com/grantwire/grantwire/weburl"
)

const connections = 8 // for reads, and as many for PostgreSQL's writes

// A mistyped URL must not pass for a path: errors and file names show those.
var serverSource = regexp.MustCompile(`(?i)://|^postgres(ql)?:|(^|\s)(host|dbname|user|password|service)\s*=`)

// IsURL reports whether [Open] takes source for a server's, and not for a path.
func IsURL(source string) bool { return serverSource.MatchString(source) }

// Open opens a postgres:// URL, or the path of a SQLite file, which it creates
// for its owner only. It brings the schema's tables up to date, and refuses a
// database from a newer release untouched.
func Open(ctx context.Context, source string, schema Schema) (*DB, error) {
	db := &DB{schema: schema}
	var err error
	if IsURL(source) {
		err = db.connectPostgreSQL(ctx, source)
	} else {
		err = db.connectSQLite(source)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	err = sqlsafe.WhileLocked(ctx, func() error { return db.prepare(ctx) })
	if err == nil {
		db.nonces, err = sqlnonce.Open(ctx, db.writes, sqlnonce.Config{Dialect: db.dialect})
	}
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return db, nil
}

func (db *DB) prepare(ctx context.Context) error {
	if err := db.migrate(ctx); err != nil {
		return err
	}
	if db.dialect == sqlsafe.SQLite { // only now, since it changes the file
		if _, err := db.writes.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}
	return db.dialect.Check(ctx, db.writes)
}

func (db *DB) connectPostgreSQL(ctx context.Context, source string) error {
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
	// A pool would keep a connection to a replica, on which every call fails.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	pooled, err := isPooled(ctx, config)
	if err != nil {
		return err
	}
	// A pooler gives each transaction another server connection, which has neither
	// this client's named statements nor its LISTEN.
	if pooled {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		db.direct = config
	}
	db.dialect = sqlsafe.PostgreSQL
	db.reads, db.writes = pool(stdlib.OpenDB(*config), connections), pool(stdlib.OpenDB(*config), connections)
	return nil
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
		if next.Host == last.Host && (next.TLSConfig == nil) != (last.TLSConfig == nil) &&
			!weburl.IsLoopback(next.Host) {
			return true
		}
		last = next
	}
	return false
}

func (db *DB) connectSQLite(path string) error {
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
		RawQuery: "mode=rw&_txlock=immediate&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)",
	}
	reads, err := sqlite.NewConnector(name.String() + "&_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	// A write waits in sqlsafe.WhileLocked, where its context can end the wait.
	writes, err := sqlite.NewConnector(name.String() + "&_pragma=busy_timeout(50)")
	if err != nil {
		return err
	}
	db.dialect = sqlsafe.SQLite
	db.reads, db.writes = pool(sql.OpenDB(reads), connections), pool(sql.OpenDB(writes), 1)
	return nil
}

func pool(db *sql.DB, size int) *sql.DB {
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}
