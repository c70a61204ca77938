package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

// storeKinds needs GRANTWIRE_TEST_POSTGRES to include PostgreSQL.
func storeKinds() []string {
	kinds := []string{"memory", "directory", string(sqlnonce.SQLite)}
	if os.Getenv("GRANTWIRE_TEST_POSTGRES") != "" {
		kinds = append(kinds, string(sqlnonce.PostgreSQL))
	}
	return kinds
}

func newStore(t testing.TB, kind string) envelope.NonceStore {
	switch kind {
	case "memory":
		return envelope.NewMemoryStore(envelope.MemoryConfig{Start: time.Unix(epoch-3600, 0)})
	case "directory":
		return must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: filepath.Join(t.TempDir(), "nonces")}))
	}
	return must.Get(newDatabase(t, sqlnonce.Dialect(kind)).open(t))
}

// newFloor makes the same durable write as a store of its kind, and checks nothing.
func newFloor(b *testing.B, kind string) envelope.NonceStore {
	if kind == "directory" {
		file := must.Get(os.Create(filepath.Join(b.TempDir(), "nonces")))
		b.Cleanup(func() { file.Close() })
		return envelope.GroupCommit(func(_ context.Context, claims []envelope.Claim, _ []error) error {
			return errors.Join(must.Err(file.Write(make([]byte, 32*len(claims)))), file.Sync())
		})
	}
	d := newDatabase(b, sqlnonce.Dialect(kind))
	must.Get(d.open(b)) // makes the table
	db := d.connect(b)
	return envelope.GroupCommit(func(ctx context.Context, claims []envelope.Claim, _ []error) error {
		var rows []string
		for _, c := range claims {
			rows = append(rows, fmt.Sprintf(`('%s','%s',%d)`, c.Address.Hex(), c.Nonce, c.Time))
		}
		return must.Err(db.ExecContext(ctx, `INSERT INTO grantwire_nonces VALUES `+strings.Join(rows, ",")))
	})
}

// concurrently shares n calls among callers, and returns the time that they took.
func concurrently(t testing.TB, callers, n int, call func(i int) error) time.Duration {
	var next atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for range callers {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := call(i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
	return time.Since(start)
}

// BenchmarkStores gives the stores and their floors turns, and reports each one's
// median rate as a share of the memory store's in the same round.
func BenchmarkStores(b *testing.B) {
	for _, via := range []struct {
		name string
		turn func(b *testing.B, config envelope.Config, callers int) func(n int) time.Duration
	}{{"verify", verifyTurn}, {"http", httpTurn}} {
		for _, callers := range []int{1, 64} {
			b.Run(fmt.Sprint(via.name, "/", callers), func(b *testing.B) {
				var kinds []string
				var turns []func(int) time.Duration
				add := func(kind string, store envelope.NonceStore) {
					config := envelope.Config{
						Audience: audience, Keys: envelope.StaticKeys{sender: {signer.PublicKey()}}, Nonces: store,
					}
					kinds, turns = append(kinds, kind), append(turns, via.turn(b, config, callers))
				}
				for _, kind := range storeKinds() {
					if add(kind, newStore(b, kind)); kind != "memory" {
						add(kind+"-floor", newFloor(b, kind))
					}
				}
				n := 100 * callers
				figures := make([][]float64, len(kinds))
				for b.Loop() {
					memory := turns[0](n).Seconds()
					figures[0] = append(figures[0], float64(n)/memory)
					for i := 1; i < len(turns); i++ {
						figures[i] = append(figures[i], memory/turns[i](n).Seconds())
					}
				}
				b.ReportMetric(0, "ns/op")
				for i, kind := range kinds {
					slices.Sort(figures[i])
					b.ReportMetric(figures[i][len(figures[i])/2],
						kind+map[bool]string{true: "/s", false: "/memory"}[i == 0])
				}
			})
		}
	}
}

func verifyTurn(b *testing.B, config envelope.Config, callers int) func(int) time.Duration {
	verifier := must.Get(envelope.NewVerifier(config))
	return func(n int) time.Duration {
		requests := make([]envelope.Signed, n)
		for i := range requests {
			requests[i] = must.Get(signer.SignBytes(b.Context(), audience, nil))
		}
		return concurrently(b, callers, n, func(i int) error {
			_, err := verifier.VerifyBytes(b.Context(), requests[i], nil)
			return err
		})
	}
}

func httpTurn(b *testing.B, config envelope.Config, callers int) func(int) time.Duration {
	server := httptest.NewServer(must.Get(signedhttp.NewHandler(signedhttp.Config{Verifier: config},
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))))
	b.Cleanup(server.Close)
	client := &http.Client{
		Transport: must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
			Signer: signer, Audience: audience, URL: server.URL,
		})),
	}
	return func(n int) time.Duration {
		return concurrently(b, callers, n, func(int) error {
			resp, err := client.Post(server.URL, "application/json", strings.NewReader(`{"q":"status"}`))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if _, err = io.Copy(io.Discard, resp.Body); resp.StatusCode != http.StatusOK {
				return fmt.Errorf("status %d", resp.StatusCode)
			}
			return err
		})
	}
}

func heapMiB() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / (1 << 20)
}

// tenMinutes spends 10,000 random nonces of one sender for each second of an
// injected clock, dated lead seconds ahead. It returns the slowest second's time.
func tenMinutes(t testing.TB, store envelope.NonceStore, lead envelope.UnixTime) (slowest time.Duration) {
	for now := range envelope.UnixTime(600) {
		slowest = max(slowest, concurrently(t, 256, 10_000, func(int) error {
			c := claim(0, now+lead, now)
			rand.Read(c.Nonce[:])
			return store.Spend(context.Background(), c)
		}))
	}
	return slowest
}

func BenchmarkTenMinutes(b *testing.B) {
	for _, kind := range storeKinds() {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				store := newStore(b, kind)
				b.ReportMetric(tenMinutes(b, store, 0).Seconds(), "s/slowest-second")
				b.ReportMetric(heapMiB(), "MiB")
				runtime.KeepAlive(store)
			}
			b.ReportMetric(6e6*float64(b.N)/b.Elapsed().Seconds(), "nonces/s")
		})
	}
}

// The sender's clock is five minutes fast, so its records are kept the longest.
func TestDefaultsCarryTenMinutesBesideAGreedySender(t *testing.T) {
	longtest.Skip(t)
	store := newStore(t, "memory")
	tenMinutes(t, store, 300)
	busy := heapMiB()
	var n uint64
	for ; n < 1<<23 && store.Spend(t.Context(), claim(n, 900, 600)) == nil; n++ {
	}
	greedy := heapMiB()
	concurrently(t, 2, 1_000_000, func(i int) error {
		c := claim(uint64(i), 600, 600) //nolint:gosec // not negative
		c.Address = envelope.NewAddress(1, 2)
		return store.Spend(t.Context(), c)
	})
	for n := range uint64(100_000) {
		spend(t, store, n, 1300, 1300, nil)
	}
	idle := heapMiB()
	t.Logf("%.0f MiB for 6 million records, %.0f MiB at the sender's limit of %d more, %.0f MiB once they expire",
		busy, greedy, n, idle)
	if busy > 200 || n == 1<<23 || greedy > 400 || idle > 32 {
		t.Fail()
	}
	runtime.KeepAlive(store)
}
