package grant

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

const (
	sessionMaxLive = 8
	storedMaxLive  = 100_000

	maxListed = 8 // of the grants that have ended
	pageSize  = 1000
)

// Config is what a book allows. The zero Config is a session in memory, without
// input or a set end.
type Config struct {
	// MaxScopes is the most that a preset gives; zero means Observe. A grant
	// that asks for more gets this much, and is listed so.
	MaxScopes controlproto.Scopes

	// Roles are the roles that [Book.MintRole] and [Book.Identify] give, beside the
	// three presets. MaxScopes does not limit them.
	Roles policy.Roles

	// Store, if set, keeps the grants, so that they outlast this process and hold on
	// every replica that shares it. Nil keeps them in memory.
	Store Store

	// MaxLive bounds the live grants. With a Store it counts them all, and is 100,000
	// by default. In memory it counts the owner's, each teammate's and those of
	// [Book.Identify] separately, and the defaults are 8, 8 and 100,000.
	MaxLive int

	// Ends, if set, is a time that no grant outlasts.
	Ends time.Time

	// OnMint, if set, is called with each new grant before its bearer is
	// returned, so that a host can redact the bearer from what it shows.
	OnMint func(*Grant, controlproto.Bearer)

	// Logger records each revocation, and each new grant but those of [Book.MintTeam].
	// Nil means [slog.Default].
	Logger *slog.Logger
}

// A Book holds the grants of one session or service. It is safe for concurrent use:
// each call is atomic, so a grant is minted wholly before or after a rotation.
type Book struct {
	config    Config
	configErr error
	store     Store
	ends      *instant
	now       func() instant

	open     context.Context // ends with Close
	close    context.CancelCauseFunc
	contexts sync.Map // from the id of a stored grant to the context that watch ends
}

var _ controlproto.SharedGrants = (*Book)(nil)

// NewBook returns a book, which is empty unless its Store has grants. Unlike the other
// constructors it returns no error: a mistake in the Config is the error of every call
// that would make a grant.
func NewBook(config Config) *Book { return newBook(config, systemClock()) }

func newBook(config Config, clock func() instant) *Book {
	config.Roles = maps.Clone(config.Roles)
	if !config.MaxScopes.Has(controlproto.ScopeObserve) {
		config.MaxScopes = controlproto.Observe
	}
	b := &Book{config: config, configErr: config.Roles.Check(), store: config.Store, now: clock}
	b.open, b.close = context.WithCancelCause(context.Background())
	if config.MaxLive < 0 {
		b.configErr = errors.New("grant: MaxLive is negative")
	}
	if !b.Shared() {
		b.store = newMemory(b)
	}
	if !config.Ends.IsZero() {
		now := clock()
		b.ends = new(now.add(min(max(config.Ends.Sub(now.wall), 0), century)))
	}
	return b
}

// Roles returns the roles of the book's [Config].
func (b *Book) Roles() policy.Roles { return maps.Clone(b.config.Roles) }

// Shared reports whether the book has a [Config.Store], which other processes may use.
func (b *Book) Shared() bool { return b.config.Store != nil }

func (b *Book) logger() *slog.Logger { return cmp.Or(b.config.Logger, slog.Default()) }

func bearerKey(bearer controlproto.Bearer) Key { return sha256.Sum256([]byte(bearer.Reveal())) }

// Authenticate returns the live grant of a bearer, in one read of the store. Otherwise
// it returns [ErrUnavailable] or [ErrUnknown], which is an [*EndedError] for a grant
// that is still remembered: in memory, one of the last 256 to end.
func (b *Book) Authenticate(ctx context.Context, bearer controlproto.Bearer) (*Grant, error) {
	if !strings.HasPrefix(bearer.Reveal(), "gw_") { // so an identity provider's token costs no read here
		return nil, ErrUnknown
	}
	// The lookup is not constant-time, but leaks only a SHA-256 digest.
	return b.grantOf(b.store.ByKey(ctx, bearerKey(bearer)))
}

// Check is [Book.Authenticate] without a context, for a book in memory.
func (b *Book) Check(bearer controlproto.Bearer) (*Grant, error) {
	return b.Authenticate(context.Background(), bearer)
}

// Grant returns the live grant with this id. Its errors are those of [Book.Authenticate].
func (b *Book) Grant(ctx context.Context, id controlproto.GrantID) (*Grant, error) {
	return b.grantOf(b.store.ByID(ctx, id))
}

