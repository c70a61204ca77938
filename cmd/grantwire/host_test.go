package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/grantwire/grantwire/controlproto"
)

// A journal is a file with a line for each thing that a host was asked.
type journal string

func (j journal) note(format string, args ...any) error {
	f, err := os.OpenFile(string(j), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, format+"\n", args...)
	return errors.Join(err, f.Close())
}

func (j journal) Mint(_ context.Context, g controlproto.Grant) (controlproto.GrantID, controlproto.Bearer, error) {
	if g.Scopes == controlproto.ControlInterrupt {
		return controlproto.GrantID{}, controlproto.Bearer{}, errors.New("no \x1b[2Jinterrupts\nhere")
	}
	bearer, err := controlproto.ParseBearer("the-bearer")
	return controlproto.NewGrantID(), bearer, errors.Join(err,
		j.note("grant %q %s %d", string(g.Label.Text()), g.Scopes, g.TTL.Seconds()))
}

func (j journal) List(context.Context) ([]controlproto.GrantInfo, error) {
	id, err := controlproto.ParseGrantID("-XyWQXscYuj6_yrOR0Wvjw")
	at := time.Unix(1790000000, 0)
	return []controlproto.GrantInfo{
		{ID: id, Label: "dev 👩\u200d💻 می\u200cخواهم",
			Scopes: controlproto.Control.List(), CreatedAt: at, ExpiresAt: at, Live: true},
		{ID: id, Label: "a\u202eb\n\x1b[2J", Scopes: []controlproto.Scope{"x y"},
			CreatedAt: at, ExpiresAt: at, Revoked: true},
	}, err
}

func (j journal) Revoke(_ context.Context, id controlproto.GrantID) error {
	return j.note("revoke %s", id)
}

func (j journal) RevokeAll(context.Context) error { return j.note("revoke-all") }

// serve runs a real host, whose terminal greets and then echoes.
func serve(l net.Listener, session controlproto.SessionID, j journal) (stop func()) {
	server := &controlproto.Server{
		Session: session,
		Grants:  j,
		Stop:    func(context.Context) error { return j.note("stop") },
		Resize:  func(_ context.Context, size controlproto.Size) error { return j.note("resize %v", size) },
		Rotate: func(_ context.Context, p controlproto.Password) (controlproto.Text, error) {
			return "https://share.example/s", j.note("rotate %q", p.Reveal())
		},
		Attach: func(_ context.Context, accept func() (net.Conn, error)) error {
			conn, err := accept()
			if err == nil {
				_, err = io.Copy(conn, io.MultiReader(strings.NewReader("welcome\n"), conn))
			}
			return err
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(ctx, l) // a failure shows in the client
	}()
	return func() { cancel(); <-done }
}

// listen sets HOST to a new socket's path, and SESSION to its id. With the
// argument "ours" or "theirs", the socket is where that id is looked for.
func listen(ts *testscript.TestScript, args []string) (net.Listener, controlproto.SessionID) {
	session := controlproto.NewSessionID()
	path := session.SocketPath()
	switch strings.Join(args, "") {
	case "theirs":
		session, _ = controlproto.ParseSessionID("-" + session.String()[1:])
		path = fmt.Sprintf("/tmp/shell-online-%d/%s.sock", os.Geteuid(), session)
	case "":
		dir, err := os.MkdirTemp("/tmp", "gw") // the script's own directory has too long a name
		ts.Check(err)
		path = filepath.Join(dir, "s")
	}
	l, err := controlproto.Listen(path)
	ts.Check(err)
	ts.Defer(func() {
		l.Close()
		if len(args) == 0 {
			os.RemoveAll(filepath.Dir(path))
		}
	})
	ts.Setenv("HOST", path)
	ts.Setenv("SESSION", session.String())
	return l, session
}

// host [ours|theirs] starts a host that writes the file "journal".
func cmdHost(ts *testscript.TestScript, _ bool, args []string) {
	l, session := listen(ts, args)
	ts.Defer(serve(l, session, journal(ts.MkAbs("journal"))))
}

// oldhost starts a stand-in for shell.online 0.21.0. The file "journal" gets
// every line that it is sent.
func cmdOldHost(ts *testscript.TestScript, _ bool, args []string) {
	l, _ := listen(ts, args)
	j := journal(ts.MkAbs("journal"))
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			for buf := make([]byte, 4096); ; {
				n, err := conn.Read(buf)
				if err != nil {
					break
				}
				_ = j.note("%q", buf[:n])
				fmt.Fprintln(conn, oldReply(append(strings.Fields(string(buf[:n])), "", "")))
			}
			conn.Close()
		}
	}()
}

func oldReply(fields []string) string {
	switch fields[1] {
	case "grant":
		return `{"ok":true,"bearer":"from-the-legacy-verb"}`
	case "list":
		return `{"ok":true,"grants":[{"grant_id":"VT-WQXscYuj6_yrOR0Wvjw","label":"Agent","scopes":["observe"],` +
			`"created_at":"2026-09-21T16:13:20.5+02:00","expires_at":"2026-09-21T17:13:20+02:00","revoked":false,"live":true}]}`
	case "revoke":
		return `{"ok":true}`
	}
	return `{"ok":false,"error":"unknown mcp command"}`
}
