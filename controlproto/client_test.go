package controlproto_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// cannedHost answers with reply in one write, and reports all that it was sent.
func cannedHost(reply string) (cp.Client, chan string) {
	sent := make(chan string, 10)
	return cp.Client{Dial: func(context.Context) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			r := bufio.NewReader(server)
			line, _ := r.ReadString('\n')
			_, _ = io.WriteString(server, reply)
			rest, _ := io.ReadAll(r)
			sent <- line + string(rest)
		}()
		return client, nil
	}}, sent
}

func TestOldHostSeesOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, sent := cannedHost(`{"ok":false,"error":"unknown mcp command"}` + "\n")
		_, err := c.Grant(t.Context(), hostileGrant)
		if _, ok := errors.AsType[*cp.OldHostError](err); !ok || !strings.Contains(err.Error(), "restart") {
			t.Errorf("got %v", err)
		}
		synctest.Wait()
		if got := <-sent; got != string(must.Get(must.Get(cp.NewGrant(hostileGrant)).Encode())) || len(sent) != 0 {
			t.Errorf("the host saw %q, and %d more connections", got, len(sent))
		}
		wantRefusal(t, c.RevokeAll(t.Context()), "unknown mcp command")
	})
}

func TestHostErrorIsEscaped(t *testing.T) {
	c, _ := cannedHost(`{"ok":false,"error":"\u001b[2J"}` + "\n")
	if _, err := c.Grant(t.Context(), hostileGrant); err == nil || err.Error() != `the host refused: \x1b[2J` {
		t.Errorf("got %q", err)
	}
}

func TestAttachLosesNoByte(t *testing.T) {
	const screen = "$ ls\r\n\x00\xff"
	c, _ := cannedHost(`{"ok":true}` + "\n" + screen)
	conn := must.Get(c.Attach(t.Context()))
	defer conn.Close()
	got := make([]byte, len(screen))
	if must.Get(io.ReadFull(conn, got)); string(got) != screen {
		t.Errorf("got %q", got)
	}
}

func TestClientGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := cannedHost(`{"ok":true`)
		start := time.Now()
		must.Be(t, c.Stop(t.Context()), context.DeadlineExceeded)
		stopped := time.Since(start)
		must.Be(t, c.RevokeAll(t.Context()), context.DeadlineExceeded)
		if revoked := time.Since(start) - stopped; stopped != 5*time.Second || revoked != 25*time.Second {
			t.Errorf("waited %v and %v", stopped, revoked)
		}
		c, _ = cannedHost(strings.Repeat(" ", 1<<20))
		must.Be(t, c.Stop(t.Context()), cp.ErrTooLarge)
	})
}

func TestClientReportsAHangUp(t *testing.T) {
	for want, reads := range map[error]bool{io.ErrUnexpectedEOF: true, io.ErrClosedPipe: false} {
		client, server := net.Pipe()
		go func() {
			if reads {
				_, _ = server.Read(make([]byte, 100))
			}
			server.Close()
		}()
		must.Be(t, cp.Client{Dial: func(context.Context) (net.Conn, error) { return client, nil }}.Stop(t.Context()),
			want)
	}
}

func TestClientDialsOnlyForAValidRequest(t *testing.T) {
	c := cp.Client{Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("dialled") }}
	must.Be(t, must.Err(c.Grant(t.Context(), cp.Grant{})), cp.ErrBadScopes)
	must.Be(t, must.Err(c.Rotate(t.Context(), cp.Password{})), cp.ErrBadPassword)
	must.Be(t, c.Revoke(t.Context(), cp.GrantID{}), cp.ErrMalformed)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must.Be(t, c.Stop(ctx), context.Canceled)
}

func TestSharedRefusalsHaveAClass(t *testing.T) {
	for text, want := range map[cp.Text]error{
		"unknown command": cp.ErrUnknownCommand, "unknown mcp command": cp.ErrUnknownCommand,
		"invalid password": cp.ErrBadPassword, "mcp control is not available": cp.ErrNoGrants, "malformed": nil,
	} {
		for _, class := range []error{cp.ErrUnknownCommand, cp.ErrBadPassword, cp.ErrNoGrants, cp.ErrMalformed} {
			if errors.Is(&cp.HostError{Text: text}, class) != errors.Is(want, class) {
				t.Errorf("%q and the class %q", text, class)
			}
		}
	}
}
