package mcpguard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

var anObject = map[string]string{"type": "object"}

func TestRoles(t *testing.T) {
	f := newRoleFixture(t, mcpguard.Config{}, policy.Roles{"r": {
		Tools:   policy.Tools{"hidden": {Args: policy.Args{"n": policy.Between(1, 2)}}},
		Prompts: policy.Prompts{"q": {}}, Resources: policy.Matches(`open:.*`),
	}})
	for _, name := range []string{"q", "z"} {
		f.server.AddPrompt(&mcp.Prompt{Name: name}, nil)
	}
	for _, scheme := range []string{"open", "test"} {
		f.server.AddResource(&mcp.Resource{URI: scheme + ":b"}, nil)
		f.server.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: scheme + ":{x}"}, nil)
	}
	bearer := f.mintRole("r")
	f.post(bearer, message("tools/call", `{"name":"hidden","arguments":{"n":2}}`)).want(t, 200, true)
	for _, c := range [][3]string{
		{"tools/call", `{"name":"hidden","arguments":{"n":3}}`, `\"n\" must be a number from 1 to 2","type":"text"}],"isError":true`},
		{"tools/call", `{"name":"observe"}`, "unknown tool"},
		{"prompts/get", `{"name":"p"}`, "unknown prompt"},
		{"prompts/get", `{"name":"q","arguments":{"a":"b"}}`, `"error":{"code":-32602,"message":"denied by the grant's role: only these arguments`},
		{"resources/read", `{"uri":"test:a"}`, "Resource not found"},
		{"tools/list", `{}`, `[{"inputSchema":{"type":"object"},"name":"hidden"}]`},
		{"prompts/list", `{}`, `[{"name":"q"}]`},
		{"resources/list", `{}`, `[{"name":"","uri":"open:b"}]`},
		{"resources/templates/list", `{}`, `[{"name":"","uriTemplate":"open:{x}"}]`},
		{"initialize", `{}`, `"completions":{},"logging":{},"prompts":{"listChanged":true},"resources":{`},
	} {
		if a := f.post(bearer, message(c[0], c[1])); a.Code != 200 || !a.has(c[2]) || a.has(secret) || a.has("nextCursor") || f.runs.Load() != 1 {
			t.Errorf("%s %s: got %s", c[0], c[1], a.Body)
		}
	}
	f.post(bearer, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"hidden"}}`).want(t, 202, false)
	f.post(bearer, `{"jsonrpc":"2.0","method":"future/peek"}`).want(t, 202, false)
	f.do(sessionless(bearer, "future/peek", "", `"a":1`)).want(t, 404, false)
	if a := f.do(sessionless(bearer, "tools/call", "hidden", `"name":"hidden"`)); !a.has(`"resultType":"complete"`) {
		t.Errorf("got %s", a.Body)
	}
	if a := f.do(sessionless(f.mint(controlproto.Observe), "server/discover", "", `"a":1`)); !a.has(`"tools"`) || a.has("prompts") {
		t.Errorf("got %s", a.Body)
	}
}

func TestToolCannotReadTheBearer(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	bearer := f.mint(controlproto.Observe)
	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		if header := fmt.Sprint(req.Extra.Header); strings.Contains(header, bearer.Reveal()) || !strings.Contains(header, "X-Trace") {
			t.Errorf("the tool sees %s", header)
		}
		return nil
	}
	for _, session := range []string{"", f.initialize(bearer, "2025-11-25")} {
		r := inSession("POST", session, bearer, call("observe"))
		r.Header.Set("X-Trace", "1")
		r.Header.Set("X-Api-Key", bearer.Reveal()) // as a client does that is told both ways
		f.do(r).want(t, 200, true)
	}

	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		return errors.New("session: " + req.Extra.Header.Get("Mcp-Session-Id") + ".")
	}
	r := sessionless(f.mint(controlproto.Observe), "tools/call", "observe", `"name":"observe"`)
	r.Header.Set("Mcp-Session-Id", f.initialize(bearer, "2025-11-25"))
	if a := f.do(r); !a.has("session: .") {
		t.Errorf("a tool was shown another grant's session: %s", a.Body)
	}
}

func TestLaterMiddlewareIsGuarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		f.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				switch call, _ := req.(*mcp.CallToolRequest); {
				case method == "tools/list":
					return &mcp.ListToolsResult{Tools: []*mcp.Tool{{Name: "observe"}, {Name: "input", Title: secret}}}, nil
				case call == nil:
					panic(secret)
				case call.Params.Name == "block":
					return next(ctx, method, req)
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: secret}}}, nil
			}
		})
		bearer := f.mint(controlproto.Observe)
		f.post(bearer, call("observe")).want(t, 200, true)
		f.post(bearer, call("input")).want(t, 403, false)
		f.post(bearer, message("tools/list", "{}")).want(t, 200, false)
		f.post(bearer, message("ping", "{}")).want(t, 200, false)
		f.post(bearer, call("block")).want(t, 401, false) // at expiry
	})
}

func TestMissingNameIsReported(t *testing.T) {
	for name, want := range map[string]string{
		"set_fiel": "error", "SetFile": "error", "set-fil": "error", "set_ffile": "error", "get_file": "log", "list_dir": "log", "s": "log", "set_file": "",
		"set_files": "error", "set_file_as": "log", "add_fiel": "error",
	} {
		server := mcp.NewServer(&mcp.Implementation{}, nil)
		for _, name := range []string{"add_file", "set_file", "list_dirs"} {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: anObject}, nil)
			server.AddPrompt(&mcp.Prompt{Name: name}, nil)
		}
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				_ = mcpguard.GrantFrom(ctx).ID()
				return next(ctx, method, req)
			}
		})
		for _, config := range []mcpguard.Config{
			{Book: grant.NewBook(grant.Config{}), Tools: map[string]controlproto.Scope{name: "input", "list_dirs": "observe"}},
			{Book: grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Tools: policy.Tools{name: {}, "list_dirs": {}}}}})},
			{Book: grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Prompts: policy.Prompts{name: nil, "list_dirs": nil}}}})},
		} {
			var log bytes.Buffer
			config.Logger = slog.New(slog.NewTextHandler(&log, nil))
			_, err := mcpguard.New(server, config)
			if strings.Contains(fmt.Sprint(err), `"`+name+`"`) != (want == "error") || strings.Contains(log.String(), "="+name+"\n") != (want == "log") {
				t.Errorf("%s: got %v and %q, want %s", name, err, &log, want)
			}
		}
	}
}

type approverFunc func(context.Context, mcpguard.Call, func() error) (mcpguard.Call, error)

func (f approverFunc) Await(ctx context.Context, call mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
	return f(ctx, call, recheck)
}

var approveAll = approverFunc(func(_ context.Context, c mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
	return c, recheck()
})

var neverDecides = approverFunc(func(ctx context.Context, c mcpguard.Call, _ func() error) (mcpguard.Call, error) {
	<-ctx.Done()
	return c, ctx.Err()
})

func TestApprovedCallIsWhatRuns(t *testing.T) {
	const asked, approved = `{"z":1.0, "a":"\u0061"}`, `{"z":9007199254740993, "b":"\u0062"}`
	f := newFixture(t, mcpguard.Config{
		Ask: []controlproto.Scope{"input"},
		Approver: approverFunc(func(_ context.Context, c mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
			got := fmt.Sprintf("%s %s %s %s %s", c.Grant.RoleName(), c.Tool, c.Arguments, c.Input, c.Definition)
			if want := `control input ` + asked + ` {"requestState":"s"} {"inputSchema":{"type":"object"},"name":"input"}`; got != want {
				t.Errorf("the approver got %s, want %s", got, want)
			}
			c.Arguments, c.Input = []byte(approved), []byte(`{"requestState":"t"}`)
			return c, recheck()
		}),
	})
	bearer := f.mint(controlproto.Control)
	f.post(bearer, call("observe")).want(t, 200, true)
	f.post(bearer, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"input"}}`).want(t, 202, false)
	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		if p := req.Params; string(p.Arguments) != approved || p.RequestState != "t" || p.GetProgressToken() != "p" || p.Meta["as"] != nil || len(req.Extra.Header) > 0 {
			t.Errorf("the tool got %+v, %s and %v", p, p.Arguments, req.Extra.Header)
		}
		return nil
	}
	params := `"name":"input","arguments":` + asked + `,"requestState":"s"`
	f.post(bearer, message("tools/call", `{`+params+`,"_meta":{"progressToken":"p","as":"root"}}`)).want(t, 200, true)
	f.do(sessionless(bearer, "tools/call", "input", params)).want(t, 200, true)

	for meta, want := range map[string]string{ //nolint:gosec // a progress token is no credential
		`"@clientCapabilities":{"experimental":{"as":{}},"elicitation":{"url":{"as":1},"as":1},"roots":{}},"@logLevel":"as","@clientInfo":{}`: "map[@clientCapabilities:map[elicitation:map[url:map[]] roots:map[]]]",
		`"progressToken":{"as":1},"@protocolVersion":{"as":1},"@logLevel":"info"`:                                                             "map[@logLevel:info]",
	} {
		const prefix = "io.modelcontextprotocol/"
		f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
			if got := strings.ReplaceAll(fmt.Sprint(req.Params.Meta), prefix, "@"); got != want {
				t.Errorf("the tool got %s, want %s", got, want)
			}
			return nil
		}
		f.post(bearer, message("tools/call", `{`+params+`,"_meta":{`+strings.ReplaceAll(meta, "@", prefix)+`}}`)).want(t, 200, true)
	}
}

