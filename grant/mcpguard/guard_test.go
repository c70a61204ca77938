package mcpguard_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestRequests(t *testing.T) {
	f := newFixture(t, mcpguard.Config{
		MaxBody: 1000, Origins: []string{"https://app.example"}, ResourceMetadata: "https://relay.example/meta",
		AllowHost: func(name string) bool { return name == "relay.example" },
	})
	bearer, ok := f.mint(controlproto.Observe), call("observe")
	header := func(key string, values ...string) func(*http.Request) {
		return func(r *http.Request) { r.Header[key] = values }
	}
	host := func(name string) func(*http.Request) {
		return func(r *http.Request) { r.Host = name; r.Header.Set("Origin", "http://"+name) }
	}
	for name, c := range map[string]struct {
		body      string
		change    func(*http.Request)
		status    int
		challenge string
	}{
		"plain":               {ok, nil, 200, ""},
		"lower-case scheme":   {ok, header("Authorization", "bearer  "+bearer.Reveal()), 200, ""},
		"no bearer":           {ok, header("Authorization"), 401, `Bearer realm="mcp", resource_metadata="https://relay.example/meta"`},
		"wrong bearer":        {ok, header("Authorization", "Bearer x"), 401, `error="invalid_token"`},
		"two bearers":         {ok, header("Authorization", "Bearer "+bearer.Reveal(), "Bearer x"), 401, `error="invalid_token"`},
		"lacks scope":         {call("input"), nil, 403, `error="insufficient_scope", scope="input"`},
		"name given twice":    {message("tools/call", `{"name":"observe","name":"input"}`), nil, 400, ""},
		"arguments twice":     {message("tools/call", `{"name":"observe","arguments":{},"\u0061rguments":{}}`), nil, 400, ""},
		"keys that fold":      {message("tools/call", `{"name":"observe","arguments":{},"argumentſ":{"a":1}}`), nil, 400, ""},
		"arguments that fold": {message("tools/call", `{"name":"observe","arguments":{"path":1,"Path":2}}`), nil, 400, ""},
		"data that folds":     {message("tools/call", `{"name":"observe","arguments":{"env":{"path":1,"PATH":2}}}`), nil, 200, ""},
		"JSON alone":          {ok, header("Accept", "application/json"), 200, ""},
		"a stream alone":      {ok, header("Accept", "text/event-stream"), 200, ""},
		"no Accept":           {ok, header("Accept"), 200, ""},
		"HTML alone":          {ok, header("Accept", "text/html"), 406, ""},
		"a stream first":      {ok, header("Accept", "text/event-stream", "text/html"), 200, ""},
		"unknown session":     {ok, header("Mcp-Session-Id", "x"), 404, ""},
		"a form":              {ok, header("Content-Type", "text/plain"), 415, ""},
		"JSON with a charset": {ok, header("Content-Type", "Application/JSON; charset=utf-8"), 200, ""},
		"unknown revision":    {ok, header("Mcp-Protocol-Version", "2025-01-01"), 400, ""},
		"bad response":        {`{"jsonrpc":"2.0","id":1,"error":7}`, nil, 400, ""},
		"PUT":                 {ok, func(r *http.Request) { r.Method = http.MethodPut }, 405, ""},
		"GET with a body":     {ok, func(r *http.Request) { r.Method = http.MethodGet }, 400, ""},
		"lone surrogate":      {message("tools/call", `{"name":"observe","arguments":{"a":"\ud800"}}`), nil, 400, ""},
		"two messages":        {ok + call("input"), nil, 400, ""},
		"foreign origin":      {ok, header("Origin", "https://other.example"), 403, ""},
		"other local port":    {ok, header("Origin", "http://localhost:1"), 403, ""},
		"null origin":         {ok, header("Origin", "null"), 403, ""},
		"listed origin":       {ok, header("Origin", "https://app.example"), 200, ""},
		"rebound name":        {ok, host("other.example"), 403, ""},
		"name like loopback":  {ok, host("127.0.0.1.other.example"), 403, ""},
		"other address":       {ok, host("192.0.2.1"), 403, ""},
		"allowed name":        {ok, host("Relay.example:443"), 200, ""},
		"IPv6 loopback":       {ok, host("[::1]:80"), 200, ""},
		"stream":              {"", func(r *http.Request) { r.Method = http.MethodGet }, 405, ""},
		"batch":               {" [" + ok + "," + call("input") + "]", nil, 400, ""},
		"at the limit":        {ok + strings.Repeat(" ", 1000-len(ok)), nil, 200, ""},
		"over the limit":      {ok + strings.Repeat(" ", 1001-len(ok)), nil, 413, ""},
		"over it, chunked":    {ok + strings.Repeat(" ", 1001-len(ok)), func(r *http.Request) { r.ContentLength = -1 }, 413, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := request("http://localhost/", bearer, c.body)
			if c.change != nil {
				c.change(r)
			}
			f.runs.Store(0)
			a := f.do(r)
			a.want(t, c.status, c.status == 200)
			if ran := f.runs.Load() > 0; ran != (c.status == 200) {
				t.Errorf("the tool ran: %t", ran)
			}
			if got := a.Header().Get("WWW-Authenticate"); !strings.Contains(got, c.challenge) || (got == "") != (c.challenge == "") {
				t.Errorf("WWW-Authenticate is %q, want %q", got, c.challenge)
			}
		})
	}
}

