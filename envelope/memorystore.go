package envelope

import (
	"context"
	"fmt"
	"time"
)

// MemoryConfig tunes a [MemoryStore]. The zero value is the safe one.
type MemoryConfig struct {
	// Capacity is how many records fit; 2^24 if it is not positive, and at
	// most 2^30. A sender is refused once it holds as many as remain free.
	// Memory is taken as records arrive, and returned as they expire.
	Capacity int

	// Start is when this process took over, on the verifier's clock. Zero
	// means now.
	Start time.Time

	// UnsafeSkipWarmUp accepts at once, and so lets a request be replayed after
	// a restart. It is for tests.
	UnsafeSkipWarmUp bool
}

// A MemoryStore is a [NonceStore] for one process that has no disk. Prefer a
// [DirStore], which is safe across a restart whatever the clock does.
//
// A MemoryStore starts without its history, so it answers [ErrUnavailable] to
// every envelope that an earlier process could have accepted: those dated up to
// its start plus [Config.FutureSkew]. That relies on the earlier process having
// had no larger skew, and on the clock not being behind where that process left it.
type MemoryStore struct {
	cache *replayCache
	start UnixTime
	warm  bool

	// stepped returns how far the system's clock has been set forward since the start.
	stepped func() time.Duration
}

// NewMemoryStore returns an empty store.
func NewMemoryStore(config MemoryConfig) *MemoryStore {
	made := time.Now()
	if config.Start.IsZero() {
		config.Start = made
	}
	stepped := func() time.Duration {
		now := time.Now()
		return now.Round(0).Sub(made) - now.Sub(made) // wall time less monotonic time
	}
	return &MemoryStore{
		cache: newReplayCache(config.Capacity), start: UnixTime(config.Start.Unix()),
		warm: config.UnsafeSkipWarmUp, stepped: stepped,
	}
}

// Spent reports whether the store has the claim's record; see [NonceStore].
func (m *MemoryStore) Spent(_ context.Context, claim Claim) bool { return m.cache.has(claim) }

// Spend implements [NonceStore].
func (m *MemoryStore) Spend(ctx context.Context, claim Claim) error {
	if err := canceled(ctx); err != nil {
		return err
	}
	if !m.warm {
		// A machine can boot with a slow clock. Correcting it must not end the wait.
		start := m.start + UnixTime(max(0, m.stepped().Round(time.Second)/time.Second))
		if claim.Time.Sub(start) <= claim.FutureSkew {
			return fmt.Errorf("%w: the memory nonce store started %d s ago, and cannot rule out a replay "+
				"of an envelope dated up to %d s after that; a DirStore has no such wait",
				ErrUnavailable, claim.Now.Sub(start), claim.FutureSkew)
		}
	}
	return m.cache.spend(claim)
}
