package fleet

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/noncetest"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

func TestConformance(t *testing.T) { onEach(t, conform) }

func conform(t *testing.T, d database) {
	pools, started := [2]*sql.DB{d.connect(t), d.connect(t)}, 0
	err := noncetest.Check(t.Context(), noncetest.Subject{New: func(room int) noncetest.Start {
		must.Get(pools[0].Exec(`DROP TABLE IF EXISTS grantwire_nonces`))
		return func(time.Time) (envelope.NonceStore, error) {
			started++
			return sqlnonce.Open(t.Context(), pools[started%2], sqlnonce.Config{Dialect: d.Dialect, PerSecond: room})
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
}

func records(t *testing.T, db *sql.DB) (n int) {
	t.Helper()
	if err := db.QueryRow(`SELECT count(*) FROM grantwire_nonces WHERE sender <> ''`).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func wantRefusal(t *testing.T, err error, advice string) {
	t.Helper()
	if !errors.Is(err, envelope.ErrUnavailable) || !strings.Contains(err.Error(), advice) {
		t.Errorf("got %v, want ErrUnavailable with %q", err, advice)
	}
}

func TestSweeping(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store, db := must.Get(d.open(t)), d.connect(t)
		must.Get(db.Exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
			INSERT INTO grantwire_nonces SELECT 'another', CAST(i AS TEXT), %d FROM n`, epoch)))
		spend(t, store, 1, 300, 300, nil)
		if n := records(t, db); n != 2501 {
			t.Fatalf("%d records in their last second, want 2501", n)
		}
		for _, want := range []int{1501, 501, 1, 1} { // a batch for each call
			spend(t, store, 1, 300, 301, envelope.ErrReplay)
			if n := records(t, db); n != want {
				t.Fatalf("%d records, want %d", n, want)
			}
		}
		spend(t, store, 2, 0, 301, envelope.ErrStale)
		spend(t, store, 2, 602, 301, envelope.ErrStale)
		if n := records(t, db); n != 1 {
			t.Fatalf("refused claims left %d records", n-1)
		}
	})
}

// The insert has found the envelope fresh and new when another process accepts a
// copy, and then sweeps it. A trigger holds the insert at that point.
func TestASweepDuringAnInsert(t *testing.T) {
	d := newDatabase(t, sqlnonce.PostgreSQL)
	store, db := must.Get(d.open(t)), d.connect(t)
	must.Get(db.Exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
		CREATE TRIGGER hold BEFORE INSERT ON grantwire_nonces FOR EACH ROW
			WHEN (current_setting('application_name') <> 'other') EXECUTE FUNCTION hold()`))
	holder := must.Get(db.BeginTx(t.Context(), nil))
	must.Get(holder.Exec(`SELECT pg_advisory_xact_lock(1)`))
	answer := make(chan error, 1)
	go func() { answer <- store.Spend(t.Context(), claim(1, 0, 300)) }()
	for waiting := false; !waiting && len(answer) == 0; time.Sleep(time.Millisecond) {
		if err := db.QueryRow(`SELECT count(*) > 0 FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'advisory'`).Scan(&waiting); err != nil {
			t.Fatal(err)
		}
	}
	other := must.Get(withSetting(d, "application_name=other").open(t))
	spend(t, other, 1, 0, 300, nil)
	spend(t, other, 2, 301, 301, nil)
	if err := holder.Commit(); err != nil {
		t.Fatal(err)
	}
	if err := <-answer; !errors.Is(err, envelope.ErrStale) {
		t.Fatalf("got %v, want ErrStale", err)
	}
}

func TestFailsClosed(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		db := d.connect(t)
		store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: d.Dialect}))
		spend(t, store, 1, 0, 0, nil)
		wantRefusal(t, store.Spend(t.Context(), envelope.Claim{Time: epoch, Now: epoch}), "zero Address")

		must.Get(db.Exec(`DELETE FROM grantwire_nonces`))
		wantRefusal(t, store.Spend(t.Context(), claim(1, 0, 0)), "wait ten minutes")
		_, err := d.open(t)
		wantRefusal(t, err, "wait ten minutes")

		must.Get(db.Exec(`DROP TABLE grantwire_nonces`))
		spend(t, store, 1, 0, 0, envelope.ErrUnavailable)
		spend(t, store, 1, 1, 1, envelope.ErrUnavailable)

		must.Get(d.open(t))
		spend(t, store, 2, 1, 1, nil)
		db.Close()
		spend(t, store, 3, 1, 1, envelope.ErrUnavailable)
		_, err = sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: d.Dialect})
		wantRefusal(t, err, "closed")
	})
}