func TestUndeclaredIsDenied(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	type params struct{ mcp.ParamsBase }
	err := mcp.AddReceivingCustomMethod(f.server, "future/peek", func(context.Context, *mcp.ServerSession, *params) (*mcp.CallToolResult, error) {
		return nil, errors.New(secret)
	})
	if err != nil {
		t.Fatal(err)
	}
	bearer := f.mint(controlproto.ControlInterrupt)
	for _, method := range []string{
		"resources/list", "resources/read", "resources/templates/list", "resources/subscribe", "prompts/list",
		"prompts/get", "completion/complete", "subscriptions/listen", "future/peek",
	} {
		if a := f.post(bearer, message(method, `{"uri":"test:a","name":"p","notifications":{"resourceSubscriptions":["test:a"]}}`)); a.has(secret) || !a.has("-32601") {
			t.Errorf("%s: %s", method, a.Body)
		}
	}
	if hidden, absent := f.post(bearer, call("hidden")), f.post(bearer, call("absent")); hidden.Body.String() != absent.Body.String() || f.runs.Load() > 0 {
		t.Errorf("an undeclared tool gives %s, and a missing one %s", hidden.Body, absent.Body)
	}
	if a := f.post(bearer, message("initialize", `{"protocolVersion":"2025-06-18"}`)); !a.has(`"capabilities":{"logging":{},"tools":{"listChanged":true}}`) {
		t.Errorf("initialize offers more than tools: %s", a.Body)
	}
}

// The SDK's cursor spells the last tool of its page, declared or not.
func TestPagesNameNoHiddenTool(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 1})
	for _, name := range []string{"a-hidden", "b", "c-hidden", "d"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}, nil)
	}
	f.Handler = must.Get(mcpguard.New(server, mcpguard.Config{Book: f.book, Tools: map[string]controlproto.Scope{"b": "observe", "d": "observe"}}))
	bearer := f.mint(controlproto.Observe)
	for _, body := range []string{message("tools/list", "{}"), `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`} {
		if a := f.post(bearer, body); a.has("nextCursor") || a.has("hidden") || !a.has(`"name":"b"`) || !a.has(`"name":"d"`) {
			t.Errorf("got %s", a.Body)
		}
	}
}

func TestEndlessPagesEndWithTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		var pages atomic.Int64
		f.server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(context.Context, string, mcp.Request) (mcp.Result, error) {
				switch pages.Add(1) {
				case 3:
					hangUp()
				case 100:
					return nil, errors.New("enough")
				}
				return &mcp.ListToolsResult{NextCursor: "more"}, nil
			}
		})
		f.do(request("http://localhost/", f.mint(controlproto.Observe), message("tools/list", "{}")).WithContext(ctx)).want(t, 408, false)
		if synctest.Wait(); pages.Load() != 3 {
			t.Errorf("%d pages were read", pages.Load())
		}
	})
}

func TestConfigIsCopied(t *testing.T) {
	config := mcpguard.Config{Origins: []string{"https://app.example"}}
	f := newFixture(t, config)
	config.Origins[0] = "https://other.example"
	r := calling(f.mint(controlproto.Observe), "observe")
	r.Header.Set("Origin", config.Origins[0])
	f.do(r).want(t, 403, false)
}

