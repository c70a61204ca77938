package envelope

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"

	"filippo.io/edwards25519"

	"github.com/grantwire/grantwire/internal/hook"
	"github.com/grantwire/grantwire/internal/wire"
)

// A PublicKey is a checked Ed25519 key. It is comparable, and the zero value is
// invalid. It verifies signatures, where a seal.PublicKey receives secrets.
type PublicKey struct{ point [ed25519.PublicKeySize]byte }

var errKeyForm = fmt.Errorf("%w: want an Ed25519 key of 32 bytes; on the wire, in standard padded base64", ErrBadKey)

// NewPublicKey checks key. Unlike crypto/ed25519, it refuses a point of small
// order, for which anyone can sign, and a non-canonical encoding.
func NewPublicKey(key ed25519.PublicKey) (PublicKey, error) {
	if len(key) != ed25519.PublicKeySize {
		return PublicKey{}, errKeyForm
	}
	p, err := new(edwards25519.Point).SetBytes(key)
	if err != nil || !bytes.Equal(p.Bytes(), key) {
		return PublicKey{}, fmt.Errorf("%w: not the canonical encoding of a point on the curve", ErrBadKey)
	}
	if p.MultByCofactor(p).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return PublicKey{}, fmt.Errorf("%w: anyone can sign for a point of small order", ErrBadKey)
	}
	return PublicKey{[ed25519.PublicKeySize]byte(key)}, nil
}

// ParsePublicKey reads the wire form, standard padded base64.
func ParsePublicKey(s string) (PublicKey, error) {
	var key [ed25519.PublicKeySize]byte
	if !decodeFixed(key[:], s) {
		return PublicKey{}, errKeyForm
	}
	return NewPublicKey(key[:])
}

// Ed25519 returns a copy of the key, or nil for the zero key.
func (k PublicKey) Ed25519() ed25519.PublicKey {
	if k == (PublicKey{}) {
		return nil
	}
	return k.point[:]
}

// String returns the wire form, or "" for the zero key.
func (k PublicKey) String() string {
	if k == (PublicKey{}) {
		return ""
	}
	return wire.Std.Encode(k.point[:])
}

// MarshalText returns the wire form.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the wire form.
func (k *PublicKey) UnmarshalText(text []byte) error { return wire.Unmarshal(k, text, ParsePublicKey) }

type signature = [ed25519.SignatureSize]byte

func parseSignature(s string) (sig signature, err error) {
	if !decodeFixed(sig[:], s) {
		return sig, fmt.Errorf("%w: a signature is 64 bytes in standard padded base64, with unused bits zero",
			ErrMalformed)
	}
	return sig, nil
}

func decodeFixed(dst []byte, s string) bool {
	if len(s) != (len(dst)+2)/3*4 {
		return false
	}
	b, ok := wire.Std.Decode(s)
	copy(dst, b)
	return ok && len(b) == len(dst)
}

// verify is the one place where a signature is checked.
func (k PublicKey) verify(line string, sig signature, with Accelerator) bool {
	if k == (PublicKey{}) { // all zeros is a point of small order
		return false
	}
	if verify := hook.Verify(with); verify != nil {
		return verify(k.point, []byte(line), sig)
	}
	return ed25519.Verify(k.point[:], []byte(line), sig[:])
}

// Keys finds the keys that are registered for an address.
type Keys interface {
	// Lookup returns every key that may sign for the address: several during a
	// rotation, and none for an unknown address. An error means that it cannot tell.
	Lookup(ctx context.Context, address Address) ([]PublicKey, error)
}

// StaticKeys is a fixed table of keys. It must not change while in use.
type StaticKeys map[Address][]PublicKey

// Lookup implements [Keys].
func (k StaticKeys) Lookup(_ context.Context, address Address) ([]PublicKey, error) {
	return k[address], nil
}

// signingKeyOf returns which of the address's keys signed the line.
func signingKeyOf(
	ctx context.Context, keys Keys, from Address, line string, sig signature, with Accelerator,
) (PublicKey, error) {
	candidates, err := keys.Lookup(ctx, from)
	if err != nil {
		return PublicKey{}, refusalOrUnavailable(err, "key lookup", ErrUnknownSender)
	}
	if len(candidates) == 0 {
		return PublicKey{}, ErrUnknownSender
	}
	for _, key := range candidates {
		if key.verify(line, sig, with) {
			return key, nil
		}
	}
	return PublicKey{}, fmt.Errorf("%w: no key of the sender's address signed this envelope", ErrBadSignature)
}
