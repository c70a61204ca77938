// Package sqldb opens and migrates the database of a store, on SQLite or
// PostgreSQL, and holds each read and write to the rules of package sqlsafe. Any
// number of stores and processes may share one database.
//
// Statements are constants, with their values in $1, $2 and so on.
package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/grantwire/grantwire/envelope/sqlnonce"
	"github.com/grantwire/grantwire/sqlsafe"
)

// A DB is one store's connections to a database.
type DB struct {
	schema  Schema
	dialect sqlsafe.Dialect
	direct  *pgx.ConnConfig
	nonces  *sqlnonce.Store

	// Reads have connections of their own, so that a check waits for no write.
	reads, writes *sql.DB
	prepared      sync.Map // on SQLite, from a query to its *sql.Stmt; pgx has its own cache
}

// Dialect returns the kind of database.
func (db *DB) Dialect() sqlsafe.Dialect { return db.dialect }

// Nonces returns the database's table of spent nonces, which its stores share.
func (db *DB) Nonces() *sqlnonce.Store { return db.nonces }

// Direct returns how to reach PostgreSQL for LISTEN. It returns nil on SQLite, and
// behind a pooler.
func (db *DB) Direct() *pgx.ConnConfig { return db.direct }

// String keeps fmt from following pointers to a password.
func (db *DB) String() string { return "[" + string(db.dialect) + " database]" }

// Close waits for the calls in progress.
func (db *DB) Close() error { return errors.Join(db.reads.Close(), db.writes.Close()) }

// A Row is one row of a result. Scan returns [sql.ErrNoRows] if there is none.
type Row interface{ Scan(into ...any) error }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

// firstRow is like sql.Row, which only package sql can make.
type firstRow struct{ rows *sql.Rows }

func (r firstRow) Scan(into ...any) error {
	defer r.rows.Close()
	if !r.rows.Next() {
		return cmp.Or(r.rows.Err(), sql.ErrNoRows)
	}
	return cmp.Or(r.rows.Scan(into...), r.rows.Close())
}

// Query reads the first row of a SELECT without an OFFSET. It fails on a replica.
func (db *DB) Query(ctx context.Context, query string, args ...any) Row {
	rows, err := db.read(ctx, query, args)
	if err != nil {
		return failedRow{err}
	}
	return firstRow{rows}
}

// Collect is like [DB.Query], for every row.
func Collect[T any](ctx context.Context, db *DB, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.read(ctx, query, args)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

func (db *DB) read(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	query = db.dialect.OnPrimary(query)
	if db.dialect != sqlsafe.SQLite {
		return db.reads.QueryContext(ctx, query, args...)
	}
	statement, ok := db.prepared.Load(query)
	if !ok {
		fresh, err := db.reads.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if statement, ok = db.prepared.LoadOrStore(query, fresh); ok {
			_ = fresh.Close()
		}
	}
	return statement.(*sql.Stmt).QueryContext(ctx, args...)
}
