package accounts_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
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
	teamtest.Check(t, err)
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

func TestVanishedHostsAreClosedAndSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &flakyStore{Store: teamtest.Open(t, teamtest.SQLite(t))}
		teamtest.Check(t, store.AddMember(ctx, accounts.Membership{Team: "red", Member: owner}))
		host := accounts.Host{Session: controlproto.NewSessionID()}
		person := accounts.Person{Session: host.Session, Member: owner, Now: time.Now()}
		_, err := store.OpenSession(ctx, person, "", host.Token, accounts.Limits{Sessions: 1})
		teamtest.Check(t, err)
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			got := "open"
			if _, err := store.Authorized(ctx, host, owner, controlproto.GrantID{}); err != nil {
				got = "swept"
			} else if _, err := store.Consent(ctx, person); err != nil {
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
			teamtest.Check(t, err)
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
	check := "/api/internal/mcp/team-authorized?session=" + session + "&requester=x&grant=" + controlproto.NewGrantID().String()
	want(200, "HEAD", "/healthz", "")
	want(404, "GET", "/", "")
	want(404, "GET", "/api/cli/sessions/short/automation", "")
	want(403, "PUT", "/api/cli/sessions/"+session, strings.Repeat(" ", 32<<10-2)+"{}")
	want(413, "PUT", "/api/cli/sessions/"+session, strings.Repeat(" ", 32<<10-1)+"{}")
	want(401, "GET", check, "")
	want(400, "GET", check+"&requester=y", "")
	teamtest.Check(t, store.Close())
	want(503, "GET", "/healthz", "")
	want(503, "GET", check, "")
}

func TestSignedCoversTheRoute(t *testing.T) {
	store := teamtest.Open(t, teamtest.SQLite(t))
	config := signedhttp.Config{Verifier: envelope.Config{Audience: "a", Keys: store, Nonces: store}, Form: signedhttp.BodyOnly()}
	if _, err := accounts.New(accounts.Config{Store: store, Authenticate: accounts.Signed(config)}); err == nil {
		t.Error("took the body-only form")
	}
}

// A log that fills the disk would keep owners from withdrawing.
func TestStrangersCannotFillTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		store, logger := teamtest.Open(t, teamtest.SQLite(t)), slog.New(slog.NewTextHandler(&log, nil))
		service, err := accounts.New(accounts.Config{Store: store, Logger: logger, Authenticate: accounts.Signed(signedhttp.Config{
			Verifier: envelope.Config{Audience: "a", Keys: store, Nonces: store}, Logger: logger,
		})})
		teamtest.Check(t, errors.Join(err, store.Close()))
		for target, line := range map[string]string{"/api/cli/sessions/x/automation": "signed request refused", "/healthz": "request failed"} {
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
