package controlproto

import (
	"crypto/rand"
	"fmt"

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

// A Password is a session's password. It stays hidden from fmt, slog and JSON.
// The zero value is invalid.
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

func (Password) String() string { return "[password]" }

// A Bearer is the credential of a grant. It stays hidden from fmt, slog and
// JSON. The zero value is invalid.
type Bearer struct{ bearer hidden }

// NewBearer returns a random bearer. Its prefix lets a scanner find one that has
// leaked.
func NewBearer() Bearer { return Bearer{hide("gw_" + rand.Text() + rand.Text())} }

// ParseBearer takes 1 to 8192 visible ASCII characters, so that a bearer is
// safe in a header and on a terminal.
func ParseBearer(s string) (Bearer, error) {
	if s == "" || len(s) > maxBearer || !isWord([]byte(s)) {
		return Bearer{}, fmt.Errorf("%w: a bearer is 1 to %d visible ASCII characters", ErrMalformed, maxBearer)
	}
	return Bearer{hide(s)}, nil
}

// Reveal returns the bearer itself.
func (b Bearer) Reveal() string { return b.bearer.reveal() }

func (Bearer) String() string { return "[bearer]" }
