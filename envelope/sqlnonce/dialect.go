package sqlnonce

import (
	"context"
	"database/sql"
	"errors"
	"strings"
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

type dialect struct {
	// number evaluates an expression whose value is small and not negative.
	number func(ctx context.Context, db *sql.DB, expression string) (int64, error)

	isDuplicate func(error) bool // reports whether the primary key refused a row

	allNew     string // a condition on an INSERT, where the primary key is not enough
	durable    string // goes before each write, in the same call
	insert     string // wraps the rest of an INSERT (1), given its oldest time (2) and its size (3); see [table.insert]
	rowKey     string // the cheapest columns that name a row
	skipLocked string // keeps two sweeps off the same rows
	hasTable   string // an expression: 1 or 0
	keyColumns string // a query for the name of each column of the primary key
	badSetting []badSetting
}

type badSetting struct{ condition, cure string }

var dialects = map[Dialect]*dialect{
	PostgreSQL: {
		// pgx makes a named prepared statement of every query, which fails through
		// PgBouncer in transaction mode. It sends an Exec without arguments as plain
		// text, so the answer comes as a count of rows.
		number: func(ctx context.Context, db *sql.DB, expression string) (int64, error) {
			return exec(ctx, db, `SELECT FROM generate_series(1, (`+expression+`))`)
		},
		isDuplicate: func(err error) bool { // another process was inserting it
			var state interface{ SQLState() string }
			return errors.As(err, &state) && state.SQLState() == "23505"
		},
		// The server logs each violation of a key, so replays could fill its disk.
		allNew: `AND NOT EXISTS (SELECT 1 FROM claims GROUP BY s, n HAVING count(*) + ` + copies + ` > 1)`,
		durable: `SELECT set_config('synchronous_commit', 'on', true)
			WHERE current_setting('synchronous_commit') NOT IN ('on', 'remote_apply'); `,
		// The second statement takes a new snapshot. Only its count of rows comes back.
		insert: `, inserted AS (INSERT %[1]s RETURNING 1) SELECT set_config('grantwire.inserted', count(*)::text, true) FROM inserted;
			SELECT FROM generate_series(1, CASE WHEN current_setting('grantwire.inserted') <> '%[3]d' THEN 0
				WHEN %[2]d >= ` + cutoff + ` THEN %[3]d ELSE %[3]d + 1 END)`,
		rowKey:     `sender, nonce`,
		skipLocked: `FOR UPDATE SKIP LOCKED`,
		hasTable:   `SELECT count(to_regclass('grantwire_nonces'))`,
		keyColumns: `SELECT attname AS name FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
			WHERE conrelid = to_regclass('grantwire_nonces') AND contype = 'p'`,
		badSetting: []badSetting{
			{`current_setting('transaction_read_only') = 'on'`, "the connection is read-only; connect to the primary"},
			{`current_setting('transaction_isolation') NOT LIKE 'read %'`,
				"set default_transaction_isolation to read committed, or concurrent writes will fail"},
		},
	},
	SQLite: {
		number: func(ctx context.Context, db *sql.DB, expression string) (n int64, err error) {
			err = db.QueryRowContext(ctx, `SELECT (`+expression+`)`).Scan(&n)
			return n, err
		},
		isDuplicate: func(err error) bool { return strings.Contains(err.Error(), "UNIQUE constraint failed") },
		// On macOS, a plain fsync leaves the data in the drive's cache.
		durable:    `PRAGMA fullfsync = ON; `,
		insert:     ` INSERT OR ABORT %[1]s`,
		rowKey:     `rowid`,
		hasTable:   `SELECT count(*) > 0 FROM pragma_table_info('grantwire_nonces')`,
		keyColumns: `SELECT lower(name) AS name FROM pragma_table_info('grantwire_nonces') WHERE pk > 0`,
		badSetting: []badSetting{
			{`SELECT file = '' FROM pragma_database_list WHERE name = 'main'`, "a database in memory forgets its nonces; use a file"},
			{`SELECT timeout <= 0 FROM pragma_busy_timeout`, "set busy_timeout in the connection string, or concurrent writes will fail"},
			// In DELETE mode a commit is the journal's removal, which only EXTRA syncs.
			{`SELECT journal_mode IN ('off', 'memory') OR journal_mode = 'delete' AND synchronous < 3
				FROM pragma_journal_mode, pragma_synchronous`,
				"set journal_mode to WAL in the connection string, or a loss of power allows a replay"},
			{`SELECT synchronous < 2 FROM pragma_synchronous`,
				"set synchronous to FULL in the connection string, or a loss of power allows a replay"},
		},
	},
}

func exec(ctx context.Context, db *sql.DB, statement string) (rows int64, err error) {
	result, err := db.ExecContext(ctx, statement)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
