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

// The dialects. PostgreSQL must be the primary, at its default isolation level.
// SQLite must be a file, with busy_timeout and journal_mode=WAL in its connection
// string; without WAL it needs synchronous=EXTRA.
const (
	PostgreSQL Dialect = "postgresql"
	SQLite     Dialect = "sqlite"
)

// Without IF NOT EXISTS, so that a table that was emptied is not taken for new.
var schema = []string{
	`CREATE TABLE grantwire_nonces (
		sender TEXT NOT NULL, nonce TEXT NOT NULL, unix_time BIGINT NOT NULL, PRIMARY KEY (sender, nonce))`,
	`CREATE INDEX grantwire_nonces_by_time ON grantwire_nonces (unix_time, sender)`,
	`INSERT INTO grantwire_nonces VALUES ('', '', 0)`,
}

type dialect struct {
	statements
	objection string // selects what is wrong with the settings, or ''
	exists    string // selects whether there is a table
	writers   int    // at a time, in one process
}

var dialects = map[Dialect]*dialect{
	PostgreSQL: {
		statements: newStatements(replan, durable, `FOR UPDATE SKIP LOCKED`),
		exists:     `SELECT to_regclass('grantwire_nonces') IS NOT NULL`,
		writers:    16, // database/sql has no limit of its own, and the server has
		objection: `SELECT CASE
			WHEN current_setting('transaction_read_only') = 'on' THEN 'the connection is read-only; connect to the primary'
			WHEN current_setting('transaction_isolation') NOT LIKE 'read %'
				THEN 'set default_transaction_isolation to read committed, or concurrent writes will fail'
			ELSE '' END`,
	},
	SQLite: {
		statements: newStatements("", "", ""),
		exists:     `SELECT count(*) > 0 FROM pragma_table_info('grantwire_nonces')`,
		writers:    1,
		// In DELETE mode a commit is the journal's removal, which only EXTRA syncs.
		objection: `SELECT CASE
			WHEN file = '' THEN 'a database in memory forgets its nonces; use a file, or envelope.MemoryStore'
			WHEN timeout <= 0 THEN 'set busy_timeout in the connection string, or concurrent writes will fail'
			WHEN journal_mode IN ('off', 'memory') OR journal_mode = 'delete' AND synchronous < 3
				THEN 'set journal_mode to WAL in the connection string, or a loss of power allows a replay'
			WHEN synchronous < 2 THEN 'set synchronous to FULL in the connection string, or a loss of power allows a replay'
			ELSE '' END
			FROM pragma_database_list, pragma_busy_timeout, pragma_journal_mode, pragma_synchronous WHERE name = 'main'`,
	},
}

// Conditions for PostgreSQL that are always true, and are there for their effect.
const (
	// A plan that was cached while the table was small reads all of it in a burst.
	// This makes such a plan look too dear to keep; one made for $1 drops the count.
	replan = `AND ($1 IS NOT NULL OR (SELECT count(*) FROM generate_series(1, 1000000)) > 0)`

	// A nonce must be on disk before its request runs, whatever the default.
	durable = `AND CASE WHEN current_setting('synchronous_commit') = 'off'
		THEN set_config('synchronous_commit', 'on', true) = 'on' ELSE true END`
)

type statements struct{ raise, sweep, insert, read string }

func newStatements(always, onInsert, locking string) statements {
	const (
		clockRow = `sender = '' AND nonce = ''`
		clock    = `(SELECT unix_time FROM grantwire_nonces WHERE ` + clockRow + `)`
	)
	return statements{
		raise: fmt.Sprintf(`UPDATE grantwire_nonces SET unix_time = $1 WHERE %s AND unix_time < $1 %s`, clockRow, always),
		sweep: fmt.Sprintf(`DELETE FROM grantwire_nonces WHERE (sender, nonce) IN (
			SELECT sender, nonce FROM grantwire_nonces WHERE unix_time < %s - $1 %s ORDER BY unix_time LIMIT %d %s)`,
			clock, always, sweepBatch, locking),
		insert: fmt.Sprintf(`INSERT INTO grantwire_nonces
			SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS BIGINT)
			WHERE $3 >= %s - %d AND (SELECT count(*) FROM grantwire_nonces WHERE unix_time = $3 AND sender = $1) < $4 %s %s
			ON CONFLICT DO NOTHING`, clock, envelope.MaxSkew, always, onInsert),
		read: fmt.Sprintf(`SELECT %s, EXISTS (SELECT 1 FROM grantwire_nonces WHERE sender = $1 AND nonce = $2) WHERE true %s`, clock, always),
	}
}

func (d *dialect) prepare(ctx context.Context, db *sql.DB) error {
	var objection string
	if err := db.QueryRowContext(ctx, d.objection).Scan(&objection); err != nil {
		return err
	}
	if objection != "" {
		return errors.New(objection)
	}
	// A table that cannot be read is not a missing one: PostgreSQL could make a
	// second, earlier on the search path, and so hide the history.
	var exists bool
	if err := db.QueryRowContext(ctx, d.exists).Scan(&exists); err != nil {
		return err
	}
	var failure error
	if !exists {
		failure = create(ctx, db) // harmless if another process was first
	}
	if _, _, err := d.lookUp(ctx, db, "", ""); err != nil {
		return errors.Join(err, failure)
	}
	return nil
}

func create(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	for _, statement := range schema {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}

var errEmptied = errors.New("the table has lost its clock row, and perhaps its nonces; " +
	"stop its verifiers, wait ten minutes, then drop it")

// lookUp returns the table's clock, and whether it has a record.
func (d *dialect) lookUp(ctx context.Context, db *sql.DB, sender, nonce string) (now envelope.UnixTime, exists bool, err error) {
	var row sql.NullInt64
	if err = db.QueryRowContext(ctx, d.read, sender, nonce).Scan(&row, &exists); err == nil && !row.Valid {
		err = errEmptied
	}
	return envelope.UnixTime(row.Int64), exists, err
}
