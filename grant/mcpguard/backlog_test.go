package mcpguard_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

func TestBacklogIsBounded(t *testing.T) {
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

// stalledSession returns a session whose notifications each wait for a value on handled.
func stalledSession(t *testing.T, changes ...func(*http.Request)) (send func(ctx context.Context, body string) answer, handled chan struct{}) {
	f, handled := newFixture(t, mcpguard.Config{Logger: slog.New(slog.DiscardHandler)}), make(chan struct{})
	bearer := f.mint(controlproto.Observe)
	session := f.initialize(bearer, "2025-11-25")
	f.intercept(func(_ context.Context, method string, _ mcp.Request) error {
		switch method {
		case "notifications/initialized":
			<-handled
		case "ping":
			t.Error("a ping got past the guard")
		}
		return nil
	})
	t.Cleanup(func() { close(handled) })
	return func(ctx context.Context, body string) answer {
		defer synctest.Wait()
		r := inSession("POST", session, bearer, body).WithContext(ctx)
		for _, change := range changes {
			change(r)
		}
		return f.do(r)
	}, handled
}

func TestWhatTheServerHasPassedIsNoBacklog(t *testing.T) {
	pad := `"_meta":{"a":"` + strings.Repeat("x", 1<<20) + `"}`
	for body, status := range map[string]int{
		message("tools/call", `{"name":"observe",`+pad+`}`): 200,
		// The SDK drops these two before any middleware.
		message("logging/setLevel", `{"level":1,`+pad+`}`):                                         200,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":"",` + pad + `}}`: 202,
	} {
		synctest.Test(t, func(t *testing.T) {
			send, _ := stalledSession(t)
			for n := range 40 {
				if a := send(t.Context(), body); a.Code != status {
					t.Fatalf("request %d: %d %s", n, a.Code, a.Body)
				}
			}
		})
	}
}

func TestAClientMayStayAheadOfTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, handled := stalledSession(t)
		send(t.Context(), initialized)
		for range 1100 {
			send(t.Context(), initialized).want(t, 202, false)
			handled <- struct{}{}
		}
	})
}

func TestAbandonedCallsStayInTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, handled := stalledSession(t)
		send(t.Context(), initialized)
		for n := range 33 {
			ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
			a := send(ctx, `{"jsonrpc":"2.0","method":"tools/list","id":"`+strings.Repeat("x", 1<<20+n)+`"}`)
			if hangUp(); n == 0 && a.Code != 408 || n == 32 && a.Code != 429 {
				t.Errorf("request %d got %d", n, a.Code)
			}
		}
		handled <- struct{}{}
		synctest.Wait()
		send(t.Context(), call("observe")).want(t, 200, true)
	})
}

func TestAQueuedRequestKeepsOnlyWhatIsCounted(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc) //nolint:gosec // far below 2^63
	}
	const body = `{"jsonrpc":"2.0","method":"notifications/initialized","params":{}}`
	mebibyte := strings.Repeat(" ", 1<<20)
	for name, pad := range map[string]func(*http.Request){
		"the body": func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body+mebibyte)), -1 },
		"a header that is left out": func(r *http.Request) {
			values := []string{"kept", r.Header.Get("Authorization") + mebibyte} // net/http also cuts them from one array
			r.Header["X-Kept"], r.Header["X-Note"] = values[:1:1], values[1:]
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			send, _ := stalledSession(t, pad)
			before := heap()
			for range 40 {
				send(t.Context(), body).want(t, 202, false)
			}
			if kept := heap() - before; kept > 20<<20 {
				t.Errorf("%d MiB of %s are kept", kept>>20, name)
			}
		})
	}
}

func TestEmptyHeadersCountToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, _ := stalledSession(t, func(r *http.Request) { r.Header["A"] = make([]string, 200_000) })
		for _, status := range []int{202, 202, 429} {
			send(t.Context(), initialized).want(t, status, false)
		}
	})
}

func TestAnEndedSessionsNotificationsLeaveTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, stuck, handled := newFixture(t, mcpguard.Config{Logger: slog.New(slog.DiscardHandler)}), make(chan struct{}), make(chan struct{})
		defer close(stuck)
		bearer := f.mint(controlproto.Observe)
		session := f.initialize(bearer, "2025-03-26")
		f.intercept(func(_ context.Context, method string, req mcp.Request) error {
			if req.GetSession().ID() == session {
				<-map[string]chan struct{}{"tools/call": stuck, "notifications/initialized": handled}[method]
			}
			return nil
		})
		f.begin(inSession("POST", session, bearer, call("observe")))
		synctest.Wait()
		batch := "[" + strings.Repeat(initialized+",", 63) + initialized + "]"
		for range 15 {
			f.do(inSession("POST", session, bearer, batch)).want(t, 202, false)
		}
		f.do(inSession("POST", session, bearer, batch)).want(t, 429, false) // some of it
		f.do(inSession("DELETE", session, bearer, ""))
		synctest.Wait()
		close(handled)
		synctest.Wait()
		f.post(bearer, call("observe")).want(t, 200, true)
	})
}

// The server hands these to no middleware once their session has ended.
func TestAnEndedSessionsCallsLeaveTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		change := func(*http.Request) {}
		send, handled := stalledSession(t, func(r *http.Request) { change(r) })
		send(t.Context(), initialized)
		change = func(r *http.Request) { r.Header["A"] = make([]string, 400_000) }
		for _, status := range []int{408, 429} {
			ctx, hangUp := context.WithTimeout(t.Context(), time.Second)
			send(ctx, call("observe")).want(t, status, false)
			hangUp()
		}
		change = func(r *http.Request) { r.Method = http.MethodDelete }
		send(t.Context(), "")
		handled <- struct{}{}
		synctest.Wait()
		change = func(r *http.Request) { r.Header.Del("Mcp-Session-Id") }
		send(t.Context(), call("observe")).want(t, 200, true)
	})
}

// The server keeps these for as long as the session lasts, decoded to many times their size.
func TestInitializeHasALimitOfItsOwn(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	const start, end = `{"protocolVersion":"2025-11-25","_meta":{"a":"`, `"}}`
	for size, status := range map[int]int{128 << 10: 200, 128<<10 + 1: 413} {
		params := start + strings.Repeat("x", size-len(start+end)) + end
		f.post(f.mint(controlproto.Observe), message("initialize", params)).want(t, status, false)
	}
}
