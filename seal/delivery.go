package seal

import (
	"bytes"
	"crypto/ecdh"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

const (
	nonceSize    = 12
	tagSize      = 16
	xwingEncSize = 1120
)

// A Delivery is a sealed secret in good form. It can only be sealed or parsed,
// so an API that takes a Delivery cannot be handed a bare secret. It is
// comparable, and the zero value is invalid.
type Delivery struct {
	version Version
	k, s    string // decoded
}

// ParseDelivery reads a delivery's JSON. It checks form only.
func ParseDelivery(data []byte) (Delivery, error) {
	if len(data) > MaxDelivery {
		return Delivery{}, errDeliveryTooLarge
	}
	data = bytes.Clone(data)
	f := [...]wire.Field{{Key: "k"}, {Key: "s"}}
	if err := wire.ReadObject(data, f[:]); err != nil {
		return Delivery{}, fmt.Errorf("%w: the delivery's JSON: %w", ErrMalformed, err)
	}
	kAt, sAt := f[0].Start, f[1].Start
	prefix, sealed, _ := strings.Cut(string(data[sAt:f[1].End]), ".")
	version := Version(prefix)
	if version != V2 && version != V3 {
		return Delivery{}, errField(ErrMalformed, sAt, `s must start with "v2." or "v3."`)
	}
	k, ok := wire.URL.AppendDecode(nil, data[kAt:f[0].End])
	if !ok {
		return Delivery{}, errField(ErrMalformed, kAt, "k must be base64url, unpadded, with unused bits zero")
	}
	s, ok := wire.URL.Decode(sealed)
	if !ok {
		return Delivery{}, errField(ErrMalformed, sAt, "s must go on in base64url, unpadded, with unused bits zero")
	}

	size := len(s) - tagSize
	if version == V2 {
		size -= nonceSize
		if _, err := ecdh.P256().NewPublicKey(k); err != nil {
			return Delivery{}, errField(ErrBadKey, kAt, "k must be an uncompressed P-256 point, on the curve")
		}
	} else if len(k) != xwingEncSize {
		return Delivery{}, errField(ErrMalformed, kAt, "k must be an X-Wing encapsulation of 1120 bytes")
	}
	if size < 1 {
		return Delivery{}, errField(ErrMalformed, sAt, "s is too short to hold a secret")
	}
	if size > MaxSecret {
		return Delivery{}, errSecretTooLarge
	}
	return Delivery{version, string(k), string(s)}, nil
}

// JoinDelivery reads a delivery whose k and s travel apart, as they do in a
// shell.online vault share under the names sender_public_key and sealed.
func JoinDelivery(k, s string) (Delivery, error) {
	if len(k)+len(s) > MaxDelivery {
		return Delivery{}, errDeliveryTooLarge
	}
	data := wire.AppendQuote([]byte(`{"k":`), k)
	return ParseDelivery(append(wire.AppendQuote(append(data, `,"s":`...), s), '}'))
}

// Split returns what [JoinDelivery] takes.
func (d Delivery) Split() (k, s string) {
	return wire.URL.Encode([]byte(d.k)), string(d.version) + "." + wire.URL.Encode([]byte(d.s))
}

var errDeliveryTooLarge = fmt.Errorf("%w: the delivery is over %d bytes", ErrTooLarge, MaxDelivery)

func errField(class error, offset int, reason string) error {
	return fmt.Errorf("%w: the delivery's byte %d: %s", class, offset, reason)
}

// Version returns the delivery's format, or "" for the zero Delivery.
func (d Delivery) Version() Version { return d.version }

// String returns the delivery's JSON, or "" for the zero Delivery.
func (d Delivery) String() string {
	if d.version == "" {
		return ""
	}
	k, s := d.Split()
	return `{"k":"` + k + `","s":"` + s + `"}`
}

// MarshalText returns the delivery's JSON. Inside other JSON it travels as a
// string.
func (d Delivery) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a delivery's JSON.
func (d *Delivery) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDelivery(text)
	return err
}
