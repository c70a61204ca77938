package mcpguard_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

// JSON-RPC fails one call, and plain text tells a client that its session is over.
func TestRefusalHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { return false, errors.New("down") })})
		bearer := f.mint(controlproto.Observe)
		const plain = "text/plain; charset=utf-8"
		for _, c := range []struct {
			r            *http.Request
			status       int
			header, want string
		}{
			{inSession("PUT", "", bearer, ""), 405, "Allow", "POST"},
			{calling(f.mintTeam(), "observe"), 503, "Retry-After", "1"},
			{calling(bearer, "input"), 403, "Content-Type", "application/json"},
			{request("http://other.example/", bearer, call("observe")), 403, "Content-Type", plain}, // served in process
			{inSession("POST", "x", bearer, call("observe")), 404, "Content-Type", plain},
			{jsonOnly(calling(bearer, "block")), 401, "Content-Type", plain}, // at expiry
		} {
			a := f.do(c.r)
			if a.want(t, c.status, false); a.Header().Get(c.header) != c.want {
				t.Errorf("%d has %v, want %s: %s", c.status, a.Header(), c.header, c.want)
			}
		}
	})
}

func TestRefusalNamesTheRequest(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	bearer := f.mint(controlproto.Observe)
	for body, want := range map[string]string{
		`{"jsonrpc":"2.0","id":7,"method":`: `7`,
		`{"id":{},"id":"a"}`:                `"a"`,
		`{"params":{"id":7}}`:               `null`,
		`["id",7]`:                          `null`,
	} {
		var response struct{ ID json.RawMessage }
		a := f.post(bearer, body)
		must.Succeed(t, json.Unmarshal(a.Body.Bytes(), &response))
		if a.want(t, 400, false); string(response.ID) != want {
			t.Errorf("%s: got %s, want the id %s", body, a.Body, want)
		}
	}
}

func TestLargeBodyIsRefusedUnread(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	r := calling(f.mint(controlproto.Observe), "observe")
	r.ContentLength, r.Body = 1<<30, io.NopCloser(io.MultiReader(strings.NewReader(call("observe")), iotest.ErrReader(io.ErrUnexpectedEOF)))
	f.do(r).want(t, 413, false)
}

func TestRefusalNamesNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { return asked.Add(1) == 1, nil })})
		a := f.post(f.mintTeam(), message("initialize", "{}"))
		if a.want(t, 403, false); a.has("Mcp-Session-Id") {
			t.Errorf("got %v", a.Header())
		}
	})
}
