package grant

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// A Requester is the teammate who asked for a team grant. The zero value is
// invalid.
type Requester struct{ id string }

// ParseRequester takes 1 to 256 bytes of UTF-8 without control characters.
func ParseRequester(s string) (Requester, error) {
	if _, err := controlproto.ParseLabel(s); err != nil || s == "" {
		return Requester{}, fmt.Errorf("%w: want 1 to 256 bytes of UTF-8 without control characters", ErrBadRequester)
	}
	return Requester{s}, nil
}

// Text returns the id byte for byte.
func (r Requester) Text() controlproto.Text { return controlproto.Text(r.id) }

// String returns the id escaped for display.
func (r Requester) String() string { return r.Text().String() }

// LogValue returns what String does.
func (r Requester) LogValue() slog.Value { return r.Text().LogValue() }

// MarshalJSON escapes every invisible character.
func (r Requester) MarshalJSON() ([]byte, error) { return r.Text().MarshalJSON() }

// MarshalText returns the id byte for byte.
func (r Requester) MarshalText() ([]byte, error) { return []byte(r.id), nil }

// UnmarshalText calls [ParseRequester].
func (r *Requester) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRequester(string(text))
	return err
}

// A Grant is authority that a [Book] gave. Its terms never change, and once it
// is revoked or has expired it stays so.
type Grant struct {
	book      *Book
	id        controlproto.GrantID
	digest    [sha256.Size]byte // of the bearer
	label     controlproto.Text
	scopes    controlproto.Scopes // of a preset
	role      string              // of Config.Roles, in place of scopes
	requester Requester           // zero for the owner's
	created   time.Time
	expires   instant

	ctx    context.Context
	cancel context.CancelCauseFunc
}

// ID returns the id under which the grant is listed and revoked.
func (g *Grant) ID() controlproto.GrantID { return g.id }

// Label returns the text that came with the request. Nobody has verified it.
func (g *Grant) Label() controlproto.Text { return g.label }

// RoleName returns the name of the grant's role or preset.
func (g *Grant) RoleName() string { return cmp.Or(g.role, g.scopes.String()) }

// Scopes returns the grant's preset, which can be less than was asked for. A grant
// for one of [Config.Roles] has no scope.
func (g *Grant) Scopes() controlproto.Scopes { return g.scopes }

// ExpiresAt returns when the grant expires.
func (g *Grant) ExpiresAt() time.Time { return g.expires.wall }

// Requester returns the teammate, if [Book.MintTeam] made the grant.
func (g *Grant) Requester() (_ Requester, team bool) { return g.requester, g.isTeam() }

func (g *Grant) isTeam() bool { return g.requester != Requester{} }

// Context ends with the grant, with [Grant.Err] as its cause. Use it to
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
	scopes := g.scopes.List()
	if g.role != "" {
		scopes = []controlproto.Scope{controlproto.Scope("role:" + g.role)}
	}
	return controlproto.GrantInfo{
		ID:        g.id,
		Label:     g.label,
		Scopes:    scopes,
		CreatedAt: g.created,
		ExpiresAt: g.expires.wall,
		Revoked:   cause != nil && !errors.Is(cause, ErrExpired),
		Live:      cause == nil,
	}
}

// listBytes bounds the size of a team grant's entry in a list. Escapes can double a label.
func (g *Grant) listBytes() int { return 200 + 2*len(g.label) }
