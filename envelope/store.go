package envelope

import (
	"context"
	"fmt"
)

// A NonceStore remembers which envelopes were accepted. Package
// envelope/noncetest checks an implementation against these rules.
//
// A store may also have the method Spent(context.Context, Claim) bool, a hint that
// Spend would refuse. With it, signedhttp reads no large body of a replay.
type NonceStore interface {
	// Spend records the claim's address and nonce, atomically, or refuses:
	//
	//   - with [ErrReplay] if it has that record;
	//   - with [ErrStale] if Time is over [MaxSkew] before Now, or is no later
	//     than the Time of a record that it has dropped, whatever Now says;
	//   - with [ErrStoreFull] rather than drop a record early, or let one sender
	//     take all the room.
	//
	// Time can be as far as FutureSkew after Now, which for an approval is days.
	// The store may drop a record once some claim's Now is over MaxSkew past
	// the record's Time. Any other error counts as [ErrUnavailable].
	Spend(ctx context.Context, claim Claim) error
}

// A Claim is an envelope that has passed every check but replay.
type Claim struct {
	Address Address
	Nonce   Nonce
	Time    UnixTime // the envelope's

	Now        UnixTime // the verifier's clock
	FutureSkew Seconds  // the most that the verifier lets Time be after Now
}

func canceled(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
