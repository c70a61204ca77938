package controlproto

import (
	"errors"

	"github.com/grantwire/grantwire/internal/wire"
)

// Without these, JSON would drop a TTL in silence, and a stored request would
// come back asking for the host's default. Each reads what its Parse function does.

// MarshalText returns the label byte for byte.
func (l Label) MarshalText() ([]byte, error) { return []byte(l.text), nil }

// MarshalText returns the preset's name.
func (s Scopes) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// MarshalText returns the seconds.
func (t TTL) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// MarshalText returns the id.
func (g GrantID) MarshalText() ([]byte, error) { return []byte(g.id), nil }

// MarshalText returns the id.
func (s SessionID) MarshalText() ([]byte, error) { return []byte(s.id), nil }

// MarshalText fails, since a request may hold a secret. Use [Request.Encode].
func (Request) MarshalText() ([]byte, error) {
	return nil, errors.New("controlproto: a Request is not marshalled; call Encode")
}

// UnmarshalText calls [ParseLabel].
func (l *Label) UnmarshalText(text []byte) error { return wire.Unmarshal(l, text, ParseLabel) }

// UnmarshalText calls [ParseScopes].
func (s *Scopes) UnmarshalText(text []byte) error { return wire.Unmarshal(s, text, ParseScopes) }

// UnmarshalText calls [ParseTTL].
func (t *TTL) UnmarshalText(text []byte) error { return wire.Unmarshal(t, text, ParseTTL) }

// UnmarshalText calls [ParseGrantID].
func (g *GrantID) UnmarshalText(text []byte) error { return wire.Unmarshal(g, text, ParseGrantID) }

// UnmarshalText calls [ParseSessionID].
func (s *SessionID) UnmarshalText(text []byte) error { return wire.Unmarshal(s, text, ParseSessionID) }