func TestALockedTableIsUnavailable(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		holder := d.connect(t)
		store := must.Get(d.open(t))
		tx := must.Get(holder.BeginTx(t.Context(), nil))
		must.Get(tx.Exec(`ALTER TABLE grantwire_nonces ADD COLUMN extra TEXT`))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		wantRefusal(t, store.Spend(ctx, claim(1, 0, 0)), "nonce table")
		if err := tx.Rollback(); err != nil {
			t.Fatal(err)
		}
		spend(t, store, 1, 0, 0, nil)
	})
}

// A process that turns a new file to WAL holds this lock for a moment.
func TestOpenWaitsForANewSQLiteFile(t *testing.T) {
	d := newDatabase(t, sqlnonce.SQLite)
	holder := database{d.Dialect, strings.TrimSuffix(d.Source, sqliteOptions)}.connect(t)
	tx := must.Get(holder.BeginTx(t.Context(), nil))
	must.Get(tx.Exec(`CREATE TABLE other (a)`))
	time.AfterFunc(100*time.Millisecond, func() { _ = tx.Rollback() })
	spend(t, must.Get(d.open(t)), 1, 0, 0, nil)
}

// This test and the next follow the recoveries in docs/nonces.md.
func TestRaisingTheClockAfterARestore(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store, db := must.Get(d.open(t)), d.connect(t)
		spend(t, store, 1, 300, 0, nil)
		must.Get(db.Exec(`DELETE FROM grantwire_nonces WHERE sender <> ''`))
		must.Get(db.Exec(`UPDATE grantwire_nonces SET unix_time = CAST($1 AS BIGINT) + 601 WHERE sender = ''`, epoch))
		spend(t, store, 1, 300, 1, envelope.ErrStale)
		spend(t, store, 2, 301, 301, nil)
	})
}

func TestLoweringAClockThatStayedAhead(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store, db := must.Get(d.open(t)), d.connect(t)
		spend(t, store, 0, 1e6-301, 1e6-301, nil)
		spend(t, store, 1, 1e6, 1e6, nil)
		spend(t, store, 2, 0, 0, envelope.ErrStale)
		must.Get(db.Exec(`UPDATE grantwire_nonces SET unix_time = 0 WHERE sender = ''`))
		spend(t, store, 2, 600, 600, nil)
		spend(t, store, 3, 1000, 1000, nil)
		if n := records(t, db); n != 2 {
			t.Fatalf("%d records, want 2: sweeping must resume", n)
		}
		spend(t, store, 1, 1e6, 1e6, envelope.ErrReplay)
	})
}

func TestRecoversFromAClockFarAhead(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store := must.Get(d.open(t))
		spend(t, store, 1, 0, 0, nil)
		spend(t, store, 2, 1e12, 1e12, nil)
		spend(t, store, 3, 1, 1, nil)
		for _, s := range []*sqlnonce.Store{store, must.Get(d.open(t))} {
			spend(t, s, 1, 0, 1, envelope.ErrStale)
			spend(t, s, 3, 1, 1, envelope.ErrReplay)
		}
		spend(t, store, 4, 400, 400, nil)
		spend(t, store, 5, 1e12+400, 1e12+400, nil) // the clock is wrong a second time
		spend(t, store, 6, 401, 401, nil)
		spend(t, store, 2, 1e12, 1e12, envelope.ErrReplay) // when that date comes
	})
}

