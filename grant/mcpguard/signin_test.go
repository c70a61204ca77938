package mcpguard_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// newSignIn takes tokens of the form SUBJECT.ROLE.ANYTHING, which last a minute.
func newSignIn() *mcpguard.SignIn {
	return &mcpguard.SignIn{
		Verify: func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
			parts := strings.Split(token, ".")
			switch {
			case token == "down":
				return nil, errors.New("the provider is down")
			case token == "endless":
				return &auth.TokenInfo{UserID: "ada", Scopes: []string{"observe"}}, nil
			case len(parts) != 3:
				return nil, auth.ErrInvalidToken
			}
			now := time.Now()
			return &auth.TokenInfo{
				UserID: parts[0], Scopes: parts[1:2], Expiration: now.Add(time.Minute),
				Extra: map[string]any{"iat": float64(now.Unix())},
			}, nil
		},
		Identify: func(_ context.Context, token *auth.TokenInfo) (subject, role string, err error) {
			if token.Scopes[0] == "" {
				err = errors.New("in no group")
			}
			return token.UserID, token.Scopes[0], err
		},
		Metadata: oauthex.ProtectedResourceMetadata{
			Resource: "https://tools.example/mcp", AuthorizationServers: []string{"https://login.example"},
		},
	}
}

func token(text string) controlproto.Bearer { return must.Get(controlproto.ParseBearer(text)) }

func TestSignIn(t *testing.T) {
	var log bytes.Buffer
	f := newFixture(t, mcpguard.Config{SignIn: newSignIn(), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	const metadata = "https://tools.example/.well-known/oauth-protected-resource/mcp"
	for text, status := range map[string]int{
		"ada.observe.1": 200, "forged": 401, "endless": 401, "down": 503,
		"ada..1": 403, "ada.root.1": 403, ".observe.1": 403,
	} {
		a := f.do(request("https://tools.example/mcp", token(text), call("observe"))) // served in process
		if a.want(t, status, status == 200); a.has(`resource_metadata="`+metadata) != (status == 401) {
			t.Errorf("%s: got %v", text, a.Header())
		}
	}
	f.post(token("ada.observe.1"), call("input")).want(t, 403, false)
	f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)
	if !strings.Contains(log.String(), "subject=ada duration=") || strings.Contains(log.String(), "ada.observe") {
		t.Errorf("the log has:\n%s", &log)
	}

	f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
		if mcpguard.GrantFrom(ctx).Subject() != "ada" || req.Extra.TokenInfo.UserID != "ada" ||
			req.Extra.Header["Authorization"] != nil {
			t.Errorf("the tool got %+v", req.Extra)
		}
		return nil
	}
	session := f.initialize(token("ada.observe.1"), "2025-11-25")
	f.do(inSession("POST", session, token("ada.observe.refreshed"), call("observe"))).want(t, 200, true)
	f.do(inSession("POST", session, token("bo.observe.1"), call("observe"))).want(t, 404, false)

	for _, url := range []string{metadata, strings.TrimSuffix(metadata, "/mcp")} {
		a := f.do(must.Get(http.NewRequest(http.MethodGet, url, nil)))
		if a.Code != 200 ||
			!a.has(`"resource":"https://tools.example/mcp","authorization_servers":["https://login.example"]`) {
			t.Errorf("%s: got %d %s", url, a.Code, a.Body)
		}
	}
}

func TestBadSignIn(t *testing.T) {
	for i, spoil := range []func(*mcpguard.SignIn){
		func(s *mcpguard.SignIn) { s.Verify = nil },
		func(s *mcpguard.SignIn) { s.Identify = nil },
		func(s *mcpguard.SignIn) { s.Metadata.Resource = "/mcp" },
		func(s *mcpguard.SignIn) { s.Metadata.AuthorizationServers = nil },
		func(s *mcpguard.SignIn) { s.Metadata.AuthorizationServers[0] = "http://login.example" },
	} {
		config := mcpguard.Config{Book: grant.NewBook(grant.Config{}), SignIn: newSignIn()}
		spoil(config.SignIn)
		if _, err := mcpguard.New(mcp.NewServer(&mcp.Implementation{}, nil), config); err == nil {
			t.Errorf("config %d was accepted", i)
		}
	}
}

func TestApprovalSurvivesARefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, after(70*time.Second, always))
		f := newFixture(t, mcpguard.Config{SignIn: newSignIn(), Ask: []controlproto.Scope{"input"}, Approver: p.queue})
		f.post(token("ada.control.1"), call("input")).want(t, 200, false)
		f.post(token("ada.control.2"), call("input")).want(t, 200, true)
		if asked := p.asked(); len(asked) != 1 || asked[0].Describe().Subject != "ada" {
			t.Errorf("the person had %v", asked)
		}
	})
}

func TestSignedInRequestsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ada, start := newFixture(t, mcpguard.Config{SignIn: newSignIn()}), token("ada.observe.1"), time.Now()
		if f.do(inSession("GET", f.initialize(ada, "2025-11-25"), ada, "")); time.Since(start) != time.Minute {
			t.Errorf("a stream under a token of one minute lasted %v", time.Since(start))
		}

		// A client that gets 401 signs in again, and repeats its call.
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return f.book.RevokeAll(ctx) }
		a := f.post(ada, call("observe"))
		if a.want(t, 200, false); !a.has("may have run") {
			t.Errorf("got %s", a.Body)
		}
	})
}

// A watchedStore counts its reads, and fails them while it is down.
type watchedStore struct {
	grant.Store
	down  atomic.Bool
	reads atomic.Int64
}

func (s *watchedStore) read(entry grant.Entry, err error) (grant.Entry, error) {
	if s.reads.Add(1); s.down.Load() {
		return grant.Entry{}, errors.New("connection refused")
	}
	return entry, err
}

func (s *watchedStore) ByKey(ctx context.Context, key grant.Key) (grant.Entry, error) {
	return s.read(s.Store.ByKey(ctx, key))
}

func (s *watchedStore) ByID(ctx context.Context, id controlproto.GrantID) (grant.Entry, error) {
	return s.read(s.Store.ByID(ctx, id))
}

func TestStoredBook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := must.Get(sqlbook.Open(t.Context(), teamtest.SQLite(t)))
		t.Cleanup(func() { _ = db.Close() })
		store := &watchedStore{Store: db.Grants()}
		f := newFixture(t, mcpguard.Config{Book: grant.NewBook(grant.Config{Store: store}), SignIn: newSignIn()})
		bearer := f.mint(controlproto.Observe)

		store.reads.Store(0)
		f.post(bearer, call("observe")).want(t, 200, true)
		f.initialize(bearer, "2025-11-25")
		if time.Sleep(time.Minute); store.reads.Load() != 4 {
			t.Errorf("two requests and an idle session took %d reads", store.reads.Load())
		}

		open := f.start(bearer, call("block"))
		synctest.Wait()
		store.down.Store(true)
		f.post(bearer, call("observe")).want(t, 503, false)
		f.post(token("ada.observe.1"), call("observe")).want(t, 503, false)
		a := <-open
		if a.want(t, 503, false); !a.has("may have run") || a.has("connection refused") {
			t.Errorf("got %s", a.Body)
		}
		store.down.Store(false)

		open = f.start(bearer, call("block"))
		synctest.Wait()
		replica, start := grant.NewBook(grant.Config{Store: db.Grants()}), time.Now()
		defer replica.Close()
		must.Succeed(t, replica.RevokeAll(t.Context()))
		if (<-open).want(t, 401, false); time.Since(start) > time.Second {
			t.Errorf("a revocation at another replica took %v", time.Since(start))
		}

		// The result is ready before the next poll, so only the last check can see this one.
		synctest.Wait()
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return replica.RevokeAll(ctx) }
		f.post(f.mint(controlproto.Observe), call("observe")).want(t, 401, false)
	})
}

func TestIdleGrantsCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const grants = 500
		f := newFixture(t, mcpguard.Config{Book: grant.NewBook(grant.Config{MaxLive: grants})})
		before := runtime.NumGoroutine()
		for range grants {
			f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)
		}
		if time.Sleep(time.Second); runtime.NumGoroutine() > before+grants/10 {
			t.Errorf("%d goroutines are left of %d idle grants", runtime.NumGoroutine()-before, grants)
		}
	})
}
