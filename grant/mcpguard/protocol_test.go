package mcpguard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// replaceServer puts a server with these options, and the tool "observe", behind a new guard.
func (f *fixture) replaceServer(options *mcp.ServerOptions, config mcpguard.Config) {
	f.server = mcp.NewServer(&mcp.Implementation{}, options)
	f.addTool("observe", `{"type":"object"}`)
	config.Book, config.Tools = f.book, map[string]controlproto.Scope{"observe": "observe"}
	f.Handler = must.Get(mcpguard.New(f.server, config))
}

func TestServersKeepAliveSparesALongCall(t *testing.T) {
	for _, ask := range [][]controlproto.Scope{nil, {"observe"}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, mcpguard.Config{})
			f.replaceServer(&mcp.ServerOptions{KeepAlive: time.Second},
				mcpguard.Config{Ask: ask, Approver: newPerson(t, always).queue})
			f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, 10*time.Second) }
			bearer := f.mint(controlproto.Observe)
			f.post(bearer, call("observe")).want(t, 200, true)
			f.do(sessionless(bearer, "tools/call", "observe", `"name":"observe"`)).want(t, 200, true)
			f.do(inSession("POST", f.initialize(bearer, "2025-11-25"), bearer, call("observe"))).want(t, 200, true)
		})
	}
}

func TestQuietCallShowsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, 100*time.Second) }
		start, conn := time.Now(), f.serve(t, 0)(calling(f.mint(controlproto.Observe), "observe"), 0)
		if must.Get(conn.Read(make([]byte, 1))); time.Since(start) != 30*time.Second {
			t.Errorf("the first byte came after %v", time.Since(start))
		}
		got := string(must.Get(io.ReadAll(conn)))
		if strings.Count(got, ":\n\n") != 3 || !strings.Contains(got, secret) {
			t.Errorf("got %q", got)
		}

		curl := calling(f.mint(controlproto.Observe), "observe")
		curl.Header.Set("Accept", "*/*")
		if a := f.do(curl); a.Header().Get("Content-Type") != "application/json" {
			t.Errorf("a client that named no stream got %q", a.Body)
		}
	})
}

func TestIdleClientOutlastsAnOutage(t *testing.T) {
	for _, revision := range revisions {
		synctest.Test(t, func(t *testing.T) {
			var down atomic.Bool
			live := liveFunc(func() (bool, error) {
				if down.Load() {
					return false, errors.New("down")
				}
				return true, nil
			})
			f := newFixture(t, mcpguard.Config{})
			f.replaceServer(&mcp.ServerOptions{KeepAlive: 5 * time.Second}, mcpguard.Config{LiveCheck: live})
			var changes atomic.Int64
			client, _ := f.dial(t, f.mintTeam(), revision, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			})
			time.Sleep(time.Second)
			down.Store(true)
			f.addTool("new", `{"type":"object"}`)
			if time.Sleep(time.Minute); changes.Load() > 0 {
				t.Errorf("%s: a message left while the check was down", revision)
			}
			down.Store(false)
			time.Sleep(2 * time.Second)
			_, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "observe"})
			if err != nil || changes.Load() != 1 {
				t.Errorf("%s: after %d notifications, got %v", revision, changes.Load(), err)
			}
		})
	}
}

func TestDisconnectCancelsOnlyOutsideASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ended := newFixture(t, mcpguard.Config{}), make(chan error, 1)
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
			ended <- sleep(ctx, 10*time.Second)
			return nil
		}
		bearer := f.mint(controlproto.Observe)
		session := f.initialize(bearer, "2025-11-25")
		f.do(leavingAfter(t, time.Second, sessionless(bearer, "tools/call", "observe", `"name":"observe"`)))
		if <-ended == nil {
			t.Error("a call without a session outlasted its client")
		}
		f.do(leavingAfter(t, time.Second, inSession("POST", session, bearer, call("observe"))))
		if <-ended != nil {
			t.Error("a disconnect cancelled a call in a session")
		}
		for name, stop := range []func(){
			func() { f.do(inSession("POST", session, bearer, cancelFirst)) },
			func() { _ = f.book.RevokeAll(t.Context()) },
		} {
			synctest.Wait()
			f.do(leavingAfter(t, time.Second, inSession("POST", session, bearer, call("observe"))))
			if stop(); <-ended == nil {
				t.Errorf("%d: the call went on", name)
			}
		}
	})
}

