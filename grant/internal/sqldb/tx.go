package sqldb

import (
	"context"
	"database/sql"

	"github.com/grantwire/grantwire/sqlsafe"
)

// A Tx keeps its first error and skips what follows, so that a write reads as its
// statements and rules. Nothing commits once Err is set.
type Tx struct {
	Err error

	ctx  context.Context
	open *sql.Tx
	db   *DB
}

// Write runs do once, in a transaction that is on disk when Write returns nil. On
// SQLite, writes run one at a time. On PostgreSQL, do takes the locks that it needs.
func (db *DB) Write(ctx context.Context, do func(*Tx)) error {
	t := &Tx{ctx: ctx, db: db}
	err := sqlsafe.WhileLocked(ctx, func() (err error) {
		t.open, err = db.writes.BeginTx(ctx, nil)
		return err
	})
	if err != nil {
		return err
	}
	defer t.open.Rollback() //nolint:errcheck // does nothing after Commit
	t.Exec(db.dialect.BeforeWrite())
	if do(t); t.Err != nil {
		return t.Err
	}
	return t.open.Commit()
}

// Exec runs a statement, and returns how many rows it changed.
func (t *Tx) Exec(statement string, args ...any) (rows int64) {
	if t.Err != nil {
		return 0
	}
	var result sql.Result
	if result, t.Err = t.open.ExecContext(t.ctx, statement, args...); t.Err == nil {
		rows, t.Err = result.RowsAffected()
	}
	return rows
}

// Query returns a statement's first row. Assign the result of its Scan to Err.
func (t *Tx) Query(statement string, args ...any) Row {
	if t.Err != nil {
		return failedRow{t.Err}
	}
	return t.open.QueryRowContext(t.ctx, statement, args...)
}

// Count counts rows; from is a table and its WHERE clause.
func (t *Tx) Count(from string, args ...any) (n int) {
	t.Err = t.Query(`SELECT count(*) FROM `+from, args...).Scan(&n)
	return n
}

// Require fails the transaction with otherwise, unless holds is true.
func (t *Tx) Require(holds bool, otherwise error) {
	if t.Err == nil && !holds {
		t.Err = otherwise
	}
}

// LockStore waits for the lock that [Schema.Lock] names. Take it before any row's.
func (t *Tx) LockStore() {
	if t.db.dialect == sqlsafe.PostgreSQL {
		t.Exec(`SELECT pg_advisory_xact_lock(hashtext($1))`, t.db.schema.Lock)
	}
}

// ForUpdate returns the end of a SELECT that locks its rows.
func (t *Tx) ForUpdate() string { return t.onPostgreSQL(` FOR UPDATE`) }

// SkipLocked is like ForUpdate, but leaves out the rows that others have locked.
func (t *Tx) SkipLocked() string { return t.onPostgreSQL(` FOR UPDATE SKIP LOCKED`) }

func (t *Tx) onPostgreSQL(clause string) string {
	if t.db.dialect == sqlsafe.PostgreSQL {
		return clause
	}
	return ""
}
