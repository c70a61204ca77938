package controlproto_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// pipeListener stands for any transport, and works on synctest's clock.
type pipeListener struct {
	conns  chan net.Conn
	errs   chan error
	closed chan struct{}
}

func newPipeListener() pipeListener {
	return pipeListener{make(chan net.Conn, 1000), make(chan error, 1), make(chan struct{})}
}

func (l pipeListener) Addr() net.Addr { return nil }
func (l pipeListener) Close() error   { close(l.closed); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case err := <-l.errs:
		return nil, err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) dial() net.Conn {
	client, server := net.Pipe()
	l.conns <- server
	return client
}

func (l pipeListener) client() cp.Client {
	return cp.Client{Dial: func(context.Context) (net.Conn, error) { return l.dial(), nil }}
}

func serve(t *testing.T, s *cp.Server, l net.Listener) {
	s.Session = cp.NewSessionID()
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), l) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
}

func servePipe(t *testing.T, s *cp.Server) pipeListener {
	l := newPipeListener()
	serve(t, s, l)
	return l
}

// book reports each call that it gets.
type book struct {
	calls  chan string
	onMint func(ctx context.Context) error
}

func newBook() *book { return &book{calls: make(chan string, 100)} }

func (b *book) Mint(ctx context.Context, g cp.Grant) (cp.GrantID, cp.Bearer, error) {
	b.calls <- fmt.Sprintf("mint %q %v %d", g.Label, g.Scopes, g.TTL.Seconds())
	if b.onMint != nil {
		if err := b.onMint(ctx); err != nil {
			return cp.GrantID{}, cp.Bearer{}, err
		}
	}
	return must.Get(cp.ParseGrantID(someID)), must.Get(cp.ParseBearer("the-bearer")), nil
}

func (b *book) List(context.Context) ([]cp.GrantInfo, error) {
	return []cp.GrantInfo{{ID: must.Get(cp.ParseGrantID(someID))}}, nil
}

func (b *book) Revoke(ctx context.Context, id cp.GrantID) error {
	b.calls <- fmt.Sprint("revoke ", id, " ", ctx.Err())
	return nil
}

func (b *book) RevokeAll(context.Context) error { b.calls <- "revoke-all"; return nil }

func (b *book) want(t *testing.T, calls ...string) {
	t.Helper()
	for _, want := range calls {
		select {
		case got := <-b.calls:
			if got != want {
				t.Fatalf("the host got %q, want %q", got, want)
			}
		case <-time.After(10 * time.Second):
			t.Fatalf("the host never got %q", want)
		}
	}
	if len(b.calls) != 0 {
		t.Fatalf("the host also got %q", <-b.calls)
	}
}

const (
	hostileMint = `mint "Agent control 86400" observe 900`
	revoked     = "revoke " + someID + " <nil>"
)

var quiet = slog.New(slog.DiscardHandler)

// ask sends raw bytes in one write and returns the host's refusal.
func ask(t *testing.T, conn net.Conn, data string) string {
	t.Helper()
	defer conn.Close()
	go io.WriteString(conn, data) //nolint:errcheck // the host may rightly stop reading
	line, _ := bufio.NewReader(conn).ReadBytes('\n')
	reply, err := cp.DecodeReply("", line)
	if err != nil || reply.OK {
		t.Fatalf("%.40q got %q, %v", data, line, err)
	}
	return string(reply.Error)
}

func wantRefusal(t *testing.T, err error, text cp.Text) {
	t.Helper()
	if refusal, ok := errors.AsType[*cp.HostError](err); !ok || refusal.Text != text {
		t.Errorf("got %v, want the refusal %q", err, text)
	}
}

func TestEveryVerbReachesItsHandler(t *testing.T) {
	b, ctx := newBook(), t.Context()
	s := &cp.Server{
		Grants: b,
		Stop:   func(context.Context) error { b.calls <- "stop"; return nil },
		Resize: func(_ context.Context, size cp.Size) error { b.calls <- fmt.Sprint(size); return nil },
		Rotate: func(_ context.Context, p cp.Password) (cp.Text, error) { b.calls <- p.Reveal(); return "url", nil },
	}
	c := servePipe(t, s).client()
	session, pid, err := c.Ping(ctx)
	if err != nil || session != s.Session || pid != os.Getpid() {
		t.Errorf("ping: %v %d %v", session, pid, err)
	}
	bearer := must.Get(c.Grant(ctx, hostileGrant))
	url := must.Get(c.Rotate(ctx, must.Get(cp.ParsePassword("new one"))))
	err = errors.Join(c.Revoke(ctx, must.Get(c.List(ctx))[0].ID),
		c.RevokeAll(ctx), c.Resize(ctx, cp.Size{Cols: 80, Rows: 24}), c.Stop(ctx))
	if err != nil || bearer.Reveal() != "the-bearer" || url != "url" {
		t.Errorf("got %q, %q, %v", bearer.Reveal(), url, err)
	}
	b.want(t, hostileMint, "new one", revoked, "revoke-all", "{80 24}", "stop")
}

