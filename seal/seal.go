// Package seal encrypts a small secret to one key and one [Binding], so that a
// delivery moved to another session, requester or request does not open.
//
// A delivery is the JSON object {"k":…,"s":…}. The recipient's key decides its
// version. Version 2 is shell.online's: P-256, HKDF-SHA256 and AES-256-GCM,
// with the binding as associated data. Version 3 is HPKE (RFC 9180) with the
// post-quantum hybrid X-Wing, with the binding as info.
//
// A seal does not say who made it: anyone with the public key can make one.
// Nor is a delivery an identifier: in version 2, negating k gives a second one
// that opens to the same secret under the same binding.
package seal

import (
	"errors"
	"fmt"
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
	parts, err := bindingParts(binding)
	if err != nil {
		return Delivery{}, err
	}
	switch to.version {
	case V2:
		return sealV2(to, parts, secret)
	case V3:
		return sealV3(to, parts, secret)
	}
	return Delivery{}, fmt.Errorf("%w: the zero PublicKey", ErrBadKey)
}

var errSecretTooLarge = fmt.Errorf("%w: the secret is over %d bytes", ErrTooLarge, MaxSecret)

// Open returns the secret if the delivery was sealed to k under this binding.
func (k PrivateKey) Open(binding Binding, d Delivery) (Secret, error) {
	parts, err := bindingParts(binding)
	switch {
	case err != nil:
		return Secret{}, err
	case k.open == nil:
		return Secret{}, fmt.Errorf("%w: the zero PrivateKey", ErrBadKey)
	case d.version != k.public.version:
		return Secret{}, ErrCannotOpen
	}
	secret, err := k.open(parts, d)
	if err != nil {
		return Secret{}, ErrCannotOpen
	}
	return Secret{func() []byte { return secret }}, nil
}

// A Secret is what a delivery held. It stays hidden from fmt, slog and JSON.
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
