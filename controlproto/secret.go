package controlproto

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"

	"github.com/grantwire/grantwire/internal/wire"
)

const (
	maxPassword = 1024
	maxBearer   = 8192
)

// hidden keeps a secret in a closure, where reflection cannot reach it even
// when fmt skips the String method, as it does for an unexported field.
type hidden func() string

func hide(s string) hidden { return func() string { return s } }

func (h hidden) reveal() string {
	if h == nil {
		return ""
	}
	return h()
}

func (h hidden) equal(other hidden) bool {
	return subtle.ConstantTimeCompare([]byte(h.reveal()), []byte(other.reveal())) == 1
}

// marshal refuses, since writing anything else would lose the secret in silence.
func (h hidden) marshal() ([]byte, error) {
	if h == nil {
		return nil, nil
	}
	return nil, errors.New("controlproto: a secret is not marshalled; to store one, call Reveal")
}

// unmarshalSecret takes empty text for the zero value, as marshal writes it.
func unmarshalSecret[T Password | Bearer](secret *T, text []byte, parse func(string) (T, error)) (err error) {
	if *secret = *new(T); len(text) > 0 {
		*secret, err = parse(string(text[:min(len(text), maxBearer+1)]))
	}
	return err
}

// A Password is a session's password. It stays hidden from fmt and slog, and
// marshalling it is an error. The zero value is invalid.
type Password struct{ password hidden }

// ParsePassword takes 1 to 1024 bytes of UTF-8 without control characters.
func ParsePassword(s string) (Password, error) {
	if err := wire.CheckText(s, 1, maxPassword); err != nil {
		return Password{}, fmt.Errorf("%w: it %w", ErrBadPassword, err)
	}
	return Password{hide(s)}, nil
}

// Reveal returns the password itself.
func (p Password) Reveal() string { return p.password.reveal() }

// Equal compares in constant time.
func (p Password) Equal(other Password) bool { return p.password.equal(other.password) }

func (Password) String() string { return "[password]" }

// LogValue returns what String does.
func (p Password) LogValue() slog.Value { return slog.StringValue(p.String()) }

// MarshalText fails, except for the zero value.
func (p Password) MarshalText() ([]byte, error) { return p.password.marshal() }

// UnmarshalText calls [ParsePassword].
func (p *Password) UnmarshalText(text []byte) error { return unmarshalSecret(p, text, ParsePassword) }

// A Bearer is the credential of a grant. It stays hidden from fmt and slog, and
// marshalling it is an error. The zero value is invalid.
type Bearer struct{ bearer hidden }

// NewBearer returns a random bearer. Its prefix lets a scanner find one that has
// leaked.
func NewBearer() Bearer { return Bearer{hide("gw_" + rand.Text() + rand.Text())} }

// ParseBearer takes 1 to 8192 visible ASCII characters, so that a bearer is
// safe in a header and on a terminal.
func ParseBearer(s string) (Bearer, error) {
	if s == "" || len(s) > maxBearer || !isWord(s) {
		return Bearer{}, fmt.Errorf("%w: a bearer is 1 to %d visible ASCII characters", ErrMalformed, maxBearer)
	}
	return Bearer{hide(s)}, nil
}

// Reveal returns the bearer itself.
func (b Bearer) Reveal() string { return b.bearer.reveal() }

// Equal compares in constant time.
func (b Bearer) Equal(other Bearer) bool { return b.bearer.equal(other.bearer) }

func (Bearer) String() string { return "[bearer]" }

// LogValue returns what String does.
func (b Bearer) LogValue() slog.Value { return slog.StringValue(b.String()) }

// MarshalText fails, except for the zero value.
func (b Bearer) MarshalText() ([]byte, error) { return b.bearer.marshal() }

// UnmarshalText calls [ParseBearer].
func (b *Bearer) UnmarshalText(text []byte) error { return unmarshalSecret(b, text, ParseBearer) }