func TestRefusalsThatPeersMatchOn(t *testing.T) {
	l := servePipe(t, &cp.Server{})
	for line, want := range map[string]string{
		"frob\n": "unknown command", "stop\n": "unknown command", "attach\n": "unknown command",
		"resize 1 1\n": "unknown command", "rotate YQ\n": "unknown command",
		"mcp frob\n": "unknown mcp command", "mcp list\n": "mcp control is not available",
		"rotate " + b64("a\n") + "\n": "invalid password", "rotate YQ==\n": "invalid password",
	} {
		if got := ask(t, l.dial(), line); got != want {
			t.Errorf("%q got %q, want %q", line, got, want)
		}
	}
}

func TestHandlerSeesWholeRequestsOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBook()
		l := servePipe(t, &cp.Server{Grants: b, Decoder: cp.Decoder{LegacyGrant: true}})
		const head = "mcp grant a control "
		atLimit := head + strings.Repeat("0", 2047-len(head)) + "\n"
		for _, data := range []string{"mcp revoke-all\nx", atLimit + "x", "0" + atLimit, strings.Repeat("x", 2048)} {
			start := time.Now()
			if ask(t, l.dial(), data); time.Since(start) != 0 {
				t.Errorf("%.20q was not refused at once", data)
			}
		}
		start := time.Now()
		got := ask(t, l.dial(), "mcp revoke-all")
		if time.Since(start) != time.Second || !strings.Contains(got, "timeout") {
			t.Errorf("waited %v for the LF, and said %q", time.Since(start), got)
		}
		b.want(t)
	})
}

func TestHandlerDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(ctx context.Context) error { <-ctx.Done(); return errors.New("late") }
		b := newBook()
		b.onMint = wait
		c := servePipe(t, &cp.Server{Grants: b, Stop: wait}).client()
		start := time.Now()
		wantRefusal(t, c.Stop(t.Context()), "late")
		stopped := time.Since(start)
		wantRefusal(t, must.Err(c.Grant(t.Context(), hostileGrant)), "late")
		if granted := time.Since(start) - stopped; stopped != 4*time.Second || granted != 20*time.Second {
			t.Errorf("stop had %v, grant %v", stopped, granted)
		}
	})
}

func TestPanicIsContained(t *testing.T) {
	var log bytes.Buffer
	c := servePipe(t, &cp.Server{
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Rotate: func(_ context.Context, p cp.Password) (cp.Text, error) { panic(p.Reveal()) },
		Attach: func(context.Context, func() (net.Conn, error)) error { panic("attach") },
	}).client()
	wantRefusal(t, must.Err(c.Rotate(t.Context(), must.Get(cp.ParsePassword("hunter2")))), "internal error in the host")
	wantRefusal(t, must.Err(c.Attach(t.Context())), "internal error in the host")
	if !strings.Contains(log.String(), "TestPanicIsContained") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("the log should have the stack and not the value:\n%s", &log)
	}
}

func echo(_ context.Context, accept func() (net.Conn, error)) error {
	conn, err := accept()
	if err != nil {
		return err
	}
	_, err = io.Copy(conn, conn)
	return err
}

func TestAttachOutlivesDeadlinesButNotHalfTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servePipe(t, &cp.Server{Attach: echo, Grants: newBook(), MaxConns: 4}).client()
		first, second := must.Get(c.Attach(t.Context())), must.Get(c.Attach(t.Context()))
		wantRefusal(t, must.Err(c.Attach(t.Context())), "too many clients are attached")
		if err := c.RevokeAll(t.Context()); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Hour)
		got := make([]byte, 4)
		must.Get(io.WriteString(first, "ping"))
		if must.Get(io.ReadFull(first, got)); string(got) != "ping" {
			t.Errorf("echo is %q", got)
		}
		second.Close()
		synctest.Wait()
		must.Get(c.Attach(t.Context())) // left open: the shutdown must close it
	})
}

func TestAttachRefused(t *testing.T) {
	for text, err := range map[cp.Text]error{
		"busy": errors.New("busy"), "the host did not accept the attachment": nil,
	} {
		refuse := func(context.Context, func() (net.Conn, error)) error { return err }
		c := servePipe(t, &cp.Server{Attach: refuse}).client()
		wantRefusal(t, must.Err(c.Attach(t.Context())), text)
	}
}

