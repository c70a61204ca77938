package approval

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
)

// A Gate lets each approved request through once. It is safe for concurrent use.
type Gate struct {
	approvers []envelope.PublicKey
	spent     envelope.NonceStore
}

// NewGate takes the store that remembers spent requests, which all processes that
// run them must share, and the keys of the people who may decide.
func NewGate(spent envelope.NonceStore, approvers ...envelope.PublicKey) (*Gate, error) {
	if spent == nil {
		return nil, errors.New("approval: a Gate needs a nonce store")
	}
	if len(approvers) == 0 || slices.Contains(approvers, envelope.PublicKey{}) {
		return nil, fmt.Errorf("%w: a Gate needs the approvers' keys", envelope.ErrBadKey)
	}
	return &Gate{slices.Clone(approvers), spent}, nil
}

// Verify returns nil if d is an approver's yes to r that has not expired, and
// [ErrDenied] for their no. It spends nothing, so it is no reason to run anything.
func (g *Gate) Verify(_ context.Context, r Request, d Decision) error {
	vote, err := r.Verify(d, g.approvers...)
	now := time.Now()
	switch {
	case err != nil:
		return err
	case r.hasHost():
		return fmt.Errorf("%w: it belongs to the host that asked it", ErrMalformed)
	case r.AskedAt().Unix() > now.Unix()+int64(envelope.MaxSkew):
		return fmt.Errorf("%w: it is dated in the future", ErrMalformed)
	case !vote.Approved:
		return vote.denial()
	}
	life, _ := r.Life().Next(vote.Event(r, vote.At))
	if _, ok := life.Next(lifecycle.Event{Kind: lifecycle.Start, At: now.Unix(), Digest: life.Digest}); !ok {
		return ErrExpired
	}
	return nil
}

// Spend returns the operation to run, once, if d approves r and the terms are
// still those of the request. Check the grant first, and run the operation at once.
// A crash in between loses the operation, and never repeats it.
//
// A denial spends the request too, so that no yes can run it afterwards.
func (g *Gate) Spend(ctx context.Context, r Request, d Decision, now Terms) (Operation, error) {
	refusal := g.Verify(ctx, r, d)
	switch {
	case errors.Is(refusal, ErrDenied):
	case refusal != nil:
		return Operation{}, refusal
	case !r.HasTerms(now):
		return Operation{}, ErrChanged
	}
	switch err := g.spent.Spend(ctx, r.claim()); {
	case errors.Is(err, envelope.ErrReplay):
		return Operation{}, ErrSpent
	case errors.Is(err, envelope.ErrStale):
		return Operation{}, ErrExpired
	case err != nil:
		return Operation{}, fmt.Errorf("%w: spending the request: %w", envelope.ErrUnavailable, err)
	case refusal != nil:
		return Operation{}, refusal
	}
	return r.copyOperation(), nil
}

// claim takes its nonce from the digest, so one request runs once however many decisions
// it gets. A store keeps it for MaxSkew after the expiry, which outlasts every yes.
func (r Request) claim() envelope.Claim {
	return envelope.Claim{
		Address:    envelope.NewAddress(binary.BigEndian.Uint16(r.digest[:]), binary.BigEndian.Uint32(r.digest[2:])),
		Nonce:      envelope.Nonce(r.digest[6:]),
		Time:       envelope.UnixTime(r.expires),
		Now:        envelope.UnixTime(time.Now().Unix()),
		FutureSkew: envelope.UnixTime(r.expires).Sub(envelope.UnixTime(r.AskedAt().Unix())),
	}
}
