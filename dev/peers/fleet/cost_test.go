package fleet

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

// A counter counts how often a pool hands out its connection again, which is once
// for each statement or transaction.
type counter struct {
	inner  driver.Driver
	source string
	uses   atomic.Int64
}

type countedConn struct {
	fullConn
	uses *atomic.Int64
}

type fullConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

func (c *counter) Driver() driver.Driver { return c.inner }

func (c *counter) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.inner.Open(c.source)
	if err != nil {
		return nil, err
	}
	return countedConn{conn.(fullConn), &c.uses}, nil
}

func (c countedConn) ResetSession(context.Context) error {
	c.uses.Add(1)
	return nil
}

// spendTogether spends the claims in two batches, or little more. The first waits
// for the pool's only connection, while the others queue behind it.
func spendTogether(t testing.TB, db *sql.DB, store envelope.NonceStore, claims []envelope.Claim) []error {
	db.SetMaxOpenConns(1)
	held := must.Get(db.Conn(t.Context()))
	results := make([]error, len(claims))
	var started, done sync.WaitGroup
	for i, c := range claims {
		started.Add(1)
		done.Go(func() {
			started.Done()
			results[i] = store.Spend(t.Context(), c)
		})
	}
	started.Wait()
	time.Sleep(50 * time.Millisecond)
	held.Close()
	done.Wait()
	return results
}

func TestRefusalsShareTheirQueries(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		counter := &counter{inner: d.connect(t).Driver(), source: d.Source}
		db := sql.OpenDB(counter)
		defer db.Close()
		store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: d.Dialect, PerSecond: 1}))
		var spent, mixed []envelope.Claim
		for n := range envelope.UnixTime(80) {
			spent = append(spent, claim(uint64(n), n, 0))
			mixed = append(mixed, spent[n], claim(uint64(100+n), 100+n, 0), claim(uint64(200+n), n, 0))
		}
		must.Succeed(t, errors.Join(spendTogether(t, db, store, spent)...))
		counter.uses.Store(0)
		for i, err := range spendTogether(t, db, store, mixed) {
			if want := []error{envelope.ErrReplay, nil, envelope.ErrStoreFull}[i%3]; !errors.Is(err, want) {
				t.Errorf("claim %d: got %v, want %v", i, err, want)
			}
		}
		if n := counter.uses.Load(); n > 40 {
			t.Errorf("%d claims took %d queries", len(mixed), n)
		}
	})
}

// While a backup holds a snapshot, PostgreSQL keeps every row that was deleted.
func TestASweepReadsNeitherLiveNorLongDeletedRows(t *testing.T) {
	const expired, live = 20_000, 20_000
	d := newDatabase(t, sqlnonce.PostgreSQL)
	db := d.connect(t)
	db.SetMaxOpenConns(1)
	store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: d.Dialect}))
	must.Get(db.Exec(fmt.Sprintf(`INSERT INTO grantwire_nonces
		SELECT 'another', i, %d + CASE WHEN i < %d THEN i / 200 ELSE 600 END FROM generate_series(1, %d) AS i;
		ANALYZE grantwire_nonces`, epoch, expired, expired+live)))
	startBackup(t, d)
	for now := envelope.UnixTime(301); now < 400; now++ {
		spend(t, store, uint64(now), now, now, nil)
	}
	before := rowsRead(t, db)
	spend(t, store, 1, 400, 400, nil)
	if n := rowsRead(t, db) - before; n > expired/4 {
		t.Errorf("a sweep of 200 rows read %d", n)
	}
	if n := records(t, db); n != live+1+100 {
		t.Errorf("%d records are left", n)
	}
}

// A backup also makes PostgreSQL keep each version of the clock row, one a second.
func TestAClaimPassesNoOldVersionOfTheClockRow(t *testing.T) {
	const versions = 1000
	d := newDatabase(t, sqlnonce.PostgreSQL)
	db := d.connect(t)
	db.SetMaxOpenConns(1)
	store := must.Get(sqlnonce.Open(t.Context(), db, sqlnonce.Config{Dialect: d.Dialect}))
	startBackup(t, d)
	must.Get(db.Exec(fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP
		UPDATE grantwire_nonces SET unix_time = i WHERE sender = '' AND nonce = '';
		INSERT INTO grantwire_nonces VALUES ('another', i, %d);
		END LOOP; END $$`, versions, epoch)))
	spend(t, store, 1, 0, 0, nil)
	before := rowsRead(t, db)
	spend(t, store, 2, 0, 0, nil)
	spend(t, store, 2, 0, 0, envelope.ErrReplay)
	if n := rowsRead(t, db) - before; n > versions/10 {
		t.Errorf("a claim and its replay read %d rows", n)
	}
}

// startBackup holds a snapshot until the test ends.
func startBackup(t *testing.T, d database) {
	backup := must.Get(d.connect(t).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))
	must.Get(backup.Exec(`SELECT 1`))
}

// rowsRead counts the rows that db's one connection has read so far.
func rowsRead(t *testing.T, db *sql.DB) (n int) {
	must.Get(db.Exec(`SELECT pg_stat_force_next_flush()`))
	must.Succeed(t, db.QueryRow(`SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
		+ (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`).Scan(&n))
	return n
}

// BenchmarkReplays reports how long 256 concurrent replays take to refuse, as a
// multiple of how long they took to accept.
func BenchmarkReplays(b *testing.B) {
	for _, kind := range storeKinds()[1:] {
		b.Run(kind, func(b *testing.B) {
			store, first := newStore(b, kind), 0
			var took [2]time.Duration
			for b.Loop() {
				for turn, want := range []error{nil, envelope.ErrReplay} {
					took[turn] += concurrently(b, 256, 256, func(i int) error {
						c := claim(uint64(first+i), envelope.UnixTime(first/256%300), 0) //nolint:gosec // not negative
						if err := store.Spend(b.Context(), c); !errors.Is(err, want) {
							return fmt.Errorf("got %v, want %v", err, want) //nolint:errorlint // either can be nil
						}
						return nil
					})
				}
				first += 256
			}
			b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "refuse/accept")
		})
	}
}
