package sqldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
)

func TestARemoteServerNeedsAnSSLMode(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so nothing is dialled
	for source, refused := range map[string]bool{
		"postgres://db.invalid/x":                     true,
		"postgres://db.invalid/x?sslmode=allow":       true,
		"postgres://127.0.0.1,db.invalid/x":           true,
		"postgres://db.invalid/x?sslmode=verify-full": false, "postgres://a.invalid,b.invalid/x?sslmode=disable": false,
		"postgres://localhost/x": false, "host=/tmp": false,
	} {
		_, err := Open(ctx, source, Schema{})
		if err == nil || strings.Contains(err.Error(), "set sslmode") != refused {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func schemaOf(name string, scripts ...string) Schema {
	files := fstest.MapFS{}
	for i, script := range scripts {
		files[fmt.Sprintf("migrations/%04d.sql", i+1)] = &fstest.MapFile{Data: []byte(script)}
	}
	return Schema{Migrations: files, VersionTable: name + "_versions", Lock: name}
}

func sqliteFile(t testing.TB) string {
	dir := t.TempDir()
	must.Succeed(t, os.Chmod(dir, 0o700)) //nolint:gosec // a directory, whatever the umask
	return filepath.Join(dir, "db")
}

func open(t *testing.T, source string, schema Schema) *DB {
	t.Helper()
	db, err := Open(t.Context(), source, schema)
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// The setting acts on macOS only, but can be read anywhere.
func TestSQLiteAsksForAFullSync(t *testing.T) {
	db := open(t, sqliteFile(t), schemaOf("a", `CREATE TABLE a (n INTEGER)`))
	must.Succeed(t, db.Write(t.Context(), func(tx *Tx) {
		var on bool
		tx.Err = tx.Query(`PRAGMA fullfsync`).Scan(&on)
		tx.Require(on, errors.New("fullfsync is off"))
	}))
}

func TestEachStoreHasItsOwnVersion(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"SQLite": sqliteFile, "PostgreSQL": pgtest.URL} {
		t.Run(name, func(t *testing.T) {
			const a1, a2 = `CREATE TABLE a (n INTEGER)`, `INSERT INTO a VALUES (2), (3), (1)`
			source, b := database(t), schemaOf("b", `CREATE TABLE b (n INTEGER)`)
			open(t, source, schemaOf("a", a1))
			open(t, source, b)
			if _, err := Open(t.Context(), source, schemaOf("a", a1, a2, `a mistake`)); err == nil {
				t.Fatal("a migration that fails has passed")
			}
			open(t, source, schemaOf("a", a1, a2))
			open(t, source, b)
			if _, err := Open(t.Context(), source, schemaOf("a", a1)); !errors.Is(err, ErrNewerRelease) {
				t.Errorf("an older release got %v", err)
			}
			got, err := Collect(t.Context(), open(t, source, schemaOf("a", a1, a2)), func(r Row) (n int, err error) {
				err = r.Scan(&n)
				return n, err
			}, `SELECT n FROM a ORDER BY n`)
			if err != nil || !slices.Equal(got, []int{1, 2, 3}) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

// SQLite's own wait for a lock cannot be interrupted, and would report only the lock.
func TestAContextEndsTheWaitForSQLite(t *testing.T) {
	source, schema := sqliteFile(t), schemaOf("a", `CREATE TABLE a (n INTEGER)`)
	holder, db := open(t, source, schema), open(t, source, schema)
	var milliseconds int
	must.Succeed(t, db.writes.QueryRow(`PRAGMA busy_timeout`).Scan(&milliseconds))
	must.Succeed(t, holder.Write(t.Context(), func(*Tx) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := db.Write(ctx, func(*Tx) {}); err == nil || ctx.Err() == nil || milliseconds > 100 {
			t.Errorf("got %v, and SQLite waits %d ms at a time", err, milliseconds)
		}
	}))
}
