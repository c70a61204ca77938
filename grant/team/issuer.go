package team

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"log/slog"
	"slices"
	"sync"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
)

// An issuer holds a session's consent, and makes every decision on who gets a
// team grant. It sends nothing, so its lock is never held across the network.
// Whenever that lock is free, each of its live grants is for a covered teammate.
type issuer struct {
	owner      envelope.PublicKey
	ownerNamed bool // whether HostConfig.Team was set
	book       *grant.Book
	logger     *slog.Logger

	mu          sync.Mutex
	afterUnlock []func()
	consent     Consent // Members is replaced, and never changed in place
	grants      map[*grant.Grant]Teammate
	served      map[Member]*replayCache
}

func newIssuer(config HostConfig) *issuer {
	// A random first version keeps an "allow" for an earlier host with this session
	// id from being replayed. JSON readers keep 53 bits.
	var random [8]byte
	rand.Read(random[:])
	first := Version(binary.BigEndian.Uint64(random[:]) >> 12)
	return &issuer{
		owner: config.Owner.signer.PublicKey(), ownerNamed: config.Team != "",
		book: config.Book, logger: config.Logger,
		consent: Consent{Session: config.Session, Team: config.Team, Version: first},
		grants:  map[*grant.Grant]Teammate{}, served: map[Member]*replayCache{},
	}
}

// log needs the lock. The line is written after unlock, so that a blocked log
// cannot keep a grant from being revoked.
func (i *issuer) log(message string, args ...any) {
	i.afterUnlock = append(i.afterUnlock, func() { i.logger.Info(message, args...) })
}

func (i *issuer) unlock() {
	deferred := i.afterUnlock
	i.afterUnlock = nil
	i.mu.Unlock()
	for _, run := range deferred {
		run()
	}
}

func (i *issuer) current() Consent {
	i.mu.Lock()
	defer i.unlock()
	return i.consent
}

// joined records the session's team, which never changes once it is known.
func (i *issuer) joined(name Name) {
	i.mu.Lock()
	defer i.unlock()
	i.consent.Team = cmp.Or(i.consent.Team, name)
}

// set needs the lock.
func (i *issuer) set(on bool, members []Teammate) {
	if on != i.consent.On || !slices.Equal(members, i.consent.Members) {
		i.log("team access set", "on", on, "members", len(members))
	}
	i.consent.On, i.consent.Members = on, members
	i.consent.Version++
	for g, teammate := range i.grants {
		if !slices.Contains(members, teammate) {
			i.revokeLocked(g)
		}
	}
}

func (i *issuer) revoke(g *grant.Grant) {
	i.mu.Lock()
	defer i.unlock()
	i.revokeLocked(g)
}

func (i *issuer) revokeLocked(g *grant.Grant) {
	if g.Check(context.Background()) != nil {
		return
	}
	// Revoke logs before it returns, so under the lock wait only for the grant's end.
	var call sync.WaitGroup
	call.Go(func() { _ = i.book.Revoke(context.Background(), g.ID()) }) // fails only if it has ended
	<-g.Context().Done()
	i.afterUnlock = append(i.afterUnlock, call.Wait)
	i.log("revoked a team grant", "grant", g.String())
}

// withdraw raises the version even if access is off, which voids any "allow" that
// is still on its way.
func (i *issuer) withdraw() Consent {
	i.mu.Lock()
	defer i.unlock()
	i.set(false, nil)
	return i.consent
}

// remove needs no signature, since it only takes access away.
func (i *issuer) remove(member Member) Consent {
	i.mu.Lock()
	defer i.unlock()
	kept := slices.DeleteFunc(slices.Clone(i.consent.Members), func(t Teammate) bool { return t.Member == member })
	i.set(i.consent.On, kept)
	return i.consent
}

// apply carries out a command that the owner signed for this session.
func (i *issuer) apply(signed string) (status, error) {
	cmd, err := verifyCommand(i.owner, signed)
	i.mu.Lock()
	defer i.unlock()
	switch {
	case err != nil || cmd.session != i.consent.Session:
		return status{Consent: i.consent}, ErrBadSignature
	case cmd.action == teamapi.Withdraw:
		i.set(false, nil)
	case cmd.action == teamapi.Allow && cmd.version == i.consent.Version:
		i.set(true, cmd.members)
	}
	return status{i.consent, cmd.challenge, i.ownerNamed}, nil
}

// mint makes a grant for a request that a covered teammate signed, once.
func (i *issuer) mint(
	ctx context.Context, r request, signature string,
) (_ *grant.Grant, none controlproto.Bearer, _ error) {
	i.mu.Lock()
	defer i.unlock()
	if !i.consent.On {
		return nil, none, ErrNoConsent
	}
	at := slices.IndexFunc(i.consent.Members, func(t Teammate) bool { return t.Member == r.requester })
	if at < 0 {
		return nil, none, ErrNotCovered
	}
	teammate := i.consent.Members[at]
	signedAt, err := verifyRequest(teammate.Key, r, signature)
	if err != nil {
		return nil, none, err
	}
	i.served[r.requester] = cmp.Or(i.served[r.requester], new(replayCache))
	if !i.served[r.requester].add(r.id, signedAt) {
		return nil, none, ErrBadSignature
	}
	g, bearer, err := i.book.MintTeam(context.WithoutCancel(ctx), r.requester, controlproto.TTL{})
	if err != nil {
		return nil, none, err
	}
	i.grants[g] = teammate
	context.AfterFunc(g.Context(), func() {
		i.mu.Lock()
		defer i.unlock()
		delete(i.grants, g)
	})
	i.log("minted a team grant", "grant", g.String(), "requester", r.requester.String())
	return g, bearer, nil
}

// A replayCache holds one teammate's latest requests. In place of those that it
// has dropped, it refuses all that were signed no later. So it needs no clock.
type replayCache struct {
	latest []servedRequest
	cutoff envelope.UnixTime
}

type servedRequest struct {
	id       RequestID
	signedAt envelope.UnixTime
}

const replayCacheSize = 1024

func (c *replayCache) add(id RequestID, signedAt envelope.UnixTime) (fresh bool) {
	if signedAt <= c.cutoff || slices.ContainsFunc(c.latest, func(s servedRequest) bool { return s.id == id }) {
		return false
	}
	if len(c.latest) == replayCacheSize {
		c.cutoff, c.latest = max(c.cutoff, c.latest[0].signedAt), c.latest[1:]
	}
	c.latest = append(c.latest, servedRequest{id, signedAt})
	return true
}
