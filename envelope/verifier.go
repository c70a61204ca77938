package envelope

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/grantwire/grantwire/internal/hook"
)

// Config is what a [Verifier] needs.
type Config struct {
	// Audience is this service's name. Required.
	Audience Audience

	// Exactly one of Keys and Registry says who may sign for an address.
	Keys     Keys
	Registry Registry

	// Nonces remembers accepted envelopes. Required: see [OpenDirStore].
	// Verifiers of one audience must share it.
	Nonces NonceStore

	// PastSkew and FutureSkew narrow the window of freshness. Zero means
	// [MaxSkew], which is also the most.
	PastSkew, FutureSkew Seconds

	// Now is the clock. Nil means [time.Now].
	Now func() time.Time

	// Accelerator speeds up returning signers. Zero means crypto/ed25519.
	Accelerator Accelerator
}

// An Accelerator comes from package envelope/fastverify. No other code can make
// one, so it is no way to skip the check.
type Accelerator = hook.Accelerator

// A Registry checks an envelope's signature for a verifier that has no keys.
type Registry interface {
	// Approve returns the result of [Keyring.Verify] on the registry's verdict.
	Approve(ctx context.Context, signed Signed) (Approval, error)
}

// A Verifier accepts each good request once. It is safe for concurrent use.
type Verifier struct{ config Config }

// NewVerifier checks config.
func NewVerifier(config Config) (*Verifier, error) {
	if err := config.Audience.Check(); err != nil {
		return nil, err
	}
	switch {
	case (config.Keys == nil) == (config.Registry == nil):
		return nil, errors.New("envelope: set one of Config.Keys and Config.Registry")
	case config.Nonces == nil:
		return nil, errors.New("envelope: Config.Nonces is required, or requests could be replayed; see OpenDirStore")
	case config.PastSkew > MaxSkew || config.FutureSkew > MaxSkew:
		return nil, fmt.Errorf("envelope: a skew is a number of seconds, at most %d", MaxSkew)
	}
	config.PastSkew = cmp.Or(config.PastSkew, MaxSkew)
	config.FutureSkew = cmp.Or(config.FutureSkew, MaxSkew)
	return &Verifier{config}, nil
}

// A Sender is who signed a request that passed every check.
type Sender struct {
	Address Address
	Time    UnixTime
	Nonce   Nonce

	// Key is the one of the address's keys that signed. It is zero if a [Registry] checked the signature.
	Key PublicKey
}

// VerifyBytes checks syntax, signature, freshness, audience, body and replay, in
// that order. Only a request that passes every other check spends its nonce.
func (v *Verifier) VerifyBytes(ctx context.Context, signed Signed, body []byte) (Sender, error) {
	return v.Verify(ctx, signed, bytes.NewReader(body))
}

// Verify is [Verifier.VerifyBytes] for a body too large to hold in memory. It
// checks what is left to read in body; nil is an empty body. It reads only for
// a fresh envelope from a known sender, and then to the end, so bound body. Act
// only on the bytes that Verify read, and only after it returns.
func (v *Verifier) Verify(ctx context.Context, signed Signed, body io.Reader) (Sender, error) {
	c := &v.config
	e, err := Parse(signed.Envelope)
	if err != nil {
		return Sender{}, err
	}
	key, err := v.checkEnvelope(ctx, e, signed)
	if err != nil {
		return Sender{}, err
	}
	hash, err := hashBody(body)
	if err != nil {
		return Sender{}, err
	}
	if hash != e.BodyHash {
		return Sender{}, ErrWrongBody
	}
	// A slow body can outlast the window.
	now := readClock(c.Now)
	if err := checkFresh(e.Time, now, c.PastSkew, c.FutureSkew); err != nil {
		return Sender{}, err
	}
	err = c.Nonces.Spend(ctx, Claim{e.Address, e.Nonce, e.Time, now, c.FutureSkew})
	if err != nil {
		return Sender{}, refusalOrUnavailable(err, "nonce store", ErrReplay, ErrStale)
	}
	return Sender{e.Address, e.Time, e.Nonce, key}, nil
}

func (v *Verifier) checkEnvelope(ctx context.Context, e Envelope, signed Signed) (key PublicKey, _ error) {
	c := &v.config
	sig, err := parseSignature(signed.Signature)
	if err != nil {
		return key, err
	}
	if c.Keys != nil {
		if key, err = signingKeyOf(ctx, c.Keys, e.Address, signed.Envelope, sig, c.Accelerator); err != nil {
			return key, err
		}
	}
	if err := checkFresh(e.Time, readClock(c.Now), c.PastSkew, c.FutureSkew); err != nil {
		return key, err
	}
	if e.Audience != c.Audience {
		return key, fmt.Errorf("%w: %s, not %s", ErrWrongAudience, e.Audience, c.Audience)
	}
	if c.Keys != nil {
		return key, nil
	}
	// A registry is asked last: its calls are rate-limited, and its refusal gives no cause.
	approval, err := c.Registry.Approve(ctx, signed)
	if err == nil {
		err = approval.verdict.approves(e)
	}
	return key, refusalOrUnavailable(err, "registry", ErrDenied)
}
