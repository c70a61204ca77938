package team_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

var _, _ mcpguard.LiveCheck = (*team.Host)(nil), (*team.LiveCheck)(nil)

// A hosting is a session with consent on, whose host's network may fail.
type hosting struct {
	*team.Host
	name        team.Name
	people      [4]team.Member
	id          controlproto.SessionID
	book        *grant.Book
	owner, mate *team.Client
	log         strings.Builder
	lose        func() (request, reply bool)
}

func newHosting(t interface{ Fatal(...any) }, r *rig) *hosting {
	h := &hosting{book: grant.NewBook(grant.Config{MaxScopes: controlproto.Control})}
	h.name, h.people = r.newTeam(t)
	direct := r.Client().Transport
	lossy := roundTripper(func(req *http.Request) (*http.Response, error) {
		var request, reply bool
		if h.lose != nil {
			if request, reply = h.lose(); request {
				return nil, io.ErrClosedPipe
			}
		}
		resp, err := direct.RoundTrip(req)
		if err == nil && reply {
			resp.Body.Close()
			return nil, io.ErrUnexpectedEOF
		}
		return resp, err
	})
	h.owner, h.mate = r.client(h.people[0], direct), r.client(h.people[2], direct)
	h.id = h.owner.NewSessionID()
	h.Host = must.Get(team.NewHost(team.HostConfig{
		Owner: r.client(h.people[0], lossy), Session: h.id, Book: h.book, Transport: lossy,
		Logger: slog.New(slog.NewTextHandler(&h.log, nil)),
	}))
	if err := errors.Join(h.Sync(background), h.allow()); err != nil {
		t.Fatal(err)
	}
	return h
}

// serving runs a call that needs the host's answer.
func (h *hosting) serving(call func() error) error {
	h.lose = nil
	done := make(chan error)
	go func() { done <- call() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(200 * time.Microsecond):
			_ = h.Sync(background)
		}
	}
}

func (h *hosting) allow(accept ...team.Teammate) error {
	return h.serving(func() error {
		seen, err := h.owner.Consent(background, h.id)
		if err == nil {
			_, err = h.owner.Allow(background, h.id, seen.Version, accept...)
		}
		return err
	})
}

// Whatever is lost, the host mints no more than once for a request. Once the
// network is back, the book's live grants are just those that the service allows.
func TestHostRecovers(t *testing.T) {
	longtest.Skip(t)
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	rapid.Check(t, func(t *rapid.T) {
		r.ahead.Store(0)
		h := newHosting(t, r)
		defer h.book.Close()
		own, _, err := h.book.Mint(background, controlproto.Grant{Scopes: controlproto.Control})
		if err != nil {
			t.Fatal(err)
		}
		var requests []*team.Request
		minted := map[controlproto.GrantID]bool{}
		note := func(err error) error {
			for _, g := range must.Get(h.book.List(background)) {
				if g.ID != own {
					minted[g.ID] = true
				}
			}
			return err
		}
		sync := func() error { return note(h.Sync(background)) }
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(*rapid.T) {
				if request, err := h.mate.Ask(background, h.id, seal.V2); err == nil {
					requests = append(requests, request)
				}
			},
			"sync": func(t *rapid.T) {
				h.lose = func() (bool, bool) { n := rapid.IntRange(0, 4).Draw(t, "loss"); return n == 3, n == 4 }
				_ = sync()
			},
			"allow": func(*rapid.T) { _ = note(h.allow()) },
			"upset": func(t *rapid.T) {
				switch rapid.IntRange(0, 5).Draw(t, "how") {
				case 0:
					_ = note(h.serving(func() error { _, err := h.owner.Withdraw(background, h.id); return err }))
				case 4:
					h.Withdraw()
				case 1:
					r.ahead.Store(min(r.ahead.Load()+int64(3*time.Minute), int64(30*time.Minute)))
				case 2:
					_ = r.store.CloseSilent(background, r.now().Add(time.Second), r.now())
				case 3:
					for id := range minted {
						_ = h.book.Revoke(background, id)
					}
				}
			},
		})
		h.lose = nil
		if err := errors.Join(sync(), sync()); err != nil || len(minted) > len(requests) || !h.book.Live(own) {
			t.Fatalf("%d grants for %d requests; the owner's is live: %v; %v",
				len(minted), len(requests), h.book.Live(own), err)
		}
		for id := range minted {
			if yes, err := h.Authorized(background, h.people[2], id); err != nil || yes != h.book.Live(id) {
				t.Fatalf("the service says %v, %v, and the book %v", yes, err, h.book.Live(id))
			}
		}
		for _, request := range requests {
			got, err := request.Wait(background, nil)
			if errors.Is(err, team.ErrGone) {
				continue
			}
			g, checkErr := h.book.Authenticate(t.Context(), got.Bearer)
			if err != nil || checkErr != nil || g.ID() != got.ID || g.Scopes() != controlproto.Observe {
				t.Fatalf("got %v: %v, %v", g, err, checkErr)
			}
			who, isTeam := g.Requester()
			if !isTeam || who != h.people[2] || strings.Contains(h.log.String(), got.Bearer.Reveal()) {
				t.Fatalf("a grant for %v, with the log %s", who, &h.log)
			}
			delete(minted, got.ID)
		}
		for id := range minted {
			if h.book.Live(id) {
				t.Fatal("a live grant belongs to no request")
			}
		}
	})
}

