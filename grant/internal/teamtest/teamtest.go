// Package teamtest gives tests both kinds of database.
package teamtest

import (
	"crypto/ed25519"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
)

// A Database makes a new, empty database, and returns what opens it.
type Database func(testing.TB) string

// SQLite is a Database whose path needs escaping in a URL.
func SQLite(t testing.TB) string {
	dir := t.TempDir()
	must.Succeed(t, os.Chmod(dir, 0o700)) //nolint:gosec // a directory, whatever the umask
	return filepath.Join(dir, "team #1%.db")
}

// PgBouncer is a Database behind a pooler in transaction mode.
func PgBouncer(t testing.TB) string { return pgtest.PgBouncer(t, pgtest.URL(t)) }

// OnEach runs a subtest or a sub-benchmark for each Database.
func OnEach[T interface{ Run(string, func(T)) bool }](t T, run func(T, Database)) {
	t.Run("SQLite", func(t T) { run(t, SQLite) })
	t.Run("PostgreSQL", func(t T) { run(t, pgtest.URL) })
}

// Open opens a store until the test ends.
func Open(t testing.TB, source string) *sqlstore.Store {
	t.Helper()
	store, err := sqlstore.Open(t.Context(), source)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, store.Close()) })
	return store
}

// Raw opens a database as its administrator would, until the test ends.
func Raw(t testing.TB, source string) *sql.DB {
	t.Helper()
	driver, options := "sqlite", "?_pragma=busy_timeout(10000)"
	if sqldb.IsURL(source) {
		driver, options = "pgx", "?default_query_exec_mode=cache_describe" // for PgBouncer
		if strings.Contains(source, "?") {
			options = "&" + options[1:]
		}
	}
	db, err := sql.Open(driver, source+options)
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// RefuseWrites makes a database act as if its disk were full, as far as sessions
// and nonces go.
func RefuseWrites(t testing.TB, source string) {
	t.Helper()
	for _, table := range []string{"grantwire_sessions", "grantwire_nonces"} {
		for _, event := range []string{"INSERT", "UPDATE"} {
			trigger := `CREATE TRIGGER no_%[2]s_%[1]s BEFORE %[2]s ON %[1]s BEGIN SELECT RAISE(FAIL, 'disk full'); END`
			if sqldb.IsURL(source) {
				trigger = `CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
						AS $$ BEGIN RAISE 'disk full'; END $$;
					CREATE TRIGGER no_%[2]s BEFORE %[2]s ON %[1]s EXECUTE FUNCTION fail()`
			}
			_, err := Raw(t, source).Exec(fmt.Sprintf(trigger, table, event))
			must.Succeed(t, err)
		}
	}
}

// Signer returns a signer with a new key.
func Signer(t interface{ Fatal(...any) }) *envelope.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := envelope.NewSigner(envelope.NewAddress(1, 1), key)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}
