// Package sqlstore is the account service's store, on SQLite or PostgreSQL. It
// is the only package of this module that imports a database driver.
//
// A write locks its session's row first, and reads the rest only then. Writes
// that depend on more than one session, such as on a cap or a membership, take
// one lock for the whole store before that. On SQLite every write has both.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

// A Store is an [accounts.Store]. For signed requests it is also an
// [envelope.Keys] and an [envelope.NonceStore]. Any number of processes may open
// the same database.
type Store struct {
	// Reads have connections of their own, so the live check waits for no write.
	reads, writes *sql.DB
	dialect       dialect
	liveCheck     *sql.Stmt // nil unless the dialect prepares
	nonces        *sqlnonce.Store
	locks         memberLocks
	watchers      watchers
}

var _ accounts.Store = (*Store)(nil)

// A dialect is all that differs once a database is open.
type dialect struct {
	nonces    sqlnonce.Dialect
	isolation sql.IsolationLevel
	begin     string // runs first in each write
	prepares  bool   // whether prepared statements work
	lockStore string
	notify    string // tells other processes of a change; $1 is the payload

	lockRows, skipLocked string // each ends a SELECT
}

// Open opens a postgres:// URL, or the path of a SQLite file, which it creates
// for its owner only. It brings the tables up to date, and refuses a database
// from a newer release untouched.
func Open(ctx context.Context, source string) (*Store, error) {
	s := new(Store)
	if err := s.open(ctx, source); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, source string) (err error) {
	if IsURL(source) {
		err = s.openPostgreSQL(ctx, source)
	} else {
		err = s.openSQLite(ctx, source)
	}
	if err != nil {
		return err
	}
	if s.dialect.prepares {
		if s.liveCheck, err = s.reads.PrepareContext(ctx, liveCheck); err != nil {
			return err
		}
	}
	s.nonces, err = sqlnonce.Open(ctx, s.writes, sqlnonce.Config{Dialect: s.dialect.nonces})
	return err
}

// String keeps fmt from following the store's pointers to a password.
func (s *Store) String() string { return "[" + string(s.dialect.nonces) + " store]" }

// Close waits for the calls in progress.
func (s *Store) Close() error {
	if s.reads == nil {
		return nil
	}
	s.watchers.close()
	return errors.Join(s.reads.Close(), s.writes.Close())
}

// Ping implements [accounts.Store]. It commits a row that it has deleted again.
func (s *Store) Ping(ctx context.Context) error {
	return s.write(ctx, operator, func(t *tx) {
		t.exec(`INSERT INTO grantwire_sessions (id, team, owner, token_hash, consent, version, seen_at) VALUES ('', '', '', '', FALSE, 0, 0)`)
		t.exec(`DELETE FROM grantwire_sessions WHERE id = ''`)
	})
}

// Spend implements [envelope.NonceStore].
func (s *Store) Spend(ctx context.Context, claim envelope.Claim) error {
	return s.locks.with(ctx, team.MemberAt(claim.Address), func() error { return s.nonces.Spend(ctx, claim) })
}

// A tx keeps its first error and skips what follows, so that a write reads as
// its statements and rules. Nothing commits once err is set.
type tx struct {
	ctx context.Context
	sql *sql.Tx
	dialect
	err error

	changed *controlproto.SessionID // whose watchers to signal; the zero id is every session
}

func (t *tx) signal(session controlproto.SessionID) {
	if t.err == nil {
		t.changed = &session
	}
}

// write runs do in one transaction, under the lock of the member that it is for.
func (s *Store) write(ctx context.Context, member team.Member, do func(*tx)) error {
	return s.locks.with(ctx, member, func() error {
		open, err := s.writes.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.isolation})
		if err != nil {
			return err
		}
		defer open.Rollback() //nolint:errcheck // does nothing after Commit
		t := &tx{ctx: ctx, sql: open, dialect: s.dialect}
		t.exec(t.begin)
		if do(t); t.changed != nil {
			t.exec(t.notify, s.watchers.payload(*t.changed))
			defer s.watchers.signal(*t.changed) // even a commit that fails may have taken effect
		}
		if t.err != nil {
			return t.err
		}
		return open.Commit()
	})
}

// operator is whose lock a write takes when no member asked for it.
var operator team.Member

func (t *tx) exec(statement string, args ...any) {
	if t.err == nil && statement != "" {
		_, t.err = t.sql.ExecContext(t.ctx, statement, args...)
	}
}

// row is database/sql's, or what stands in for it after an error.
type row interface{ Scan(into ...any) error }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

func (t *tx) query(statement string, args ...any) row {
	if t.err != nil {
		return failedRow{t.err}
	}
	return t.sql.QueryRowContext(t.ctx, statement, args...)
}

func (t *tx) count(from string, args ...any) (n int) {
	t.err = t.query(`SELECT count(*) FROM `+from, args...).Scan(&n)
	return n
}

func (t *tx) require(holds bool, otherwise team.Refusal) {
	if t.err == nil && !holds {
		t.err = otherwise
	}
}

// missing turns a missing row into a refusal.
func missing(err error, refusal team.Refusal) error {
	if errors.Is(err, sql.ErrNoRows) {
		return refusal
	}
	return err
}

func collect[T any](ctx context.Context, db *sql.DB, scan func(row) (T, error), query string, args ...any) (all []T, _ error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}
