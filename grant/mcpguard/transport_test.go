//nolint:staticcheck // sampling is deprecated, but servers use it
package mcpguard_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestOwnAddress(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	bearer := f.mint(controlproto.Observe)
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
	for origin, status := range map[string]int{"https://192.0.2.1": 200, "http://192.0.2.1": 403, "https://a.example": 403} {
		r := request(origin, bearer, call("observe")).WithContext(ctx) // served in process
		r.TLS, r.Header["Origin"] = new(tls.ConnectionState), []string{origin}
		f.do(r).want(t, status, status == 200)
	}
}

func TestCancellationStaysInItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: newPerson(t, never).queue})
		bearer := f.mint(controlproto.Control)
		sessions := []string{f.initialize(bearer, "2025-11-25"), "", f.initialize(bearer, "2025-11-25")}
		var held []<-chan answer
		for _, session := range sessions {
			held = append(held, f.begin(inSession("POST", session, bearer, call("input"))))
		}
		for i, session := range sessions {
			synctest.Wait()
			f.do(inSession("POST", session, bearer, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`))
			if synctest.Wait(); len(held[i]) != 1 || len(held[0])+len(held[1])+len(held[2]) != 1 {
				t.Fatalf("cancellation %d did not end its own call alone", i)
			}
			if a := <-held[i]; !a.has("Repeat exactly") || a.has("progress") {
				t.Errorf("got %s", a.Body)
			}
		}
	})
}

func TestResultsAreFiltered(t *testing.T) {
	var log bytes.Buffer
	f := newFixture(t, mcpguard.Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Book: grant.NewBook(grant.Config{Roles: policy.Roles{
		"prompts":   {Prompts: policy.Prompts{"p": nil}, Tools: policy.Tools{"observe": {Args: policy.Args{}}}},
		"resources": {Resources: policy.Any},
		"complete":  {Methods: []string{"completion/complete"}},
	}})})
	for _, role := range []string{"prompts", "resources", "complete"} {
		if a := f.post(f.mintRole(role), message("initialize", "{}")); !a.has("completions") {
			t.Errorf("%s: got %s", role, a.Body)
		}
	}
	prompts, resources := f.mintRole("prompts"), f.mintRole("resources")
	sample := mcp.InputRequestMap{"a": &mcp.CreateMessageParams{SystemPrompt: secret}}
	f.server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
		return func(_ context.Context, method string, _ mcp.Request) (mcp.Result, error) {
			switch method {
			case "prompts/get":
				return &mcp.GetPromptResult{InputRequests: sample}, nil
			case "resources/read", "resources/list":
				return &mcp.ReadResourceResult{InputRequests: sample}, nil
			case "tools/list":
				return nil, &jsonrpc.Error{Code: mcp.CodeMissingRequiredClientCapabilities, Message: "no list"}
			}
			return nil, &jsonrpc.Error{Data: []byte("{" + secret)}
		}
	})
	for _, c := range []struct {
		r      *http.Request
		status int
		want   string
	}{
		{sessionless(prompts, "prompts/get", "p", `"name":"p"`), 200, "ask the client"},
		{sessionless(resources, "resources/read", "t:", `"uri":"t:"`), 200, "ask the client"},
		{sessionless(resources, "resources/list", "", `"a":1`), 200, "internal error"},
		{sessionless(prompts, "tools/call", "observe", `"name":"observe"`), 200, "internal error"},
		{sessionless(prompts, "tools/call", "observe", `"name":"observe","arguments":{"a":1}`), 200, "only these"},
		{sessionless(prompts, "tools/list", "", `"a":1`), 400, "no list"},
	} {
		a := f.do(c.r)
		if a.want(t, c.status, false); !a.has(c.want) || a.Header().Get("Content-Length") != fmt.Sprint(a.Body.Len()) {
			t.Errorf("got %v %s, want %s", a.Header(), a.Body, c.want)
		}
	}
	for outcome, want := range map[string]int{"denied": 1, "bad-request": 1, "panicked": 0} {
		if strings.Count(log.String(), "outcome="+outcome) != want {
			t.Errorf("want %d %s in the log:\n%s", want, outcome, &log)
		}
	}
}

func TestStreamAlone(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	bearer := f.mint(controlproto.Observe)
	for body, want := range map[string]string{call("observe"): "200 text/event-stream no", initialized: "202  "} {
		r := request("http://localhost/", bearer, body)
		r.Header.Set("Accept", "text/event-stream")
		if a := f.do(r); fmt.Sprintf("%d %s %s", a.Code, a.Header().Get("Content-Type"), a.Header().Get("X-Accel-Buffering")) != want {
			t.Errorf("got %d %v, want %s", a.Code, a.Header(), want)
		}
	}
}

type unflushable struct{ *httptest.ResponseRecorder }

func (unflushable) FlushError() error { return errors.New("gone") }

func TestPlacesAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer, start := f.mint(controlproto.Observe), time.Now()
		session := f.initialize(bearer, "2025-03-26")
		for range 2 {
			w := unflushable{httptest.NewRecorder()}
			if f.ServeHTTP(w, inSession("GET", session, bearer, "")); w.Code != 200 || time.Since(start) > 0 {
				t.Errorf("a stream that broke got %d after %v", w.Code, time.Since(start))
			}
		}
		body := call("observe") + strings.Repeat(" ", 4<<20-100)
		for range 10 {
			f.do(inSession("POST", session, bearer, body)).want(t, 200, true)
		}
	})
}

// A check that fails once for one call ends that call, and no other.
func TestOneFailedCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fail atomic.Bool
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { return !fail.Swap(false), nil })})
		f.during = func(context.Context, *mcp.CallToolRequest) error { fail.Store(true); return nil }
		bearer := f.mintTeam()
		parked := f.start(bearer, call("block"))
		synctest.Wait()
		if f.post(bearer, call("observe")).want(t, 403, false); len(parked) > 0 {
			t.Error("the other call ended")
		}
		(<-parked).wantCutOff(t)
	})
}

func TestWildcardsInAccept(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	for accept, want := range map[string]string{"*/*": "application/json", "application/*": "application/json", "text/*": "text/event-stream"} {
		r := calling(f.mint(controlproto.Observe), "observe")
		r.Header.Set("Accept", accept+";q=0.5, text/html")
		if a := f.do(r); a.Code != 200 || a.Header().Get("Content-Type") != want {
			t.Errorf("%s: got %d %v, want %s", accept, a.Code, a.Header(), want)
		}
	}
}
