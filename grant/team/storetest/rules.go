package storetest

import (
	"crypto/ed25519"
	"errors"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// Each rule starts with a session of the owner's, with consent on.
var rules = []struct {
	name  string
	check func(*run, session)
}{
	{"consent starts off, and is the owner's", func(r *run, _ session) {
		s := r.unopened()
		r.want(team.ErrNotFound, s.unasked(mate).ask(r.store), "asking of no session")
		r.want(nil, s.open(owner, "red"), "opening")
		c := s.consent()
		r.expect(!c.On && c.Team == "red" && int64(c.Version) >= r.now.UnixMilli(), "a new session has %+v", c)
		r.want(team.ErrNoConsent, s.unasked(mate).ask(r.store), "asking")
		for who, refusal := range map[team.Member]error{mate: team.ErrNotOwner, outsider: team.ErrNotFound} {
			r.want(refusal, errOf(r.store.Consent(r.ctx, s.as(who))), "reading another's consent")
			r.want(refusal, errOf(r.store.Allow(r.ctx, s.as(who), c.Version)), "allowing for another")
			r.want(refusal, errOf(r.store.Withdraw(r.ctx, s.as(who))), "withdrawing for another")
			r.want(team.ErrConflict, s.open(who, ""), "opening another's session")
		}
		r.want(team.ErrNotFound, s.unasked(outsider).ask(r.store), "asking from outside")
		s.withdraw()
		r.want(team.ErrOldVersion, errOf(r.store.Allow(r.ctx, s.as(owner), c.Version)), "a delayed on")
	}},
	{"a session has one team, and a member one key", func(r *run, _ session) {
		r.want(team.ErrNotMember, r.unopened().open(owner, "blue"), "opening in another team")
		r.want(team.ErrNotMember, r.unopened().open(member("nobody"), ""), "opening in no team")
		for range 2 {
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "blue", Member: owner}), "joining a second team")
		}
		s := r.unopened()
		r.want(team.ErrWhichTeam, s.open(owner, ""), "opening without a team")
		r.want(nil, s.open(owner, "blue"), "opening")
		s.allow()
		r.want(team.ErrNotFound, s.unasked(mate).ask(r.store), "asking from the owner's other team")
		q := s.issued(outsider)
		r.want(nil, r.store.RemoveMember(r.ctx, "red", owner, r.now), "leaving the other team")
		q.wantAuthorized(true, "after that")
		key, _ := envelope.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey))
		r.want(team.ErrConflict, r.store.AddMember(r.ctx, accounts.Membership{Team: "blue", Member: mate, Key: key}), "a second key")
	}},
	{"a delivery is given once, to its requester", func(r *run, s session) {
		q := s.pending(mate)
		got, err := q.fetch(r.store)
		r.expect(err == nil && got.State == accounts.Pending, "fetching too early: got %v, %v", got.State, err)
		q.wantAuthorized(false, "while pending")
		s.wantPolled(accounts.Pending, q)
		r.want(nil, q.issue(r.store), "issuing")
		s.wantPolled(accounts.Pending)
		got, err = r.store.Request(r.ctx, s.host(), q.id)
		r.expect(err == nil && got.Key == r.key && got.Requester == mate && got.Delivery == seal.Delivery{}, "the host's view: got %+v, %v", got, err)
		for _, thief := range []team.Member{owner, other, outsider} {
			r.want(team.ErrNotFound, errOf(r.store.Fetch(r.ctx, s.as(thief), q.id)), "fetching another's")
		}
		r.want(team.ErrNotFound, errOf(r.store.Fetch(r.ctx, r.consenting().as(mate), q.id)), "fetching through another session")
		won := r.race(16, func(store accounts.Store, _ int) error {
			got, err := q.fetch(store)
			r.expect(err != nil || got.Delivery == r.delivery && got.Grant == q.grant && got.ExpiresAt.Equal(q.ends), "fetched %+v", got)
			return err
		}, team.ErrGone)
		r.expect(won == 1, "delivered %d times", won)
		r.want(nil, q.issue(r.store), "repeating the report")
		r.want(team.ErrGone, errOf(q.fetch(r.store)), "fetching after the repeat")
		q.wantAuthorized(true, "after delivery")
	}},
	{"a request has one grant, and a grant one request", func(r *run, s session) {
		q, next := s.issued(mate), s.pending(mate)
		for _, changed := range []request{{s, q.id, mate, next.grant, q.ends}, {s, q.id, mate, q.grant, q.ends.Add(life)}, {s, next.id, mate, q.grant, q.ends}} {
			r.want(team.ErrConflict, changed.issue(r.store), "reporting")
		}
		r.want(team.ErrNotFound, s.unasked(mate).issue(r.store), "reporting for no request")
		r.want(team.ErrMalformed, r.store.Issue(r.ctx, s.host(), next.id, next.grant, next.ends, seal.Delivery{}), "reporting no delivery")
		won := r.race(8, func(store accounts.Store, _ int) error {
			return request{s, next.id, mate, controlproto.NewGrantID(), next.ends}.issue(store)
		}, team.ErrConflict)
		r.expect(won == 1, "issued %d times", won)
		request{s, q.id, other, q.grant, q.ends}.wantAuthorized(false, "for another requester")
		request{r.consenting(), q.id, mate, q.grant, q.ends}.wantAuthorized(false, "for another session")
	}},
	{"only the session's token is its host's", func(r *run, s session) {
		q := s.issued(mate)
		wrong := accounts.Host{Session: s.id, Token: r.consenting().token, Now: r.now}
		for _, err := range []error{
			errOf(r.store.Poll(r.ctx, wrong)), errOf(r.store.Request(r.ctx, wrong, q.id)), errOf(r.store.Authorized(r.ctx, wrong, mate, q.grant)),
			r.store.Issue(r.ctx, wrong, q.id, q.grant, q.ends, r.delivery), r.store.Acknowledge(r.ctx, wrong, q.id), r.store.CloseSession(r.ctx, wrong),
		} {
			r.want(team.ErrUnauthorized, err, "another session's token")
		}
		q.wantAuthorized(true, "after that")
	}},
	{"withdrawing ends every request for good", func(r *run, s session) {
		waiting, issued, elsewhere := s.pending(mate), s.issued(other), r.consenting().issued(mate)
		s.withdraw()
		s.allow()
		r.want(team.ErrGone, waiting.issue(r.store), "reporting late")
		r.want(nil, issued.issue(r.store), "repeating a report")
		waiting.wantDead("after withdrawal")
		issued.wantDead("after withdrawal")
		elsewhere.wantAuthorized(true, "in another session")
		s.wantPolled(accounts.Revoked, waiting, issued)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), issued.id), "acknowledging")
		s.wantPolled(accounts.Revoked, waiting)
	}},
	{"a grant that died at the host is revoked", func(r *run, s session) {
		q := s.issued(mate)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), q.id), "acknowledging")
		q.wantDead("after that")
	}},
	{"adding a member back revives nothing", func(r *run, s session) {
		q, stays := s.issued(mate), s.issued(other)
		r.want(team.ErrNotMember, r.store.RemoveMember(r.ctx, "blue", mate, r.now), "removing from another team")
		for _, m := range []team.Member{mate, owner} {
			stays.wantAuthorized(true, "for another member")
			r.want(nil, r.store.RemoveMember(r.ctx, "red", m, r.now), "removing")
			r.want(team.ErrNotFound, s.unasked(m).ask(r.store), "asking once removed")
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "red", Member: m}), "adding back")
			q.wantAuthorized(false, "once added back")
		}
		stays.wantAuthorized(false, "once the owner was removed")
	}},
	{"closing or opening again ends everything", func(r *run, s session) {
		for _, closes := range []bool{false, true} {
			q, old, version := s.issued(mate), s.host(), s.consent().Version
			if closes {
				r.want(nil, r.store.CloseSession(r.ctx, old), "closing")
				q.wantAuthorized(false, "once closed")
				r.want(team.ErrNotFound, s.unasked(mate).ask(r.store), "asking once closed")
				r.want(team.ErrUnauthorized, errOf(r.store.Poll(r.ctx, old)), "polling once closed")
			}
			s.token = newToken()
			r.want(nil, s.open(owner, ""), "opening again")
			r.want(team.ErrUnauthorized, errOf(r.store.Poll(r.ctx, old)), "polling with the old token")
			r.expect(!s.consent().On && s.consent().Version > version, "opened again with %+v", s.consent())
			s.allow()
			q.session = s
			q.wantDead("once opened again")
		}
	}},
	{"requests and grants expire", func(r *run, s session) {
		waiting, issued := s.pending(mate), s.issued(mate)
		r.now = r.now.Add(wait - time.Millisecond)
		s.wantPolled(accounts.Pending, waiting)
		r.now = r.now.Add(time.Millisecond)
		s.wantPolled(accounts.Pending)
		r.want(team.ErrGone, waiting.issue(r.store), "reporting late")
		waiting.wantDead("once expired")
		r.now = issued.ends.Add(-time.Millisecond)
		issued.wantAuthorized(true, "at the last moment")
		r.now = issued.ends
		issued.wantDead("once expired")
	}},
	{"limits hold in a race, and drop nothing", func(r *run, s session) {
		first := s.issued(mate)
		rush := func(in ...session) int {
			return r.race(12, func(store accounts.Store, i int) error {
				return in[i%len(in)].unasked([]team.Member{mate, other, owner}[i%3]).ask(store)
			}, team.ErrFull)
		}
		r.expect(rush(s) == r.limits.Pending, "not exactly Pending requests wait")
		r.now, r.limits.Issued = r.now.Add(wait), 3
		r.expect(rush(s) == 2, "not exactly Issued requests are live")
		r.limits.Requests = 8
		r.expect(rush(r.consenting(), r.consenting(), r.consenting(), r.consenting()) == 1, "not exactly Requests are held")
		r.limits.Requests, r.limits.PerMember, r.limits.Sessions = 99, 1, 6
		last := r.consenting()
		r.want(team.ErrFull, last.unasked(mate).ask(r.store), "asking past PerMember")
		r.want(team.ErrFull, r.unopened().open(owner, ""), "opening past Sessions")
		r.want(nil, last.open(owner, ""), "opening again")
		r.want(nil, r.unopened().open(mate, ""), "opening for another owner")
		first.wantAuthorized(true, "when full")
		s.withdraw()
	}},
	{"a last place goes to one racer", func(r *run, s session) {
		in, by := []session{s, r.consenting(), r.consenting()}, []team.Member{mate, other, owner}
		r.limits.Pending, r.limits.Issued = 99, 99
		for round := range 20 {
			r.limits.Requests, r.limits.Sessions = round+1, len(in)+round+1
			won := r.race(3, func(store accounts.Store, i int) error { return in[i].unasked(by[i]).ask(store) }, team.ErrFull)
			r.expect(won == 1, "%d requests took it", won)
			won = r.race(2, func(store accounts.Store, _ int) error {
				return errOf(store.OpenSession(r.ctx, r.unopened().as(owner), "", newToken(), r.limits))
			}, team.ErrFull)
			r.expect(won == 1, "%d sessions took it", won)
		}
	}},
	{"nothing slips past a withdrawal or a removal", func(r *run, s session) {
		for round := range 30 {
			asked, reported := s.unasked(mate), s.pending(mate)
			r.race(3, func(store accounts.Store, racer int) error {
				switch {
				case racer == 0:
					_ = asked.ask(store) // either answer is right
				case racer == 2:
					_ = reported.issue(store)
				case round%2 == 0:
					return errOf(store.Withdraw(r.ctx, s.as(owner)))
				default:
					return store.RemoveMember(r.ctx, "red", mate, r.now)
				}
				return nil
			}, nil)
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "red", Member: mate}), "adding back")
			s.allow()
			reported.wantDead("after the race")
			err := errOf(asked.fetch(r.store))
			r.expect(errors.Is(err, team.ErrGone) || errors.Is(err, team.ErrNotFound), "a request outlived the race: %v", err)
		}
	}},
	{"what has ended is swept, and nothing else", func(r *run, s session) {
		vanished := r.consenting()
		lost, live, expired, revoked := vanished.issued(mate), s.issued(mate), s.pending(mate), s.issued(mate)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), revoked.id), "acknowledging")
		r.now = r.now.Add(2 * wait)
		s.wantPolled(accounts.Pending)
		r.want(nil, r.store.CloseVanished(r.ctx, r.now.Add(-wait), r.now), "closing")
		lost.wantAuthorized(false, "once the host has vanished")
		r.want(nil, r.store.Sweep(r.ctx, r.now.Add(-life)), "sweeping too early")
		revoked.wantDead("before its sweep")
		r.want(team.ErrConflict, vanished.open(mate, ""), "taking a closed session's id")
		r.want(nil, r.store.Sweep(r.ctx, r.now.Add(time.Second)), "sweeping")
		r.want(team.ErrNotFound, errOf(expired.fetch(r.store)), "fetching once swept")
		r.want(team.ErrNotFound, errOf(revoked.fetch(r.store)), "fetching once swept")
		r.want(team.ErrUnauthorized, errOf(r.store.Authorized(r.ctx, vanished.host(), mate, lost.grant)), "checking once swept")
		live.wantAuthorized(true, "after a sweep")
		r.want(nil, r.store.Ping(r.ctx), "ping")
	}},
}
