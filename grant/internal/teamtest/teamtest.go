// Package teamtest gives tests both kinds of database.
package teamtest

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
)

// A Database makes a new, empty database, and returns what opens it.
type Database func(testing.TB) string

// SQLite is a Database whose path needs escaping in a URL.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "team #1%.db") }

// OnEach runs a subtest or a sub-benchmark for each Database.
func OnEach[T interface{ Run(string, func(T)) bool }](t T, run func(T, Database)) {
	t.Run("SQLite", func(t T) { run(t, SQLite) })
	t.Run("PostgreSQL", func(t T) { run(t, pgtest.URL) })
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Open opens a store until the test ends.
func Open(t testing.TB, source string) *sqlstore.Store {
	t.Helper()
	store, err := sqlstore.Open(t.Context(), source)
	Check(t, err)
	t.Cleanup(func() { Check(t, store.Close()) })
	return store
}

// Raw opens a database as its administrator would, until the test ends.
func Raw(t testing.TB, source string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if !sqlstore.IsURL(source) {
		driver, source = "sqlite", source+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, source)
	Check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}
