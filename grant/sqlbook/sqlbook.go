// Package sqlbook keeps a book's grants and its requests for approval in a database, so
// that they survive a restart. SQLite serves one machine with no set-up. PostgreSQL
// serves replicas, also through PgBouncer in transaction mode.
//
// Every process that opens a database has the same book: any of them mints, lists and
// revokes for all. Nothing is cached, so a revocation holds for each request that starts
// after it returns. While the database cannot answer, calls fail with
// [grant.ErrUnavailable], and they work again once it is back. Each replica judges expiry
// by its own wall clock, so keep the clocks in step.
//
// Give each service a database of its own, since a bearer works wherever its role's name
// is declared. The tables' names start with grantwire_, so they can stand beside your own,
// and the account service can use the same database.
//
// # What is stored
//
// A grant has the SHA-256 of its bearer, its label or subject, and its role's name. So a
// deploy can change a role's rules, and a grant whose role is gone is refused. A grant's
// row is deleted by a mint that comes a day or more after its expiry.
//
// A request has the call's arguments, its signed decisions and its result, for as long as
// the queue's Config says. Whoever can read the database can read those. Whoever can write
// to it can give themselves a grant or revive a spent yes, but cannot sign a new one.
//
// The format is version 1, which the table grantwire_book_migrations records. Later
// releases open it, and [Open] refuses a later version without touching it.
//
// # Restoring a backup
//
// A backup does not know of what happened after it. Restoring one revives each grant that
// was revoked since, and each yes that was spent since, until their own expiry. A failover
// to an asynchronous replica does the same. So before clients can connect again, run this
// against any replica:
//
//	grantwire mcp revoke-all HOST
//
// It ends every grant, and with them their requests.
package sqlbook

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
)

const (
	// A database that hangs must give an error, as one that is down does.
	readTimeout  = 5 * time.Second
	writeTimeout = 15 * time.Second

	batch = "500" // rows that one statement prunes, so that it holds its locks briefly
)

//go:embed migrations/*.sql
var migrations embed.FS

var schema = sqldb.Schema{Migrations: migrations, VersionTable: "grantwire_book_migrations", Lock: "grantwire_book"}

// ErrNewerRelease is the refusal of a database that a newer release has upgraded.
var ErrNewerRelease = sqldb.ErrNewerRelease

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	db *sqldb.DB
	id string
}

// Open opens a postgres:// URL, or the path of a SQLite file, which it creates for its
// owner only. It makes or upgrades the tables, and refuses a database whose settings could
// lose a write. No error repeats a URL, which may hold a password.
func Open(ctx context.Context, source string) (*DB, error) {
	opened, err := sqldb.Open(ctx, source, schema)
	if err != nil {
		return nil, err
	}
	db := &DB{db: opened}
	err = db.write(ctx, func(t *sqldb.Tx) {
		t.Exec(`UPDATE grantwire_book SET id = $1 WHERE id = ''`, rand.Text())
		t.Err = t.Query(`SELECT id FROM grantwire_book`).Scan(&db.id)
	})
	if err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return db, nil
}

// Grants returns the store for [grant.Config].
func (db *DB) Grants() grant.Store { return grants{db} }

// Requests returns the store for [approvals.Config].
func (db *DB) Requests() approvals.Store { return requests{db} }

// ID returns a random name that the database got when it was first opened, for the Config
// of package approvalhttp. It is no secret.
func (db *DB) ID() string { return db.id }

// Nonces returns the store for the Config of package approvalhttp, with which a signed
// request is accepted once, whichever replica gets it.
func (db *DB) Nonces() envelope.NonceStore { return db.db.Nonces() }

// Close waits for the calls in progress, and ends no grant.
func (db *DB) Close() error { return db.db.Close() }

// String keeps fmt from following pointers to a password.
func (db *DB) String() string { return db.db.String() }

func (db *DB) write(ctx context.Context, do func(*sqldb.Tx)) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return db.db.Write(ctx, do)
}

func read[T any](ctx context.Context, db *DB, scan func(sqldb.Row) (T, error), query string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return sqldb.Collect(ctx, db.db, scan, query, args...)
}

// only returns the row that a query found, or unknown.
func only[T any](rows []T, err, unknown error) (none T, _ error) {
	switch {
	case err != nil:
		return none, err
	case len(rows) == 0:
		return none, unknown
	}
	return rows[0], nil
}

func nullableTime(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

func timeOrZero(microseconds sql.NullInt64) time.Time {
	if !microseconds.Valid {
		return time.Time{}
	}
	return time.UnixMicro(microseconds.Int64)
}