// Live reports whether id is known to name a live grant. Unlike [Book.Grant], it cannot
// tell a grant that has ended from a store that is down.
func (b *Book) Live(id controlproto.GrantID) bool {
	_, err := b.Grant(context.Background(), id)
	return err == nil
}

// grantOf applies today's Config to an entry, which an earlier deploy may have stored.
func (b *Book) grantOf(e Entry, err error) (*Grant, error) {
	switch {
	case err != nil:
		return nil, storeError(err)
	case e.Ended != nil:
		return nil, &EndedError{e.ID, e.Ended}
	case e.grant != nil:
		return e.grant, nil
	case b.ends != nil && b.now().until(*b.ends) <= 0:
		return nil, &EndedError{e.ID, ErrExpired}
	}
	var known bool
	if e.Role, known = b.allowedRole(e.Role); !known {
		return nil, &EndedError{e.ID, fmt.Errorf("%w: this host no longer has the grant's", ErrUnknownRole)}
	}
	return &Grant{book: b, entry: e}, nil
}

// allowedRole returns the role that is given for this name.
func (b *Book) allowedRole(name string) (_ string, known bool) {
	if scopes := preset(name); scopes != 0 {
		return (scopes & b.config.MaxScopes).String(), true
	}
	_, known = b.config.Roles[name]
	return name, known
}

func storeError(err error) error {
	for _, class := range []error{nil, ErrUnknown, ErrFull, ErrClosed, ErrUnavailable} {
		if errors.Is(err, class) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// List returns the live grants, oldest first, then the eight that ended last. For a
// large book, use [Book.ListPage].
func (b *Book) List(ctx context.Context) (list []controlproto.GrantInfo, _ error) {
	for after := int64(0); ; {
		page, next, err := b.ListPage(ctx, after)
		if err != nil {
			return nil, err
		}
		if list, after = append(list, page...), next; next == 0 {
			return list, nil
		}
	}
}

// ListPage returns a part of the list, with up to 1,000 live grants. Zero is the cursor
// of the first page, and is returned with the last.
func (b *Book) ListPage(ctx context.Context, after int64) (page []controlproto.GrantInfo, next int64, _ error) {
	live, next, err := b.store.List(ctx, after, pageSize)
	var ended []Entry
	if err == nil && next == 0 {
		ended, err = b.store.ListEnded(ctx, maxListed)
	}
	if err != nil {
		return nil, 0, storeError(err)
	}
	for _, e := range live {
		// One that ended between the two reads is listed once.
		if !slices.ContainsFunc(ended, func(other Entry) bool { return other.ID == e.ID }) {
			page = append(page, e.info())
		}
	}
	for _, e := range ended {
		page = append(page, e.info())
	}
	return page, next, nil
}

// Revoke ends a grant, on every replica, even if the context is done. It returns
// [ErrUnknown] for an id that the book does not list, and after [ErrUnavailable] the
// grant may still be live.
func (b *Book) Revoke(ctx context.Context, id controlproto.GrantID) error {
	err := storeError(b.store.Revoke(context.WithoutCancel(ctx), id))
	if errors.Is(err, ErrUnknown) {
		return fmt.Errorf("%w: take the id from the list", ErrUnknown)
	}
	if err == nil {
		b.logger().InfoContext(ctx, "grant revoked", "grant", id.String())
	}
	return err
}

// RevokeAll ends every grant, the team's too, as [Book.Revoke] ends one.
func (b *Book) RevokeAll(ctx context.Context) error {
	err := storeError(b.store.RevokeAll(context.WithoutCancel(ctx)))
	if err == nil {
		b.logger().InfoContext(ctx, "all grants revoked")
	}
	return err
}

// Rotate is RevokeAll in the shape of [controlproto.Server.Rotate]. A host that
// has a password changes it first and then calls this, so that nothing minted
// under the old one survives.
func (b *Book) Rotate(ctx context.Context, _ controlproto.Password) (shareURL controlproto.Text, _ error) {
	return "", b.RevokeAll(ctx)
}

// Close refuses new grants, and ends those in memory. The grants in a [Config.Store]
// stay live for other replicas and the next start, and the store stays open.
func (b *Book) Close() {
	b.close(ErrClosed)
	if m, ok := b.store.(*memory); ok {
		m.close()
	}
}
