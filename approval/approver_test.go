package approval_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

func TestAnApproversKeyNeverPrints(t *testing.T) {
	seed := []byte("the approver's seed, of 32 bytes")
	leaktest.Check(t, *must.Get(approval.NewApprover(ed25519.NewKeyFromSeed(seed))), seed)
}

// Two signatures of one message under different public halves give the private half away.
func TestAnApproversHalvesMustMatch(t *testing.T) {
	other := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	mixed := slices.Concat(make(ed25519.PrivateKey, ed25519.SeedSize), other[ed25519.SeedSize:])
	must.Be(t, must.Err(approval.NewApprover(mixed)), envelope.ErrBadKey)
}

func TestNothingIsSignedOnceTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must.Be(t, must.Err(first.Approve(ctx, ask("{}"))), context.Canceled)
	must.Be(t, must.Err(first.Deny(ctx, ask("{}"))), context.Canceled)
}

func TestAReasonHasALimit(t *testing.T) {
	r, longest := ask("{}"), strings.Repeat("a", approval.MaxReason)
	no := must.Get(first.DenyBecause(t.Context(), r, longest))
	failsWith(t, newGate().Verify(t.Context(), r, no), approval.ErrDenied, longest)
	if must.Err(first.DenyBecause(t.Context(), r, longest+"a")) == nil {
		t.Error("a longer reason gave no error")
	}
}

func TestAZeroKeyIsABadKeyForAGate(t *testing.T) {
	store := envelope.NewMemoryStore(envelope.MemoryConfig{})
	must.Be(t, must.Err(approval.NewGate(store, envelope.PublicKey{})), envelope.ErrBadKey)
}
