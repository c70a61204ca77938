package peers

import (
	"context"
	"encoding/binary"
	"runtime"
	"sync"
	"testing"

	"github.com/grantwire/grantwire/envelope"
)

// A steadyStore holds about size records: its clock runs so that old ones
// expire as fast as new ones come.
type steadyStore struct {
	store *envelope.MemoryStore
	size  uint32
	next  uint32
	now   envelope.UnixTime
}

// second spends one second's worth of claims, shared among the cores.
func (s *steadyStore) second(cores uint32) bool {
	var wg sync.WaitGroup
	failed := make([]bool, cores)
	share := s.size / uint32(envelope.MaxSkew) / cores
	for core := range cores {
		wg.Go(func() {
			for n := range share {
				if spend(s.store, s.next+core*share+n, 100, s.now) != nil {
					failed[core] = true
				}
			}
		})
	}
	wg.Wait()
	s.next += share * cores
	s.now++
	return !failed[0] && !failed[cores-1]
}

func spend(store *envelope.MemoryStore, n, senders uint32, now envelope.UnixTime) error {
	claim := envelope.Claim{Address: envelope.NewAddress(1, n%senders), Time: now, Now: now}
	binary.BigEndian.PutUint32(claim.Nonce[:], n)
	return store.Spend(context.Background(), claim)
}

// One operation is 100,000 calls, which takes in whole rounds of sweeping.
func steady(size, cores uint32) func() func() bool {
	return func() func() bool {
		s := &steadyStore{
			store: envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}), size: size, now: 1790000000,
		}
		for s.next < 2*size {
			s.second(cores)
		}
		return func() (ok bool) {
			ok = true
			for range 100_000 * uint32(envelope.MaxSkew) / size {
				ok = s.second(cores) && ok
			}
			return ok
		}
	}
}

var memoryStores = []contender{
	{"1M", steady(1_000_000, 1)}, {"100k", steady(100_000, 1)}, {"1M-two-cores", steady(1_000_000, 2)},
}

func BenchmarkMemoryStore(b *testing.B) { runEach(b, memoryStores) }

func TestAMillionNoncesFitIn64MiB(t *testing.T) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / (1 << 20)
	}
	for _, senders := range []uint32{1, 1_000_000} {
		before, store := heap(), envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true})
		for n := range uint32(1_000_000) {
			if err := spend(store, n, senders, 1790000000); err != nil {
				t.Fatalf("nonce %d of %d senders: %v", n, senders, err)
			}
		}
		grown := heap() - before
		if t.Logf("%d senders: %.1f MiB", senders, grown); grown > 64 {
			t.Fail()
		}
		runtime.KeepAlive(store)
	}
}
