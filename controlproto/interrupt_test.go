package controlproto_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// cancelAfterLine ends a context just as the reply's LF is read.
type cancelAfterLine struct {
	net.Conn
	cancel context.CancelFunc
}

func (c cancelAfterLine) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte("\n")) {
		c.cancel()
	}
	return n, err
}

// The host takes the bearer for delivered, so the caller must get it. But an
// attachment has lost its connection.
func TestContextEndsAsTheReplyArrives(t *testing.T) {
	host, _ := cannedHost(`{"ok":true,"bearer":"b"}` + "\n")
	start := func() (context.Context, cp.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		return ctx, cp.Client{Dial: func(ctx context.Context) (net.Conn, error) {
			return cancelAfterLine{must.Get(host.Dial(ctx)), cancel}, nil
		}}
	}
	ctx, c := start()
	if bearer, err := c.Grant(ctx, hostileGrant); bearer.Reveal() != "b" {
		t.Errorf("the bearer was lost: %v", err)
	}
	ctx, c = start()
	must.Be(t, must.Err(c.Attach(ctx)), context.Canceled)
}

func TestServerPausesWhenOutOfDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := servePipe(t, &cp.Server{}), time.Now()
		l.errs <- syscall.EMFILE
		synctest.Wait()
		if _, _, err := l.client().Ping(t.Context()); err != nil || time.Since(start) < time.Millisecond {
			t.Errorf("tried again after %v, and got %v", time.Since(start), err)
		}
	})
}

func TestLogSaysThatALostBearerWasRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		conn := servePipe(t, &cp.Server{Grants: newBook(), Logger: slog.New(slog.NewTextHandler(&log, nil))}).dial()
		must.Get(conn.Write(must.Get(must.Get(cp.NewGrant(hostileGrant)).Encode())))
		conn.Close()
		synctest.Wait()
		if !strings.Contains(log.String(), "grant="+someID) || !strings.Contains(log.String(), "revoked=true") {
			t.Errorf("the log has %q", &log)
		}
	})
}