func TestConnectionsWaitAtTheCap(t *testing.T) {
	for maxConns, idle := range map[int]int{2: 2, 0: 512} {
		synctest.Test(t, func(t *testing.T) {
			l := servePipe(t, &cp.Server{MaxConns: maxConns, Grants: newBook()})
			waitBehind := func(n int) time.Duration {
				for range n {
					go io.Copy(io.Discard, l.dial()) //nolint:errcheck // only drains the refusal
				}
				start := time.Now()
				must.Get(l.client().List(t.Context()))
				return time.Since(start)
			}
			if below, at := waitBehind(idle-1), waitBehind(1); below != 0 || at != time.Second {
				t.Errorf("waited %v below the cap, and %v at it", below, at)
			}
		})
	}
}

func TestStopIsAnsweredBeforeShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		l, done, start := newPipeListener(), make(chan error), time.Now()
		s := &cp.Server{Session: cp.NewSessionID(), Stop: func(context.Context) error {
			cancel()
			time.Sleep(time.Millisecond)
			return nil
		}}
		go func() { done <- s.Serve(ctx, l) }()
		idle := l.dial()
		go func() { done <- l.client().Stop(t.Context()) }()
		for range 2 {
			if err := <-done; err != nil || time.Since(start) != time.Millisecond {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
		must.Be(t, must.Err(idle.Read(make([]byte, 1))), io.EOF)
	})
}

func TestListenerErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, s := range []*cp.Server{{}, {Session: cp.NewSessionID(), MaxConns: -1}} {
			if s.Serve(t.Context(), newPipeListener()) == nil {
				t.Error("served with a bad configuration")
			}
		}
		l, done := newPipeListener(), make(chan error)
		go func() { done <- (&cp.Server{Session: cp.NewSessionID(), MaxConns: 1}).Serve(t.Context(), l) }()
		l.errs <- syscall.EMFILE
		synctest.Wait()
		if _, _, err := l.client().Ping(t.Context()); err != nil {
			t.Errorf("after running out of descriptors: %v", err)
		}
		l.errs <- io.ErrClosedPipe
		must.Be(t, <-done, io.ErrClosedPipe)
	})
}

func TestBearerLostInShutdownIsStillRevoked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b, l := newBook(), newPipeListener()
	conn := l.dial()
	b.onMint = func(context.Context) error { cancel(); return conn.Close() }
	go conn.Write(must.Get(must.Get(cp.NewGrant(hostileGrant)).Encode())) //nolint:errcheck // checked by its effect
	if err := (&cp.Server{Session: cp.NewSessionID(), Grants: b, Logger: quiet}).Serve(ctx, l); err != nil {
		t.Fatal(err)
	}
	b.want(t, hostileMint, revoked)
}

func TestWriteReplyReportsEveryLostBearer(t *testing.T) {
	bearer := must.Get(cp.ParseBearer("b"))
	for verb, replies := range map[cp.Verb][]cp.Reply{
		cp.VerbGrant: {{Bearer: bearer}, {OK: true, Bearer: must.Get(cp.ParseBearer(strings.Repeat(`"`, 8192)))}},
		cp.VerbList:  {{OK: true, Bearer: bearer}},
	} {
		for _, reply := range replies {
			client, server := net.Pipe()
			var wg sync.WaitGroup
			wg.Go(func() { must.Be(t, cp.WriteReply(server, verb, reply), cp.ErrUndelivered) })
			line := must.Get(bufio.NewReader(client).ReadBytes('\n'))
			if got := must.Get(cp.DecodeReply(verb, line)); got.Bearer.Reveal() != "" {
				t.Errorf("the client got %s", line)
			}
			wg.Wait()
		}
	}
}

func TestOwnVerbKeepsItsFields(t *testing.T) {
	_, err := cp.Decoder{}.Decode([]byte("title mön titre\r\n"))
	own, ok := errors.AsType[*cp.UnknownCommandError](err)
	if !ok || !slices.Equal(own.Fields(), []string{"title", "mön", "titre"}) {
		t.Errorf("got %v", err)
	}
}

func TestWriteReplyDropsNothingInSilence(t *testing.T) {
	for _, reply := range []cp.Reply{
		{Error: "failed"}, {ShareURL: "url"}, {Password: must.Get(cp.ParsePassword("p"))}, {Grants: []cp.GrantInfo{{}}},
	} {
		reply.OK = true
		client, server := net.Pipe()
		var wg sync.WaitGroup
		wg.Go(func() { must.Be(t, cp.WriteReply(server, "", reply), cp.ErrMalformed) })
		ask(t, client, "")
		wg.Wait()
	}
}
