package mcpguard_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pipetest"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

// serve puts the fixture behind net/http. Its send writes all of a request but the
// last bytes, and returns the client's end.
func (f *fixture) serve(t *testing.T, writeTimeout time.Duration) (send func(r *http.Request, withheld int) net.Conn) {
	l, web := make(pipetest.Listener), &http.Server{Handler: f, ReadHeaderTimeout: time.Second, IdleTimeout: time.Second, WriteTimeout: writeTimeout}
	go func() { _ = web.Serve(l) }()
	t.Cleanup(func() {
		_ = web.Close()
		time.Sleep(time.Second) // net/http lingers on a connection whose body it has not read
	})
	return func(r *http.Request, withheld int) net.Conn {
		var wire bytes.Buffer
		must.Succeed(t, r.Write(&wire))
		client := must.Get(l.Dial(t.Context()))
		must.Get(client.Write(wire.Bytes()[:wire.Len()-withheld]))
		synctest.Wait()
		return client
	}
}

func calling(bearer controlproto.Bearer, tool string) *http.Request {
	return request("http://localhost/", bearer, call(tool))
}

func TestSlowClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mcpguard.Config{MaxCalls: 1})
		send := f.serve(t, 0)
		bearer := f.mint(controlproto.Observe)

		var stalled []net.Conn
		for range 10 {
			stalled = append(stalled, send(calling(bearer, "observe"), 1))
		}
		f.post(bearer, message("ping", "{}")).want(t, 429, false)
		for _, conn := range stalled {
			if got := must.Get(io.ReadAll(conn)); !bytes.HasPrefix(got, []byte("HTTP/1.1 408")) {
				t.Errorf("a stalled body got %q", got)
			}
		}

		if got := must.Get(io.ReadAll(send(calling(controlproto.NewBearer(), "observe"), 1))); bytes.Contains(got, []byte(" 200 ")) {
			t.Errorf("an unauthenticated client with a stalled body got %q", got)
		}
		revoked := f.mint(controlproto.Observe)
		conn := send(calling(revoked, "observe"), 1)
		_ = f.book.Revoke(t.Context(), must.Get(f.book.Check(revoked)).ID())
		if got := must.Get(io.ReadAll(conn)); !bytes.HasPrefix(got, []byte("HTTP/1.1 408")) {
			t.Errorf("a stalled body under a revoked grant got %q", got)
		}

		for _, bearer := range []controlproto.Bearer{bearer, controlproto.NewBearer()} {
			deaf := send(calling(bearer, "observe"), 0)
			time.Sleep(11 * time.Second)
			if got := must.Get(io.ReadAll(deaf)); len(got) > 0 {
				t.Errorf("a client that did not read still got %q", got)
			}
		}

		late, long := send(calling(bearer, "observe"), 0), send(jsonOnly(calling(f.mint(controlproto.Observe), "block")), 0)
		_ = f.book.Revoke(t.Context(), must.Get(f.book.Check(bearer)).ID())
		synctest.Wait()
		if got := must.Get(io.ReadAll(late)); len(got) > 0 {
			t.Errorf("reading after the revocation got %q", got)
		}
		if got := must.Get(io.ReadAll(long)); !bytes.HasPrefix(got, []byte("HTTP/1.1 401")) {
			t.Errorf("a call that lasted until its grant expired got %q", got)
		}
	})
}

// Neither the server's deadline for a response nor the guard's for one message bounds a call.
func TestDeadlinesSpareALongCall(t *testing.T) {
	for _, c := range []struct {
		reportsProgress bool
		readAfter       time.Duration
	}{{false, 0}, {true, 0}, {true, 2 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, mcpguard.Config{})
			f.during = func(ctx context.Context, req *mcp.CallToolRequest) (err error) {
				if c.reportsProgress {
					err = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: 1})
				}
				time.Sleep(20 * time.Second)
				return err
			}
			conn := f.serve(t, 5*time.Second)(calling(f.mint(controlproto.Observe), "observe"), 0)
			time.Sleep(c.readAfter)
			if got := must.Get(io.ReadAll(conn)); !bytes.Contains(got, []byte(secret)) {
				t.Errorf("%+v: got %q", c, got)
			}
		})
	}
}

// A stalled body gets one second after the first check that fails, however many follow.
func TestFailedChecksDoNotExtendADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) {
			if asked.Add(1) == 1 {
				time.Sleep(time.Second / 2)
			}
			return false, nil
		})})
		start := time.Now()
		must.Get(f.serve(t, 0)(calling(f.mintTeam(), "observe"), 1).Read(make([]byte, 4096)))
		if took := time.Since(start); took != 2500*time.Millisecond {
			t.Errorf("the refusal came after %v", took)
		}
	})
}
