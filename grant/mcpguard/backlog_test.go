package mcpguard_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

func TestBacklogBehindANotificationIsBounded(t *testing.T) {
	mebibyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		sessionless  bool
		body, header string
		least, most  int
	}{
		"small":       {body: initialized, least: 1000, most: 1024},
		"large":       {body: `{"jsonrpc":"2.0","method":"notifications/initialized","params":{"_meta":{"a":"` + mebibyte + `"}}}`, least: 31, most: 32},
		"long header": {body: initialized, header: mebibyte, least: 31, most: 32},
		"no session":  {sessionless: true, body: initialized, least: 1000, most: 1024},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, mcpguard.Config{Logger: slog.New(slog.DiscardHandler)})
				bearer := f.mint(controlproto.Observe)
				session, handled := f.initialize(bearer, "2025-11-25"), make(chan struct{})
				f.intercept(func(_ context.Context, method string, _ mcp.Request) error {
					if method == "notifications/initialized" {
						<-handled
					}
					return nil
				})
				// fill sends until it is refused.
				fill := func() (accepted int) {
					for ; accepted <= c.most; accepted++ {
						r := inSession("POST", session, bearer, c.body)
						if r.Header.Set("X-Note", c.header); c.sessionless {
							r.Header.Del("Mcp-Session-Id")
						}
						a := f.do(r)
						if synctest.Wait(); a.Code != http.StatusAccepted {
							a.want(t, 429, false)
							break
						}
					}
					return accepted
				}
				for round := range 2 { // all the room comes back
					accepted := fill()
					if accepted < c.least || accepted > c.most {
						t.Errorf("round %d: %d were accepted", round, accepted)
					}
					f.post(f.mint(controlproto.Observe), call("observe")).want(t, 200, true)

					// Letting one through at a time must not let the queue grow.
					handled <- struct{}{}
					synctest.Wait()
					more := fill()
					if more > 1 {
						t.Errorf("one was handled, and %d more accepted", more)
					}
					for range accepted + more - 1 {
						handled <- struct{}{}
					}
					synctest.Wait()
				}
			})
		})
	}
}

// Calls that the server has taken are no backlog, however many there were.
func TestFinishedCallsLeaveNoBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{Logger: slog.New(slog.DiscardHandler)})
		bearer := f.mint(controlproto.Observe)
		session, handled := f.initialize(bearer, "2025-11-25"), make(chan struct{})
		defer close(handled)
		for range 40 {
			r := inSession("POST", session, bearer, call("observe"))
			r.Header.Set("X-Note", strings.Repeat("x", 1<<20))
			f.do(r).want(t, 200, true)
		}
		f.intercept(func(context.Context, string, mcp.Request) error { <-handled; return nil })
		for range 2 {
			f.do(inSession("POST", session, bearer, initialized)).want(t, 202, false)
			synctest.Wait()
		}
	})
}