func TestHostClosesItsSession(t *testing.T) {
	h := newHosting(t, newRig(t, teamtest.SQLite(t), accounts.Limits{}))
	request := must.Get(h.mate.Ask(t.Context(), h.id, seal.V3))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { h.Run(ctx); close(done) }()
	got, token := must.Get(request.Wait(t.Context(), nil)), h.Token()
	leaktest.Check(t, got, []byte(got.Bearer.Reveal()))
	stop()
	<-done
	if _, err := h.owner.Consent(t.Context(), h.id); !errors.Is(err, team.ErrNotFound) || h.book.Live(got.ID) {
		t.Errorf("the session or its grant is still there: %v", err)
	}
	if leaktest.Shows(h.log.String(), []byte(token.Reveal())) {
		t.Error("the log has the token")
	}
}

// The service can say no for its own reasons, but not yes.
func TestConsentCoversTheMembersOfThatMoment(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h := newHosting(t, r)
	defer h.book.Close()
	ask := func(who team.Member, want error) team.Grant {
		t.Helper()
		request := must.Get(r.client(who, r.Client().Transport).Ask(t.Context(), h.id, seal.V2))
		must.Succeed(t, errors.Join(h.Sync(t.Context()), h.Sync(t.Context())))
		got, err := request.Wait(t.Context(), nil)
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return got
	}
	late, stays := h.people[3], ask(h.people[2], nil)
	must.Succeed(t, r.add(h.name, late))
	ask(late, team.ErrNotCovered)
	must.Succeed(t, h.allow())
	ask(late, nil)

	// Removed and added back is added later, with the same key or another.
	readd := func() {
		must.Succeed(t, errors.Join(r.store.RemoveMember(t.Context(), h.name, late, r.now()), r.add(h.name, late)))
		ask(late, team.ErrNotCovered)
	}
	readd()
	must.Succeed(t, h.allow())
	if len(r.confirmed) != 1 || r.confirmed[0].Member != late || !r.confirmed[0].Removed {
		t.Errorf("the owner was asked to confirm %v", r.confirmed)
	}
	r.signers.Delete(late)
	readd()
	changed, ok := errors.AsType[*team.KeyChangedError](h.allow())
	if !ok || changed.Member != late || changed.Listed != r.signer(late).PublicKey() {
		t.Fatalf("got %v", changed)
	}
	ask(late, team.ErrNotCovered)
	must.Succeed(t, errors.Join(h.allow(team.Teammate{Member: late, Key: changed.Listed}), h.allow()))
	kept := ask(late, nil)
	if !h.book.Live(stays.ID) {
		t.Error("agreeing again ended a covered member's grant")
	}

	must.Succeed(t, h.serving(func() error {
		_, err := h.owner.AllowOnly(background, h.id, must.Get(h.owner.Consent(background, h.id)).Version,
			[]team.Teammate{{Member: late, Key: changed.Listed}})
		return err
	}))
	ask(h.people[2], team.ErrNotCovered)
	if h.book.Live(stays.ID) || !h.book.Live(kept.ID) {
		t.Error("naming members must end the others' grants, and only those")
	}
}

func TestOnlyItsOwnerOpensABoundSession(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	_, people := r.newTeam(t)
	path := "/api/cli/sessions/" + r.client(people[0], nil).NewSessionID().String()
	first, _ := r.do(asMember(people[1]), "PUT", path, "{}")
	if second, _ := r.do(asMember(people[0]), "PUT", path, "{}"); first != 403 || second != 200 {
		t.Errorf("another member got %d, and then the owner %d", first, second)
	}
}

func TestWaitRetriesThroughAnOutage(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h, calls := newHosting(t, r), 0
	defer h.book.Close()
	request := must.Get(r.client(h.people[1], roundTripper(func(req *http.Request) (*http.Response, error) {
		if calls++; calls == 2 || calls == 3 {
			return nil, io.ErrClosedPipe
		}
		return r.Client().Transport.RoundTrip(req)
	})).Ask(t.Context(), h.id, seal.V2))
	must.Succeed(t, h.Sync(t.Context()))
	outages := 0
	got, err := request.Wait(t.Context(), func(error) { outages++ })
	if err != nil || outages != 1 || !h.book.Live(got.ID) {
		t.Errorf("%d outages, %v", outages, err)
	}
}