func TestDeclaredMethod(t *testing.T) {
	f := newFixture(t, mcpguard.Config{Methods: map[string]controlproto.Scope{"resources/read": "input", "logging/setLevel": "input"}})
	read := message("resources/read", `{"uri":"test:a"}`)
	f.post(f.mint(controlproto.Observe), read).want(t, 403, false)
	setLevel := message("logging/setLevel", `{"level":"info"}`)
	f.post(f.mint(controlproto.Observe), setLevel).want(t, 403, false)
	f.post(f.mint(controlproto.Control), setLevel).want(t, 200, false)
	a := f.post(f.mint(controlproto.Control), read)
	if a.want(t, 200, true); !a.has(`"cacheScope":"private"`) {
		t.Errorf("a shared cache may keep %s", a.Body)
	}
}

func TestOtherTransportsAreRefused(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	f.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return f.server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	if a := f.post(f.mint(controlproto.Observe), call("observe")); !a.has("refused by the guard") || f.runs.Load() > 0 {
		t.Errorf("got %s", a.Body)
	}
}

// A tool's context gives no way into a server, and no other grant behind another guard.
func TestNestedCalls(t *testing.T) {
	outer, inner := newFixture(t, mcpguard.Config{}), newFixture(t, mcpguard.Config{})
	bearer := inner.mint(controlproto.Observe)
	inner.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		if mcpguard.GrantFrom(ctx) != must.Get(inner.book.Check(bearer)) {
			t.Error("the tool has the outer grant")
		}
		return nil
	}
	bare := &fixture{Handler: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return inner.server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})}
	outer.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		inner.do(request("http://localhost/", bearer, call("observe")).WithContext(ctx)).want(t, 200, true)
		if a := inner.do(request("http://localhost/", bearer, message("tools/list", "{}")).WithContext(ctx)); a.has("hidden") || !a.has("observe") {
			t.Errorf("a tool's context let a list past the filter: %s", a.Body)
		}
		if a := bare.do(request("http://localhost/", bearer, call("hidden")).WithContext(ctx)); a.has(secret) {
			t.Error("a tool's context let a call past the guard")
		}
		return nil
	}
	outer.post(outer.mint(controlproto.Observe), call("observe")).want(t, 200, true)
	if mcpguard.GrantFrom(t.Context()) != nil {
		t.Error("a context from elsewhere has a grant")
	}
}

func TestToolsContextLetsNoNotificationIn(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	f.intercept(func(_ context.Context, method string, _ mcp.Request) error {
		if method != "tools/call" {
			t.Errorf("%s got past the guard", method)
		}
		return nil
	})
	f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		clientEnd, serverEnd := mcp.NewInMemoryTransports()
		defer must.Get(f.server.Connect(ctx, serverEnd, nil)).Close()
		conn := must.Get(clientEnd.Connect(ctx))
		defer conn.Close()
		for _, body := range []string{initialized, message("ping", "{}")} { // the server takes them in order
			if err := conn.Write(ctx, must.Get(jsonrpc.DecodeMessage([]byte(body)))); err != nil {
				return err
			}
		}
		return must.Err(conn.Read(ctx))
	}
	f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)
}

func TestBadConfig(t *testing.T) {
	book := grant.NewBook(grant.Config{})
	for i, config := range []mcpguard.Config{
		{},
		{Book: book, MaxCalls: -1},
		{Book: book, MaxBody: -1},
		{Book: book, MaxSessions: -1},
		{Book: book, Hold: -1},
		{Book: book, IdempotencyKeys: map[string]string{"a": "id"}, Tools: map[string]controlproto.Scope{"a": "input"}},
		{Book: book, Ask: []controlproto.Scope{"control"}},
		{Book: book, Ask: []controlproto.Scope{"input"}, Tools: map[string]controlproto.Scope{"a": "input"}},
		{Book: grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Tools: policy.Tools{"a": {Ask: true}}}}})},
		{Book: grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Resources: policy.Matches("(")}}})},
		{Book: book, Tools: map[string]controlproto.Scope{"a": "control"}},
		{Book: book, Methods: map[string]controlproto.Scope{"tools/call": "observe"}},
		{Book: book, Methods: map[string]controlproto.Scope{"tools/list": "input"}},
		{Book: book, Methods: map[string]controlproto.Scope{"subscriptions/listen": "observe"}},
	} {
		if _, err := mcpguard.New(mcp.NewServer(&mcp.Implementation{}, nil), config); err == nil {
			t.Errorf("config %d was accepted", i)
		}
	}
}

