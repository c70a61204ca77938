package mcpguard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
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
	f.post(bearer, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"hidden"}}`).want(t, 400, false)
	f.post(bearer, `{"jsonrpc":"2.0","method":"future/peek"}`).want(t, 400, false)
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
		f.post(bearer, call("block")).wantCutOff(t) // at expiry
	})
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

func TestNewHoldsRolesToTheServer(t *testing.T) {
	asks := func(name string) policy.Tools { return policy.Tools{name: {Ask: true}} }
	for want, role := range map[string]policy.Role{
		`error: no tool "delete_usr"`: policy.Everything().With(asks("delete_usr")),
		`error: no tool "remove"`:     policy.Everything().With(asks("remove")),
		`error: argument "nmae"`:      {Tools: policy.Tools{"list_user": {Args: policy.Args{"nmae": policy.Any}}}},
		`error: argument "topci"`:     {Prompts: policy.Prompts{"last": {"topci": policy.Any}}},
		`log: list_users`:             {Tools: asks("list_users")},
		`log: resource/read`:          {Methods: []string{"resource/read"}},
		`neither: `:                   policy.Everything().With(asks("list_user")),
	} {
		server := mcp.NewServer(&mcp.Implementation{}, &mcp.ServerOptions{PageSize: 1})
		for _, name := range []string{"delete_user", "last", "list_user"} {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object","properties":{"name":{}}}`)}, nil)
			server.AddPrompt(&mcp.Prompt{Name: name, Arguments: []*mcp.PromptArgument{{Name: "topic"}}}, nil)
		}
		var log bytes.Buffer
		_, err := mcpguard.New(server, mcpguard.Config{
			Book:     grant.NewBook(grant.Config{Roles: policy.Roles{"r": role}}),
			Approver: newPerson(t, never).queue, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		kind, text, _ := strings.Cut(want, ": ")
		if (err != nil) != (kind == "error") || (log.Len() > 0) != (kind == "log") || !strings.Contains(fmt.Sprint(err, &log), text) {
			t.Errorf("got %v and %q, want %s", err, &log, want)
		}
	}
}

func TestListsShowOnlyAllowedArguments(t *testing.T) {
	f := newRoleFixture(t, mcpguard.Config{}, policy.Roles{"r": {
		Tools:   policy.Tools{"read": {Args: policy.Args{"path": policy.Any, "head": policy.Between(1, 9).Optional()}}},
		Prompts: policy.Prompts{"q": {"b": policy.Any}},
	}, "any": {Tools: policy.Tools{"read": {}}, Prompts: policy.Prompts{"q": nil}}})
	f.addTool("read", `{"type":"object","properties":{"path":{},"tail":{},"head":{"type":"integer"}},"required":["tail","path"]}`)
	f.server.AddPrompt(&mcp.Prompt{Name: "q", Arguments: []*mcp.PromptArgument{{Name: "a"}, {Name: "b"}}}, nil)
	bearer := f.mintRole("r")
	for method, want := range map[string]string{
		"tools/list":   `{"type":"object","properties":{"path":{},"head":{"type":"integer"}},"required":["path"]}`,
		"prompts/list": `"arguments":[{"name":"b"}]`,
	} {
		if a := f.post(bearer, message(method, "{}")); !a.has(want) {
			t.Errorf("got %s, want %s", a.Body, want)
		}
	}
	for method, want := range map[string]string{"tools/list": `"tail":{}`, "prompts/list": `{"name":"a"}`} {
		f.post(f.mintRole("any"), message(method, "{}")).mustHave(t, want)
	}

	// Many clients send null for what they leave unset.
	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		if got := string(req.Params.Arguments); got != `{"path":"a"}` {
			t.Errorf("the tool got %s", got)
		}
		return nil
	}
	f.post(bearer, message("tools/call", `{"name":"read","arguments":{"head":null,"path":"a","tail":null}}`)).want(t, 200, true)
}
