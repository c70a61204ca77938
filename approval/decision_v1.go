package approval

import (
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

// Stored decisions of version 1 are envelopes. They are read, and no longer written.

const audienceV1 envelope.Audience = "approval.grantwire.invalid"

var decisionMessageV1 = strict.Define("approval-decision-v1", digestField, approvedField)

func (r Request) readDecisionV1(d Decision, approvers []envelope.PublicKey) (Vote, error) {
	e, err := envelope.Parse(d.Envelope)
	signature, ok := wire.Std.Decode(d.Signature)
	signer := slices.IndexFunc(approvers, func(key envelope.PublicKey) bool {
		return key != envelope.PublicKey{} && ed25519.Verify(key.Ed25519(), []byte(d.Envelope), signature)
	})
	if err != nil || !ok || signer < 0 {
		return Vote{}, ErrUnknownApprover
	}
	body, err := decisionMessageV1.SignedBytes(answer{digest: r.digest[:], approved: d.Approved})
	if err != nil || e.Audience != audienceV1 || e.BodyHash != sha256.Sum256(body) {
		return Vote{}, ErrWrongRequest
	}
	return Vote{By: approvers[signer], Approved: d.Approved, At: time.Unix(int64(e.Time), 0).UTC()}, nil
}
