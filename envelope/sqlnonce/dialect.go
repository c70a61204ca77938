package sqlnonce

import (
	"errors"
	"strings"

	"github.com/grantwire/grantwire/sqlsafe"
)

// A Dialect names a kind of database.
type Dialect = sqlsafe.Dialect

// The dialects. Package [sqlsafe] has the settings that each needs.
const (
	PostgreSQL = sqlsafe.PostgreSQL
	SQLite     = sqlsafe.SQLite
)

type dialect struct {
	isDuplicate func(error) bool // reports whether the primary key refused a row

	allNew     string // a condition on an INSERT, where the primary key is not enough
	insert     string // wraps the rest of an INSERT (1), given its oldest time (2) and its size (3); see [table.insert]
	deleteSome string // deletes the first (2) of the records that a condition (1) matches, in order of time
	hasTable   string // a query for 1 or 0
	keyColumns string // a query for the name of each column of the primary key
}

var dialects = map[Dialect]*dialect{
	PostgreSQL: {
		isDuplicate: func(err error) bool { // another process was inserting it
			var state interface{ SQLState() string }
			return errors.As(err, &state) && state.SQLState() == "23505"
		},
		// The server logs each violation of a key, so replays could fill its disk.
		allNew: `AND NOT EXISTS (SELECT 1 FROM claims GROUP BY s, n HAVING count(*) + ` + copies + ` > 1)`,
		// The second statement takes a new snapshot. Only its count of rows comes back.
		insert: `, inserted AS (INSERT %[1]s RETURNING 1)
			SELECT set_config('grantwire.inserted', count(*)::text, true) FROM inserted;
			SELECT FROM generate_series(1, CASE WHEN current_setting('grantwire.inserted') <> '%[3]d' THEN 0
				WHEN %[2]d >= ` + cutoff + ` THEN %[3]d ELSE %[3]d + 1 END)`,
		// With IN, the planner would scan the table. Two sweeps skip each other's rows.
		// The last condition uses no index, and holds if a partition repeats a ctid.
		deleteSome: `DELETE FROM grantwire_nonces WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM grantwire_nonces WHERE %s ORDER BY unix_time LIMIT %d FOR UPDATE SKIP LOCKED))
			AND unix_time + 0 < ` + cutoff,
		hasTable: `SELECT count(to_regclass('grantwire_nonces'))`,
		keyColumns: `SELECT attname AS name FROM pg_constraint
			JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
			WHERE conrelid = to_regclass('grantwire_nonces') AND contype = 'p'`,
	},
	SQLite: {
		isDuplicate: func(err error) bool { return strings.Contains(err.Error(), "UNIQUE constraint failed") },
		insert:      ` INSERT OR ABORT %[1]s`,
		deleteSome: `DELETE FROM grantwire_nonces WHERE rowid IN (
			SELECT rowid FROM grantwire_nonces WHERE %s ORDER BY unix_time LIMIT %d)`,
		hasTable:   `SELECT count(*) > 0 FROM pragma_table_info('grantwire_nonces')`,
		keyColumns: `SELECT lower(name) AS name FROM pragma_table_info('grantwire_nonces') WHERE pk > 0`,
	},
}
