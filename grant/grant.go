package grant

import (
	"context"
	"errors"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

// A Grant is authority that a [Book] gave, unlike a [controlproto.Grant], which asks for
// it. Once it is revoked or has expired it stays so. Compare grants by ID, since two
// lookups can return different pointers.
type Grant struct {
	book  *Book
	entry Entry
	ctx   context.Context // nil for a stored grant
}

// ID returns the id under which the grant is listed and revoked.
func (g *Grant) ID() controlproto.GrantID { return g.entry.ID }

// Label returns the text that came with the request. Nobody has verified it.
func (g *Grant) Label() controlproto.Text { return g.entry.Label }

// Subject returns the verified subject of a grant from [Book.Identify], and otherwise "".
func (g *Grant) Subject() string { return g.entry.Subject }

// RoleName returns the name of the grant's role or preset. No role has a preset's name.
func (g *Grant) RoleName() string { return g.entry.Role }

// Caller returns the grant as a role sees it.
func (g *Grant) Caller() policy.Caller {
	return policy.Caller{Grant: g.ID(), Role: g.RoleName(), Subject: g.Subject()}
}

// Scopes returns the grant's preset, which can be less than was asked for. A grant
// for one of [Config.Roles] has no scope.
func (g *Grant) Scopes() controlproto.Scopes { return preset(g.entry.Role) }

// ExpiresAt returns when the grant expires, unless [Book.Identify] extends it.
func (g *Grant) ExpiresAt() time.Time { return g.entry.Expires }

// Requester returns the teammate, if [Book.MintTeam] made the grant.
func (g *Grant) Requester() (_ Requester, team bool) { return g.entry.requester, g.entry.isTeam() }

// String returns the id.
func (g *Grant) String() string { return g.ID().String() }

// Check returns nil while the grant is live, in one read of the store. If that fails it
// returns [ErrUnavailable]. Any other error is the grant's end: [ErrExpired],
// [ErrRevoked] or [ErrClosed].
func (g *Grant) Check(ctx context.Context) error {
	_, err := g.book.Grant(ctx, g.ID())
	if ended, ok := errors.AsType[*EndedError](err); ok {
		return ended.Cause
	}
	switch {
	case !errors.Is(err, ErrUnknown):
		return err
	case g.ctx != nil: // the book has forgotten it
		return context.Cause(g.ctx)
	case g.book.now().wall.Before(g.entry.Expires):
		return ErrRevoked
	}
	return ErrExpired
}

// Err is [Grant.Check] without a context, for a book in memory.
func (g *Grant) Err() error { return g.Check(context.Background()) }

// Context ends with the grant, with the error of [Grant.Check] as its cause, or when the
// book is closed. Use it to stop work that outlasts a request, and Check to decide: after
// a clock step, or the revocation of a stored grant, it may lag by ten seconds.
//
// From the first call on, a stored grant costs a read every ten seconds.
func (g *Grant) Context() context.Context {
	if g.ctx != nil {
		return g.ctx
	}
	ctx, cancel := context.WithCancelCause(g.book.open)
	if watched, known := g.book.contexts.LoadOrStore(g.ID(), ctx); known {
		cancel(nil)
		return watched.(context.Context)
	}
	go func() {
		defer g.book.contexts.Delete(g.ID())
		cancel(g.watch(ctx))
	}()
	return ctx
}

// watch returns why a stored grant ended.
func (g *Grant) watch(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := g.Check(ctx); err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
		sleep := maxSleep
		if left := g.entry.Expires.Sub(g.book.now().wall); left > 0 {
			sleep = min(sleep, left)
		}
		select {
		case <-time.After(sleep):
		case <-ctx.Done():
		}
	}
	return ErrClosed
}
