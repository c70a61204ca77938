package mcpguard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// A side is a server on a real socket, and the one request that it gets.
type side struct {
	url      string
	template *http.Request
	body     string
}

func newSide(b *testing.B, handler http.Handler, r *http.Request) *side {
	web := httptest.NewServer(handler)
	b.Cleanup(web.Close)
	return &side{web.URL, r, string(must.Get(io.ReadAll(r.Body)))}
}

func (s *side) post(b *testing.B, body string) time.Duration {
	r := must.Get(http.NewRequest(http.MethodPost, s.url, strings.NewReader(body)))
	r.Header = s.template.Header
	start := time.Now()
	response := must.Get(http.DefaultClient.Do(r))
	got := must.Get(io.ReadAll(response.Body))
	response.Body.Close()
	took := time.Since(start)
	if !bytes.Contains(got, []byte(`"result"`)) || bytes.Contains(got, []byte("isError")) {
		b.Fatalf("got %s", got)
	}
	if session := response.Header.Get("Mcp-Session-Id"); session != "" {
		r.Header.Set("Mcp-Session-Id", session)
	}
	return took
}

// race takes turns between two sides, so that both meet the same load. The client is as
// thin as can be, and hides no cost.
func race(b *testing.B, ratio string, sides ...*side) {
	var spent [2]time.Duration
	var times [2][]time.Duration
	for n := 0; b.Loop(); n++ {
		for _, i := range [2]int{n % 2, 1 - n%2} {
			took := sides[i].post(b, sides[i].body)
			spent[i], times[i] = spent[i]+took, append(times[i], took)
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	b.ReportMetric(float64(times[0][b.N/2]), "base-ns/call")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), ratio)
	b.ReportMetric(float64(times[1][b.N/2])/float64(times[0][b.N/2]), ratio+"-median")
}

// benchServer has the tool "tool-5" among others, and a role that names them all.
func benchServer(tools int, rule policy.Tool) (*mcp.Server, policy.Roles) {
	server, role := mcp.NewServer(&mcp.Implementation{Name: "bench"}, nil), policy.Role{Tools: policy.Tools{}}
	rule.Args = policy.Args{"mode": policy.OneOf("append"), "content": policy.Any}
	schema := json.RawMessage(`{"type":"object","properties":{"mode":{"type":"string"},"content":{}}}`)
	for n := range tools {
		name := fmt.Sprint("tool-", n)
		role.Tools[name] = rule
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
	}
	return server, policy.Roles{"r": role}
}

func benchGuard(b *testing.B, tools int, rule policy.Tool) (http.Handler, controlproto.Bearer) {
	server, roles := benchServer(tools, rule)
	f := &fixture{book: grant.NewBook(grant.Config{Roles: roles})}
	b.Cleanup(f.book.Close)
	config := mcpguard.Config{Book: f.book, Approver: newPerson(b, always).queue}
	return must.Get(mcpguard.New(server, config)), f.mintRole("r")
}

func benchParams(content string) string {
	return `"name":"tool-5","arguments":{"mode":"append","content":` + content + `}`
}

// BenchmarkGuard compares a guarded server with a bare one.
func BenchmarkGuard(b *testing.B) {
	text := func(size int) string { return `"` + strings.Repeat(`a line of text\n`, size/16) + `"` }
	for _, c := range []struct {
		name, content   string
		tools           int
		session, recent bool
	}{
		{name: "small", content: text(16), tools: 10},
		{name: "small-in-session", content: text(16), tools: 10, session: true},
		{name: "2026-07-28", content: text(16), tools: 10, recent: true},
		{name: "2026-07-28-5000-tools", content: text(16), tools: 5000, recent: true},
		{name: "100KB", content: text(100_000), tools: 10},
		{name: "4MB", content: text(4_000_000), tools: 10},
		{name: "4MB-of-objects", content: "[" + strings.Repeat(`{"key":1,"to":2},`, 235_000) + "0]", tools: 10},
	} {
		b.Run(c.name, func(b *testing.B) {
			server, _ := benchServer(c.tools, policy.Tool{})
			bare := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
				&mcp.StreamableHTTPOptions{Stateless: !c.session, JSONResponse: true})
			guarded, bearer := benchGuard(b, c.tools, policy.Tool{})
			var sides []*side
			for _, handler := range []http.Handler{bare, guarded} {
				r := request("http://localhost/", bearer, message("tools/call", "{"+benchParams(c.content)+"}"))
				if c.recent {
					r = quietCall(bearer, benchParams(c.content))
				}
				s := newSide(b, handler, r)
				if sides = append(sides, s); c.session {
					s.post(b, message("initialize", `{"protocolVersion":"2025-11-25"}`))
				}
			}
			race(b, "guarded/bare", sides...)
			for session := range server.Sessions() {
				_ = session.Close()
			}
		})
	}
}

// quietCall is a call of 2026-07-28 that gets no progress.
func quietCall(bearer controlproto.Bearer, params string) *http.Request {
	r := sessionless(bearer, "tools/call", "tool-5", params)
	body := strings.Replace(string(must.Get(io.ReadAll(r.Body))), `"progressToken":"p",`, "", 1)
	r.Body = io.NopCloser(strings.NewReader(body))
	return r
}

// BenchmarkTools compares a guard of 5,000 tools with one of 10.
func BenchmarkTools(b *testing.B) {
	for name, rule := range map[string]policy.Tool{"allowed": {}, "approved": {Ask: true}} {
		b.Run(name, func(b *testing.B) {
			var sides []*side
			for _, tools := range []int{10, 5000} {
				guarded, bearer := benchGuard(b, tools, rule)
				sides = append(sides, newSide(b, guarded, quietCall(bearer, benchParams("1"))))
			}
			race(b, "5000/10", sides...)
		})
	}
	for _, tools := range []int{10, 500, 5000} {
		b.Run(fmt.Sprint("New-", tools), func(b *testing.B) {
			server, roles := benchServer(tools, policy.Tool{})
			book := grant.NewBook(grant.Config{Roles: roles})
			defer book.Close()
			for b.Loop() {
				must.Get(mcpguard.New(server, mcpguard.Config{Book: book}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*tools), "ns/tool")
		})
	}
}
