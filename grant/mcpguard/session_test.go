package mcpguard_test

import (
	"context"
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

// A slow notification keeps an approved call in the server's queue, while its client
// hangs up and uses the id again. The call must not run as the new one, which would
// give the tool headers that nobody approved.
func TestAbandonedCallDoesNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: approveAll})
		bearer := f.mint(controlproto.Control)
		session := f.initialize(bearer, "2025-11-25")
		f.intercept(func(_ context.Context, method string, req mcp.Request) error {
			if method == "notifications/initialized" && req.GetSession().ID() == session {
				time.Sleep(2 * time.Second)
			}
			return nil
		})
		f.do(inSession("POST", session, bearer, initialized))
		ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
		defer hangUp()
		f.do(inSession("POST", session, bearer, call("input")).WithContext(ctx)).want(t, 408, false)
		if a := f.do(inSession("POST", session, bearer, call("observe"))); !a.has("refused by the guard") || f.runs.Load() > 0 {
			t.Errorf("after %d runs, got %s", f.runs.Load(), a.Body)
		}
	})
}
