package grant

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/wire"
)

// A Requester is the teammate who asked for a team grant. The zero value is
// invalid.
type Requester struct{ id string }

// ParseRequester takes 1 to 256 bytes of UTF-8 without control characters.
func ParseRequester(s string) (Requester, error) {
	if err := wire.CheckText(s, 1, 256); err != nil {
		return Requester{}, fmt.Errorf("%w: the id %w", ErrBadRequester, err)
	}
	return Requester{s}, nil
}

// Text returns the id byte for byte.
func (r Requester) Text() controlproto.Text { return controlproto.Text(r.id) }

// String returns the id escaped for display.
func (r Requester) String() string { return r.Text().String() }

// MarshalText returns the id byte for byte.
func (r Requester) MarshalText() ([]byte, error) { return []byte(r.id), nil }

// UnmarshalText calls [ParseRequester].
func (r *Requester) UnmarshalText(text []byte) error { return wire.Unmarshal(r, text, ParseRequester) }

// A Grant is authority that a [Book] gave. Its terms never change, and once
// dead it stays so.
type Grant struct {
	book      *Book
	id        controlproto.GrantID
	digest    [sha256.Size]byte // of the bearer
	label     controlproto.Text
	scopes    controlproto.Scopes
	requester Requester // zero for the owner's
	created   time.Time
	expires   instant

	ctx  context.Context
	kill context.CancelCauseFunc
}

// ID returns the id under which the grant is listed and revoked.
func (g *Grant) ID() controlproto.GrantID { return g.id }

// Scopes returns what the grant may do, which can be less than was asked for.
func (g *Grant) Scopes() controlproto.Scopes { return g.scopes }

// ExpiresAt returns when the grant dies at the latest.
func (g *Grant) ExpiresAt() time.Time { return g.expires.wall }

// Requester returns the teammate, if [Book.MintTeam] made the grant.
func (g *Grant) Requester() (_ Requester, team bool) { return g.requester, g.isTeam() }

func (g *Grant) isTeam() bool { return g.requester != Requester{} }

// Context ends when the grant dies, with [Grant.Err] as its cause. Use it to
// stop work, and Err to decide: after a clock step it may lag by ten seconds.
func (g *Grant) Context() context.Context { return g.ctx }

// Err returns nil while the grant is live, and then [ErrExpired], [ErrRevoked]
// or [ErrClosed].
func (g *Grant) Err() error {
	g.book.lock()
	defer g.book.mu.Unlock()
	return context.Cause(g.ctx)
}

// String returns the id.
func (g *Grant) String() string { return g.id.String() }

func (g *Grant) info() controlproto.GrantInfo {
	cause := context.Cause(g.ctx)
	return controlproto.GrantInfo{
		ID:        g.id,
		Label:     g.label,
		Scopes:    g.scopes.List(),
		CreatedAt: g.created,
		ExpiresAt: g.expires.wall,
		Revoked:   cause != nil && !errors.Is(cause, ErrExpired),
		Live:      cause == nil,
	}
}