// The owner named no team because they had one. Joining another later must
// neither strand the session nor move it to people that it was not meant for.
func TestHostKeepsItsTeam(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h := newHosting(t, r)
	defer h.book.Close()
	must.Succeed(t, r.add("other", h.people[0]))
	must.Succeed(t, r.store.CloseSilent(t.Context(), r.now().Add(time.Second), r.now()))
	if err := h.Sync(t.Context()); err != nil {
		t.Errorf("opening again: %v", err)
	}
	must.Succeed(t, r.store.RemoveMember(t.Context(), h.name, h.people[0], r.now()))
	if err := h.Sync(t.Context()); !errors.Is(err, team.ErrNotMember) {
		t.Errorf("once the owner has left its team: %v", err)
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	good := team.ClientConfig{URL: "http://localhost", Member: someone, Identity: script(t), Signer: newSigner()}
	for i, spoil := range []func(*team.ClientConfig){
		func(c *team.ClientConfig) { c.Member = team.Member{} },
		func(c *team.ClientConfig) { c.Identity = nil },
		func(c *team.ClientConfig) { c.Signer = nil },
	} {
		config := good
		if spoil(&config); must.Err(team.NewClient(config)) == nil {
			t.Errorf("client %d", i)
		}
	}
	owner := must.Get(team.NewClient(good))
	good.Signer = newSigner()
	for i, spoil := range []func(*team.HostConfig){
		func(c *team.HostConfig) { c.Owner = nil },
		func(c *team.HostConfig) { c.Book = nil },
		func(c *team.HostConfig) { c.Team = "a/b" },
		func(c *team.HostConfig) { c.Session = controlproto.SessionID{} },
		func(c *team.HostConfig) { c.Session = must.Get(team.NewClient(good)).NewSessionID() },
	} {
		config := team.HostConfig{Owner: owner, Session: owner.NewSessionID(), Book: grant.NewBook(grant.Config{})}
		if spoil(&config); must.Err(team.NewHost(config)) == nil {
			t.Errorf("host %d", i)
		}
	}
	if must.Err(team.NewLiveCheck(team.LiveCheckConfig{URL: good.URL, Session: owner.NewSessionID()})) == nil {
		t.Error("a live check without a token")
	}
}

func TestAllowOnlyChecksItsMembersAndVersion(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h, key := newHosting(t, r), newSigner().PublicKey()
	var many []team.Teammate
	for i := range 1001 {
		many = append(many, team.Teammate{Member: must.Get(grant.ParseRequester(fmt.Sprint(i))), Key: key})
	}
	for i, members := range [][]team.Teammate{nil, many, {many[0], many[0]}, {{Key: key}}, {{Member: someone}}} {
		_, err := h.owner.AllowOnly(background, h.id, 0, members)
		if !errors.Is(err, team.ErrMalformed) || strings.Contains(err.Error(), "may be on") {
			t.Errorf("list %d: %v", i, err)
		}
	}
	seen := h.Withdraw().Version
	for _, step := range []struct {
		version team.Version
		members []team.Teammate
		want    error
	}{
		{seen, many[1:], nil}, {seen, many[:1], team.ErrOldVersion}, {seen + 1, many[:1], nil},
		{seen, many[:1], team.ErrOldVersion},
	} {
		if err := h.serving(func() error {
			return must.Err(h.owner.AllowOnly(background, h.id, step.version, step.members))
		}); !errors.Is(err, step.want) {
			t.Errorf("version %d: got %v, want %v", step.version-seen, err, step.want)
		}
	}
}

// As after a restore of the service's database from before the owner's yes.
func TestOffAtTheServiceIsOffAtTheHost(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h := newHosting(t, r)
	must.Succeed(t, r.store.TurnOff(background, accounts.Host{
		Session: h.id, Token: sha256.Sum256([]byte(h.Token().Reveal())), Now: r.now(),
	}))
	must.Succeed(t, h.Sync(background))
	must.Succeed(t, h.serving(func() error {
		got, err := h.owner.Consent(background, h.id)
		if got.On {
			t.Error("access is on")
		}
		return err
	}))
}

func TestATeammateIsToldOfAFullBook(t *testing.T) {
	h := newHosting(t, newRig(t, teamtest.SQLite(t), accounts.Limits{}))
	defer h.book.Close()
	for err := error(nil); err == nil; {
		_, _, err = h.book.MintTeam(background, h.people[2], controlproto.TTL{})
	}
	request := must.Get(h.mate.Ask(background, h.id, seal.V2))
	must.Succeed(t, h.Sync(background))
	if _, err := request.Wait(background, nil); !errors.Is(err, team.ErrFull) {
		t.Errorf("got %v", err)
	}
}
