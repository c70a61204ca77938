package grant

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

const (
	maxLive = 8 // of the owner's, and as many again of the team's
	maxDead = 8

	// Timers miss a step of the wall clock, so none is set for longer than this.
	longestSleep = 10 * time.Second
)

// Config is what a session allows. The zero Config is a session without input
// or a set end.
type Config struct {
	// MaxScopes is the most that the session gives; zero means Observe. A grant
	// that asks for more gets this much, and is listed so.
	MaxScopes controlproto.Scopes

	// Ends, if set, is a time that no grant outlasts.
	Ends time.Time

	// OnMint, if set, is called with each new grant before its bearer is
	// returned, so that a host can redact the bearer from what it shows.
	OnMint func(*Grant, controlproto.Bearer)
}

// A Book holds the grants of one session. It is safe for concurrent use: each
// call takes effect at one moment, so no mint straddles a rotation.
type Book struct {
	maxScopes controlproto.Scopes
	ends      *instant
	now       func() instant
	onMint    func(*Grant, controlproto.Bearer)

	mu     sync.Mutex
	live   []*Grant // in the order of minting
	dead   []*Grant // in the order of dying
	timer  *time.Timer
	closed bool
}

var _ controlproto.Grants = (*Book)(nil)

// NewBook returns an empty book.
func NewBook(config Config) *Book { return newBook(config, systemClock()) }

func newBook(config Config, clock func() instant) *Book {
	b := &Book{maxScopes: controlproto.Observe, now: clock, onMint: config.OnMint}
	if config.MaxScopes.Has(controlproto.ScopeObserve) {
		b.maxScopes = config.MaxScopes
	}
	if !config.Ends.IsZero() {
		const century = 100 * 365 * 24 * time.Hour // keeps the sums in range
		now := clock()
		b.ends = new(now.add(min(max(config.Ends.Sub(now.wall), 0), century)))
	}
	return b
}

// Mint makes one of the owner's grants. The book keeps only the bearer's hash.
func (b *Book) Mint(ctx context.Context, ask controlproto.Grant) (controlproto.GrantID, controlproto.Bearer, error) {
	g := &Grant{label: ask.Label.Text(), scopes: ask.Scopes}
	bearer, err := b.mint(ctx, g, ask.TTL)
	return g.id, bearer, err
}

// MintTeam makes a team grant. It can only observe, and counts under a cap of
// its own, so that teammates cannot keep the owner from minting.
func (b *Book) MintTeam(ctx context.Context, requester Requester, ttl controlproto.TTL) (*Grant, controlproto.Bearer, error) {
	g := &Grant{label: "team:" + requester.Text(), scopes: controlproto.Observe, requester: requester}
	if !g.isTeam() {
		return nil, controlproto.Bearer{}, fmt.Errorf("%w: a team grant needs one", ErrBadRequester)
	}
	bearer, err := b.mint(ctx, g, ttl)
	if err != nil {
		return nil, controlproto.Bearer{}, err
	}
	return g, bearer, nil
}

func (b *Book) mint(ctx context.Context, g *Grant, ttl controlproto.TTL) (controlproto.Bearer, error) {
	bearer, err := b.add(ctx, g, ttl)
	if err == nil && b.onMint != nil {
		b.onMint(g, bearer)
	}
	return bearer, err
}

func (b *Book) add(ctx context.Context, g *Grant, ttl controlproto.TTL) (none controlproto.Bearer, _ error) {
	// The lifetime goes by the scopes asked for, so that fewer never last longer.
	lifetime, err := Lifetime(g.scopes, ttl)
	if err != nil {
		return none, err
	}
	bearer := controlproto.NewBearer()

	now := b.lock()
	defer b.mu.Unlock()
	alike := 0
	for _, other := range b.live {
		if other.isTeam() == g.isTeam() {
			alike++
		}
	}
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case b.closed:
		return none, ErrClosed
	case alike >= maxLive:
		return none, fmt.Errorf("%w: a session holds %d; revoke one first", ErrFull, maxLive)
	case b.ends != nil:
		lifetime = min(lifetime, now.until(*b.ends))
	}
	g.book, g.id, g.digest = b, controlproto.NewGrantID(), digest(bearer)
	g.scopes = min(g.scopes, b.maxScopes) // each preset holds the one before
	g.created, g.expires = now.wall, now.add(lifetime)
	g.ctx, g.kill = context.WithCancelCause(context.Background())
	b.live = append(b.live, g)
	b.setTimer(now)
	return bearer, nil
}

