// Package storetest checks that an [accounts.Store] keeps its rules.
package storetest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// Check returns an error for each rule that a kind of store breaks. Each call of
// empty makes or clears a database, and returns one store on it for each of two
// service instances; they may be the same. Check sleeps only to wait for a signal
// that is missing.
func Check(ctx context.Context, empty func() (first, second accounts.Store)) error {
	key, err := seal.NewRequestKey(seal.V2)
	if err != nil {
		return err
	}
	delivery, err := seal.Seal(key.PublicKey(), seal.Vault{Session: "s", Account: "a"}, []byte("bearer"))
	if err != nil {
		return err
	}
	var errs []error
	for _, rule := range rules {
		r := &run{
			ctx: ctx, key: key.PublicKey(), delivery: delivery, now: time.UnixMilli(1790000000000),
			limits: accounts.Limits{Pending: 4, Issued: 8, PerMember: 512, Sessions: 64},
		}
		r.store, r.second = empty()
		for _, m := range []team.Member{owner, mate, other} {
			r.want(nil, r.store.AddMember(ctx, accounts.Membership{Team: "red", Member: m}), "adding a member")
		}
		r.want(nil, r.store.AddMember(ctx, accounts.Membership{Team: "blue", Member: outsider}), "adding a member")
		if rule.check(r, r.consenting()); r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", rule.name, r.err))
		}
	}
	return errors.Join(errs...)
}

// The last three differ in ways that a careless store would lose.
var owner, mate, other, outsider = member("owner"), member(`m'a\t%e`), member(`M'A\T%E`), member(`m'a\t%e `)

func member(id string) team.Member {
	m, _ := grant.ParseRequester(id)
	return m
}

const wait, toFetch, life = 5 * time.Minute, 2 * time.Minute, time.Hour

type run struct {
	ctx           context.Context
	store, second accounts.Store
	limits        accounts.Limits
	key           seal.PublicKey
	delivery      seal.Delivery
	now           time.Time

	mu  sync.Mutex
	err error // the first
}

func (r *run) expect(holds bool, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !holds && r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *run) want(want, got error, doing string) {
	r.expect(errors.Is(got, want), "%s: got %v, want %v", doing, got, want)
}

func errOf[T any](_ T, err error) error { return err }

// race runs do in both instances at once, and counts how often it succeeds.
func (r *run) race(racers int, do func(store accounts.Store, racer int) error, refusal error) (won int) {
	errs := make([]error, racers)
	var wg sync.WaitGroup
	for i := range racers {
		wg.Go(func() { errs[i] = do([]accounts.Store{r.store, r.second}[i%2], i) })
	}
	wg.Wait()
	for _, err := range errs {
		if err == nil {
			won++
		} else {
			r.want(refusal, err, "losing a race")
		}
	}
	return won
}

type session struct {
	*run
	id    controlproto.SessionID
	token accounts.TokenHash
}

func (r *run) unopened() session {
	return session{r, controlproto.NewSessionID(), newToken()}
}

func newToken() accounts.TokenHash { return sha256.Sum256([]byte(controlproto.NewGrantID().String())) }

func (r *run) consenting() session {
	s := r.unopened()
	r.want(nil, s.open(owner, ""), "opening")
	s.allow()
	return s
}

func (s session) as(m team.Member) accounts.Person {
	return accounts.Person{Session: s.id, Member: m, Now: s.now}
}

func (s session) host() accounts.Host {
	return accounts.Host{Session: s.id, Token: s.token, Now: s.now}
}

func (s session) open(by team.Member, name team.Name) error {
	got, err := s.store.OpenSession(s.ctx, s.as(by), name, s.token, s.limits)
	s.expect(err != nil || got == cmp.Or(name, "red"), "opened in team %q", got)
	return err
}

func newID() team.RequestID { return team.RequestID(controlproto.NewGrantID().String()) }

func (s session) send(store accounts.Store, by team.Member, action accounts.Action) (team.RequestID, error) {
	id := newID()
	return id, store.Send(s.ctx, s.as(by), accounts.Command{ID: id, Action: action, Body: "signed " + string(id)},
		s.now.Add(wait))
}

func (s session) queue(action accounts.Action) team.RequestID {
	id, err := s.send(s.store, owner, action)
	s.want(nil, err, "sending a command")
	return id
}

func (s session) poll() accounts.Work {
	work, err := s.second.Poll(s.ctx, s.host())
	s.want(nil, err, "polling")
	return work
}

// answerAll answers the queued commands as a host whose consent is on or off.
func (s session) answerAll(on bool) (answered []accounts.Command) {
	for c := s.poll().Command; c != nil && len(answered) < 100; c = s.poll().Command {
		s.want(nil, s.store.Answer(s.ctx, s.host(), c.ID, on, "status"), "answering")
		answered = append(answered, *c)
	}
	return answered
}

func (s session) allow() {
	s.queue(accounts.Allow)
	s.answerAll(true)
	s.expect(s.poll().On, "consent is off after an allow")
}

func (s session) withdraw() {
	s.queue(accounts.Withdraw)
	s.expect(!s.poll().On, "consent is on after a withdrawal")
	s.answerAll(false)
}

type request struct {
	session
	id        team.RequestID
	requester team.Member
	grant     controlproto.GrantID
	ends      time.Time
}

func (s session) unasked(by team.Member) request {
	return request{s, newID(), by, controlproto.NewGrantID(), s.now.Add(life)}
}

func (q request) ask(store accounts.Store) error {
	return store.Ask(q.ctx, q.as(q.requester),
		accounts.Request{ID: q.id, Key: q.key, Signature: "asked", ExpiresAt: q.now.Add(wait)}, q.limits)
}

func (q request) report() accounts.Report {
	return accounts.Report{Grant: q.grant, ExpiresAt: q.ends, Delivery: q.delivery, Signature: "issued"}
}

func (q request) issue(store accounts.Store) error {
	return store.Issue(q.ctx, q.host(), q.id, q.report(), q.now.Add(toFetch))
}

func (q request) fetch(store accounts.Store) (accounts.Request, error) {
	return store.Fetch(q.ctx, q.as(q.requester), q.id)
}

func (s session) pending(by team.Member) request {
	q := s.unasked(by)
	s.want(nil, q.ask(s.store), "asking")
	return q
}

func (s session) issued(by team.Member) request {
	q := s.pending(by)
	s.want(nil, q.issue(s.store), "issuing")
	return q
}

func (s session) delivered(by team.Member) request {
	q := s.issued(by)
	s.want(nil, errOf(q.fetch(s.store)), "fetching")
	return q
}

func (q request) wantAuthorized(want bool, when string) {
	yes, err := q.second.Authorized(q.ctx, q.host(), q.requester, q.grant)
	q.expect(err == nil && yes == want, "the live check %s: got %v, %v", when, yes, err)
}

func (q request) wantEnded(when string) {
	q.wantAuthorized(false, when)
	q.want(team.ErrGone, errOf(q.fetch(q.second)), "fetching "+when)
}

func (s session) wantPolled(state accounts.State, want ...request) {
	got := slices.DeleteFunc(s.poll().Requests, func(g accounts.Request) bool { return g.State != state })
	s.expect(len(got) == len(want), "polling: got %d %s, want %d", len(got), state, len(want))
	for _, q := range want {
		s.expect(slices.ContainsFunc(got, func(g accounts.Request) bool {
			return g.ID == q.id && g.Requester == q.requester && g.Key == q.key && g.Signature == "asked"
		}), "polling: a request is missing")
	}
}
