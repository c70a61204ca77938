//nolint:staticcheck // sampling, roots and logging are deprecated, but servers use them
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

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

var revisions = []string{"2025-11-25", "2026-07-28"}

type withBearer struct {
	http.RoundTripper
	bearer controlproto.Bearer
}

func (w withBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+w.bearer.Reveal())
	return w.RoundTripper.RoundTrip(r)
}

// connect puts the SDK's own client on a real socket.
func (f *fixture) connect(t *testing.T, bearer controlproto.Bearer, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	web := httptest.NewServer(f)
	t.Cleanup(web.Close)
	transport := &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: &http.Client{Transport: withBearer{web.Client().Transport, bearer}}}
	client := mcp.NewClient(&mcp.Implementation{Name: "client"}, options)
	session := must.Get(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func (f *fixture) initialize(bearer controlproto.Bearer, revision string) (session string) {
	return f.post(bearer, message("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"elicitation":{}}}`, revision))).Header().Get("Mcp-Session-Id")
}

func inSession(method, session string, bearer controlproto.Bearer, body string) *http.Request {
	r := request("http://localhost/", bearer, body)
	r.Method = method
	r.Header.Set("Mcp-Session-Id", session)
	return r
}

func TestRefusalsKeepTheClientsSession(t *testing.T) {
	for _, revision := range revisions {
		var refuse atomic.Bool
		f := newFixture(t, mcpguard.Config{MaxBody: 2000, LiveCheck: liveFunc(func() (bool, error) { return !refuse.Swap(false), nil })})
		client := f.connect(t, f.mintTeam(), revision, nil)
		for want, params := range map[string]*mcp.CallToolParams{
			"lacks the scope input":    {Name: "input"},
			"limit of 2000 bytes":      {Name: "observe", Arguments: map[string]string{"a": strings.Repeat("a", 2000)}},
			"keys that differ only in": {Name: "observe", Arguments: map[string]int{"a": 1, "A": 2}},
			"unknown tool":             {Name: "hidden"},
		} {
			if _, err := client.CallTool(t.Context(), params); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", revision, err, want)
			}
			must.Get(client.CallTool(t.Context(), &mcp.CallToolParams{Name: "observe"}))
		}
		if revision == "2026-07-28" { // no stream is open, whose check could take the one no
			refuse.Store(true)
			if _, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "observe"}); err == nil || !strings.Contains(err.Error(), "does not allow") {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestServerAsksTheClient(t *testing.T) {
	for _, revision := range revisions {
		f := newRoleFixture(t, mcpguard.Config{}, policy.Roles{
			"plain": {Tools: policy.Tools{"ask": {}}},
			"named": {Tools: policy.Tools{"ask": {}}, Methods: []string{policy.Sampling, policy.Roots}},
		})
		mcp.AddTool(f.server, &mcp.Tool{Name: "ask"}, func(ctx context.Context, req *mcp.CallToolRequest, in struct{ For string }) (*mcp.CallToolResult, any, error) {
			if req.Params.InputResponses != nil {
				return &mcp.CallToolResult{}, nil, req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: 1, Message: in.For})
			}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"a": map[string]mcp.InputRequest{
				"elicitation": &mcp.ElicitParams{Message: "?", RequestedSchema: map[string]any{"type": "object"}},
				"sampling":    &mcp.CreateMessageParams{Messages: []*mcp.SamplingMessage{}},
				"roots":       &mcp.ListRootsParams{},
			}[in.For]}}, nil, nil
		})
		for _, role := range []string{"plain", "named"} {
			var sampled atomic.Bool
			progress := make(chan string, 3)
			client := f.connect(t, f.mintRole(role), revision, &mcp.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { progress <- req.Params.Message },
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "decline"}, nil
				},
				CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
					sampled.Store(true)
					return &mcp.CreateMessageResult{Content: &mcp.TextContent{}}, nil
				},
			})
			for _, kind := range []string{"sampling", "roots", "elicitation"} {
				_, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask", Arguments: map[string]string{"For": kind}})
				if role == "named" || kind == "elicitation" {
					if err != nil || <-progress != kind {
						t.Errorf("%s, %s, %s: %v", revision, role, kind, err)
					}
				} else if err == nil || !strings.Contains(err.Error(), "ask the client for "+kind) || sampled.Load() {
					t.Errorf("%s, %s, %s: got %v", revision, role, kind, err)
				}
			}
		}
	}
}