func TestNothingLeavesAfterRevocation(t *testing.T) {
	for _, failure := range []error{nil, errors.New(secret)} {
		f := newFixture(t, mcpguard.Config{})
		f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
			_ = f.book.RevokeAll(ctx)
			_ = req.Session.NotifyProgress(context.WithoutCancel(ctx), &mcp.ProgressNotificationParams{ProgressToken: 1, Message: secret})
			return failure
		}
		f.post(f.mint(controlproto.Observe), call("observe")).want(t, 401, false)
	}
}

func TestLiveCheck(t *testing.T) { synctest.Test(t, testLiveCheck) }

func testLiveCheck(t *testing.T) {
	for failAt := 1; failAt <= 3; failAt++ {
		for _, status := range []int{401, 403, 503} {
			var f *fixture
			var asked atomic.Int64
			f = newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) {
				switch {
				case asked.Add(1) != int64(failAt):
					return true, nil
				case status == 401:
					return true, f.book.RevokeAll(t.Context())
				case status == 503:
					return true, errors.New(secret)
				}
				return false, nil
			})})
			f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)
			if f.runs.Store(0); asked.Load() != 0 {
				t.Fatal("the live check was asked about the owner's grant")
			}
			if a := f.post(f.mintTeam(), call("observe")); failAt == 3 {
				a.want(t, 200, true)
			} else {
				a.want(t, status, false)
			}
			if ran := f.runs.Load() > 0; ran != (failAt > 1) || failAt != 2 && asked.Load() != int64(min(failAt, 2)) {
				t.Errorf("with %d at check %d: asked %d times, and the tool ran: %t", status, failAt, asked.Load(), ran)
			}
		}
	}
	f := newFixture(t, mcpguard.Config{})
	f.post(f.mintTeam(), message("ping", "{}")).want(t, 403, false)
}

// A slow yes must not let a result out after the watcher has had a no.
func TestLateConsentSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) {
			n := asked.Add(1)
			if n == 2 { // before the result leaves
				time.Sleep(1500 * time.Millisecond)
			}
			return n <= 2, nil
		})})
		f.post(f.mintTeam(), call("observe")).want(t, 403, false)
	})
}

func TestIdleGrantIsNotChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { asked.Add(1); return true, nil })})
		f.post(f.mintTeam(), call("observe")).want(t, 200, true)
		asked.Store(0)
		if time.Sleep(5 * time.Second); asked.Load() > 0 {
			t.Errorf("the live check was asked %d times", asked.Load())
		}
	})
}

func TestEndedGrantIsFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer := f.mint(controlproto.Observe)
		ended := weak.Make(must.Get(f.book.Check(bearer)))
		f.do(inSession("POST", f.initialize(bearer, "2025-11-25"), bearer, call("block"))).wantCutOff(t) // at expiry
		for range 300 {                                                                                  // more than the book remembers
			f.mint(controlproto.Observe)
			must.Succeed(t, f.book.RevokeAll(t.Context()))
		}
		synctest.Wait()
		if runtime.GC(); ended.Value() != nil {
			t.Error("the guard keeps a grant that has ended")
		}
		f.post(bearer, call("observe")).want(t, 401, false)
	})
}

func TestLimitsAndCancelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{MaxCalls: 2})
		busy, other := f.mint(controlproto.Observe), f.mint(controlproto.Observe)
		first, second := f.start(busy, call("block")), f.start(busy, strings.Replace(call("block"), `"id":1`, `"id":"1"`, 1))
		synctest.Wait()
		f.post(busy, call("observe")).want(t, 429, false)
		f.post(other, call("observe")).want(t, 200, true)

		cancel := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
		f.post(other, cancel).want(t, 202, false)
		if synctest.Wait(); len(first)+len(second) != 0 {
			t.Fatal("one grant cancelled another's call")
		}
		f.post(busy, cancel).want(t, 202, false)
		if synctest.Wait(); len(first) != 1 || len(second) != 0 {
			t.Fatal("the cancellation did not end its own call alone")
		}

		ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
		defer hangUp()
		start := time.Now()
		if f.do(request("http://localhost/", busy, call("block")).WithContext(ctx)); time.Since(start) != time.Second {
			t.Error("the call outlasted its client")
		}
		(<-second).wantCutOff(t) // at expiry
	})
}
