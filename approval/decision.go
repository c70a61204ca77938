package approval

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

// No service can have this name, so a decision is a valid request to none.
const audience envelope.Audience = "approval.grantwire.invalid"

// A Decision is a signed yes or no, as it is stored or sent. Only a [Gate] can
// say whether it counts.
type Decision struct {
	Approved bool `json:"approved"`
	envelope.Signed
}

type answer struct {
	digest   []byte
	approved bool
}

var decisionMessage = strict.Define("approval-decision-v1",
	strict.Required("digest", func(a *answer) *[]byte { return &a.digest }, strict.Bytes(sha256.Size, sha256.Size)),
	strict.Required("approved", func(a *answer) *bool { return &a.approved }, strict.Bool()),
)

func (r Request) decisionBody(approved bool) []byte {
	body, _ := decisionMessage.SignedBytes(answer{r.digest[:], approved}) // every digest and bool is valid
	return body
}

// An Approver signs a person's decisions.
type Approver struct{ signer *envelope.Signer }

// NewApprover takes an Ed25519 key, which may be held in an agent or in hardware.
func NewApprover(key crypto.Signer) (*Approver, error) {
	raw, _ := key.Public().(ed25519.PublicKey)
	public, err := envelope.NewPublicKey(raw)
	if err != nil {
		return nil, err
	}
	signer, err := envelope.NewSigner(addressOf(public), key)
	return &Approver{signer}, err
}

// PublicKey returns the key to give to [NewGate].
func (a *Approver) PublicKey() envelope.PublicKey { return a.signer.PublicKey() }

// Approve signs a yes. Show the person this very r, and not a copy from elsewhere.
func (a *Approver) Approve(ctx context.Context, r Request) (Decision, error) {
	return a.decide(ctx, r, true)
}

// Deny signs a no.
func (a *Approver) Deny(ctx context.Context, r Request) (Decision, error) {
	return a.decide(ctx, r, false)
}

func (a *Approver) decide(ctx context.Context, r Request, approved bool) (Decision, error) {
	if time.Now().Unix() > r.expires {
		return Decision{}, ErrExpired
	}
	signed, err := a.signer.SignBytes(ctx, audience, r.decisionBody(approved))
	return Decision{approved, signed}, err
}

func addressOf(key envelope.PublicKey) envelope.Address {
	return addressFrom(sha256.Sum256([]byte(key.String())))
}

func addressFrom(hash [sha256.Size]byte) envelope.Address {
	return envelope.NewAddress(binary.BigEndian.Uint16(hash[:]), binary.BigEndian.Uint32(hash[2:]))
}

// A Gate lets each approved request through once. It is safe for concurrent use.
type Gate struct {
	verifier *envelope.Verifier
	spent    envelope.NonceStore
}

// NewGate takes the store that remembers spent requests, which all processes that
// run them must share, and the keys of the people who may decide.
func NewGate(spent envelope.NonceStore, approvers ...envelope.PublicKey) (*Gate, error) {
	keys := envelope.StaticKeys{}
	for _, key := range approvers {
		keys[addressOf(key)] = append(keys[addressOf(key)], key)
	}
	if spent == nil || len(keys) == 0 {
		return nil, errors.New("approval: a Gate needs a nonce store and an approver's key")
	}
	verifier, err := envelope.NewVerifier(envelope.Config{Audience: audience, Keys: keys, Nonces: noStore{}})
	return &Gate{verifier, spent}, err
}

// noStore leaves a decision's own nonce unspent, since it is the request that runs once.
type noStore struct{}

func (noStore) Spend(context.Context, envelope.Claim) error { return nil }

// Verify checks that d is an approver's fresh decision about r, yes or no. It
// spends nothing, so it is no reason to run anything.
func (g *Gate) Verify(ctx context.Context, r Request, d Decision) error {
	sender, err := g.verifier.VerifyBytes(ctx, d.Signed, r.decisionBody(d.Approved))
	switch {
	case errors.Is(err, envelope.ErrWrongBody), errors.Is(err, envelope.ErrWrongAudience):
		return ErrWrongRequest
	case errors.Is(err, envelope.ErrStale):
		return fmt.Errorf("%w: %w", ErrExpired, err)
	case err != nil:
		return ErrUnknownApprover
	case int64(sender.Time) > r.expires:
		return fmt.Errorf("%w: it was decided too late", ErrExpired)
	case time.Until(r.ExpiresAt()) > 2*lifetime: // the store would have to keep it for too long
		return fmt.Errorf("%w: it is dated in the future", ErrMalformed)
	}
	return nil
}

// Spend returns the operation to run, once, if d approves r and the terms are
// still those of the request. Check the grant first, and run the operation at once.
// A crash in between loses the operation, and never repeats it.
//
// A denial spends the request too, so that no later yes can run it.
func (g *Gate) Spend(ctx context.Context, r Request, d Decision, now Terms) (Operation, error) {
	if err := g.Verify(ctx, r, d); err != nil {
		return Operation{}, err
	}
	definition := sha256.Sum256(now.Definition)
	if d.Approved && !r.sameTerms(content{session: now.Session, grant: now.Grant, role: now.Role, definition: definition[:]}) {
		return Operation{}, ErrChanged
	}
	// The store keeps a record for MaxSkew after its time, which outlasts every decision.
	switch err := g.spent.Spend(ctx, envelope.Claim{
		Address: addressFrom(r.digest), Nonce: envelope.Nonce(r.digest[6:]), Time: envelope.UnixTime(r.expires),
		Now: envelope.UnixTime(time.Now().Unix()), FutureSkew: envelope.MaxSkew,
	}); {
	case errors.Is(err, envelope.ErrReplay):
		return Operation{}, ErrSpent
	case errors.Is(err, envelope.ErrStale):
		return Operation{}, ErrExpired
	case err != nil:
		return Operation{}, fmt.Errorf("%w: spending the request: %w", envelope.ErrUnavailable, err)
	case !d.Approved:
		return Operation{}, ErrDenied
	}
	return Operation{r.operation.Name, bytes.Clone(r.operation.Arguments), bytes.Clone(r.operation.Extra)}, nil
}