func TestSweepingResumesAfterALongPause(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store, db := must.Get(d.open(t)), d.connect(t)
		spend(t, store, 1, 0, 0, nil)
		spend(t, store, 2, 1e5, 1e5, nil)
		must.Get(db.Exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
			INSERT INTO grantwire_nonces SELECT 'another', CAST(i AS TEXT), %d FROM n`, epoch+100_001)))
		spend(t, store, 3, 1e5+400, 1e5+400, nil)
		spend(t, store, 4, 1e5+401, 1e5+401, nil)
		if n := records(t, db); n != 2 {
			t.Errorf("%d records, want 2", n)
		}
	})
}

// A trigger that writes, even when no row is inserted, must not pass for an insert.
func TestAnAuditTriggerLetsNoReplayThrough(t *testing.T) {
	d := newDatabase(t, sqlnonce.PostgreSQL)
	store := must.Get(d.open(t))
	must.Get(d.connect(t).Exec(`CREATE TABLE audit (at timestamptz);
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit VALUES (now()); RETURN NULL; END $$;
		CREATE TRIGGER audit AFTER INSERT ON grantwire_nonces FOR EACH STATEMENT EXECUTE FUNCTION audit()`))
	spend(t, store, 1, 0, 0, nil)
	spend(t, store, 1, 0, 0, envelope.ErrReplay)
}

func TestARepeatedReplayCostsNoQuery(t *testing.T) {
	db := newDatabase(t, sqlnonce.SQLite).connect(t)
	store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: sqlnonce.SQLite}))
	spend(t, store, 1, 0, 0, nil)
	spend(t, store, 1, 0, 0, envelope.ErrReplay)
	db.Close()
	spend(t, store, 1, 0, 0, envelope.ErrReplay)
}

func TestEveryStoreTellsWhatIsSpent(t *testing.T) {
	for _, kind := range storeKinds() {
		store := newStore(t, kind)
		spend(t, store, 1, 0, 0, nil)
		spent := store.(interface {
			Spent(context.Context, envelope.Claim) bool
		}).Spent
		if !spent(t.Context(), claim(1, 0, 0)) || spent(t.Context(), claim(2, 0, 0)) {
			t.Errorf("%s is wrong", kind)
		}
		spend(t, store, 2, 0, 0, nil)
	}
}

// Concurrent claims share statements, and each must still get its own answer.
func TestMixedBatches(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store := must.Get(sqlnonce.Open(t.Context(), d.connect(t), sqlnonce.Config{Dialect: d.Dialect, PerSecond: 30}))
		spend(t, store, 1000, -300, 0, nil)
		spend(t, store, 1001, 1, 1, nil)
		var mu sync.Mutex
		var group sync.WaitGroup
		got := map[string]int{}
		for n := range uint64(40) {
			for kind, c := range map[string]envelope.Claim{
				"new":   claim(n, 10+envelope.UnixTime(n), 1),
				"twice": claim(100+n/2, 2, 1), "greedy": claim(200+n, 3, 1),
				"replay": claim(1001, 1, 1), "dropped": claim(1000, -300, 0),
			} {
				group.Go(func() {
					err := store.Spend(t.Context(), c)
					mu.Lock()
					defer mu.Unlock()
					for name, class := range map[string]error{
						"ok": nil, "replay": envelope.ErrReplay,
						"full": envelope.ErrStoreFull, "stale": envelope.ErrStale,
					} {
						if errors.Is(err, class) {
							got[kind+" "+name]++
						}
					}
				})
			}
		}
		group.Wait()
		want := map[string]int{
			"new ok": 40, "twice ok": 20, "twice replay": 20, "greedy ok": 30,
			"greedy full": 10, "replay replay": 40, "dropped stale": 40,
		}
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestDefaultsCarryTenThousandInOneSecond(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		store := must.Get(d.open(t))
		var group sync.WaitGroup
		for worker := range uint64(250) {
			group.Go(func() {
				for n := range uint64(40) {
					if err := store.Spend(t.Context(), claim(40*worker+n, 0, 0)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
	})
}

func TestSQLiteWritesWithFullFsync(t *testing.T) {
	db := newDatabase(t, sqlnonce.SQLite).connect(t)
	store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: sqlnonce.SQLite}))
	db.SetMaxIdleConns(0) // so the write is on another connection than Open had
	db.SetMaxIdleConns(1)
	spend(t, store, 1, 0, 0, nil)
	var on bool
	if err := db.QueryRow(`PRAGMA fullfsync`).Scan(&on); err != nil || !on {
		t.Errorf("fullfsync is %v (%v)", on, err)
	}
}

func TestOpenRefusesABadConfig(t *testing.T) {
	db := newDatabase(t, sqlnonce.SQLite).connect(t)
	for _, config := range []sqlnonce.Config{
		{}, {Dialect: "mysql"}, {Dialect: sqlnonce.PostgreSQL}, {Dialect: sqlnonce.SQLite, PerSecond: -1},
	} {
		if _, err := sqlnonce.Open(t.Context(), db, config); err == nil {
			t.Errorf("%+v opened", config)
		}
	}
	if _, err := sqlnonce.Open(t.Context(), nil, sqlnonce.Config{Dialect: sqlnonce.SQLite}); err == nil {
		t.Error("no database opened")
	}
}

func TestSQLiteSettings(t *testing.T) {
	const waits = "busy_timeout(1000) "
	for pragmas, advice := range map[string]string{
		"journal_mode(WAL)": "busy_timeout",
		waits:               "journal_mode",
		waits + "journal_mode(OFF) synchronous(EXTRA)":    "journal_mode",
		waits + "journal_mode(MEMORY) synchronous(EXTRA)": "journal_mode",
		waits + "journal_mode(WAL) synchronous(NORMAL)":   "synchronous",
		waits + "journal_mode(WAL) synchronous(OFF)":      "synchronous",
		waits + "journal_mode(WAL)":                       "",
		waits + "journal_mode(TRUNCATE)":                  "",
		waits + "synchronous(EXTRA)":                      "",
	} {
		t.Run(pragmas, func(t *testing.T) {
			source := filepath.Join(t.TempDir(), "db") +
				"?_pragma=" + strings.Join(strings.Fields(pragmas), "&_pragma=")
			if store, err := (database{sqlnonce.SQLite, source}).open(t); advice != "" {
				wantRefusal(t, err, advice)
			} else {
				spend(t, must.Get(store, err), 1, 0, 0, nil)
			}
		})
	}
	for _, source := range []string{":memory:", "file::memory:", "file:"} {
		_, err := database{sqlnonce.SQLite, source + sqliteOptions}.open(t)
		wantRefusal(t, err, "in memory")
	}
}

func withSetting(d database, setting string) database {
	if strings.Contains(d.Source, "?") {
		return database{d.Dialect, d.Source + "&" + setting}
	}
	return database{d.Dialect, d.Source + "?" + setting}
}

func TestPostgreSQLSettings(t *testing.T) {
	d := newDatabase(t, sqlnonce.PostgreSQL)
	for setting, advice := range map[string]string{
		"default_transaction_isolation=serializable": "read committed",
		"default_transaction_read_only=on":           "primary",
	} {
		_, err := withSetting(d, setting).open(t)
		wantRefusal(t, err, advice)
	}
}

func TestPostgreSQLInOtherQueryModes(t *testing.T) {
	d := newDatabase(t, sqlnonce.PostgreSQL)
	for i, mode := range []string{"exec", "simple_protocol"} {
		store := must.Get(withSetting(d, "default_query_exec_mode="+mode).open(t))
		spend(t, store, uint64(i), 0, 0, nil)
		spend(t, store, uint64(i), 0, 1, envelope.ErrReplay)
	}
}

func TestPostgreSQLNeedsNoRightToCreate(t *testing.T) {
	role := "test_" + strings.ToLower(rand.Text())
	d := newDatabase(t, sqlnonce.PostgreSQL)
	db := d.connect(t)
	must.Get(d.open(t))
	must.Get(db.Exec(fmt.Sprintf(`CREATE ROLE %s; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		GRANT SELECT, INSERT, UPDATE, DELETE ON grantwire_nonces TO %[1]s`, role)))
	t.Cleanup(func() { must.Get(db.Exec(fmt.Sprintf(`DROP OWNED BY %s; DROP ROLE %[1]s`, role))) })
	store := must.Get(withSetting(d, "role="+role).open(t))
	spend(t, store, 1, 0, 0, nil)
	spend(t, store, 1, 0, 1, envelope.ErrReplay)
}

// Every later release must open this table. Add fixtures; never change one.
func TestOpensVersion1(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		must.Get(d.connect(t).Exec(string(must.Get(os.ReadFile("testdata/nonces-v1.sql")))))
		store := must.Get(d.open(t))
		spend(t, store, 1, -10, 0, envelope.ErrReplay)
		spend(t, store, 0xabcdef, 10, 0, envelope.ErrReplay)
		spend(t, store, 3, -296, 0, envelope.ErrStale)
		spend(t, store, 3, -295, 0, nil)
	})
}

// The first release wrote this file, with three senders over ten minutes.
func TestOpensAVersion1SQLiteFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	if err := os.WriteFile(path, must.Get(os.ReadFile("testdata/nonces-v1.sqlite")), 0o600); err != nil {
		t.Fatal(err)
	}
	store := must.Get(database{sqlnonce.SQLite, path + sqliteOptions}.open(t))
	for n := range envelope.UnixTime(60) {
		at, want := 10*n+(n%3-1)*200, envelope.ErrReplay
		if at < 290 {
			want = envelope.ErrStale
		}
		c := claim(uint64(n), at, min(at, 590))
		if c.Address = envelope.NewAddress(1, uint32(n%3)); !errors.Is(store.Spend(t.Context(), c), want) {
			t.Errorf("claim %d did not get %v", n, want)
		}
	}
	spend(t, store, 1, 590, 590, nil)
}

// A new table would go in the first schema of the search path, and hide the
// history in a later one.
func TestPostgreSQLNeverHidesATable(t *testing.T) {
	d := newDatabase(t, sqlnonce.PostgreSQL)
	spend(t, must.Get(d.open(t)), 1, 0, 0, nil)
	must.Get(d.connect(t).Exec(`CREATE SCHEMA own; DELETE FROM grantwire_nonces`))
	_, err := withSetting(d, "search_path=own,public").open(t)
	wantRefusal(t, err, "wait ten minutes")
}

// As a careless migration could leave it.
func TestOpenRefusesATableWithoutItsKey(t *testing.T) {
	for _, key := range []string{"", ", PRIMARY KEY (sender, nonce, unix_time)", ", PRIMARY KEY (sender, unix_time)"} {
		onEach(t, func(t *testing.T, d database) {
			must.Get(d.connect(t).Exec(`CREATE TABLE grantwire_nonces (sender TEXT, nonce TEXT, unix_time BIGINT` + key + `);
				INSERT INTO grantwire_nonces VALUES ('', '', 0)`))
			wantRefusal(t, must.Err(d.open(t)), "PRIMARY KEY (sender, nonce)")
		})
	}
}

func TestOpenKnowsItsKeyInOtherSpellings(t *testing.T) {
	open := func(dialect sqlnonce.Dialect, key string) error {
		d := newDatabase(t, dialect)
		must.Get(d.connect(t).Exec(`CREATE TABLE grantwire_nonces (SENDER TEXT, NONCE TEXT, unix_time BIGINT, PRIMARY KEY ` + key + `);
			INSERT INTO grantwire_nonces VALUES ('', '', 0)`))
		return must.Err(d.open(t))
	}
	must.Succeed(t, open(sqlnonce.SQLite, "(NONCE, SENDER)"))
	must.Succeed(t, open(sqlnonce.PostgreSQL, "(sender, nonce) INCLUDE (unix_time)"))
	wantRefusal(t, open(sqlnonce.PostgreSQL, "(sender) INCLUDE (nonce)"), "wait ten minutes")
}

func TestSQLiteNeverReplacesARecord(t *testing.T) {
	d := newDatabase(t, sqlnonce.SQLite)
	must.Get(d.connect(t).Exec(`CREATE TABLE grantwire_nonces (sender, nonce, unix_time, PRIMARY KEY (sender, nonce) ON CONFLICT REPLACE);
		INSERT INTO grantwire_nonces VALUES ('', '', 0)`))
	store := must.Get(d.open(t))
	spend(t, store, 1, 0, 0, nil)
	spend(t, store, 1, 0, 0, envelope.ErrReplay)
}

func TestOpenNamesAWrongDialect(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		for other := range drivers {
			if other != d.Dialect {
				_, err := sqlnonce.Open(t.Context(), d.connect(t), sqlnonce.Config{Dialect: other})
				wantRefusal(t, err, "as "+string(other))
			}
		}
	})
}