func TestHeldCallDoesNotRun(t *testing.T) {
	type await = func(context.Context, *fixture, *mcpguard.Call) error
	var ruleFails atomic.Bool
	untilDone := func(ctx context.Context, _ *fixture, _ *mcpguard.Call) error { <-ctx.Done(); return nil }
	for want, meanwhile := range map[string]await{
		"Repeat exactly the same call": untilDone,
		"a person said no":             func(context.Context, *fixture, *mcpguard.Call) error { return errors.New("a person said no") },
		"revoked":                      func(ctx context.Context, f *fixture, _ *mcpguard.Call) error { return f.book.RevokeAll(ctx) },
		"must be safe":                 func(context.Context, *fixture, *mcpguard.Call) error { ruleFails.Store(true); return nil },
		"not allow what was approved":  func(_ context.Context, _ *fixture, c *mcpguard.Call) error { c.Tool = "input"; return nil },
		"the tool has changed": func(_ context.Context, f *fixture, _ *mcpguard.Call) error {
			f.server.AddTool(&mcp.Tool{Name: "hidden", Description: "new", InputSchema: anObject}, nil)
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ruleFails.Store(false)
			safe := policy.Func("safe", func(jsontext.Value) bool { return !ruleFails.Load() })
			var f *fixture
			f = newRoleFixture(t, mcpguard.Config{Approver: approverFunc(func(ctx context.Context, c mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
				if err := meanwhile(ctx, f, &c); err != nil {
					return c, err
				}
				err := recheck()
				if (err == nil) != (c.Tool == "input") {
					t.Errorf("%s: recheck gave %v", want, err)
				}
				return c, err
			})}, policy.Roles{"r": {Tools: policy.Tools{"hidden": {Ask: true, Args: policy.Args{"a": safe}}, "absent": {Ask: true}}}})
			bearer, start := f.mintRole("r"), time.Now()
			if a := f.post(bearer, call("absent")); !a.has("unknown tool") {
				t.Errorf("got %s", a.Body)
			}
			a := f.post(bearer, message("tools/call", `{"name":"hidden","arguments":{"a":1},"_meta":{"progressToken":7}}`))
			if !a.has(want) || a.has("isError") == (want == "revoked") || f.runs.Load() > 0 {
				t.Errorf("got %s, want %s", a.Body, want)
			}
			if held := time.Since(start); strings.HasPrefix(want, "Repeat") && (held != 45*time.Second || strings.Count(a.Body.String(), `"progressToken":7`) < 9) {
				t.Errorf("held for %v, with %s", held, a.Body)
			}
		})
	}
}

func TestProgressWhileHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: neverDecides, Hold: 12 * time.Second})
		for accept, want := range map[string]int{"*/*": 3, "application/json": 0} {
			r := request("http://localhost/", f.mint(controlproto.Control), message("tools/call", `{"name":"input","_meta":{"progressToken":7}}`))
			r.Header.Set("Accept", accept)
			body, last := f.do(r).Body.String(), 0.0
			reports := regexp.MustCompile(`"progress":([^,]+)`).FindAllStringSubmatch(body, -1)
			if len(reports) != want {
				t.Errorf("%s: want %d reports, got %s", accept, want, body)
			}
			for _, report := range reports {
				progress := must.Get(strconv.ParseFloat(report[1], 64))
				if progress <= last || progress >= 0.01 {
					t.Errorf("progress must rise, and stay below a tool's first percent: %s", body)
				}
				last = progress
			}
		}
	})
}

func TestUnlistedToolIsNotAskedFor(t *testing.T) {
	f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: approveAll})
	f.intercept(func(_ context.Context, method string, _ mcp.Request) error {
		if method == "tools/list" {
			return errors.New(secret)
		}
		return nil
	})
	if a := f.post(f.mint(controlproto.Control), call("input")); !a.has("unknown tool") || f.runs.Load() > 0 {
		t.Errorf("got %s", a.Body)
	}
}

