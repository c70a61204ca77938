package controlproto_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q in it", err, text)
	}
}

func TestClientHangsUpAndEndsItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		canned, sent := cannedHost(`{"ok":true,"result":{}}` + "\n")
		var dialled context.Context
		c := cp.Client{Dial: func(ctx context.Context) (net.Conn, error) { dialled = ctx; return canned.Dial(ctx) }}
		must.Be(t, c.Stop(t.Context()), nil)
		must.Get(stopWeb.Call(t.Context(), c, struct{}{}))
		must.Be(t, c.Revoke(t.Context(), cp.GrantID{}), cp.ErrMalformed)
		wantText(t, c.Revoke(t.Context(), cp.GrantID{}), "a grant id is")
		if synctest.Wait(); len(sent) != 2 || dialled.Err() == nil {
			t.Errorf("%d of 2 connections were closed, and the context has %v", len(sent), dialled.Err())
		}
	})
}

func TestHandlersContextsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var contexts []context.Context
		c := servePipe(t, &cp.Server{
			Rotate: func(ctx context.Context, _ cp.Password) (cp.Text, error) {
				contexts = append(contexts, ctx)
				return "", nil
			},
			Attach: func(ctx context.Context, _ func() (net.Conn, error)) error {
				contexts = append(contexts, ctx)
				return io.EOF
			},
			Verbs: []cp.Handler{stopWeb.Handle(func(ctx context.Context, _ struct{}) (note, error) {
				<-ctx.Done()
				return note{}, nil
			})},
		}).client()
		conn := must.Get(c.Dial(t.Context()))
		must.Get(io.WriteString(conn, "rotate "+b64("new")+"\n"))
		if got := must.Get(cp.DecodeReply(cp.VerbRotate, must.Get(io.ReadAll(conn)))); got.Password.Reveal() != "new" {
			t.Error("the reply lacks the password")
		}
		wantRefusal(t, must.Err(c.Attach(t.Context())), "EOF")
		if synctest.Wait(); contexts[0].Err() == nil || contexts[1].Err() == nil {
			t.Error("a context outlives its handler")
		}
		start := time.Now()
		if must.Get(stopWeb.Call(t.Context(), c, struct{}{})); time.Since(start) != 20*time.Second {
			t.Errorf("a custom verb had %v", time.Since(start))
		}
	})
}

func TestFailedListenerIsClosedAndEndsTheHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, errFailed := newPipeListener(), errors.New("failed")
		s := &cp.Server{Session: cp.NewSessionID(), Stop: func(ctx context.Context) error {
			l.errs <- errFailed
			<-ctx.Done()
			return nil
		}}
		go l.client().Stop(t.Context()) //nolint:errcheck // the server is under test
		start := time.Now()
		must.Be(t, s.Serve(t.Context(), l), errFailed)
		if <-l.closed; time.Since(start) != 0 {
			t.Errorf("the handler ran on for %v", time.Since(start))
		}
	})
}

type slowToClose struct{ pipeListener }

func (l slowToClose) Close() error { time.Sleep(time.Second); return l.pipeListener.Close() }

// A program that exits when Serve returns must leave no socket file.
func TestServeReturnsOnlyOnceItsListenerIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := slowToClose{newPipeListener()}, time.Now()
		l.errs <- io.ErrClosedPipe
		must.Be(t, (&cp.Server{Session: cp.NewSessionID()}).Serve(t.Context(), l), io.ErrClosedPipe)
		if time.Since(start) != time.Second {
			t.Error("it did not wait for Close")
		}
		<-l.closed
	})
}

func TestClientThatLeavesCausesNoLogLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accepted := make(chan error, 1)
		var log strings.Builder
		l := servePipe(t, &cp.Server{
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
			Attach: func(_ context.Context, accept func() (net.Conn, error)) error {
				accepted <- must.Err(accept())
				return nil
			},
		})
		for _, line := range []string{"ping\n", "attach\n"} {
			conn := l.dial()
			must.Get(io.WriteString(conn, line))
			conn.Close()
		}
		must.Be(t, <-accepted, io.ErrClosedPipe)
		if synctest.Wait(); log.Len() != 0 {
			t.Errorf("the log has %s", &log)
		}
	})
}