func digest(bearer controlproto.Bearer) [sha256.Size]byte {
	return sha256.Sum256([]byte(bearer.Reveal()))
}

// Check returns the live grant of a bearer, or [ErrUnknown].
func (b *Book) Check(bearer controlproto.Bearer) (*Grant, error) {
	// The time that this takes can tell of a hash, which is of no use.
	want := digest(bearer)
	b.lock()
	defer b.mu.Unlock()
	for _, g := range b.live {
		if g.digest == want {
			return g, nil
		}
	}
	return nil, ErrUnknown
}

// Live reports whether id names a live grant.
func (b *Book) Live(id controlproto.GrantID) bool {
	b.lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.live, hasID(id))
}

func hasID(id controlproto.GrantID) func(*Grant) bool {
	return func(g *Grant) bool { return g.id == id }
}

// List returns the live grants, oldest first, then the eight that died last.
// It never fails.
func (b *Book) List(context.Context) ([]controlproto.GrantInfo, error) {
	b.lock()
	defer b.mu.Unlock()
	var list []controlproto.GrantInfo
	for _, g := range slices.Concat(b.live, b.dead) {
		list = append(list, g.info())
	}
	return list, nil
}

// Revoke ends a grant, even if the context is done. Its only error is
// [ErrUnknown], for an id that is not listed, and so not live either.
func (b *Book) Revoke(_ context.Context, id controlproto.GrantID) error {
	b.lock()
	defer b.mu.Unlock()
	b.end(ErrRevoked, hasID(id))
	if !slices.ContainsFunc(b.dead, hasID(id)) {
		return fmt.Errorf("%w: take the id from the list", ErrUnknown)
	}
	return nil
}

// RevokeAll ends every grant, the team's too. It never fails.
func (b *Book) RevokeAll(context.Context) error {
	b.lock()
	defer b.mu.Unlock()
	b.end(ErrRevoked, every)
	return nil
}

// Rotate is RevokeAll in the shape of [controlproto.Server.Rotate]. A host that
// has a password changes it first and then calls this, so that nothing minted
// under the old one survives.
func (b *Book) Rotate(ctx context.Context, _ controlproto.Password) (shareURL controlproto.Text, _ error) {
	return "", b.RevokeAll(ctx)
}

// Close ends every grant, and refuses new ones.
func (b *Book) Close() {
	b.lock()
	defer b.mu.Unlock()
	b.closed = true
	b.end(ErrClosed, every)
}

func every(*Grant) bool { return true }

// lock also ends what has expired, so that no answer waits on a timer.
func (b *Book) lock() instant {
	b.mu.Lock()
	now := b.now()
	b.end(ErrExpired, func(g *Grant) bool { return now.until(g.expires) <= 0 })
	if b.ends != nil && now.until(*b.ends) <= 0 {
		b.closed = true
		b.end(ErrClosed, every)
	}
	return now
}

func (b *Book) end(cause error, chosen func(*Grant) bool) {
	b.live = slices.DeleteFunc(b.live, func(g *Grant) bool {
		if !chosen(g) {
			return false
		}
		g.kill(cause)
		b.dead = append(b.dead, g)
		return true
	})
	b.dead = slices.Delete(b.dead, 0, max(0, len(b.dead)-maxDead))
	if len(b.live) == 0 && b.timer != nil {
		b.timer.Stop()
	}
}

// setTimer sees to it that the work under a grant is cancelled when it expires,
// though nobody asks.
func (b *Book) setTimer(now instant) {
	sleep := longestSleep
	for _, g := range b.live {
		sleep = min(sleep, now.until(g.expires))
	}
	if b.timer != nil {
		b.timer.Reset(sleep)
		return
	}
	b.timer = time.AfterFunc(sleep, func() {
		now := b.lock()
		defer b.mu.Unlock()
		if len(b.live) > 0 {
			b.setTimer(now)
		}
	})
}