func TestUnknownRevision(t *testing.T) {
	p := newPerson(t, always)
	f := newFixture(t, mcpguard.Config{})
	f.replaceServer(&mcp.ServerOptions{SupportedProtocolVersions: []string{"2025-11-25"}},
		mcpguard.Config{Ask: []controlproto.Scope{"observe"}, Approver: p.queue})
	bearer := f.mint(controlproto.Observe)
	old := calling(bearer, "observe")
	old.Header.Set("Mcp-Protocol-Version", "2025-01-01")
	for _, r := range []*http.Request{old, sessionless(bearer, "tools/call", "observe", `"name":"observe"`)} {
		a := f.do(r)
		if a.want(t, 400, false); !a.has("-32022") || !a.has(`"supported":["2025-11-25"]`) || len(p.asked()) > 0 {
			t.Errorf("got %s", a.Body)
		}
	}
}

func TestRefusedNotification(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	bearer := f.mint(controlproto.Observe)
	f.post(bearer, `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`).want(t, 400, false)

	// The SDK's client sends that one by itself, and its session must go on.
	web := httptest.NewServer(f)
	defer web.Close()
	client := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil)
	transport := &mcp.StreamableClientTransport{
		Endpoint: web.URL, HTTPClient: &http.Client{Transport: withBearer{web.Client().Transport, bearer}},
	}
	options := &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	session := must.Get(client.Connect(t.Context(), transport, options))
	defer session.Close()
	client.AddRoots(&mcp.Root{URI: "file:///a"}) //nolint:staticcheck // deprecated, but clients have roots
	must.Get(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "observe"}))
}

func TestListenerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newRoleFixture(t, mcpguard.Config{}, policy.Roles{"r": {Resources: policy.Any}})
		send := f.serve(t, 0)
		listen := func() *http.Request {
			return sessionless(f.mintRole("r"), "subscriptions/listen", "",
				`"notifications":{"resourceSubscriptions":["test:a"]}`)
		}
		deaf, reading := send(listen(), 0), f.begin(listen())
		synctest.Wait()
		start, update := time.Now(), &mcp.ResourceUpdatedNotificationParams{URI: "test:a"}
		update.Meta = mcp.Meta{"pad": strings.Repeat("x", 100<<10)}
		for range 50 {
			_ = f.server.ResourceUpdated(t.Context(), update)
			synctest.Wait()
		}
		if got, _ := io.ReadAll(deaf); time.Since(start) > 0 || len(got) > 0 {
			t.Errorf("after %v, the client that fell behind got %d bytes", time.Since(start), len(got))
		}
		_ = f.book.RevokeAll(t.Context())
		if n := strings.Count((<-reading).Body.String(), "resources/updated"); n != 50 {
			t.Errorf("the other client got %d updates", n)
		}
	})
}

func TestShutdownDrains(t *testing.T) {
	for _, revision := range revisions {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, func(p *person, r approval.Request) {
				if r.Describe().Name == "input" {
					always(p, r)
				}
			})
			f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input", "interrupt"}, Approver: p.queue})
			f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, 3*time.Second) }
			client, web := f.dial(t, f.mint(controlproto.ControlInterrupt), revision, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}, // so that it listens
			})
			results := map[string]string{"observe": secret, "input": secret, "interrupt": "Repeat exactly"}
			for tool, want := range results {
				go func() {
					result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
					if err != nil || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, want) {
						t.Errorf("%s, %s: got %v, %v", revision, tool, result, err)
					}
				}()
			}
			time.Sleep(time.Second)
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			must.Succeed(t, web.Shutdown(ctx))
			must.Succeed(t, p.queue.Drain(ctx))
			f.book.Close()
			synctest.Wait()
		})
	}
}

func TestIdleSessionsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newRoleFixture(t, mcpguard.Config{}, policy.Roles{"r": {TTL: 8 * time.Hour}})
		bearer := f.mintRole("r")
		session := f.initialize(bearer, "2025-11-25")
		for range 2 {
			time.Sleep(59 * time.Minute)
			f.do(inSession("POST", session, bearer, message("ping", "{}"))).want(t, 200, false)
		}
		if time.Sleep(61 * time.Minute); len(slices.Collect(f.server.Sessions())) > 0 {
			t.Error("the session is still open")
		}
		f.do(inSession("POST", session, bearer, message("ping", "{}"))).want(t, 404, false)
	})
}

func TestChangedHeaderParameterHoldsAtOnce(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	for n := range 2000 { // so that the index lasts
		f.addTool(fmt.Sprint("other", n), `{"type":"object"}`)
	}
	bearer := f.mint(controlproto.Observe)
	with := func(value ...string) *http.Request {
		r := sessionless(bearer, "tools/call", "observe", `"name":"observe","arguments":{"s":"a"}`)
		if value != nil {
			r.Header["Mcp-Param-S"] = value
		}
		return r
	}
	f.do(with()).want(t, 200, true)
	f.addTool("observe", `{"type":"object","properties":{"s":{"type":"string","x-mcp-header":"S"}}}`)
	f.do(with("b")).want(t, 400, false)
	f.addTool("observe", `{"type":"object"}`)
	f.do(with()).want(t, 200, true)
}