func TestJSONAloneGetsOnlyTheResult(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: 1})
		return req.Session.Ping(ctx, nil)
	}
	bearer := f.mint(controlproto.Observe)
	session := f.initialize(bearer, "2025-11-25")
	r := inSession("POST", session, bearer, call("observe"))
	r.Header.Set("Accept", "application/json")
	if a := f.do(r); a.Header().Get("Content-Type") != "application/json" || a.has("progress") || !a.has("no session with a stream") {
		t.Errorf("got %v %s", a.Header(), a.Body)
	}
	r = inSession("GET", session, bearer, "")
	r.Header.Set("Accept", "application/json")
	f.do(r).want(t, 406, false)
}

func TestSessionsBelongToOneGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{MaxSessions: 2})
		open := func() int { synctest.Wait(); return len(slices.Collect(f.server.Sessions())) }
		mine, other := f.mint(controlproto.Observe), f.mint(controlproto.Observe)
		first, idle := f.initialize(mine, "2025-11-25"), f.initialize(mine, "2025-11-25")
		f.do(inSession("POST", first, other, call("observe"))).want(t, 404, false)
		f.do(inSession("GET", first, other, "")).want(t, 404, false)
		f.do(inSession("DELETE", first, other, "")).want(t, 404, false)
		f.do(inSession("POST", first, mine, call("observe"))).want(t, 200, true)

		third := f.initialize(mine, "2025-11-25")
		f.do(inSession("POST", idle, mine, call("observe"))).want(t, 404, false)
		stream, blocked := f.begin(inSession("GET", first, mine, "")), f.begin(inSession("POST", third, mine, call("block")))
		synctest.Wait()
		f.do(inSession("GET", first, mine, "")).want(t, 409, false)
		f.do(inSession("POST", third, mine, call("observe"))).want(t, 400, false) // its id is in use
		f.post(mine, message("initialize", `{"protocolVersion":"2025-11-25"}`)).want(t, 429, false)
		if f.initialize(other, "2025-11-25") == "" || open() != 3 {
			t.Fatalf("%d sessions are open", open())
		}

		f.do(inSession("DELETE", third, mine, "")).want(t, 204, false)
		(<-blocked).want(t, 404, false)
		f.do(inSession("POST", third, mine, call("observe"))).want(t, 404, false)
		if open() != 2 || len(stream) > 0 {
			t.Fatalf("after a DELETE, %d sessions are open", open())
		}

		f.server.RemovePrompts("p")
		f.server.RemoveResources("test:a")
		f.server.RemoveTools("input")
		time.Sleep(time.Minute + time.Second)
		_ = f.book.Revoke(t.Context(), must.Get(f.book.Check(mine)).ID())
		a := <-stream
		if a.want(t, 200, false); !a.has("tools/list_changed") || a.has("prompts") || a.has("resources") || strings.Count(a.Body.String(), ":\n\n") != 3 {
			t.Errorf("want the change of tools between keep-alives, got %q", a.Body)
		}
		if open() != 1 {
			t.Errorf("after a revocation, %d sessions are open", open())
		}
	})
}

func TestServerEndsASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer := f.mint(controlproto.Observe)
		session := f.initialize(bearer, "2025-11-25")
		streams := []<-chan answer{
			f.begin(inSession("GET", session, bearer, "")),
			f.begin(sessionless(bearer, "subscriptions/listen", "", `"notifications":{"toolsListChanged":true}`)),
		}
		synctest.Wait()
		for session := range f.server.Sessions() {
			_ = session.Close()
		}
		if synctest.Wait(); len(streams[0])+len(streams[1]) != 2 {
			t.Error("a stream outlasted its session")
		}
		f.do(inSession("POST", session, bearer, call("observe"))).want(t, 404, false)
	})
}

// A handler has the values of its own request, and without a session cannot ask the client.
func TestHandlerContext(t *testing.T) {
	type key struct{}
	f := newFixture(t, mcpguard.Config{})
	f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
		req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{})
		if err := req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: ctx.Value(key{})}); err != nil || req.Session.ID() != "" {
			return err
		}
		return req.Session.Ping(ctx, nil)
	}
	bearer := f.mint(controlproto.Observe)
	session := f.initialize(bearer, "2025-11-25")
	f.do(inSession("POST", session, bearer, message("logging/setLevel", `{"level":"info"}`))).want(t, 200, false)
	for _, session := range []string{session, ""} {
		a := f.do(inSession("POST", session, bearer, call("observe")).WithContext(context.WithValue(t.Context(), key{}, "mine")))
		if !a.has(`"data":"mine"`) || a.has("no session") != (session == "") || a.Header().Get("Content-Type") != "text/event-stream" {
			t.Errorf("got %s", a.Body)
		}
	}
}

func TestSubscriptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newRoleFixture(t, mcpguard.Config{MaxSessions: 10, MaxCalls: 1}, policy.Roles{"r": {Tools: policy.Tools{"observe": {}}, Resources: policy.OneOf("test:a")}})
		bearer := f.mintRole("r")
		listen := func(uri string) *http.Request {
			return sessionless(bearer, "subscriptions/listen", "", fmt.Sprintf(`"notifications":{"resourceSubscriptions":[%q]}`, uri))
		}
		f.do(listen("test:b")).want(t, 400, false)
		var streams []<-chan answer
		for range 10 {
			streams = append(streams, f.begin(listen("test:a")))
			synctest.Wait()
		}
		f.do(listen("test:a")).want(t, 429, false)
		f.post(bearer, call("observe")).want(t, 200, true)
		update := func() {
			_ = f.server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "test:a"})
		}
		update()
		synctest.Wait()
		_ = f.book.RevokeAll(t.Context())
		update()
		for _, stream := range streams {
			if a := <-stream; strings.Count(a.Body.String(), "resources/updated") != 1 || !refusalEvent.Match(a.Body.Bytes()) {
				t.Errorf("got %s", a.Body)
			}
		}
	})
}

// Whether or not a call has a result by then, it ends at the same time and in the same way.
func TestCallsEndAlike(t *testing.T) {
	for _, status := range []int{401, 403, 503} {
		synctest.Test(t, func(t *testing.T) {
			var withdrawn atomic.Bool
			f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) {
				if withdrawn.Load() && status == 503 {
					return false, errors.New("down")
				}
				return !withdrawn.Load(), nil
			})})
			finish, stuck := make(chan struct{}), make(chan struct{})
			defer close(stuck)
			f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
				<-map[string]chan struct{}{"observe": finish, "block": stuck}[req.Params.Name]
				return nil
			}
			bearer := f.mintTeam()
			matched, parked := f.start(bearer, call("observe")), f.start(bearer, call("block"))
			both := f.begin(batch(bearer, call("observe"), call("observe")))
			time.Sleep(1200 * time.Millisecond)
			withdrawn.Store(true)
			close(finish)
			if time.Sleep(700 * time.Millisecond); len(matched)+len(parked)+len(both) > 0 {
				t.Fatal("the call with a result ended first")
			}
			if status == 401 {
				_ = f.book.RevokeAll(t.Context())
			}
			if time.Sleep(200 * time.Millisecond); len(matched)+len(parked)+len(both) < 3 {
				t.Fatal("a call outlasted the grant's use")
			}
			a, b := <-matched, <-parked
			if a.want(t, status, false); fmt.Sprint(a.Code, a.Header(), a.Body) != fmt.Sprint(b.Code, b.Header(), b.Body) {
				t.Errorf("one got %s, and the other %s", a.Body, b.Body)
			}
		})
	}
}

// The watcher is kept busy in a live check, so only the last check can see the revocation.
func TestLastCheckSeesRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) {
			if asked.Add(1) == 2 {
				time.Sleep(5 * time.Second)
			}
			return true, nil
		})})
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
			time.Sleep(2 * time.Second)
			return f.book.RevokeAll(ctx)
		}
		f.post(f.mintTeam(), call("observe")).want(t, 401, false)
	})
}

