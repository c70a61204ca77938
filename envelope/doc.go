// Package envelope signs and verifies requests, and accepts each of them once. The
// format is that of Pilot Protocol, a network on which agents call one another.
//
// # Envelopes
//
// An envelope is one line, signed with Ed25519:
//
//	pilot-req-v1|ADDRESS|TIME|NONCE|BODYHASH|AUDIENCE
//
// ADDRESS names the sender, by a 16-bit network and a 32-bit node. NONCE is 8
// random bytes, and BODYHASH is the SHA-256 of the body. These three are
// lower-case hex. TIME is Unix seconds in decimal, with no sign or leading zero.
// AUDIENCE names the service, in 1 to 64 of a-z, 0-9, dot and dash. So no field
// can hold a bar, and every value has one encoding. The signature travels beside
// the line, in standard padded base64.
//
// A [Signer] signs only lines that it builds itself, and declared messages. A
// [Verifier] makes every check in one call, and names the sender only if all pass.
//
// # Replay
//
// An envelope is fresh within [MaxSkew] of the verifier's clock. For that long a
// [NonceStore] keeps its address and nonce, and refuses a second use. Start with
// [OpenDirStore].
//
// # Verdicts
//
// A verifier that has no keys asks a registry, which signs its answer:
//
//	pilot-verdict-v1|ENVHASH|ADDRESS|VALID|ONLINE|MEMBER|LASTSEEN|KEYGEN|VERIFIEDAT
//
// ENVHASH is the SHA-256 of the envelope's line. VALID, ONLINE and MEMBER are 0 or
// 1, and the last three are written like TIME. An [Issuer] signs verdicts, and a
// [Keyring] checks them.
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

// ErrUnavailable is not a refusal: the keys, registry or nonce store could not
// decide, and the request may pass if signed again later. Test for it first,
// since it wraps its cause.
var ErrUnavailable = errors.New("unavailable")

// ErrStoreFull means that a nonce store has no room for this sender until older
// records expire. It matches [ErrUnavailable].
var ErrStoreFull = fmt.Errorf("%w: the nonce store has no more room for this sender", ErrUnavailable)

// refusalOrUnavailable passes on the refusals that a user's Keys, Registry or
// NonceStore may give. Its other failures must not look like the sender's fault.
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
