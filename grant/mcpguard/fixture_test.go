package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

const secret = "TERMINAL-TEXT"

type liveFunc func() (bool, error)

func (f liveFunc) Authorized(context.Context, grant.Requester, controlproto.GrantID) (bool, error) {
	return f()
}

// A fixture's tools are named after the scope that they need. The tool "block"
// runs until it is cancelled, and "hidden" is not declared.
type fixture struct {
	http.Handler
	server *mcp.Server
	book   *grant.Book
	runs   atomic.Int64
	during func(context.Context, *mcp.CallToolRequest) error
}

func newFixture(t interface{ Cleanup(func()) }, config mcpguard.Config) *fixture {
	if config.Book == nil {
		config.Book = grant.NewBook(grant.Config{MaxScopes: controlproto.ControlInterrupt})
	}
	t.Cleanup(config.Book.Close)
	f := &fixture{book: config.Book, server: mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{
		PageSize:           2,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return nil, errors.New(secret)
		},
	})}
	for _, name := range []string{"observe", "input", "interrupt", "block", "hidden"} {
		f.addTool(name, `{"type":"object"}`)
	}
	f.server.AddResource(&mcp.Resource{URI: "test:a", Name: secret}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: secret}}}, nil
	})
	f.server.AddPrompt(&mcp.Prompt{Name: "p", Title: secret}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: secret}, nil
	})
	config.Tools = map[string]controlproto.Scope{"observe": "observe", "input": "input", "interrupt": "interrupt", "block": "observe"}
	f.Handler = must.Get(mcpguard.New(f.server, config))
	return f
}

func newRoleFixture(t *testing.T, config mcpguard.Config, roles policy.Roles) *fixture {
	config.Book, config.Logger = grant.NewBook(grant.Config{Roles: roles}), slog.New(slog.DiscardHandler)
	return newFixture(t, config)
}

func (f *fixture) mintRole(name string) controlproto.Bearer {
	_, bearer, err := f.book.MintRole(context.Background(), name, controlproto.Label{}, controlproto.TTL{})
	return must.Get(bearer, err)
}

func (f *fixture) mint(scopes controlproto.Scopes) controlproto.Bearer {
	_, bearer, err := f.book.Mint(context.Background(), controlproto.Grant{Scopes: scopes})
	return must.Get(bearer, err)
}

func (f *fixture) mintTeam() controlproto.Bearer {
	_, bearer, err := f.book.MintTeam(context.Background(), must.Get(grant.ParseRequester("teammate")), controlproto.TTL{})
	return must.Get(bearer, err)
}

// intercept adds middleware that calls before, and goes on unless that fails.
func (f *fixture) intercept(before func(ctx context.Context, method string, req mcp.Request) error) {
	f.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if err := before(ctx, method, req); err != nil {
				return nil, err
			}
			return next(ctx, method, req)
		}
	})
}

// hungUp returns the context of a request whose client has gone.
func hungUp() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

const initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

func message(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func call(tool string) string { return message("tools/call", fmt.Sprintf(`{"name":%q}`, tool)) }

func request(url string, bearer controlproto.Bearer, body string) *http.Request {
	r := must.Get(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	return r
}

// sessionless returns a request of 2026-07-28. Its _meta has more than an approval covers.
func sessionless(bearer controlproto.Bearer, method, name, params string) *http.Request {
	r := request("http://localhost/", bearer, message(method, fmt.Sprintf(`{%s,"_meta":{%q:"2026-07-28",%q:{},"progressToken":"p","as":"root"}}`,
		params, mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities)))
	r.Header.Set("Mcp-Protocol-Version", "2026-07-28")
	r.Header.Set("Mcp-Method", method)
	r.Header.Set("Mcp-Name", name)
	return r
}

type answer struct{ *httptest.ResponseRecorder }

func (f *fixture) do(r *http.Request) answer {
	a := answer{httptest.NewRecorder()}
	f.ServeHTTP(a, r)
	return a
}

func (f *fixture) post(bearer controlproto.Bearer, body string) answer {
	return f.do(request("http://localhost/", bearer, body))
}

func (f *fixture) start(bearer controlproto.Bearer, body string) <-chan answer {
	return f.begin(request("http://localhost/", bearer, body))
}

func (f *fixture) begin(r *http.Request) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- f.do(r) }()
	return done
}

func (a answer) has(text string) bool { return strings.Contains(fmt.Sprint(a.Header(), a.Body), text) }

func (a answer) want(t interface {
	Helper()
	Errorf(string, ...any)
}, status int, shown bool,
) {
	t.Helper()
	if a.Code != status || a.has(secret) != shown || a.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("got %d %v %s; want %d, no-store, and shown=%t", a.Code, a.Header(), a.Body, status, shown)
	}
}

var refusalEvent = regexp.MustCompile(`\n\nevent: message\ndata: .*revoked.*\n\n$`)

// wantCutOff is for a call that was quiet for so long that its response became a stream.
func (a answer) wantCutOff(t *testing.T) {
	t.Helper()
	if a.want(t, 200, false); !refusalEvent.Match(a.Body.Bytes()) || !a.has("may have run") {
		t.Errorf("got %q, want a refusal as the last event", a.Body)
	}
}

func jsonOnly(r *http.Request) *http.Request {
	r.Header.Set("Accept", "application/json")
	return r
}

// addTool adds a tool that does what the fixture's own do.
func (f *fixture) addTool(name, schema string) {
	f.server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, f.handle)
}

func (f *fixture) handle(ctx context.Context, req *mcp.CallToolRequest) (_ *mcp.CallToolResult, err error) {
	if f.runs.Add(1); req.Params.Name == "block" {
		<-ctx.Done()
	}
	if f.during != nil {
		err = f.during(ctx, req)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: secret}}}, err
}
