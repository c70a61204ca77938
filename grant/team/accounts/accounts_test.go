package accounts_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// The rules of each route are tested with the clients, in package team.

var owner = team.MemberAt(envelope.NewAddress(1, 1))

func newService(t *testing.T, store accounts.Store) *accounts.Service {
	service, err := accounts.New(accounts.Config{
		Store: store, Logger: slog.New(slog.DiscardHandler),
		Authenticate: func(next accounts.MemberHandler) (http.Handler, error) {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next(w, r, owner) }), nil
		},
	})
	must.Succeed(t, err)
	return service
}

type flakyStore struct {
	accounts.Store
	down atomic.Bool
}

func (s *flakyStore) Sweep(ctx context.Context, before time.Time) error {
	if s.down.Load() {
		return errors.New("down")
	}
	return s.Store.Sweep(ctx, before)
}

func TestSilentHostsAreClosedAndSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &flakyStore{Store: teamtest.Open(t, teamtest.SQLite(t))}
		must.Succeed(t, store.AddMember(ctx, accounts.Membership{Team: "red", Member: owner}))
		host := accounts.Host{Session: controlproto.NewSessionID()}
		person := accounts.Person{Session: host.Session, Member: owner, Now: time.Now()}
		_, err := store.OpenSession(ctx, person, "", host.Token, accounts.Limits{Sessions: 1})
		must.Succeed(t, err)
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			got := "open"
			if _, err := store.Authorized(ctx, host, owner, controlproto.GrantID{}); err != nil {
				got = "swept"
			} else if _, err := store.Teammates(ctx, person); err != nil {
				got = "closed"
			}
			if got != want {
				t.Fatalf("the session is %s, want %s", got, want)
			}
		}
		// Neither a stopped service nor a stopped database counts against a host.
		time.Sleep(time.Hour)
		go newService(t, store).Run(ctx)
		after(4*time.Minute, "open")
		store.down.Store(true)
		after(time.Hour, "open")
		store.down.Store(false)
		for range 5 {
			after(4*time.Minute, "open")
			host.Now = time.Now()
			_, err := store.Poll(ctx, host)
			must.Succeed(t, err)
		}
		after(6*time.Minute, "closed")
		after(55*time.Minute, "closed")
		after(6*time.Minute, "swept")
	})
}

func TestStatuses(t *testing.T) {
	store := teamtest.Open(t, teamtest.SQLite(t))
	service, session := newService(t, store), controlproto.NewSessionID().String()
	want := func(status int, method, target, body string) {
		t.Helper()
		r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer wrong")
		if service.ServeHTTP(w, r); w.Code != status || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s %s: got %d %s, want %d", method, target, w.Code, w.Body, status)
		}
	}
	check := "/api/internal/mcp/team-authorized?session=" + session +
		"&requester=x&grant=" + controlproto.NewGrantID().String()
	want(200, "HEAD", "/healthz", "")
	want(404, "GET", "/", "")
	want(404, "GET", "/api/cli/sessions/short/members", "")
	want(403, "PUT", "/api/cli/sessions/"+session, "{}")
	want(413, "PUT", "/api/cli/sessions/"+session, strings.Repeat(" ", 32<<10)+"{}")
	want(404, "POST", "/api/cli/sessions/"+session+"/mcp/team-requests/x/grant", "") // which took a bearer in the clear
	want(401, "POST", "/api/cli/sessions/"+session+"/mcp/team-requests/x/delivery", "not read")
	want(401, "GET", check, "")
	want(400, "GET", check+"&requester=y", "")
	must.Succeed(t, store.Close())
	want(503, "GET", "/healthz", "")
	want(503, "GET", check, "")
}

func TestSignedCoversTheRoute(t *testing.T) {
	store := teamtest.Open(t, teamtest.SQLite(t))
	config := signedhttp.Config{
		Verifier: envelope.Config{Audience: "a", Keys: store, Nonces: store}, Form: signedhttp.BodyOnly(),
	}
	if _, err := accounts.New(accounts.Config{Store: store, Authenticate: accounts.Signed(config)}); err == nil {
		t.Error("took the body-only form")
	}
}

