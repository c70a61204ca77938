package seal

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/cloudflare/circl/kem/xwing"

	"github.com/grantwire/grantwire/internal/wire"
)

const xwingPrefix = "xwing."

var errP256Key = fmt.Errorf("%w: want an uncompressed P-256 point of 65 bytes, on the curve", ErrBadKey)

// A PublicKey is a checked key to seal to. It is comparable, and the zero value
// is invalid.
type PublicKey struct {
	version Version
	raw     string
	xwing   *xwing.PublicKey // for V3; equal keys share one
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
		return newXWingPublicKey(string(raw))
	}
	if _, err := ecdh.P256().NewPublicKey(raw); err != nil {
		return PublicKey{}, errP256Key
	}
	return PublicKey{version: V2, raw: string(raw)}, nil
}

// NewPublicKey takes a P-256 key.
func NewPublicKey(key *ecdh.PublicKey) (PublicKey, error) {
	if key == nil || key.Curve() != ecdh.P256() {
		return PublicKey{}, fmt.Errorf("%w: want a P-256 key", ErrBadKey)
	}
	return PublicKey{version: V2, raw: string(key.Bytes())}, nil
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
// [NewRequestKey] ends with the process; to keep a key, store what you pass to
// [NewP256Key] or [NewXWingKey]. The zero value is invalid.
type PrivateKey struct {
	public PublicKey
	open   func(binding []byte, d Delivery) ([]byte, error) // holds the key, out of reflection's reach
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
		seed := make([]byte, xwing.SeedSize)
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
	return PrivateKey{public, func(binding []byte, d Delivery) ([]byte, error) { return openV2(key, binding, d) }}, nil
}

// NewXWingKey takes a stored version 3 key: its seed of 32 random bytes.
func NewXWingKey(seed []byte) (PrivateKey, error) {
	if len(seed) != xwing.SeedSize {
		return PrivateKey{}, fmt.Errorf("%w: want an X-Wing seed of %d bytes", ErrBadKey, xwing.SeedSize)
	}
	key, publicKey := xwing.DeriveKeyPair(seed)
	raw := make([]byte, xwing.PublicKeySize)
	publicKey.Pack(raw)
	public := intern(string(raw), publicKey)
	return PrivateKey{public, func(binding []byte, d Delivery) ([]byte, error) { return openV3(key, binding, d) }}, nil
}

// PublicKey returns the key that senders seal to.
func (k PrivateKey) PublicKey() PublicKey { return k.public }

// String names the key by its fingerprint.
func (k PrivateKey) String() string { return "[private key " + k.public.Fingerprint() + "]" }

// LogValue returns what String does.
func (k PrivateKey) LogValue() slog.Value { return slog.StringValue(k.String()) }

// MarshalText fails, since writing anything else would lose the key in silence.
func (PrivateKey) MarshalText() ([]byte, error) {
	return nil, errors.New("seal: a PrivateKey is not marshalled; store what you made it from")
}
