package mcpguard_test

import (
	"context"
	"io"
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
)

// The server's keep-alive would fail the test if it outlived a session.
func TestNotificationsOutsideASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer := f.mint(controlproto.Observe)
		var handled atomic.Int64
		server := mcp.NewServer(&mcp.Implementation{}, &mcp.ServerOptions{
			KeepAlive: time.Hour,
			InitializedHandler: func(ctx context.Context, _ *mcp.InitializedRequest) {
				if ctx.Err() == nil && mcpguard.GrantFrom(ctx) == must.Get(f.book.Check(bearer)) {
					handled.Add(1)
				}
			},
		})
		f.Handler = must.Get(mcpguard.New(server, mcpguard.Config{Book: f.book}))
		synctest.Wait()
		handled.Store(0)
		for range 100 {
			f.post(bearer, initialized).want(t, 202, false)
		}
		f.do(request("http://localhost/", bearer, initialized).WithContext(hungUp())).want(t, 408, false)
		if synctest.Wait(); handled.Load() != 100 {
			t.Errorf("the server handled %d notifications, want 100", handled.Load())
		}
	})
}

func TestSessionLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{MaxSessions: 2})
		bearer := f.mint(controlproto.Observe)
		kept, deleted := f.initialize(bearer, "2025-11-25"), f.initialize(bearer, "2025-11-25")
		f.do(inSession("DELETE", deleted, bearer, "")).want(t, 204, false)
		f.initialize(bearer, "2025-11-25") // in the place of the deleted one
		f.do(inSession("POST", kept, bearer, call("observe"))).want(t, 200, true)
		for range 5 {
			f.initialize(bearer, "2025-11-25")
		}
		synctest.Wait()
		if open := len(slices.Collect(f.server.Sessions())); open != 2 {
			t.Errorf("%d sessions are open", open)
		}
	})
}

func TestDeletingASessionEndsItsHeldCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: newPerson(t, never).queue})
		bearer := f.mint(controlproto.Control)
		session := f.initialize(bearer, "2025-11-25")
		held := f.begin(inSession("POST", session, bearer, call("input")))
		synctest.Wait()
		f.do(inSession("DELETE", session, bearer, "")).want(t, 204, false)
		(<-held).want(t, 404, false)
	})
}

// What a tool sends to another grant's session must not reach the tool's caller.
func TestMessageGoesToItsOwnSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		caller, other := f.mint(controlproto.Observe), f.mint(controlproto.Observe)
		session := f.initialize(other, "2025-11-25")
		stream := f.begin(inSession("GET", session, other, ""))
		synctest.Wait()
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
			for s := range f.server.Sessions() {
				if s.ID() == session {
					return s.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: 1, Message: "private"})
				}
			}
			return nil
		}
		if a, b := f.post(caller, call("observe")), <-stream; a.has("private") || !b.has("private") {
			t.Errorf("the caller got %q, and the other grant %q", a.Body, b.Body)
		}
	})
}

func TestRevisionWithoutSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{})
		bearer := f.mint(controlproto.Observe)
		a := f.do(sessionless(bearer, "initialize", "", `"a":1`))
		if a.want(t, 404, false); a.has("Mcp-Session-Id") {
			t.Errorf("initialize got %v", a.Header())
		}

		future := sessionless(bearer, "tools/list", "", `"a":1`)
		future.Header.Set("Mcp-Protocol-Version", "2099-01-01")
		future.Body = io.NopCloser(strings.NewReader(strings.Replace(string(must.Get(io.ReadAll(future.Body))), "2026-07-28", "2099-01-01", 1)))
		if a = f.do(future); a.Code != 400 || !a.has(`"supported"`) {
			t.Errorf("a later revision got %d %s", a.Code, a.Body)
		}

		f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
			if req.Session.InitializeParams().Capabilities == nil {
				t.Error("the session lacks the capabilities that the request claims")
			}
			return nil
		}
		blocked := f.begin(sessionless(bearer, "tools/call", "block", `"name":"block"`))
		synctest.Wait()
		cancel := request("http://localhost/", bearer, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
		cancel.Header.Set("Mcp-Protocol-Version", "2026-07-28")
		f.do(cancel).want(t, 202, false)
		(<-blocked).want(t, 200, true)
	})
}