// A log that fills the disk would keep owners from withdrawing.
func TestUnauthenticatedClientsCannotFillTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		store, logger := teamtest.Open(t, teamtest.SQLite(t)), slog.New(slog.NewTextHandler(&log, nil))
		signed := accounts.Signed(signedhttp.Config{
			Verifier: envelope.Config{Audience: "a", Keys: store, Nonces: store}, Logger: logger,
		})
		service, err := accounts.New(accounts.Config{Store: store, Logger: logger, Authenticate: signed})
		must.Succeed(t, errors.Join(err, store.Close()))
		for target, line := range map[string]string{
			"/api/cli/sessions/x/members": "signed request refused", "/healthz": "request failed",
		} {
			log.Reset()
			for i := range 101 {
				if i == 100 {
					time.Sleep(time.Minute)
				}
				service.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", target, nil))
			}
			if n := strings.Count(log.String(), line); n != 61 || !strings.HasSuffix(log.String(), " skipped=40\n") {
				t.Errorf("%s: %d lines", target, n)
			}
		}
	})
}

type countingStore struct {
	accounts.Store
	pings, polls atomic.Int32
}

func (s *countingStore) Ping(ctx context.Context) error {
	s.pings.Add(1)
	return s.Store.Ping(ctx)
}

func (s *countingStore) Poll(ctx context.Context, host accounts.Host) (accounts.Work, error) {
	s.polls.Add(1)
	return s.Store.Poll(ctx, host)
}

func TestHealthChecksCannotFloodTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &countingStore{Store: teamtest.Open(t, teamtest.SQLite(t))}
		service := newService(t, store)
		for range 100 {
			w := httptest.NewRecorder()
			if service.ServeHTTP(w, httptest.NewRequest("GET", "/healthz", nil)); w.Code != 200 {
				t.Fatal(w.Code)
			}
		}
		if n := store.pings.Load(); n != 10 {
			t.Errorf("%d writes", n)
		}
	})
}

// inProcess lets a client and the service share a fake clock.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w.Result(), r.Context().Err()
}

// On a fake clock, time passes only if something waits for a timer.
func TestGrantsWaitForNoTimerAndIdleHostsPollEveryFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &countingStore{Store: teamtest.Open(t, teamtest.SQLite(t))}
		web, signer := inProcess{newService(t, store)}, teamtest.Signer(t)
		must.Succeed(t, store.AddMember(ctx, accounts.Membership{Team: "red", Member: owner, Key: signer.PublicKey()}))
		client, err := team.NewClient(team.ClientConfig{
			URL: "http://localhost", Member: owner, Identity: web, Signer: signer,
			KnownMembers: t.TempDir() + "/known",
		})
		must.Succeed(t, err)
		session, book := client.NewSessionID(), grant.NewBook(grant.Config{})
		defer book.Close()
		host, err := team.NewHost(team.HostConfig{
			Owner: client, Session: session, Book: book, Transport: web, Logger: slog.New(slog.DiscardHandler),
		})
		must.Succeed(t, err)
		running, stop := context.WithCancel(ctx)
		defer synctest.Wait()
		defer stop()
		go host.Run(running)
		time.Sleep(1234 * time.Millisecond)

		start := time.Now()
		seen, err := client.Consent(ctx, session)
		must.Succeed(t, err)
		_, err = client.Allow(ctx, session, seen.Version)
		must.Succeed(t, err)
		request, err := client.Ask(ctx, session, seal.V3)
		must.Succeed(t, err)
		if got, err := request.Wait(ctx, nil); err != nil || !book.Live(got.ID) || time.Since(start) > 0 {
			t.Errorf("after %v: %v", time.Since(start), err)
		}

		synctest.Wait()
		store.polls.Store(0)
		time.Sleep(time.Minute + time.Second)
		if n := store.polls.Load(); n != 12 {
			t.Errorf("%d polls of the store in a minute", n)
		}

		unfetched, err := client.Ask(ctx, session, seal.V2)
		must.Succeed(t, err)
		for _, want := range []int{2, 1} {
			time.Sleep(65 * time.Second)
			list, _ := book.List(ctx)
			live := slices.DeleteFunc(list, func(g controlproto.GrantInfo) bool { return !g.Live })
			if len(live) != want {
				t.Errorf("%d grants are live, want %d", len(live), want)
			}
		}
		if _, err := unfetched.Wait(ctx, nil); !errors.Is(err, team.ErrGone) {
			t.Errorf("fetching late: %v", err)
		}

		store.polls.Store(0)
		must.Succeed(t, book.RevokeAll(ctx))
		if synctest.Wait(); store.polls.Load() == 0 {
			t.Error("a revocation did not end the long poll")
		}
		host.Withdraw()
		synctest.Wait()
		if _, err := client.Ask(ctx, session, seal.V2); !errors.Is(err, team.ErrNoConsent) {
			t.Errorf("the service was not told at once: %v", err)
		}
	})
}
