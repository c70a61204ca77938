// Package seal encrypts a small secret to one key and one [Binding], so that a
// delivery moved to another session, requester or request does not open.
//
// A delivery is the JSON object {"k":K,"s":S}. The recipient's key decides its
// version, and all base64 is unpadded base64url.
//
// Version 2 is that of shell.online, a tool that shares a terminal. K is the
// base64 of a new P-256 public key. The shared secret goes through HKDF-SHA256,
// with the info "shell.online session vault v2", to key AES-256-GCM. S is "v2." and
// the base64 of the nonce, the ciphertext and the tag. The associated data is one of
//
//	session NUL account
//	session NUL requester NUL "mcp-team:" request
//	NUL signed bytes of a declared message
//
// Version 3 is HPKE (RFC 9180) in base mode, with the post-quantum hybrid X-Wing,
// HKDF-SHA256 and AES-256-GCM. K is the base64 of the encapsulated key, and S is
// "v3." and that of the ciphertext. The info is "grantwire seal v3", the number of
// parts in one byte, and each part after its length in two. A declared message has
// no parts, and its signed bytes follow.
//
// A seal does not say who made it: anyone with the public key can make one.
// Nor is a delivery an identifier: in version 2, negating k gives a second one
// that opens to the same secret under the same binding.
package seal

import (
	"errors"
	"fmt"
	"log/slog"
)

// The limits on a secret and on a delivery's JSON, in bytes.
const (
	MaxSecret   = 8192
	MaxDelivery = 16 << 10
)

// The classes of error, for [errors.Is].
var (
	ErrMalformed  = errors.New("malformed")
	ErrTooLarge   = errors.New("too large")
	ErrBadKey     = errors.New("bad key")
	ErrBadBinding = errors.New("bad binding")

	// ErrCannotOpen is every failure of decryption.
	ErrCannotOpen = errors.New("cannot open: the delivery is for another key or binding, or was changed")
)

// A Version is a delivery format.
type Version string

// The versions.
const (
	V2 Version = "v2" // P-256
	V3 Version = "v3" // X-Wing
)

// Seal seals a secret of 1 to [MaxSecret] bytes.
func Seal(to PublicKey, binding Binding, secret []byte) (Delivery, error) {
	if len(secret) == 0 {
		return Delivery{}, fmt.Errorf("%w: the secret is empty", ErrMalformed)
	}
	if len(secret) > MaxSecret {
		return Delivery{}, errSecretTooLarge
	}
	bound, err := encodeBinding(binding, to.version)
	if err != nil {
		return Delivery{}, err
	}
	switch to.version {
	case V2:
		return sealV2(to, bound, secret)
	case V3:
		return sealV3(to, bound, secret)
	}
	return Delivery{}, fmt.Errorf("%w: the zero PublicKey", ErrBadKey)
}

var errSecretTooLarge = fmt.Errorf("%w: the secret is over %d bytes", ErrTooLarge, MaxSecret)

// Open returns the secret if the delivery was sealed to k under this binding.
func (k PrivateKey) Open(binding Binding, d Delivery) (Secret, error) {
	bound, err := encodeBinding(binding, k.public.version)
	switch {
	case err != nil:
		return Secret{}, err
	case k.open == nil:
		return Secret{}, fmt.Errorf("%w: the zero PrivateKey", ErrBadKey)
	case d.version != k.public.version:
		return Secret{}, ErrCannotOpen
	}
	secret, err := k.open(bound, d)
	if err != nil {
		return Secret{}, ErrCannotOpen
	}
	return Secret{func() []byte { return secret }}, nil
}

// A Secret is what a delivery held. It stays hidden from fmt and slog, and
// marshalling it is an error.
type Secret struct {
	reveal func() []byte // reflection cannot see into a closure
}

// Reveal returns the secret's own bytes, which the caller may clear.
func (s Secret) Reveal() []byte {
	if s.reveal == nil {
		return nil
	}
	return s.reveal()
}

func (Secret) String() string { return "[secret]" }

// LogValue returns what String does.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalText fails, since writing anything else would lose the secret in silence.
func (Secret) MarshalText() ([]byte, error) {
	return nil, errors.New("seal: a Secret is not marshalled; to store one, call Reveal")
}
