// Package envelope signs and verifies Pilot Protocol requests. An envelope is
// one line, signed with Ed25519:
//
//	pilot-req-v1|ADDRESS|TIME|NONCE|BODYHASH|AUDIENCE
//
// No field can hold a bar, and every value has one spelling. A [Signer] signs
// only lines that it builds itself. A [Verifier] checks everything in one call,
// replay included, and names the sender only if all of it holds.
//
// A registry's signed answer about one envelope is a verdict: see [Issuer] and
// [Keyring].
package envelope

import (
	"errors"
	"fmt"
)

// The classes of refusal, for [errors.Is].
var (
	ErrMalformed     = errors.New("malformed")
	ErrBadKey        = errors.New("bad key")
	ErrUnknownSender = errors.New("no key is registered for the sender's address")
	ErrBadSignature  = errors.New("bad signature")
	ErrStale         = errors.New("not fresh")
	ErrWrongAudience = errors.New("the envelope is for another audience")
	ErrWrongBody     = errors.New("the body is not the one that was signed")
	ErrReplay        = errors.New("the envelope's nonce was already used")
	ErrWrongEnvelope = errors.New("the verdict is about another envelope")
	ErrDenied        = errors.New("the registry does not vouch for the envelope")
)

// ErrUnavailable is no refusal: keys, registry or nonce store could not decide,
// and the request, signed anew, may pass later. Test for it first, since it
// wraps its cause.
var ErrUnavailable = errors.New("unavailable")

// ErrStoreFull means that a nonce store has no room for this sender until older
// records expire. It matches [ErrUnavailable].
var ErrStoreFull = fmt.Errorf("%w: the nonce store has no more room for this sender", ErrUnavailable)

// refusalOrUnavailable passes on the refusals that a plug-in may give. Any
// other failure of its own must not look like the sender's fault.
func refusalOrUnavailable(err error, source string, refusals ...error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return err
		}
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, source, err)
}
