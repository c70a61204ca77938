package grant

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

const (
	maxLive   = 8   // of the owner's grants, and of each teammate's
	maxEnded  = 256 // whose bearers are still recognised
	maxListed = 8   // of those

	// The reply that lists grants has 16 KiB. This is what the owner's may leave of
	// it, and holds about 40 team grants with short names.
	teamListBytes = 9600

	// Timers miss a step of the wall clock, so none is set for longer than this.
	maxSleep = 10 * time.Second
)

// Config is what a session allows. The zero Config is a session without input
// or a set end.
type Config struct {
	// MaxScopes is the most that the session gives; zero means Observe. A grant
	// that asks for more gets this much, and is listed so.
	MaxScopes controlproto.Scopes

	// Roles are the roles that [Book.MintRole] gives, beside the three presets.
	// MaxScopes does not limit them.
	Roles policy.Roles

	// Ends, if set, is a time that no grant outlasts.
	Ends time.Time

	// OnMint, if set, is called with each new grant before its bearer is
	// returned, so that a host can redact the bearer from what it shows.
	OnMint func(*Grant, controlproto.Bearer)
}

// A Book holds the grants of one session. It is safe for concurrent use: each
// call is atomic, so a grant is minted wholly before or after a rotation.
type Book struct {
	maxScopes controlproto.Scopes
	roles     policy.Roles
	ends      *instant
	now       func() instant
	onMint    func(*Grant, controlproto.Bearer)

	mu     sync.Mutex
	live   []*Grant // oldest first
	ended  []*Grant // in the order in which they ended
	timer  *time.Timer
	closed bool
}

var _ controlproto.Grants = (*Book)(nil)

// NewBook returns an empty book.
func NewBook(config Config) *Book { return newBook(config, systemClock()) }

func newBook(config Config, clock func() instant) *Book {
	b := &Book{maxScopes: controlproto.Observe, roles: maps.Clone(config.Roles), now: clock, onMint: config.OnMint}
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

// Roles returns the roles of the book's [Config].
func (b *Book) Roles() policy.Roles { return maps.Clone(b.roles) }

// Mint makes one of the owner's grants. The book keeps only the bearer's hash.
func (b *Book) Mint(ctx context.Context, ask controlproto.Grant) (controlproto.GrantID, controlproto.Bearer, error) {
	g := &Grant{label: ask.Label.Text(), scopes: ask.Scopes}
	bearer, err := b.mint(ctx, g, ask.TTL)
	return g.id, bearer, err
}

// MintRole makes one of the owner's grants for a role of the [Config], or for a
// preset such as "observe". The zero TTL gets a role's longest lifetime.
func (b *Book) MintRole(ctx context.Context, role string, label controlproto.Label, ttl controlproto.TTL) (*Grant, controlproto.Bearer, error) {
	g := &Grant{label: label.Text()}
	if err := b.roles.Check(); err != nil {
		return nil, controlproto.Bearer{}, err
	}
	if _, declared := b.roles[role]; declared {
		g.role = role
	} else if g.scopes, _ = controlproto.ParseScopes(role); g.scopes == 0 || g.scopes.String() != role {
		known := append(slices.Sorted(maps.Keys(b.roles)), "observe", "control", "controlInterrupt")
		return nil, controlproto.Bearer{}, fmt.Errorf("%w %.64q: this host has %s", ErrUnknownRole, role, strings.Join(known, ", "))
	}
	bearer, err := b.mint(ctx, g, ttl)
	if err != nil {
		return nil, controlproto.Bearer{}, err
	}
	return g, bearer, nil
}

// MintTeam makes a team grant, which can only observe. Each teammate has a limit
// of their own, so that one cannot keep the owner or the others from minting.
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
	if g.role != "" {
		longest := cmp.Or(b.roles[g.role].TTL, time.Hour)
		lifetime, err = limitTTL(ttl, longest, longest), nil
	}
	if err != nil {
		return none, err
	}
	bearer := controlproto.NewBearer()

	now := b.lock()
	defer b.mu.Unlock()
	own, teamBytes := 0, g.listBytes()
	for _, other := range b.live {
		if other.requester == g.requester {
			own++
		}
		if other.isTeam() {
			teamBytes += other.listBytes()
		}
	}
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case b.closed:
		return none, ErrClosed
	case own >= maxLive:
		return none, fmt.Errorf("%w: a session holds %d; revoke one first", ErrFull, maxLive)
	case g.isTeam() && teamBytes > teamListBytes:
		return none, fmt.Errorf("%w: the session has no room for another team grant; revoke one first", ErrFull)
	case b.ends != nil:
		lifetime = min(lifetime, now.until(*b.ends))
	}
	g.book, g.id, g.digest = b, controlproto.NewGrantID(), digest(bearer)
	g.scopes &= b.maxScopes
	g.created, g.expires = now.wall, now.add(lifetime)
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	b.live = append(b.live, g)
	b.setTimer(now)
	return bearer, nil
}

func digest(bearer controlproto.Bearer) [sha256.Size]byte {
	return sha256.Sum256([]byte(bearer.Reveal()))
}

// Check returns the live grant of a bearer, or [ErrUnknown]. For one of the last
// 256 grants to end, that is an [*EndedError].
func (b *Book) Check(bearer controlproto.Bearer) (*Grant, error) {
	// The comparison is not constant-time, but leaks only a SHA-256 digest.
	want := digest(bearer)
	b.lock()
	defer b.mu.Unlock()
	for _, g := range b.live {
		if g.digest == want {
			return g, nil
		}
	}
	for _, g := range b.ended {
		if g.digest == want {
			return nil, &EndedError{g.id, context.Cause(g.ctx)}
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

// List returns the live grants, oldest first, then the eight that ended last.
// It never fails.
func (b *Book) List(context.Context) ([]controlproto.GrantInfo, error) {
	b.lock()
	defer b.mu.Unlock()
	var list []controlproto.GrantInfo
	for _, g := range slices.Concat(b.live, b.listed()) {
		list = append(list, g.info())
	}
	return list, nil
}

func (b *Book) listed() []*Grant { return b.ended[max(0, len(b.ended)-maxListed):] }

// Revoke ends a grant, even if the context is done. Its only error is
// [ErrUnknown], for an id that is not listed, and so not live either.
func (b *Book) Revoke(_ context.Context, id controlproto.GrantID) error {
	b.lock()
	defer b.mu.Unlock()
	b.end(ErrRevoked, hasID(id))
	if !slices.ContainsFunc(b.listed(), hasID(id)) {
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
		b.closed = true // every grant has expired by now, since add cuts its lifetime
	}
	return now
}

func (b *Book) end(cause error, chosen func(*Grant) bool) {
	b.live = slices.DeleteFunc(b.live, func(g *Grant) bool {
		if !chosen(g) {
			return false
		}
		g.cancel(cause)
		b.ended = append(b.ended, g)
		return true
	})
	b.ended = slices.Delete(b.ended, 0, max(0, len(b.ended)-maxEnded))
	if len(b.live) == 0 && b.timer != nil {
		b.timer.Stop()
	}
}

// setTimer cancels a grant's context on expiry, even if nobody uses the book.
func (b *Book) setTimer(now instant) {
	sleep := maxSleep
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
