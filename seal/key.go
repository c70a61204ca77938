package seal

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

const (
	xwingPrefix   = "xwing."
	xwingSeedSize = 32
)

var errP256Key = fmt.Errorf("%w: want an uncompressed P-256 point of 65 bytes, on the curve", ErrBadKey)

// A PublicKey is a checked key to seal to. It is comparable, and the zero value
// is invalid.
type PublicKey struct {
	version Version
	raw     string
}

// ParsePublicKey reads the wire form: base64url of a P-256 point, or "xwing."
// and base64url of an X-Wing key.
func ParsePublicKey(s string) (PublicKey, error) {
	if len(s) > wire.MaxValue {
		return PublicKey{}, fmt.Errorf("%w: it is too long for a public key", ErrBadKey)
	}
	s, isXWing := strings.CutPrefix(s, xwingPrefix)
	raw, ok := wire.URL.Decode(s)
	if !ok {
		return PublicKey{}, fmt.Errorf("%w: want base64url, unpadded, with unused bits zero", ErrBadKey)
	}
	if isXWing {
		if _, err := xwing().NewPublicKey(raw); err != nil {
			return PublicKey{}, fmt.Errorf("%w: want a valid X-Wing key of 1216 bytes", ErrBadKey)
		}
		return PublicKey{V3, string(raw)}, nil
	}
	if _, err := ecdh.P256().NewPublicKey(raw); err != nil {
		return PublicKey{}, errP256Key
	}
	return PublicKey{V2, string(raw)}, nil
}

// NewPublicKey takes a P-256 key.
func NewPublicKey(key *ecdh.PublicKey) (PublicKey, error) {
	if key == nil || key.Curve() != ecdh.P256() {
		return PublicKey{}, fmt.Errorf("%w: want a P-256 key", ErrBadKey)
	}
	return PublicKey{V2, string(key.Bytes())}, nil
}

// Version returns the version of the deliveries that are sealed to k.
func (k PublicKey) Version() Version { return k.version }

// Fingerprint returns a short name for people to compare, or "" for the zero key.
func (k PublicKey) Fingerprint() string {
	if k.raw == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(k.raw))
	return fmt.Sprintf("%x-%x-%x-%x", sum[0:2], sum[2:4], sum[4:6], sum[6:8])
}

// String returns the wire form.
func (k PublicKey) String() string {
	if k.version == V3 {
		return xwingPrefix + wire.URL.Encode([]byte(k.raw))
	}
	return wire.URL.Encode([]byte(k.raw))
}

// MarshalText returns the wire form.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the wire form.
func (k *PublicKey) UnmarshalText(text []byte) error { return wire.Unmarshal(k, text, ParsePublicKey) }

// A PrivateKey opens deliveries. Nothing gets the key out of it, so one from
// [NewRequestKey] dies with the process; to keep a key, store what you pass to
// [NewP256Key] or [NewXWingKey]. The zero value is invalid.
type PrivateKey struct {
	public PublicKey
	open   func([]part, Delivery) ([]byte, error) // holds the key, out of reflection's reach
}

// NewRequestKey makes a key for one request.
func NewRequestKey(version Version) (PrivateKey, error) {
	switch version {
	case V2:
		key, err := ecdh.P256().GenerateKey(rand.Reader)
		if err != nil {
			return PrivateKey{}, err
		}
		return NewP256Key(key)
	case V3:
		seed := make([]byte, xwingSeedSize)
		defer clear(seed)
		rand.Read(seed)
		return NewXWingKey(seed)
	}
	return PrivateKey{}, fmt.Errorf("%w: want version V2 or V3", ErrBadKey)
}

// NewP256Key takes a stored version 2 key: an [*ecdh.PrivateKey], or one that
// is kept in hardware.
func NewP256Key(key ecdh.KeyExchanger) (PrivateKey, error) {
	if key == nil || key == (*ecdh.PrivateKey)(nil) {
		return PrivateKey{}, fmt.Errorf("%w: the key is nil", ErrBadKey)
	}
	public, err := NewPublicKey(key.PublicKey())
	if err != nil {
		return PrivateKey{}, err
	}
	return PrivateKey{public, func(p []part, d Delivery) ([]byte, error) { return openV2(key, p, d) }}, nil
}

// NewXWingKey takes a stored version 3 key: its seed of 32 random bytes.
func NewXWingKey(seed []byte) (PrivateKey, error) {
	key, err := xwing().NewPrivateKey(seed)
	if err != nil {
		return PrivateKey{}, fmt.Errorf("%w: want an X-Wing seed of %d bytes", ErrBadKey, xwingSeedSize)
	}
	public := PublicKey{V3, string(key.PublicKey().Bytes())}
	return PrivateKey{public, func(p []part, d Delivery) ([]byte, error) { return openV3(key, p, d) }}, nil
}

// PublicKey returns the key that senders seal to.
func (k PrivateKey) PublicKey() PublicKey { return k.public }

// String names the key by its fingerprint.
func (k PrivateKey) String() string { return "[private key " + k.public.Fingerprint() + "]" }

func xwing() hpke.KEM { return hpke.MLKEM768X25519() }
