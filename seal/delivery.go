package seal

import (
	"crypto/ecdh"
	"errors"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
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
	d, err := deliveryMessage.Decode(data)
	if err != nil {
		return Delivery{}, fmt.Errorf("%w: in the delivery: %w", ErrMalformed, err)
	}
	delivery, err := JoinDelivery(d.k, d.s)
	if e, ok := errors.AsType[fieldError](err); ok {
		err = fmt.Errorf("%w: the delivery's byte %d: %s", e.class, valueOffset(string(data), e.reason[:1]), e.reason)
	}
	return delivery, err
}

// valueOffset returns where a member's text starts, in an object of strings.
func valueOffset(object, key string) int {
	for _, i, _ := wire.Open(object, 0, '{'); ; _, i, _ = wire.More(object, i, '{') {
		found, next, _ := wire.ReadKey(object, i)
		if _, at := wire.Peek(object, next); found == key {
			return at + 1
		}
		_, i = wire.ReadRaw(object, next)
	}
}

// deliveryJSON is k and s as they are spelled.
type deliveryJSON struct{ k, s string }

var deliveryMessage = strict.Define("delivery",
	strict.Required("k", func(d *deliveryJSON) *string { return &d.k }, strict.Text(0, MaxDelivery)),
	strict.Required("s", func(d *deliveryJSON) *string { return &d.s }, strict.Text(0, MaxDelivery)),
)

// JoinDelivery reads a delivery whose k and s travel apart, as they do in a
// shell.online vault share under the names sender_public_key and sealed.
func JoinDelivery(k, s string) (Delivery, error) {
	if len(k)+len(s)+len(`{"k":"","s":""}`) > MaxDelivery {
		return Delivery{}, errDeliveryTooLarge
	}
	prefix, s, _ := strings.Cut(s, ".")
	version := Version(prefix)
	if version != V2 && version != V3 {
		return Delivery{}, fieldError{ErrMalformed, `s must start with "v2." or "v3."`}
	}
	key, ok := wire.URL.Decode(k)
	if !ok {
		return Delivery{}, fieldError{ErrMalformed, "k must be base64url, unpadded, with unused bits zero"}
	}
	sealed, ok := wire.URL.Decode(s)
	if !ok {
		return Delivery{}, fieldError{ErrMalformed, "s must continue in base64url, unpadded, with unused bits zero"}
	}

	size := len(sealed) - tagSize
	if version == V2 {
		size -= nonceSize
		if _, err := ecdh.P256().NewPublicKey(key); err != nil {
			return Delivery{}, fieldError{ErrBadKey, "k must be an uncompressed P-256 point, on the curve"}
		}
	} else if len(key) != xwingEncSize {
		return Delivery{}, fieldError{ErrMalformed, "k must be an X-Wing encapsulation of 1120 bytes"}
	}
	if size < 1 {
		return Delivery{}, fieldError{ErrMalformed, "s is too short to hold a secret"}
	}
	if size > MaxSecret {
		return Delivery{}, errSecretTooLarge
	}
	return Delivery{version, string(key), string(sealed)}, nil
}

// Split returns what [JoinDelivery] takes.
func (d Delivery) Split() (k, s string) {
	return wire.URL.Encode([]byte(d.k)), string(d.version) + "." + wire.URL.Encode([]byte(d.s))
}

var errDeliveryTooLarge = fmt.Errorf("%w: the delivery is over %d bytes", ErrTooLarge, MaxDelivery)

// A fieldError's reason starts with the field's key.
type fieldError struct {
	class  error
	reason string
}

func (e fieldError) Error() string { return e.class.Error() + ": the delivery's " + e.reason }
func (e fieldError) Unwrap() error { return e.class }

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
