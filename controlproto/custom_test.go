package controlproto_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/strict"
)

type note struct {
	Title string
	Body  []byte
}

var (
	noteMessage = strict.Define("note-v1",
		strict.Optional("title", func(n *note) *string { return &n.Title }, strict.Text(0, 8)),
		strict.Optional("body", func(n *note) *[]byte { return &n.Body }, strict.Bytes(0, 1<<20)),
	)
	echoVerb = cp.DefineVerb("echo", noteMessage, noteMessage)
	stopWeb  = cp.DefineVerb("stop web", strict.Empty, noteMessage)
)

func repeat(_ context.Context, n note) (note, error) { return n, nil }

func TestCustomVerbs(t *testing.T) {
	titled := func(title string) func(context.Context, struct{}) (note, error) {
		return func(context.Context, struct{}) (note, error) { return note{Title: title}, nil }
	}
	stopWebNow := cp.DefineVerb("stop web now", strict.Empty, noteMessage)
	l := servePipe(t, &cp.Server{
		Stop:  func(context.Context) error { return errors.New("built in") },
		Verbs: []cp.Handler{stopWebNow.Handle(titled("now")), echoVerb.Handle(repeat), stopWeb.Handle(titled("web"))},
	})
	if got := must.Get(echoVerb.Call(t.Context(), l.client(), note{Title: `" stop`})); got.Title != `" stop` {
		t.Errorf("got %q", got.Title)
	}
	for want, verb := range map[string]cp.CustomVerb[struct{}, note]{"web": stopWeb, "now": stopWebNow} {
		if got := must.Get(verb.Call(t.Context(), l.client(), struct{}{})); got.Title != want {
			t.Errorf("got %q, want %q", got.Title, want)
		}
	}
	must.Be(t, must.Err(echoVerb.Call(t.Context(), l.client(), note{Title: "far too long"})), strict.ErrInvalid)
	must.Be(t, must.Err(cp.DefineVerb("other", strict.Empty, strict.Empty).Call(t.Context(), l.client(), struct{}{})),
		cp.ErrUnknownCommand)
	likeStop := cp.DefineVerb("stop web", strict.Empty, strict.Empty)
	must.Be(t, must.Err(likeStop.Call(t.Context(), l.client(), struct{}{})), cp.ErrMalformed)
	for line, want := range map[string]string{
		"stop\n":                                 "built in",
		"stop webs\n":                            "no argument after stop",
		"echo e30\nstop\n":                       "nothing may follow",
		"echo e30 e30\n":                         "want echo BLOB",
		"echo e30=\n":                            "want echo BLOB",
		"echo \n":                                "want an object",
		"echo " + b64(`{"Title":"a"}`) + "\n":    "byte 1: unknown key",
		"stop web " + strings.Repeat("A", 2<<10): "too large",
	} {
		if got := ask(t, l.dial(), line); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %q, want %q", line, got, want)
		}
	}
}

func TestCustomVerbLines(t *testing.T) {
	got := string(must.Get(stopWeb.Encode(struct{}{}))) + string(must.Get(echoVerb.Encode(note{Title: "a"})))
	if got != "stop web\necho "+b64(`{"title":"a"}`)+"\n" {
		t.Errorf("got %q", got)
	}
	must.Get(stopWeb.Decode([]byte("stop web\r\n")))
	must.Be(t, must.Err(stopWeb.Decode([]byte("e30\n"))), cp.ErrMalformed)
	longest := b64("{" + strings.Repeat(" ", strict.Empty.MaxSize()-2) + "}")
	must.Get(stopWeb.Decode([]byte("stop web " + longest + "\r\n")))
	must.Be(t, must.Err(stopWeb.Decode([]byte("stop web "+longest+"AA\n"))), cp.ErrTooLarge)
}

