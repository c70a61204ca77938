package mcpguard_test

import (
	"bytes"
	"context"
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

// BenchmarkGuard takes turns between a bare and a guarded server, so that both
// meet the same load. The client is as thin as can be, and hides no cost.
func BenchmarkGuard(b *testing.B) {
	content := func(size int) string { return `"` + strings.Repeat(`a line of text\n`, size/16) + `"` }
	for _, c := range []struct {
		name, content string
		session       bool
	}{
		{"small", content(16), false}, {"small-in-session", content(16), true},
		{"100KB", content(100_000), false}, {"4MB", content(4_000_000), false},
		{"4MB-of-objects", "[" + strings.Repeat(`{"key":1,"to":2},`, 235_000) + "0]", false},
	} {
		b.Run(c.name, func(b *testing.B) {
			race(b, c.session, message("tools/call", `{"name":"write","arguments":{"mode":"append","content":`+c.content+`}}`))
		})
	}
}

func race(b *testing.B, inSession bool, body string) {
	newServer := func() *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "bench"}, nil)
		server.AddTool(&mcp.Tool{Name: "write", InputSchema: anObject},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
		return server
	}
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Tools: policy.Tools{
		"write": {Args: policy.Args{"mode": policy.OneOf("append"), "content": policy.Any}},
	}}}})
	defer book.Close()
	_, bearer, err := book.MintRole(b.Context(), "r", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		b.Fatal(err)
	}
	var urls, sessions [2]string
	post := func(side int, body string) time.Duration {
		r, start := request(urls[side], bearer, body), time.Now()
		r.Header.Set("Mcp-Session-Id", sessions[side])
		response := must.Get(http.DefaultClient.Do(r))
		got := must.Get(io.ReadAll(response.Body))
		response.Body.Close()
		took := time.Since(start)
		if sessions[side] += response.Header.Get("Mcp-Session-Id"); !bytes.Contains(got, []byte(`"result"`)) || bytes.Contains(got, []byte("isError")) {
			b.Fatalf("got %s", got)
		}
		return took
	}
	bare := newServer()
	for side, handler := range []http.Handler{
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return bare }, &mcp.StreamableHTTPOptions{Stateless: !inSession, JSONResponse: true}),
		must.Get(mcpguard.New(newServer(), mcpguard.Config{Book: book})),
	} {
		web := httptest.NewServer(handler)
		defer web.Close()
		if urls[side] = web.URL; inSession {
			post(side, message("initialize", `{"protocolVersion":"2025-11-25"}`))
		}
	}
	var spent [2]time.Duration
	var times [2][]time.Duration
	for n := 0; b.Loop(); n++ {
		for _, side := range [2]int{n % 2, 1 - n%2} {
			took := post(side, body)
			spent[side], times[side] = spent[side]+took, append(times[side], took)
		}
	}
	for session := range bare.Sessions() {
		_ = session.Close()
	}
	b.ReportMetric(float64(spent[0])/float64(b.N), "bare-ns/call")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "guarded/bare")
	slices.Sort(times[0])
	slices.Sort(times[1])
	b.ReportMetric(float64(times[1][b.N/2])/float64(times[0][b.N/2]), "guarded/bare-median")
}