// A faultyConn has a line to read, and fails where it is told to.
type faultyConn struct {
	net.Conn
	io.Reader
	readDeadlineErr, writeDeadlineErr, writeErr error

	closedWrite bool
}

func (c *faultyConn) Read(p []byte) (int, error)       { return c.Reader.Read(p) }
func (c *faultyConn) Write(p []byte) (int, error)      { return len(p), c.writeErr }
func (c *faultyConn) Close() error                     { return nil }
func (c *faultyConn) CloseWrite() error                { c.closedWrite = true; return nil }
func (c *faultyConn) LocalAddr() net.Addr              { return nil }
func (c *faultyConn) SetReadDeadline(time.Time) error  { return c.readDeadlineErr }
func (c *faultyConn) SetWriteDeadline(time.Time) error { return c.writeDeadlineErr }

func TestNothingIsReadOrWrittenWithoutADeadline(t *testing.T) {
	line := strings.NewReader("ping\n")
	conn := &faultyConn{Reader: line, readDeadlineErr: os.ErrNoDeadline}
	must.Be(t, must.Err(cp.Decoder{}.Read(conn)), os.ErrNoDeadline)
	must.Be(t, cp.WriteReply(conn, cp.VerbGrant, cp.Reply{OK: true, Bearer: cp.NewBearer()}), nil)
	if line.Len() != len("ping\n") {
		t.Error("it read without a deadline")
	}
	must.Be(t, cp.WriteReply(&faultyConn{writeDeadlineErr: os.ErrNoDeadline}, "", cp.Reply{OK: true}), os.ErrNoDeadline)
}

func TestRestOfALineIsNoRequestAfterAFailedRead(t *testing.T) {
	broken := iotest.TimeoutReader(io.MultiReader(strings.NewReader("title "), strings.NewReader("stop\n")))
	must.Be(t, must.Err(cp.Decoder{}.Read(&faultyConn{Reader: broken})), iotest.ErrTimeout)
}

// A host may refuse a line before its end, but cannot have agreed to it.
func TestOnlyARefusalCountsAfterAFailedWrite(t *testing.T) {
	for reply, want := range map[string]error{
		`{"ok":false,"error":"unknown command"}`: cp.ErrUnknownCommand,
		`{"ok":true}`:                            io.ErrClosedPipe, `junk`: io.ErrClosedPipe,
	} {
		c := cp.Client{Dial: func(context.Context) (net.Conn, error) {
			return &faultyConn{Reader: strings.NewReader(reply + "\n"), writeErr: io.ErrClosedPipe}, nil
		}}
		must.Be(t, must.Err(echoVerb.Call(t.Context(), c, note{Body: make([]byte, 4096)})), want)
		must.Be(t, c.Stop(t.Context()), want)
	}
}

func TestErrorsOfAConnection(t *testing.T) {
	must.Be(t, must.Err(cp.Decoder{}.Read(&faultyConn{Reader: strings.NewReader("ping")})), io.ErrUnexpectedEOF)
	conn := &faultyConn{Reader: strings.NewReader("")}
	must.Be(t, cp.WriteReply(conn, cp.VerbGrant, cp.Reply{OK: true, Bearer: cp.NewBearer()}), nil)
	if !conn.closedWrite {
		t.Error("a client that reads to the end would wait")
	}
	wantText(t, cp.WriteReply(conn, cp.VerbPing, cp.Reply{OK: true, Bearer: cp.NewBearer()}), "lacks the session id")
	wantText(t, cp.WriteReply(conn, cp.VerbGrant, cp.Reply{PID: -1, Bearer: cp.NewBearer()}), "pid is negative")
	wantText(t, must.Err(cp.DecodeReply(cp.VerbGrant, []byte(`{"ok":true,"id":1,"bearer":1}`+"\n"))), "invalid id")
	tooLong := cp.Reply{OK: true, Grants: []cp.GrantInfo{listed(strings.Repeat("x", 16<<10), true, 0)}}
	wantText(t, must.Err(tooLong.Encode(cp.VerbList)), "revoke-all still works")
}