func TestHostWithItsOwnLoopAnswersCustomVerbs(t *testing.T) {
	for want, reply := range map[string]cp.Reply{"": {OK: true}, "web": must.Get(stopWeb.Reply(note{Title: "web"}))} {
		client, server := net.Pipe()
		done := make(chan struct{})
		go func() {
			defer close(done)
			req, err := cp.Decoder{HostVerbs: []string{"stop web"}}.Read(server)
			must.Be(t, err, cp.ErrUnknownCommand)
			must.Be(t, cp.WriteReply(server, req.Verb(), reply), nil)
		}()
		got, err := stopWeb.Call(t.Context(),
			cp.Client{Dial: func(context.Context) (net.Conn, error) { return client, nil }}, struct{}{})
		if <-done; err != nil || got.Title != want {
			t.Errorf("got %q, %v", got.Title, err)
		}
	}
}

func TestSecretsInMessages(t *testing.T) {
	type secrets struct {
		Bearer   cp.Bearer
		Password cp.Password
	}
	define := func(bearer func(cp.Bearer) string, password func(cp.Password) string) *strict.Message[secrets] {
		return strict.Define("m",
			strict.Optional("b", func(s *secrets) *cp.Bearer { return &s.Bearer },
				strict.Parsed(strict.Text(1, 64), cp.ParseBearer, bearer)),
			strict.Optional("p", func(s *secrets) *cp.Password { return &s.Password },
				strict.Parsed(strict.Text(1, 64), cp.ParsePassword, password)))
	}
	value := secrets{must.Get(cp.ParseBearer("b")), must.Get(cp.ParsePassword("p"))}
	if got := must.Get(define(cp.Bearer.Reveal, cp.Password.Reveal).Encode(value)); string(got) != `{"b":"b","p":"p"}` {
		t.Errorf("got %s", got)
	}
	must.Be(t, must.Err(define(cp.Bearer.String, cp.Password.Reveal).Encode(value)), strict.ErrInvalid)
	must.Be(t, must.Err(define(cp.Bearer.Reveal, cp.Password.String).Encode(value)), strict.ErrInvalid)
}

func TestUndeliveredResultIsUndone(t *testing.T) {
	b := newBook()
	l := servePipe(t, &cp.Server{
		Logger: quiet, Verbs: []cp.Handler{echoVerb.HandleWithUndo(func(_ context.Context, n note) (note, error) {
			b.calls <- "run"
			if n.Title == "refuse" {
				return n, errors.New("no")
			}
			return note{Title: n.Title + n.Title}, nil
		}, func(_ context.Context, n note) error { b.calls <- "undo " + n.Title; return nil })},
	})

	must.Get(echoVerb.Call(t.Context(), l.client(), note{Title: "a"}))
	wantRefusal := func(title, want string) {
		_, err := echoVerb.Call(t.Context(), l.client(), note{Title: title})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	wantRefusal("refuse", "refused: no")
	b.want(t, "run", "run")
	wantRefusal("12345", "cannot send its reply")
	b.want(t, "run", "undo 1234512345")
	conn := l.dial()
	must.Get(io.WriteString(conn, "echo "+b64(`{"title":"b"}`)+"\n"))
	conn.Close()
	b.want(t, "run", "undo bb")
}

func TestBadVerbsFailAtOnce(t *testing.T) {
	for _, name := range []string{
		"", " a", "a ", "a  b", "a\nb", "é", "stop", "mcp", "mcp list", "mcp grant", "mcp grant x",
		"rotate disk", "resize 80 24", "mcp revoke x", "mcp grant-v2 x", strings.Repeat("a", 65),
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%q was declared", name)
				}
			}()
			cp.DefineVerb(name, strict.Empty, strict.Empty)
		}()
	}
	for _, name := range []string{strings.Repeat("a", 64), "mcp list all", "mcp grant-role", "rotated"} {
		cp.DefineVerb(name, strict.Empty, strict.Empty)
	}
	for _, missing := range [][2]*strict.Message[struct{}]{{nil, strict.Empty}, {strict.Empty, nil}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Error("a verb was declared without a message")
				}
			}()
			cp.DefineVerb("a", missing[0], missing[1])
		}()
	}
	for _, verbs := range [][]cp.Handler{{{}}, {echoVerb.Handle(repeat), echoVerb.Handle(repeat)}} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		l := newPipeListener()
		if (&cp.Server{Session: cp.NewSessionID(), Verbs: verbs}).Serve(ctx, l) == nil {
			t.Errorf("served %d bad verbs", len(verbs))
		}
		<-l.closed
	}
}
