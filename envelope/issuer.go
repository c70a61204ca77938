package envelope

import (
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

// maxJudged is the size of a registry's whole request.
const maxJudged = 8 << 10

// IssuerConfig is what an [Issuer] needs.
type IssuerConfig struct {
	// KeyID names the registry's own key. Required.
	KeyID KeyID

	// Keys finds the senders' keys. Required.
	Keys Keys

	// Standing, if set, describes a sender whose envelope is valid. It must set
	// Member for the sender to be accepted. It may also return [ErrDenied].
	// Nil means that every sender with a key is a member.
	Standing func(ctx context.Context, address Address) (Standing, error)

	// Now is the clock. Nil means [time.Now].
	Now func() time.Time
}

// An Issuer signs a registry's verdicts. Like a [Signer], it signs only lines
// that it builds itself. It is safe for concurrent use.
type Issuer struct {
	config IssuerConfig
	key    signingKey
}

// NewIssuer takes the registry's own Ed25519 key.
func NewIssuer(key crypto.Signer, config IssuerConfig) (*Issuer, error) {
	if config.KeyID == "" || config.Keys == nil {
		return nil, errors.New("envelope: IssuerConfig needs a KeyID and Keys")
	}
	k, err := newSigningKey(key)
	if err != nil {
		return nil, err
	}
	return &Issuer{config, k}, nil
}

// MarshalText fails, so that an Issuer is not stored as an empty object.
func (Issuer) MarshalText() ([]byte, error) {
	return nil, errors.New("envelope: an Issuer holds a private key, and cannot be marshalled")
}

// Keyring returns what a client must pin to trust this issuer.
func (i *Issuer) Keyring() Keyring { return Keyring{i.config.KeyID: i.key.public} }

// A Judgement is an issuer's answer.
type Judgement struct {
	Signed SignedVerdict

	// Cause is why the answer is no, or nil for yes. It is for the operator:
	// the verdict is the same whatever the cause.
	Cause error
}

// Judge signs a yes if the envelope is well formed, signed by a key of its
// address and fresh, and a no otherwise. An error means that there is no
// verdict: it could not decide, or the envelope is over 8 KiB.
func (i *Issuer) Judge(ctx context.Context, signed Signed) (Judgement, error) {
	return i.JudgeIf(ctx, signed, func(error) error { return nil })
}

// JudgeIf is [Issuer.Judge], but first passes the cause of a no, or nil for a yes,
// to allow. If that returns an error, so does JudgeIf, and nothing is signed.
func (i *Issuer) JudgeIf(ctx context.Context, signed Signed, allow func(cause error) error) (Judgement, error) {
	if len(signed.Envelope) > maxJudged {
		return Judgement{}, fmt.Errorf("%w: the envelope is over %d bytes", ErrMalformed, maxJudged)
	}
	v := Verdict{
		EnvelopeHash: sha256.Sum256([]byte(signed.Envelope)),
		Address:      NewAddress(0, 0),
		VerifiedAt:   readClock(i.config.Now),
	}
	cause := i.decide(ctx, signed, &v)
	if errors.Is(cause, ErrUnavailable) {
		return Judgement{}, cause
	}
	if min(v.LastSeen, v.VerifiedAt) < 0 || v.KeyGeneration < 0 {
		return Judgement{}, fmt.Errorf("%w: a verdict's numbers cannot be negative; use 0 for unknown", ErrMalformed)
	}
	if err := allow(cause); err != nil {
		return Judgement{}, err
	}
	line := v.String()
	sig, err := i.key.signLine(ctx, line)
	if err != nil {
		return Judgement{}, err
	}
	return Judgement{SignedVerdict{line, sig, i.config.KeyID}, cause}, nil
}

func (i *Issuer) decide(ctx context.Context, signed Signed, v *Verdict) error {
	e, err := Parse(signed.Envelope)
	if err != nil {
		return err
	}
	v.Address = e.Address
	sig, err := parseSignature(signed.Signature)
	if err != nil {
		return err
	}
	if _, err := signingKeyOf(ctx, i.config.Keys, e.Address, signed.Envelope, sig, Accelerator{}); err != nil {
		return err
	}
	if err := checkFresh(e.Time, v.VerifiedAt, MaxSkew, MaxSkew); err != nil {
		return err
	}
	standing := Standing{Member: true}
	if i.config.Standing != nil {
		if standing, err = i.config.Standing(ctx, e.Address); err != nil {
			return refusalOrUnavailable(err, "standing", ErrDenied)
		}
	}
	v.Valid, v.Standing = true, standing
	return nil
}
