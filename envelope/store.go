package envelope

import (
	"context"
	"fmt"
	"time"
)

// A NonceStore remembers which envelopes were accepted. Package
// envelope/noncetest checks an implementation against these rules.
type NonceStore interface {
	// Spend records the claim's address and nonce, atomically, or refuses:
	//
	//   - with [ErrReplay] if it has that record;
	//   - with [ErrStale] if Time is over [MaxSkew] behind the store's clock,
	//     which is the latest Now that it has seen and so never goes back;
	//   - with [ErrStoreFull] rather than forget a record, or let one sender
	//     take all the room.
	//
	// It may forget a record only once that record's Time would be refused as
	// stale. Any other error counts as [ErrUnavailable].
	Spend(ctx context.Context, claim Claim) error
}

// A Claim is an envelope that has passed every check but replay.
type Claim struct {
	Address Address
	Nonce   Nonce
	Time    UnixTime // the envelope's

	Now        UnixTime // the verifier's clock
	FutureSkew Seconds  // the verifier's
}

// MemoryConfig tunes a [MemoryStore]. The zero value is the safe one.
type MemoryConfig struct {
	// Capacity is how many records fit; 2^21 if it is not positive, and at
	// most 2^30. A sender is refused once it holds as many as remain free.
	Capacity int

	// Start is when this process took over, on the verifier's clock. Zero
	// means now.
	Start time.Time

	// UnsafeSkipWarmUp accepts at once, and so lets a request be replayed after
	// a restart. It is for tests.
	UnsafeSkipWarmUp bool
}

// A MemoryStore is a [NonceStore] for one process. It starts without its
// history, so it answers [ErrUnavailable] to every envelope that an earlier
// process could have accepted: those dated up to its start plus the future
// skew. That is five minutes, unless [Config.FutureSkew] is cut. When you cut
// it, the earlier process's value is the one that counts for one restart. A clock
// that is set back across a restart defeats this; a [DirStore] keeps its own.
type MemoryStore struct {
	ledger *ledger
	start  UnixTime
	warm   bool
}

// NewMemoryStore returns an empty store.
func NewMemoryStore(config MemoryConfig) *MemoryStore {
	if config.Start.IsZero() {
		config.Start = time.Now()
	}
	return &MemoryStore{newLedger(config.Capacity), UnixTime(config.Start.Unix()), config.UnsafeSkipWarmUp}
}

// Spend implements [NonceStore].
func (m *MemoryStore) Spend(ctx context.Context, claim Claim) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if !m.warm && claim.Time.Sub(m.start) <= claim.FutureSkew {
		return fmt.Errorf("%w: the memory nonce store started %d s ago, and cannot rule out a replay of an envelope "+
			"dated up to %d s after that; a DirStore has no such wait", ErrUnavailable, claim.Now.Sub(m.start), claim.FutureSkew)
	}
	return m.ledger.spend(claim)
}
