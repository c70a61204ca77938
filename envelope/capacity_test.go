package envelope_test

import (
	"path/filepath"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

// A sweep copies a whole shard, so a sender must not get one for each refusal.
func TestFullStoreSweepsOnceASecond(t *testing.T) {
	store := envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 1, UnsafeSkipWarmUp: true})
	spend(t, store, claim(1, 0, 0), nil)
	var err error
	ctx, refused := t.Context(), claim(2, 1, 1)
	if n := testing.AllocsPerRun(100, func() { err = store.Spend(ctx, refused) }); n != 0 {
		t.Errorf("each refusal makes %v allocations", n)
	}
	wantErr(t, err, envelope.ErrStoreFull)
}

// Up to this size a store is one shard, and so counts exactly.
func TestOneSenderGetsHalfOfTheLargestExactStore(t *testing.T) {
	const capacity = 1 << 15
	store := envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: capacity, UnsafeSkipWarmUp: true})
	for n := range uint64(capacity / 2) {
		if err := store.Spend(t.Context(), claim(n, 1000, 1000)); err != nil {
			t.Fatalf("claim %d: %v", n, err)
		}
	}
	spend(t, store, claim(capacity, 1000, 1000), envelope.ErrStoreFull)
}

// A full shard sweeps early, which moves the time that its records count from.
func TestRecordThatNeededASweepExpiresOnTime(t *testing.T) {
	store := envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 1, UnsafeSkipWarmUp: true})
	spend(t, store, claim(1, -300, 0), nil)
	spend(t, store, claim(2, 1, 1), nil)
	spend(t, store, claim(2, 1, 301), envelope.ErrReplay)
	spend(t, store, claim(3, 302, 302), nil)
}

func TestDirStoreReopenedSmallerForgetsNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	for n := range uint64(3) {
		spend(t, openDir(dir), claim(n, 1000, 1000), nil)
	}
	small := must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: dir, Capacity: 1}))
	for n := range uint64(3) {
		spend(t, small, claim(n, 1000, 1000), envelope.ErrReplay)
	}
}
