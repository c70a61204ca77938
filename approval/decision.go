package approval

import (
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

// MaxReason bounds the reason for a denial, in bytes.
const MaxReason = 2000

// A Decision is a signed yes or no, as it is stored or sent. Store it whole, as JSON.
// Nothing in it can be trusted before [Request.Verify] or a [Gate] has checked it.
type Decision struct {
	Approved bool               `json:"approved"`
	By       envelope.PublicKey `json:"by,omitzero"`
	Message  string             `json:"message,omitempty"`

	// Version 1 has these in place of By and Message.
	Envelope  string `json:"envelope,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// A Vote is what a decision says, once its signature is checked.
type Vote struct {
	By       envelope.PublicKey
	Approved bool
	Reason   string    // the approver's own words, not escaped
	At       time.Time // by the approver's clock
}

// Event returns the vote as something that happens to r at a time.
func (v Vote) Event(r Request, at time.Time) lifecycle.Event {
	kind := lifecycle.Deny
	if v.Approved {
		kind = lifecycle.Approve
	}
	return lifecycle.Event{
		Kind: kind, At: at.Unix(), Digest: lifecycle.Digest(r.digest), By: lifecycle.Approver(v.By.String()),
	}
}

type answer struct {
	digest   []byte
	approved bool
	time     int64
	reason   string
}

var (
	digestField   = strict.Required("digest", func(a *answer) *[]byte { return &a.digest }, hashType)
	approvedField = strict.Required("approved", func(a *answer) *bool { return &a.approved }, strict.Bool())

	decisionMessage = strict.Define("approval-decision-v2", digestField, approvedField,
		strict.Required("time", func(a *answer) *int64 { return &a.time }, timeType),
		strict.Optional("reason", func(a *answer) *string { return &a.reason }, strict.Lines(0, MaxReason)),
	)
)

// An Approver signs a person's decisions.
type Approver struct{ signer *envelope.Signer }

// NewApprover takes an Ed25519 key, which may be held in an agent or in hardware.
func NewApprover(key crypto.Signer) (*Approver, error) {
	signer, err := envelope.NewSigner(envelope.NewAddress(0, 0), key) // a decision has no address
	if err != nil {
		return nil, err
	}
	return &Approver{signer}, nil
}

// PublicKey returns the key to give to [NewGate].
func (a *Approver) PublicKey() envelope.PublicKey { return a.signer.PublicKey() }

// Approve signs a yes. Show the person this very r, and not a copy from elsewhere.
func (a *Approver) Approve(ctx context.Context, r Request) (Decision, error) {
	now := time.Now().Unix()
	if now > r.expires {
		return Decision{}, ErrExpired
	}
	return a.sign(ctx, answer{r.digest[:], true, now, ""})
}

// Deny signs a no. Until the operation starts, that also withdraws a yes.
func (a *Approver) Deny(ctx context.Context, r Request) (Decision, error) {
	return a.DenyBecause(ctx, r, "")
}

// DenyBecause is Deny with a reason, for the agent to read.
func (a *Approver) DenyBecause(ctx context.Context, r Request, reason string) (Decision, error) {
	return a.sign(ctx, answer{r.digest[:], false, time.Now().Unix(), reason})
}

func (a *Approver) sign(ctx context.Context, says answer) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	message, err := envelope.SignMessage(ctx, a.signer, decisionMessage, says)
	if err != nil {
		return Decision{}, err
	}
	return Decision{Approved: says.approved, By: a.PublicKey(), Message: string(message)}, nil
}

// Verify returns what d says, if one of the approvers signed it about r. It reads no
// clock and spends nothing, so it serves an audit, and is no reason to run anything.
func (r Request) Verify(d Decision, approvers ...envelope.PublicKey) (Vote, error) {
	read := r.readDecision
	if r.service == "" && d.Message == "" {
		read = r.readDecisionV1
	}
	vote, err := read(d, approvers)
	switch {
	case err != nil:
		return Vote{}, err
	case len(r.approvers) > 0 && !slices.Contains(r.approvers, vote.By.String()):
		return Vote{}, fmt.Errorf("%w: the request names its approvers", ErrUnknownApprover)
	case vote.Approved && vote.At.Unix() > r.expires:
		return Vote{}, fmt.Errorf("%w: it was approved too late", ErrExpired)
	}
	return vote, nil
}

func (r Request) readDecision(d Decision, approvers []envelope.PublicKey) (Vote, error) {
	if !slices.Contains(approvers, d.By) || d.Envelope != "" || d.Signature != "" {
		return Vote{}, ErrUnknownApprover
	}
	signed, err := decisionMessage.Verify([]byte(d.Message), d.By.Ed25519())
	if err != nil {
		return Vote{}, fmt.Errorf("%w: %w", ErrUnknownApprover, err)
	}
	says := signed.Value
	if Digest(says.digest) != r.digest || says.approved != d.Approved {
		return Vote{}, ErrWrongRequest
	}
	return Vote{d.By, says.approved, says.reason, time.Unix(says.time, 0).UTC()}, nil
}

// denial returns the error for a no.
func (v Vote) denial() error {
	if v.Reason == "" {
		return ErrDenied
	}
	return fmt.Errorf("%w, with the reason %q", ErrDenied, v.Reason)
}
