package sqlbook_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
)

// The large book has these, and with -short a hundredth of the records.
const liveGrants, oldRecords = 100_000, 1_000_000

// BenchmarkBook compares an empty book with a large one, on each database.
func BenchmarkBook(b *testing.B) {
	teamtest.OnEach(b, func(b *testing.B, database teamtest.Database) {
		for _, size := range []string{"empty", "large"} {
			b.Run(size, func(b *testing.B) {
				source := database(b)
				db := open(b, source)
				if size == "large" {
					makeLarge(b, source)
				}
				b.Run("Call", func(b *testing.B) { benchmarkCall(b, source) })
				b.Run("Decision", func(b *testing.B) { benchmarkDecision(b, source) })
				if sqldb.IsURL(source) {
					b.Run("DecisionThroughPgBouncer", func(b *testing.B) {
						benchmarkDecision(b, pgtest.PgBouncer(b, source))
					})
				}
				book := bookOn(b, db.Grants(), 0)
				b.Run("MintAndRevoke", func(b *testing.B) {
					for b.Loop() {
						g, _ := mint(b, book, "reader")
						must.Succeed(b, book.Revoke(b.Context(), g.ID()))
					}
				})
				b.Run("List", func(b *testing.B) {
					for b.Loop() {
						must.Get(book.List(b.Context()))
					}
				})
				b.Run("RevokeAll", func(b *testing.B) { // only the first has work to do
					start := time.Now()
					must.Succeed(b, book.RevokeAll(b.Context()))
					first := time.Since(start)
					for b.Loop() {
						must.Succeed(b, book.RevokeAll(b.Context()))
					}
					b.ReportMetric(first.Seconds(), "s-for-first")
				})
			})
		}
	})
}

func makeLarge(b *testing.B, source string) {
	addGrants(b, source, liveGrants-callers-10)
	if testing.Short() {
		addRequests(b, source, oldRecords/100)
	} else {
		addRequests(b, source, oldRecords)
	}
	if sqldb.IsURL(source) {
		must.Get(teamtest.Raw(b, source).Exec(`VACUUM ANALYZE`)) // as autovacuum would have
	}
}

const callers = 200

func serveOverHTTP(b *testing.B, r replica) (url string) {
	web := httptest.NewServer(r.stopWith(b).guard)
	b.Cleanup(web.Close)
	return web.URL
}

// benchmarkCall takes turns between a call on the stored book, one in memory, and the floor, so
// that all meet the same load. The floor is a call in memory after two reads of a row.
func benchmarkCall(b *testing.B, source string) {
	stored, memory := newReplica(replicaConfig{db: open(b, source)}), newReplica(replicaConfig{})
	_, inMemory := mint(b, memory.book, "reader")
	var bearers []controlproto.Bearer
	for range callers {
		_, bearer := mint(b, stored.book, "reader")
		bearers = append(bearers, bearer)
	}
	anyBearer := func() controlproto.Bearer { return bearers[rand.N(callers)] } //nolint:gosec // no secret

	raw := teamtest.Raw(b, source)
	if sqldb.IsURL(source) {
		raw = must.Get(sql.Open("pgx", source)) // with named statements
		defer raw.Close()
	}
	byKey := must.Get(raw.Prepare(`SELECT role, expires_at, live FROM grantwire_book_grants WHERE key_hash = $1`))
	defer byKey.Close()
	floor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := sha256.Sum256([]byte(anyBearer().Reveal()))
		for range 2 {
			must.Be(b, byKey.QueryRowContext(r.Context(), key[:]).Scan(new(string), new(int64), new(bool)), nil)
		}
		memory.guard.ServeHTTP(w, r)
	}))
	defer floor.Close()

	urls := []string{serveOverHTTP(b, stored), serveOverHTTP(b, memory), floor.URL}
	var times [3][]time.Duration
	for b.Loop() {
		for _, side := range rand.Perm(len(urls)) { //nolint:gosec // no secret
			bearer, start := inMemory, time.Now()
			if side == 0 {
				bearer = anyBearer()
			}
			if status, body := call(urls[side], bearer, "look"); !strings.Contains(body, "ran look") {
				b.Fatal(status, body)
			}
			times[side] = append(times[side], time.Since(start))
		}
	}
	onStored := float64(percentile(times[0], 50))
	b.ReportMetric(onStored, "ns/op")
	b.ReportMetric(onStored/float64(percentile(times[1], 50)), "stored/memory")
	b.ReportMetric(onStored/float64(percentile(times[2], 50)), "stored/floor")
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapAlloc)/1e6, "heap-MB")
}

// benchmarkDecision times a yes from its arrival at one replica until the caller who waits at
// another has the tool's result.
func benchmarkDecision(b *testing.B, source string) {
	asked := make(chan approval.Request)
	waiting := newReplica(replicaConfig{db: open(b, source), onRequest: func(r approval.Request) { asked <- r }})
	url, deciding := serveOverHTTP(b, waiting), newReplica(replicaConfig{db: open(b, source)}).stopWith(b)
	_, bearer := mint(b, waiting.book, "reader")
	var times []time.Duration
	for b.Loop() {
		answered := make(chan string)
		go func() {
			status, body := call(url, bearer, "pay")
			answered <- http.StatusText(status) + body
		}()
		request := <-asked
		yes := must.Get(approver.Approve(context.Background(), request))
		time.Sleep(rand.N(100 * time.Millisecond)) //nolint:gosec // so that it arrives at any point between two polls
		start := time.Now()
		must.Succeed(b, deciding.queue.Decide(b.Context(), request.Digest(), yes))
		if answer := <-answered; !strings.Contains(answer, "ran pay") {
			b.Fatal(answer)
		}
		times = append(times, time.Since(start))
	}
	b.ReportMetric(float64(percentile(times, 50)), "ns/op")
	b.ReportMetric(percentile(times, 99).Seconds()*1000, "p99-ms")
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100]
}
