package storetest

import (
	"crypto/ed25519"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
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
		r.want(team.ErrNoConsent, s.unasked(mate).ask(r.store), "asking")
		for who, refusal := range map[team.Member]error{mate: team.ErrNotOwner, outsider: team.ErrNotFound} {
			for _, action := range []accounts.Action{accounts.Show, accounts.Allow, accounts.Withdraw} {
				r.want(refusal, errOf(s.send(r.store, who, action)), "sending a command for another")
			}
			r.want(refusal, errOf(r.store.Teammates(r.ctx, s.as(who))), "listing for another")
			r.want(team.ErrConflict, s.open(who, ""), "opening another's session")
		}
		r.want(team.ErrNotFound, s.unasked(outsider).ask(r.store), "asking from outside")
		s.queue(accounts.Show)
		s.answerAll(true)
		r.expect(!s.poll().On, "the host alone turned consent on")
		delayed := s.queue(accounts.Allow)
		r.expect(!s.poll().On, "the owner alone turned consent on")
		s.queue(accounts.Withdraw)
		r.want(team.ErrNotFound, r.store.Answer(r.ctx, s.host(), delayed, true, "status"), "a delayed on")
		r.want(team.ErrOldVersion, errOf(r.store.Status(r.ctx, s.as(owner), delayed)), "its status")
		r.expect(!s.poll().On, "a delayed on undid an off")
	}},
	{"commands arrive in order, until they expire", func(r *run, s session) {
		waiting := s.pending(mate)
		var sent []accounts.Command
		for range 64 {
			id := s.queue(accounts.Show)
			sent = append(sent, accounts.Command{ID: id, Action: accounts.Show, Body: "signed " + string(id)})
		}
		r.want(team.ErrFull, errOf(s.send(r.store, owner, accounts.Show)), "sending too many")
		r.want(team.ErrNoAnswer, errOf(r.second.Status(r.ctx, s.as(owner), sent[0].ID)), "a status too early")
		s.wantPolled(accounts.Pending)
		r.expect(slices.Equal(s.answerAll(true), sent), "the commands changed")
		s.wantPolled(accounts.Pending, waiting)
		status, err := r.second.Status(r.ctx, s.as(owner), sent[0].ID)
		r.expect(err == nil && status == "status", "the status is %q, %v", status, err)
		r.expect(errOf(r.second.Status(r.ctx, s.as(mate), sent[0].ID)) != nil, "another member read a status")
		s.withdraw()
		late := s.queue(accounts.Allow)
		r.now = r.now.Add(wait)
		r.want(team.ErrNotFound, r.store.Answer(r.ctx, s.host(), late, true, "status"), "answering late")
		r.expect(s.poll().Command == nil && !s.poll().On, "an expired command is polled, or took effect")
	}},
	{"a host hears of a removal, however late", func(r *run, on session) {
		turningOn, off := r.unopened(), r.unopened()
		r.want(nil, errors.Join(turningOn.open(owner, ""), off.open(owner, "")), "opening")
		turningOn.queue(accounts.Allow)
		r.want(nil, r.store.RemoveMember(r.ctx, "red", mate, r.now), "removing")
		r.now = r.now.Add(2 * life)
		r.want(nil, r.store.Sweep(r.ctx, r.now), "sweeping")
		for _, s := range []session{on, turningOn, off} {
			got := s.answerAll(true)
			r.expect(len(got) == 1 && got[0].Action == accounts.Remove && got[0].Body == string(mate.Text()),
				"the host got %+v", got)
		}
	}},
	{"removals are counted for good", func(r *run, s session) {
		for range 2 {
			r.want(nil, r.store.RemoveMember(r.ctx, "red", mate, r.now), "removing")
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "red", Member: mate}), "adding back")
		}
		r.want(nil, r.store.RemoveMember(r.ctx, "blue", outsider, r.now), "removing from another team")
		r.want(nil, r.store.Sweep(r.ctx, r.now.Add(2*life)), "sweeping")
		for who, want := range map[team.Member]map[team.Member]uint32{owner: {mate: 2}, other: nil} {
			got, err := r.second.Removals(r.ctx, s.as(who))
			r.expect(err == nil && maps.Equal(got, want), "%s got %v, %v", who, got, err)
		}
	}},
	{"a change signals those who watch", func(r *run, s session) {
		changed, stop := r.store.Watch(s.id)
		defer stop()
		q := s.unasked(mate)
		var command team.RequestID
		for i, change := range []func() error{
			func() error { return q.ask(r.store) },
			func() error { return q.issue(r.store) },
			func() error { return r.store.Acknowledge(r.ctx, s.host(), q.id, "") },
			func() (err error) { command, err = s.send(r.store, owner, accounts.Show); return err },
			func() error { return r.store.Answer(r.ctx, s.host(), command, true, "status") },
			func() error { return r.store.RemoveMember(r.ctx, "red", mate, r.now) },
			func() error { return r.store.TurnOff(r.ctx, s.host()) },
			func() error { return r.store.CloseSession(r.ctx, s.host()) },
		} {
			r.want(nil, change(), "changing")
			select {
			case <-changed:
			case <-time.After(5 * time.Second):
				r.expect(false, "change %d gave no signal", i)
			}
		}
	}},
	{"a session has one team, and a member one key", func(r *run, _ session) {
		r.want(team.ErrNotMember, r.unopened().open(owner, "blue"), "opening in another team")
		r.want(team.ErrNotMember, r.unopened().open(member("nobody"), ""), "opening in no team")
		for range 2 {
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "blue", Member: owner}),
				"joining a second team")
		}
		s := r.unopened()
		r.want(team.ErrWhichTeam, s.open(owner, ""), "opening without a team")
		r.want(nil, s.open(owner, "blue"), "opening")
		s.allow()
		r.want(team.ErrNotFound, s.unasked(mate).ask(r.store), "asking from the owner's other team")
		q := s.issued(outsider)
		r.want(nil, r.store.RemoveMember(r.ctx, "red", owner, r.now), "leaving the other team")
		q.wantAuthorized(true, "after that")
		private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		key, _ := envelope.NewPublicKey(private.Public().(ed25519.PublicKey))
		r.want(team.ErrConflict, r.store.AddMember(r.ctx, accounts.Membership{Team: "blue", Member: mate, Key: key}),
			"a second key")
		keyed := team.Teammate{Member: member("keyed"), Key: key}
		r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "blue", Member: keyed.Member, Key: key}),
			"adding a member")
		r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "red", Member: member("elsewhere"), Key: key}),
			"adding a member")
		listed, err := r.store.Teammates(r.ctx, s.as(owner))
		r.expect(err == nil && slices.Equal(listed, []team.Teammate{keyed}), "the teammates are %v, %v", listed, err)
		for m, want := range map[team.Member]envelope.PublicKey{keyed.Member: key, mate: {}, member("nobody"): {}} {
			got, err := r.store.Key(r.ctx, m)
			r.expect(err == nil && got == want, "the key of %s is %v, %v", m, got, err)
		}
	}},
	{"a delivery is given once, to its requester", func(r *run, s session) {
		q := s.pending(mate)
		got, err := q.fetch(r.store)
		r.expect(err == nil && got.State == accounts.Pending, "fetching too early: got %v, %v", got.State, err)
		q.wantAuthorized(false, "while pending")
		s.wantPolled(accounts.Pending, q)
		r.want(nil, q.issue(r.store), "issuing")
		s.wantPolled(accounts.Pending)
		r.want(team.ErrConflict, q.ask(r.store), "asking under the same id")
		for _, thief := range []team.Member{owner, other, outsider} {
			r.want(team.ErrNotFound, errOf(r.store.Fetch(r.ctx, s.as(thief), q.id)), "fetching another's")
		}
		r.want(team.ErrNotFound, errOf(r.store.Fetch(r.ctx, r.consenting().as(mate), q.id)),
			"fetching through another session")
		won := r.race(16, func(store accounts.Store, _ int) error {
			got, err := q.fetch(store)
			r.expect(err != nil || got.Report.Delivery == r.delivery && got.Report.Signature == "issued" &&
				got.Report.Grant == q.grant && got.Report.ExpiresAt.Equal(q.ends), "fetched %+v", got)
			return err
		}, team.ErrGone)
		r.expect(won == 1, "delivered %d times", won)
		r.want(nil, q.issue(r.store), "repeating the report")
		r.want(team.ErrGone, errOf(q.fetch(r.store)), "fetching after the repeat")
		q.wantAuthorized(true, "after delivery")
	}},
	{"a request has one grant, and a grant one request", func(r *run, s session) {
		q, next := s.issued(mate), s.pending(mate)
		for _, changed := range []request{
			{s, q.id, mate, next.grant, q.ends},
			{s, q.id, mate, q.grant, q.ends.Add(life)},
			{s, next.id, mate, q.grant, q.ends},
		} {
			r.want(team.ErrConflict, changed.issue(r.store), "reporting")
		}
		r.want(team.ErrNotFound, s.unasked(mate).issue(r.store), "reporting for no request")
		r.want(team.ErrMalformed, r.store.Issue(r.ctx, s.host(), next.id,
			accounts.Report{Grant: next.grant, ExpiresAt: next.ends}, next.ends), "reporting no delivery")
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
			errOf(r.store.Poll(r.ctx, wrong)), r.store.TurnOff(r.ctx, wrong),
			r.store.Answer(r.ctx, wrong, s.queue(accounts.Show), false, ""),
			errOf(r.store.Authorized(r.ctx, wrong, mate, q.grant)),
			r.store.Issue(r.ctx, wrong, q.id, q.report(), q.ends), r.store.Acknowledge(r.ctx, wrong, q.id, ""),
			r.store.CloseSession(r.ctx, wrong),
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
		waiting.wantEnded("after withdrawal")
		issued.wantEnded("after withdrawal")
		elsewhere.wantAuthorized(true, "in another session")
		s.wantPolled(accounts.Revoked, waiting, issued)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), issued.id, ""), "acknowledging")
		s.wantPolled(accounts.Revoked, waiting)
	}},
	{"the host can turn consent off", func(r *run, s session) {
		for _, turnOff := range []func(){
			func() { r.want(nil, r.store.TurnOff(r.ctx, s.host()), "turning off") },
			func() { s.queue(accounts.Show); s.answerAll(false) },
		} {
			q := s.issued(mate)
			turnOff()
			r.want(team.ErrNoConsent, s.unasked(mate).ask(r.store), "asking")
			s.allow()
			q.wantEnded("once consent is on again")
		}
	}},
	{"the host can refuse a request, or end a grant", func(r *run, s session) {
		refused := s.pending(mate)
		for _, why := range []team.Refusal{team.ErrNotCovered, ""} {
			r.want(nil, r.store.Acknowledge(r.ctx, s.host(), refused.id, why), "refusing")
			r.want(team.ErrNotCovered, errOf(refused.fetch(r.second)), "fetching")
		}
		q := s.issued(mate)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), q.id, ""), "acknowledging")
		q.wantEnded("after that")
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
			q, old := s.issued(mate), s.host()
			s.queue(accounts.Allow)
			if closes {
				r.want(nil, r.store.CloseSession(r.ctx, old), "closing")
				q.wantAuthorized(false, "once closed")
				r.want(team.ErrNotFound, s.unasked(mate).ask(r.store), "asking once closed")
				r.want(team.ErrUnauthorized, errOf(r.store.Poll(r.ctx, old)), "polling once closed")
			}
			s.token = newToken()
			r.want(nil, s.open(owner, ""), "opening again")
			r.want(team.ErrUnauthorized, errOf(r.store.Poll(r.ctx, old)), "polling with the old token")
			r.expect(!s.poll().On && s.poll().Command == nil, "opened again with %+v", s.poll())
			s.allow()
			q.session = s
			q.wantEnded("once opened again")
		}
	}},
	{"requests and grants expire", func(r *run, s session) {
		waiting, issued := s.pending(mate), s.delivered(mate)
		r.now = r.now.Add(wait - time.Millisecond)
		s.wantPolled(accounts.Pending, waiting)
		r.now = r.now.Add(time.Millisecond)
		s.wantPolled(accounts.Pending)
		r.want(team.ErrGone, waiting.issue(r.store), "reporting late")
		waiting.wantEnded("once expired")
		r.now = issued.ends.Add(-time.Millisecond)
		issued.wantAuthorized(true, "at the last moment")
		r.now = issued.ends
		issued.wantEnded("once expired")
	}},
	{"a grant that is not fetched frees its place", func(r *run, s session) {
		r.limits.Issued = 2
		kept, unfetched := s.delivered(mate), s.issued(mate)
		r.now = r.now.Add(toFetch - time.Millisecond)
		r.want(team.ErrFull, s.unasked(mate).ask(r.store), "asking before the deadline")
		s.wantPolled(accounts.Revoked)
		r.now = r.now.Add(time.Millisecond)
		r.want(team.ErrGone, errOf(unfetched.fetch(r.store)), "fetching late")
		s.wantPolled(accounts.Revoked, unfetched)
		s.pending(mate)
		kept.wantAuthorized(true, "for a grant that was fetched")
	}},
	{"limits hold in a race, are each member's own, and drop nothing", func(r *run, s session) {
		first := s.delivered(mate)
		rush := func(in ...session) int {
			return r.race(12, func(store accounts.Store, i int) error {
				return in[i%len(in)].unasked(mate).ask(store)
			}, team.ErrFull)
		}
		r.expect(rush(s) == r.limits.Pending, "not exactly Pending requests wait")
		s.pending(other)
		r.now, r.limits.Issued = r.now.Add(wait), 3
		r.expect(rush(s) == 2, "not exactly Issued requests are live")
		s.pending(other)
		r.limits.Requests = 10
		r.expect(rush(r.consenting(), r.consenting(), r.consenting(), r.consenting()) == 1,
			"not exactly Requests are held")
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
			won := r.race(3, func(store accounts.Store, i int) error { return in[i].unasked(by[i]).ask(store) },
				team.ErrFull)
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
					return errOf(s.send(store, owner, accounts.Withdraw))
				default:
					return store.RemoveMember(r.ctx, "red", mate, r.now)
				}
				return nil
			}, nil)
			r.want(nil, r.store.AddMember(r.ctx, accounts.Membership{Team: "red", Member: mate}), "adding back")
			s.allow()
			reported.wantEnded("after the race")
			err := errOf(asked.fetch(r.store))
			r.expect(errors.Is(err, team.ErrGone) || errors.Is(err, team.ErrNotFound),
				"a request outlived the race: %v", err)
		}
	}},
	{"what has ended is swept, and nothing else", func(r *run, s session) {
		silent := r.consenting()
		lost, live, expired, revoked := silent.issued(mate), s.delivered(mate), s.pending(mate), s.issued(mate)
		r.want(nil, r.store.Acknowledge(r.ctx, s.host(), revoked.id, ""), "acknowledging")
		r.now = r.now.Add(2 * wait)
		s.wantPolled(accounts.Pending)
		r.want(nil, r.store.CloseSilent(r.ctx, r.now.Add(-wait), r.now), "closing")
		lost.wantAuthorized(false, "once the host is silent")
		r.want(nil, r.store.Sweep(r.ctx, r.now.Add(-life)), "sweeping too early")
		revoked.wantEnded("before its sweep")
		r.want(team.ErrConflict, silent.open(mate, ""), "taking a closed session's id")
		r.want(nil, r.store.Sweep(r.ctx, r.now.Add(time.Second)), "sweeping")
		r.want(team.ErrNotFound, errOf(expired.fetch(r.store)), "fetching once swept")
		r.want(team.ErrNotFound, errOf(revoked.fetch(r.store)), "fetching once swept")
		r.want(team.ErrUnauthorized, errOf(r.store.Authorized(r.ctx, silent.host(), mate, lost.grant)),
			"checking once swept")
		live.wantAuthorized(true, "after a sweep")
		r.want(nil, r.store.Ping(r.ctx), "ping")
	}},
}
