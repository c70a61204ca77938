// Package sqlsafe states the rules that every grantwire store asks of PostgreSQL
// and SQLite. It imports no driver.
//
// A store decides on authority, so a write that it has confirmed must survive a
// crash or a failover, and a read must see every such write. Behind a pooler such
// as PgBouncer, each transaction may reach another server with other defaults. So
// whatever can be asked for is asked for each time, by [Dialect.BeforeWrite] and
// [Dialect.OnPrimary], and [Dialect.Check] refuses the rest when a store opens.
package sqlsafe

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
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

const (
	readOnly   = `current_setting('transaction_read_only') = 'on'`
	usePrimary = "the connection is read-only; connect to the primary"
)

var badSettings = map[Dialect][]struct{ condition, advice string }{
	PostgreSQL: {
		{readOnly, usePrimary},
		{`current_setting('transaction_isolation') NOT LIKE 'read %'`,
			"set default_transaction_isolation to read committed, or concurrent calls will fail"},
	},
	SQLite: {
		{`SELECT file = '' FROM pragma_database_list WHERE name = 'main'`,
			"a database in memory forgets its records; use a file"},
		{`SELECT timeout <= 0 FROM pragma_busy_timeout`,
			"set busy_timeout in the connection string, or concurrent calls will fail"},
		// In DELETE mode a commit is the journal's removal, which only EXTRA syncs.
		{`SELECT journal_mode IN ('off', 'memory') OR journal_mode = 'delete' AND synchronous < 3
			FROM pragma_journal_mode, pragma_synchronous`,
			"set journal_mode to WAL in the connection string, or a loss of power can undo a write"},
		{`SELECT synchronous < 2 FROM pragma_synchronous`,
			"set synchronous to FULL in the connection string, or a loss of power can undo a write"},
	},
}

// Check refuses a database whose settings could lose a write or answer from old
// rows. The error says what to change.
func (d Dialect) Check(ctx context.Context, db *sql.DB) error {
	if badSettings[d] == nil {
		return fmt.Errorf("unknown dialect %q", string(d))
	}
	for _, setting := range badSettings[d] {
		bad, err := d.Numbers(ctx, db, `SELECT CASE WHEN (`+setting.condition+`) THEN 1 ELSE 0 END`)
		if err != nil {
			return err
		}
		if slices.Contains(bad, 1) {
			return errors.New(setting.advice)
		}
	}
	return nil
}

// BeforeWrite returns the statements that start every write, each with its
// semicolon. They take no arguments.
//
// On PostgreSQL, each later statement sees what was committed while it waited for
// a lock, the commit waits for the disk and for any synchronous replica, and a
// client that freezes loses its locks after five seconds. On SQLite, a commit
// flushes the drive's cache on macOS too.
func (d Dialect) BeforeWrite() string {
	if d == SQLite {
		return `PRAGMA fullfsync = ON; `
	}
	return `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
		SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
			CASE WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply')
			THEN set_config('synchronous_commit', 'on', true) END; `
}

// OnPrimary returns a SELECT that gives the rows of query, but fails on a replica,
// which may not have the latest revocation. The query must not have an OFFSET.
func (d Dialect) OnPrimary(query string) string {
	if d == SQLite {
		return query
	}
	// An OFFSET is evaluated even if there are no rows, and a cast that fails is
	// the only way for plain SQL to raise an error with a message.
	return query + ` OFFSET CAST(CASE WHEN ` + readOnly + ` THEN '` + usePrimary + `' ELSE '0' END AS BIGINT)`
}

// Numbers returns the one column of a query that has no arguments. It leaves no
// prepared statement behind, so it works through any pooler with any driver. Unless
// the query is from [Dialect.OnPrimary], a replica may answer.
func (d Dialect) Numbers(ctx context.Context, db *sql.DB, query string) ([]int64, error) {
	if d == SQLite {
		return scanNumbers(db.QueryContext(ctx, query))
	}
	// A transaction keeps the statement's whole life on one server connection.
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // it has only read
	statement, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	return scanNumbers(statement.QueryContext(ctx))
}

func scanNumbers(rows *sql.Rows, err error) (numbers []int64, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var n int64
		if err := rows.Scan(&n); err != nil {
			return nil, err
		}
		numbers = append(numbers, n)
	}
	return numbers, rows.Err()
}

// WhileLocked calls try until it fails for another reason than a lock that someone
// else holds, or succeeds. It gives up when ctx ends, or after ten seconds.
//
// SQLite's own wait, busy_timeout, cannot be interrupted, and does not cover a
// process that is switching a new file to WAL.
func WhileLocked(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		err := try()
		if !isLocked(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func isLocked(err error) bool {
	const lockNotAvailable = "55P03"
	var postgres interface{ SQLState() string }
	if errors.As(err, &postgres) {
		return postgres.SQLState() == lockNotAvailable
	}
	return err != nil && strings.Contains(err.Error(), "database is locked") // every driver passes this on
}
