package controlproto

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

// A GrantID names a grant. It is no secret. The zero value is invalid.
type GrantID struct{ id string }

// NewGrantID returns a random id.
func NewGrantID() GrantID { return GrantID{randomID(16)} }

// ParseGrantID reads 22 characters of A-Za-z0-9_-.
func ParseGrantID(s string) (GrantID, error) {
	if err := checkID("grant", s, 22); err != nil {
		return GrantID{}, err
	}
	return GrantID{s}, nil
}

func (g GrantID) String() string { return g.id }

// A SessionID names a host's session. The zero value is invalid.
type SessionID struct{ id string }

// NewSessionID returns a random id.
func NewSessionID() SessionID { return SessionID{randomID(24)} }

// ParseSessionID reads 32 characters of A-Za-z0-9_-.
func ParseSessionID(s string) (SessionID, error) {
	if err := checkID("session", s, 32); err != nil {
		return SessionID{}, err
	}
	return SessionID{s}, nil
}

func (s SessionID) String() string { return s.id }

// randomID never starts with a dash, which a command line would take for a flag.
func randomID(size int) string {
	b := make([]byte, size)
	for {
		rand.Read(b)
		if id := wire.URL.Encode(b); id[0] != '-' {
			return id
		}
	}
}

func checkID(kind, s string, length int) error {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if len(s) != length || strings.Trim(s, alphabet) != "" {
		return fmt.Errorf("%w: a %s id is %d characters of A-Za-z0-9_-", ErrMalformed, kind, length)
	}
	return nil
}
