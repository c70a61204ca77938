package sqlnonce

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/envelope"
)

// A Dialect names a kind of database.
type Dialect string

// The dialects. A SQLite database must be a file, opened with a busy_timeout
// and with synchronous at FULL, which is SQLite's default.
const (
	PostgreSQL Dialect = "postgresql"
	SQLite     Dialect = "sqlite"
)

// The row whose sender is empty holds the clock.
const (
	clock      = `(SELECT unix_time FROM grantwire_nonces WHERE sender = '' AND nonce = '')`
	raiseClock = `UPDATE grantwire_nonces SET unix_time = $1 WHERE sender = '' AND nonce = '' AND unix_time < $1`
	readBack   = `SELECT ` + clock + `, EXISTS (SELECT 1 FROM grantwire_nonces WHERE sender = $1 AND nonce = $2)`
)

var schema = []string{
	`CREATE TABLE IF NOT EXISTS grantwire_nonces (
		sender TEXT NOT NULL, nonce TEXT NOT NULL, unix_time BIGINT NOT NULL, PRIMARY KEY (sender, nonce))`,
	`CREATE INDEX IF NOT EXISTS grantwire_nonces_by_time ON grantwire_nonces (unix_time, sender)`,
	`INSERT INTO grantwire_nonces VALUES ('', '', 0) ON CONFLICT DO NOTHING`,
}

type dialect struct {
	insert, sweep string
	writers       int // at a time, in one process
	prepare       func(context.Context, *sql.DB) error
}

var dialects = map[Dialect]*dialect{
	PostgreSQL: {
		// A nonce must be on disk before its request runs, whatever the default.
		insert: insert(`AND CASE WHEN current_setting('synchronous_commit') = 'off'
			THEN set_config('synchronous_commit', 'on', true) = 'on' ELSE true END`),
		sweep:   sweep(`FOR UPDATE SKIP LOCKED`),
		writers: 16, // database/sql has no limit of its own, and the server has
		prepare: preparePostgreSQL,
	},
	SQLite: {insert: insert(""), sweep: sweep(""), writers: 1, prepare: prepareSQLite},
}

func insert(condition string) string {
	return fmt.Sprintf(`INSERT INTO grantwire_nonces
		SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS BIGINT)
		WHERE $3 >= %s - %d AND (SELECT count(*) FROM grantwire_nonces WHERE unix_time = $3 AND sender = $1) < $4 %s
		ON CONFLICT DO NOTHING`, clock, envelope.MaxSkew, condition)
}

func sweep(locking string) string {
	return fmt.Sprintf(`DELETE FROM grantwire_nonces WHERE (sender, nonce) IN (
		SELECT sender, nonce FROM grantwire_nonces WHERE unix_time < %s - %d ORDER BY unix_time LIMIT %d %s)`,
		clock, envelope.MaxSkew, sweepBatch, locking)
}

func preparePostgreSQL(ctx context.Context, db *sql.DB) error {
	// IF NOT EXISTS is not safe against a second process doing the same.
	return create(ctx, db, `SELECT pg_advisory_xact_lock(hashtext('grantwire_nonces'))`)
}

func prepareSQLite(ctx context.Context, db *sql.DB) error {
	var inFile, waits, durable bool
	err := db.QueryRowContext(ctx, `SELECT file <> '', timeout > 0, synchronous >= 2
		FROM pragma_database_list, pragma_busy_timeout, pragma_synchronous WHERE name = 'main'`).Scan(&inFile, &waits, &durable)
	switch {
	case err != nil:
		return err
	case !inFile:
		return errors.New("a database in memory forgets its nonces; use a file, or envelope.MemoryStore")
	case !waits:
		return errors.New("set busy_timeout in the connection string, or concurrent writes will fail")
	case !durable:
		return errors.New("set synchronous to FULL in the connection string, or a loss of power allows a replay")
	}
	return create(ctx, db)
}

func create(ctx context.Context, db *sql.DB, first ...string) error {
	// With the table in place, the database's user needs no right to make one.
	var now int64
	if db.QueryRowContext(ctx, `SELECT `+clock).Scan(&now) == nil {
		return nil
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	for _, statement := range append(first, schema...) {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}
