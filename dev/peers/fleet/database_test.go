package fleet

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

const (
	epoch         = 1790000000
	sqliteOptions = "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
)

var drivers = map[sqlnonce.Dialect]string{sqlnonce.PostgreSQL: "pgx", sqlnonce.SQLite: "sqlite"}

type database struct {
	Dialect sqlnonce.Dialect
	Source  string
}

func newDatabase(t testing.TB, dialect sqlnonce.Dialect) database {
	if dialect == sqlnonce.PostgreSQL {
		return database{dialect, pgtest.URL(t)}
	}
	return database{dialect, filepath.Join(t.TempDir(), "nonces.db") + sqliteOptions}
}

func onEach(t *testing.T, test func(*testing.T, database)) {
	for dialect := range drivers {
		t.Run(string(dialect), func(t *testing.T) { test(t, newDatabase(t, dialect)) })
	}
}

// connect makes a pool of its own, as another process would.
func (d database) connect(t testing.TB) *sql.DB {
	db := must.Get(sql.Open(drivers[d.Dialect], d.Source))
	t.Cleanup(func() { db.Close() })
	return db
}

func (d database) open(t testing.TB) (*sqlnonce.Store, error) {
	return sqlnonce.Open(t.Context(), d.connect(t), sqlnonce.Config{Dialect: d.Dialect})
}

// claim takes its times in seconds from the epoch above.
func claim(nonce uint64, at, now envelope.UnixTime) envelope.Claim {
	return envelope.Claim{
		Address: envelope.NewAddress(1, 0xab), Nonce: envelope.Nonce(binary.BigEndian.AppendUint64(nil, nonce)),
		Time: epoch + at, Now: epoch + now,
	}
}

func spend(t *testing.T, store envelope.NonceStore, nonce uint64, at, now envelope.UnixTime, want error) {
	t.Helper()
	if err := store.Spend(t.Context(), claim(nonce, at, now)); !errors.Is(err, want) {
		t.Fatalf("nonce %d, dated %d, at %d: got %v, want %v", nonce, at, now, err, want)
	}
}