func TestBatches(t *testing.T) {
	f := newFixture(t, mcpguard.Config{MaxCalls: 5})
	bearer := f.mint(controlproto.Observe)
	old, recent := f.initialize(bearer, "2025-03-26"), f.initialize(bearer, "2025-06-18")
	post := func(session string, messages ...string) answer {
		return f.do(inSession("POST", session, bearer, "["+strings.Join(messages, ",")+"]"))
	}
	ok := call("observe")
	claimsOld := inSession("POST", recent, bearer, "["+ok+"]")
	claimsOld.Header.Set("Mcp-Protocol-Version", "2025-03-26")
	for _, bad := range []answer{
		post(recent, ok), post(old), post(old, ok, ok, ok, ok, ok, ok), post(old, ok, "1"), post(old, ok, message("initialize", "{}")), post(old, ok, "{"),
		post(old, ok, message("subscriptions/listen", `{"notifications":{}}`)), f.do(claimsOld),
	} {
		bad.want(t, 400, false)
	}
	for noResponseDue, status := range map[string]int{
		`{"jsonrpc":"2.0","id":1,"result":{}}`: 202, `{"jsonrpc":"2.0","id":1,"error":7}`: 400, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"input"}}`: 403,
	} {
		post(old, noResponseDue, initialized).want(t, status, false)
	}
	a := post(old, ok, initialized, call("input"), call("hidden"), `{"jsonrpc":"2.0","id":2,"method":"notifications/progress"}`)
	a.want(t, 200, true)
	if strings.Count(a.Body.String(), `"jsonrpc"`) != 4 || a.Body.Bytes()[0] != '[' || !a.has("lacks the scope") || !a.has("unknown tool") || f.runs.Load() != 1 {
		t.Errorf("after %d runs, got %s", f.runs.Load(), a.Body)
	}

	f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		if f.runs.Load() == 3 {
			return f.book.RevokeAll(ctx)
		}
		return nil
	}
	if post(old, ok, ok, ok).want(t, 401, false); f.runs.Load() != 3 {
		t.Error("the batch went on after a revocation")
	}
}

func TestHangingUpFreesNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{MaxCalls: 1})
		f.during = func(context.Context, *mcp.CallToolRequest) error { time.Sleep(time.Minute); return nil }
		bearer := f.mint(controlproto.Observe)
		ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
		defer hangUp()
		f.do(inSession("POST", f.initialize(bearer, "2025-11-25"), bearer, call("observe")).WithContext(ctx))
		f.post(bearer, call("observe")).want(t, 429, false)
		f.post(bearer, message("ping", "{}")).want(t, 200, false)
		time.Sleep(time.Minute + time.Second)
		f.post(bearer, call("observe")).want(t, 200, true)
	})
}

// All of a grant's calls may ask the client something, and be answered at once.
func TestEveryCallHasRoomForItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		f.during = func(ctx context.Context, req *mcp.CallToolRequest) error { return req.Session.Ping(ctx, nil) }
		bearer := f.mint(controlproto.Observe)
		session := f.initialize(bearer, "2025-11-25")
		var calls []<-chan answer
		var answers []*io.PipeWriter
		for i := range 64 {
			calls = append(calls, f.begin(inSession("POST", session, bearer, strings.Replace(call("observe"), "1", fmt.Sprint(i), 1))))
			r := inSession("POST", session, bearer, "")
			body, answer := io.Pipe()
			r.Body, r.ContentLength, answers = body, -1, append(answers, answer)
			f.begin(r)
		}
		synctest.Wait()
		for i, answer := range answers {
			fmt.Fprintf(answer, `{"jsonrpc":"2.0","id":%d,"result":{}}`, i+1)
			answer.Close()
		}
		for _, call := range calls {
			(<-call).want(t, 200, true)
		}
	})
}

// A grant's other requests may hold 32 MiB, and a body of 4 KiB always gets in.
func TestLargeBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer := f.mint(controlproto.Observe)
		padded := func(tool string, size int) string { return call(tool) + strings.Repeat(" ", size-len(call(tool))) }
		var parked []<-chan answer
		for range 9 {
			parked = append(parked, f.start(bearer, padded("block", 4<<20)))
			synctest.Wait()
		}
		f.post(bearer, padded("observe", 4<<10+1)).want(t, 429, false)
		f.post(bearer, padded("observe", 4<<10)).want(t, 200, true)
		f.post(f.mint(controlproto.Observe), padded("observe", 4<<10+1)).want(t, 200, true)
		_ = f.book.RevokeAll(t.Context())
		for _, call := range parked {
			(<-call).want(t, 401, false)
		}
	})
}

func batch(bearer controlproto.Bearer, messages ...string) *http.Request {
	r := request("http://localhost/", bearer, "["+strings.Join(messages, ",")+"]")
	r.Header.Set("Mcp-Protocol-Version", "2025-03-26")
	return r
}

func TestOneFailedCheckEndsABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { return asked.Add(1) != 2, nil })})
		if f.do(batch(f.mintTeam(), call("observe"), call("observe"), call("observe"))).want(t, 403, false); f.runs.Load() != 1 {
			t.Errorf("%d calls ran, want only the one before the check", f.runs.Load())
		}
	})
}

func TestContextEndsWithItsCall(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	var earlier context.Context
	f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		if earlier != nil && earlier.Err() == nil {
			t.Error("a call's context lasts into the next call of its batch")
		}
		earlier = ctx
		return nil
	}
	f.do(batch(f.mint(controlproto.Observe), call("observe"), call("observe"))).want(t, 200, true)
}
