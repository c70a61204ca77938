package sqlstore

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARemoteServerNeedsAnSSLMode(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so nothing is dialled
	for source, refused := range map[string]bool{
		"postgres://db.invalid/x": true, "postgres://db.invalid/x?sslmode=allow": true, "postgres://127.0.0.1,db.invalid/x": true,
		"postgres://db.invalid/x?sslmode=verify-full": false, "postgres://a.invalid,b.invalid/x?sslmode=disable": false,
		"postgres://localhost/x": false, "host=/tmp": false,
	} {
		if _, err := Open(ctx, source); err == nil || strings.Contains(err.Error(), "set sslmode") != refused {
			t.Errorf("%s: %v", source, err)
		}
	}
}

// The setting acts on macOS only, but can be read anywhere.
func TestSQLiteAsksForAFullSync(t *testing.T) {
	dir := t.TempDir()
	_ = os.Chmod(dir, 0o700) //nolint:gosec // a directory, whatever the umask
	store, err := Open(t.Context(), filepath.Join(dir, "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var on bool
	if err := store.writes.QueryRow(`PRAGMA fullfsync`).Scan(&on); err != nil || !on {
		t.Errorf("got %v, %v", on, err)
	}
}
