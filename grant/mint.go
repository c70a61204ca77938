package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// Mint makes one of the owner's grants for a preset. The book keeps only the bearer's hash.
func (b *Book) Mint(ctx context.Context, ask controlproto.Grant) (controlproto.GrantID, controlproto.Bearer, error) {
	if _, err := Lifetime(ask.Scopes, ask.TTL); err != nil {
		return controlproto.GrantID{}, controlproto.Bearer{}, err
	}
	g, bearer, err := b.MintRole(ctx, ask.Scopes.String(), ask.Label, ask.TTL)
	if err != nil {
		return controlproto.GrantID{}, controlproto.Bearer{}, err
	}
	return g.ID(), bearer, nil
}

// MintRole makes one of the owner's grants for a role of the [Config], or for a
// preset such as "observe". The zero TTL gets the role's default lifetime.
func (b *Book) MintRole(
	ctx context.Context, role string, label controlproto.Label, ttl controlproto.TTL,
) (*Grant, controlproto.Bearer, error) {
	return b.mint(ctx, Entry{Role: role, Label: label.Text()}, ttl)
}

// MintTeam makes a team grant, which can only observe. Each teammate has a limit
// of their own, so that one cannot keep the owner or the others from minting. Team
// grants belong to a terminal's session, so a book with a [Config.Store] has none.
//
// It leaves logging to its caller, whose lock a blocked log must not hold.
func (b *Book) MintTeam(
	ctx context.Context, requester Requester, ttl controlproto.TTL,
) (*Grant, controlproto.Bearer, error) {
	e := Entry{Role: controlproto.Observe.String(), Label: "team:" + requester.Text(), requester: requester}
	switch {
	case !e.isTeam():
		return nil, controlproto.Bearer{}, fmt.Errorf("%w: a team grant needs one", ErrBadRequester)
	case b.Shared():
		return nil, controlproto.Bearer{}, errors.New("a team grant needs a book in memory, without a Store")
	}
	return b.mint(ctx, e, ttl)
}

func (b *Book) mint(ctx context.Context, e Entry, ttl controlproto.TTL) (_ *Grant, none controlproto.Bearer, _ error) {
	// The lifetime goes by the role asked for, so that fewer scopes never last longer.
	lifetime, err := b.lifetime(e.Role, ttl)
	if err != nil {
		return nil, none, err
	}
	bearer := controlproto.NewBearer()
	e.Key = bearerKey(bearer)
	e.Role, _ = b.allowedRole(e.Role)
	if e, err = b.add(ctx, e, controlproto.GrantID{}, lifetime); err != nil {
		return nil, none, err
	}
	g := cmp.Or(e.grant, &Grant{book: b, entry: e})
	if b.config.OnMint != nil {
		b.config.OnMint(g, bearer)
	}
	return g, bearer, nil
}

// lifetime returns how long a grant of this role lasts when ttl is asked for.
func (b *Book) lifetime(role string, ttl controlproto.TTL) (time.Duration, error) {
	if b.configErr != nil {
		return 0, b.configErr
	}
	if scopes := preset(role); scopes != 0 {
		return Lifetime(scopes, ttl)
	}
	declared, known := b.config.Roles[role]
	if !known {
		names := slices.Sorted(maps.Keys(b.config.Roles))
		for _, scopes := range presets {
			names = append(names, scopes.String())
		}
		return 0, fmt.Errorf("%w %.64q: this host has %s", ErrUnknownRole, role, strings.Join(names, ", "))
	}
	longest := min(cmp.Or(declared.TTL, time.Hour), century)
	return limitTTL(ttl, longest, longest), nil
}

// add stores a new grant, and returns the entry that its key then has. For a verified
// subject, that may be one that another request has just added.
func (b *Book) add(ctx context.Context, e Entry, replaces controlproto.GrantID, lifetime time.Duration) (Entry, error) {
	now := b.now()
	if b.ends != nil && now.until(*b.ends) <= 0 {
		b.Close()
	}
	if err := cmp.Or(ctx.Err(), context.Cause(b.open)); err != nil {
		return Entry{}, err
	}
	maxLive := sessionMaxLive
	if b.Shared() || e.Subject != "" {
		maxLive = storedMaxLive
	}
	e.ID, e.Created, e.Expires = controlproto.NewGrantID(), now.wall, b.expiry(now, lifetime)
	if err := b.store.Add(ctx, e, replaces, cmp.Or(b.config.MaxLive, maxLive)); err != nil {
		return Entry{}, storeError(err)
	}
	stored, err := b.store.ByKey(ctx, e.Key)
	if err == nil && stored.ID == e.ID && !e.isTeam() {
		b.logger().InfoContext(ctx, "grant minted",
			"grant", e.ID.String(), "role", e.Role, "label", e.info().Label, "expires", e.Expires)
	}
	return stored, storeError(err)
}

// expiry returns the end of a lifetime, or [Config.Ends] if that comes first.
func (b *Book) expiry(now instant, lifetime time.Duration) time.Time {
	if b.ends != nil {
		lifetime = min(lifetime, now.until(*b.ends))
	}
	return now.wall.Add(lifetime)
}