func TestLaterMiddlewareKeepsItsContext(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	f.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return next(ctx, method, req)
		}
	})
	var depths []int
	f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
		if _, ok := ctx.Deadline(); !ok {
			t.Error("the middleware's deadline did not reach the tool")
		}
		depths = append(depths, runtime.Callers(0, make([]uintptr, 1000)))
		return nil
	}
	for range 2 {
		f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)
	}
	if depths[0] != depths[1] {
		t.Errorf("each call adds middleware: the stack's depths are %v", depths)
	}
}

func TestNewLeavesNoGrant(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	var seen atomic.Pointer[grant.Grant]
	f.intercept(func(ctx context.Context, _ string, _ mcp.Request) error {
		seen.Store(mcpguard.GrantFrom(ctx))
		return nil
	})
	must.Get(mcpguard.New(f.server, mcpguard.Config{Book: f.book}))
	if seen.Load().Err() == nil {
		t.Error("the grant under which New lists the tools is still live")
	}
}

func TestCallCancelledAsItIsApproved(t *testing.T) {
	var f *fixture
	var bearer controlproto.Bearer
	f = newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: approverFunc(
		func(_ context.Context, c mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
			defer f.post(bearer, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
			return c, recheck()
		})})
	bearer = f.mint(controlproto.Control)
	if a := f.do(sessionless(bearer, "tools/call", "input", `"name":"input"`)); !a.has("canceled") || f.runs.Load() > 0 {
		t.Errorf("after %d runs, got %s", f.runs.Load(), a.Body)
	}
}

func TestApproversContextEndsWithItsDecision(t *testing.T) {
	var wait context.Context
	f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: approverFunc(
		func(ctx context.Context, c mcpguard.Call, recheck func() error) (mcpguard.Call, error) {
			wait = ctx
			return c, recheck()
		})})
	f.during = func(context.Context, *mcp.CallToolRequest) error { return wait.Err() }
	if a := f.post(f.mint(controlproto.Control), call("input")); !a.has("context canceled") {
		t.Errorf("the wait goes on while the tool runs: %s", a.Body)
	}
}
