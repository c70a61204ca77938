//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
)

type usage struct{ goroutines, descriptors, heapKiB int }

// A child process reports its resource usage to whoever connects.
func init() {
	dir := os.Getenv("GRANTWIRE_TEST_USAGE")
	if dir == "" {
		return
	}
	l, err := net.Listen("unix", filepath.Join(dir, strconv.Itoa(os.Getpid())))
	go func() {
		for err == nil {
			var conn net.Conn
			if conn, err = l.Accept(); err == nil {
				var m runtime.MemStats
				runtime.GC()
				runtime.GC() // the second empties the pools
				runtime.ReadMemStats(&m)
				open, _ := os.ReadDir("/proc/self/fd")
				fmt.Fprintln(conn, runtime.NumGoroutine(), len(open), m.HeapAlloc>>10)
				conn.Close()
			}
		}
	}()
}

func usageOf(t *testing.T, p *os.Process) (u usage) {
	socket := filepath.Join(os.Getenv("GRANTWIRE_TEST_USAGE"), strconv.Itoa(p.Pid))
	conn, err := net.Dial("unix", socket) //nolint:gosec // our own child's socket
	must.Succeed(t, err)
	defer conn.Close()
	_, err = fmt.Fscan(conn, &u.goroutines, &u.descriptors, &u.heapKiB)
	must.Succeed(t, err)
	return u
}

// A badClient sends its start, and then nothing, a byte now and then, or all it can.
type badClient struct {
	start string
	then  []byte
	pause time.Duration
}

func (p badClient) run(ctx context.Context, network, address string, connections *atomic.Int64) {
	time.Sleep(rand.N(time.Second)) //nolint:gosec // no secret
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			continue
		}
		connections.Add(1)
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		_, err = io.WriteString(conn, p.start)
		for ; err == nil && p.then != nil; time.Sleep(p.pause) {
			_, err = conn.Write(p.then)
		}
		_, _ = io.Copy(io.Discard, conn)
		stop()
		conn.Close()
	}
}

// GRANTWIRE_FLOOD sets how long.
func TestFlood(t *testing.T) {
	if os.Getenv("GRANTWIRE_FLOOD") == "" {
		longtest.Skip(t)
	}
	length, err := time.ParseDuration(cmp.Or(os.Getenv("GRANTWIRE_FLOOD"), "6s"))
	must.Succeed(t, err)
	t.Setenv("GRANTWIRE_TEST_USAGE", filepath.Dir(rigSocket(t)))
	db := teamtest.SQLite(t)
	s := startService(t, db)
	owner, mate := newPerson(t, db, 1), newPerson(t, db, 2)
	h := startRig(t, owner.args(s, "--json", "cat")...)
	mustRun(t, owner.args(s, "permissions", "--mcp-team-access=true", h.Session.String())...)
	own, teams := h.mint(controlproto.Observe), mustRun(t, mate.args(s, "team", h.Session.String())...)
	h.web.Transport.(*http.Transport).DisableKeepAlives, s.web.DisableKeepAlives = true, true
	client := owner.client(s, s.web)
	honest := func() {
		_, err := h.control.List(t.Context())
		must.Succeed(t, err)
		_, err = client.Consent(t.Context(), h.Session)
		must.Succeed(t, err)
		h.want(own, "shell_screen", "{}", 200)
		h.want(teams, "shell_screen", "{}", 200)
	}
	honest()
	servers := map[string]*os.Process{"host": h.cmd.Process, "service": s.cmd.Process}
	before := map[string]usage{}
	for name, p := range servers {
		before[name] = usageOf(t, p)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var clients sync.WaitGroup
	var connections atomic.Int64
	launch := func(n int, p badClient, network, address string) {
		for range n {
			clients.Go(func() { p.run(ctx, network, address, &connections) })
		}
	}
	oneByte, bulk := []byte("x"), bytes.Repeat([]byte("x"), 64<<10)
	launch(300, badClient{}, "unix", h.Socket)
	launch(300, badClient{"mcp ", oneByte, 500 * time.Millisecond}, "unix", h.Socket)
	launch(20, badClient{"mcp ", bulk, 0}, "unix", h.Socket)
	for _, target := range []string{h.MCPURL, s.URL + "/api/cli/sessions/" + h.Session.String() + "/mcp/team"} {
		u, err := url.Parse(target)
		must.Succeed(t, err)
		head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\n", u.Path, u.Host)
		known := head + "Authorization: Bearer " + h.mint(controlproto.Observe) + "\r\n"
		launch(400, badClient{}, "tcp", u.Host)
		launch(400, badClient{head + "X: ", oneByte, time.Second}, "tcp", u.Host)
		launch(400, badClient{head + "Content-Length: 9999\r\n\r\n", oneByte, time.Second}, "tcp", u.Host)
		launch(100, badClient{known + "Content-Length: 9999\r\n\r\n", oneByte, time.Second}, "tcp", u.Host)
		launch(10, badClient{head + "X: ", bulk, 0}, "tcp", u.Host)
		launch(10, badClient{known + "Transfer-Encoding: chunked\r\n\r\nfffffffff\r\n", bulk, 0}, "tcp", u.Host)
	}
	rounds, peak := 0, map[string]usage{}
	for start := time.Now(); rounds < 3 || time.Since(start) < length; rounds++ {
		honest()
		for name, p := range servers {
			u := usageOf(t, p)
			peak[name] = usage{
				max(peak[name].goroutines, u.goroutines), max(peak[name].descriptors, u.descriptors),
				max(peak[name].heapKiB, u.heapKiB),
			}
		}
		time.Sleep(500 * time.Millisecond)
	}
	cancel()
	clients.Wait()

	t.Logf("%d hostile connections, %d honest rounds", connections.Load(), rounds)
	for name, p := range servers {
		if n := peak[name].descriptors; n < 500 {
			t.Errorf("the flood did not reach the %s, which had %d descriptors", name, n)
		}
		// The service keeps up to 8 more database connections, of two descriptors each.
		spare := map[string]usage{"host": {4, 2, 4096}, "service": {4, 18, 4096}}[name]
		var after usage
		eventually(t, fmt.Sprintf("the %s is back at %+v", name, before[name]), func() bool {
			after = usageOf(t, p)
			return after.goroutines <= before[name].goroutines+spare.goroutines &&
				after.descriptors <= before[name].descriptors+spare.descriptors &&
				after.heapKiB <= before[name].heapKiB+spare.heapKiB
		})
		t.Logf("%s: before %+v, peak %+v, after %+v", name, before[name], peak[name], after)
	}
}
