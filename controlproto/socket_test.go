//go:build linux || darwin

package controlproto_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// socketPath is short enough for macOS, which t.TempDir is not.
func socketPath(t *testing.T) string {
	dir := must.Get(os.MkdirTemp("/tmp", "gw"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "private", "s")
}

func leaveStaleSocket(t *testing.T, path string) {
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	l := must.Get(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	l.SetUnlinkOnClose(false)
	l.Close()
}

func TestGrantOverARealSocket(t *testing.T) {
	b, path := newBook(), socketPath(t)
	must.Be(t, cp.NewClient(path).Stop(t.Context()), os.ErrNotExist)
	serve(t, &cp.Server{Grants: b, Decoder: cp.Decoder{LegacyGrant: true}}, must.Get(cp.Listen(path)))
	if dir, socket := must.Get(os.Stat(filepath.Dir(path))), must.Get(os.Stat(path)); dir.Mode().Perm() != 0o700 || socket.Mode().Perm() != 0o600 {
		t.Errorf("modes are %v and %v", dir.Mode(), socket.Mode())
	}
	must.Get(cp.NewClient(path).Grant(t.Context(), hostileGrant))
	for _, tail := range []string{"", "\n", "\n" + strings.Repeat("x", 1<<16), strings.Repeat(" ", 2048)} {
		ask(t, must.Get(net.Dial("unix", path)), fmt.Sprintf("mcp grant %s %s %d\n", "Agent control 86400"+tail, "observe", 900))
	}
	// A client like nc reads to the end, and keeps its grant.
	conn := must.Get(net.Dial("unix", path))
	defer conn.Close()
	must.Get(io.WriteString(conn, "mcp grant nc control\n"))
	must.Get(cp.DecodeReply(cp.VerbGrant, must.Get(io.ReadAll(conn))))
	b.want(t, hostileMint, `mint "nc" control 0`)
}

func TestListenRefusesAnOpenDirectory(t *testing.T) {
	path := socketPath(t)
	dir := filepath.Dir(path)
	must.Succeed(t, os.Mkdir(dir, 0o700))
	for _, mode := range []fs.FileMode{0o740, 0o720, 0o710, 0o704, 0o702, 0o701} {
		must.Succeed(t, os.Chmod(dir, mode))
		must.Be(t, must.Err(cp.Listen(path)), fs.ErrPermission)
	}
	must.Succeed(t, os.Chmod(dir, 0o700)) //nolint:gosec // a directory
	must.Succeed(t, os.Symlink(dir, dir+"-link"))
	must.Be(t, must.Err(cp.Listen(dir+"-link/s")), fs.ErrPermission)
	wantText(t, must.Err(cp.Listen(dir+"-link/s")), "it is a link")
}

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	path := socketPath(t)
	leaveStaleSocket(t, path)
	var hosts sync.WaitGroup
	winners := make(chan net.Listener, 16)
	for range cap(winners) {
		hosts.Go(func() {
			if l, err := cp.Listen(path); err == nil {
				winners <- l
			} else {
				must.Be(t, err, fs.ErrExist)
			}
		})
	}
	if hosts.Wait(); len(winners) != 1 {
		t.Fatalf("%d hosts got the socket", len(winners))
	}
	(<-winners).Close()

	must.Succeed(t, os.WriteFile(path, []byte("notes"), 0o600))
	must.Be(t, must.Err(cp.Listen(path)), fs.ErrExist)
	if string(must.Get(os.ReadFile(path))) != "notes" {
		t.Error("the file was changed")
	}
	must.Be(t, must.Err(cp.Listen(path+"/s")), syscall.ENOTDIR)
}

func TestRemovedSocketIsMadeAgain(t *testing.T) {
	b, path := newBook(), socketPath(t)
	serve(t, &cp.Server{Grants: b}, must.Get(cp.Listen(path)))
	for _, remove := range []string{path, filepath.Dir(path)} {
		must.Succeed(t, os.Rename(remove, remove+"-removed"))
		for start := time.Now(); cp.NewClient(path).RevokeAll(t.Context()) != nil; time.Sleep(10 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("the socket did not come back")
			}
		}
		b.want(t, "revoke-all")
	}
}

func TestHostThatLosesItsPathRevokesAndLeavesTheNewSocket(t *testing.T) {
	b, path := newBook(), socketPath(t)
	old := must.Get(cp.Listen(path))
	must.Succeed(t, os.Remove(path))
	serve(t, &cp.Server{}, must.Get(cp.Listen(path)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must.Be(t, (&cp.Server{Session: cp.NewSessionID(), Grants: b}).Serve(ctx, old), fs.ErrExist)
	b.want(t, "revoke-all")
	_, _, err := cp.NewClient(path).Ping(t.Context())
	must.Succeed(t, err)
}

func TestListenerOutlastsIdlenessAndAChangeOfDirectory(t *testing.T) {
	path := socketPath(t)
	t.Chdir(filepath.Dir(filepath.Dir(path)))
	l := must.Get(cp.Listen("private/s"))
	t.Chdir("/")
	accepted := make(chan error)
	go func() {
		for {
			conn, err := l.Accept()
			if accepted <- err; err != nil {
				return
			}
			conn.Close()
		}
	}()
	must.Succeed(t, os.Link(path, path+"-old"))
	time.Sleep(50 * time.Millisecond) // so that it is waiting already
	must.Succeed(t, os.Remove(path))
	for must.Err(os.Lstat(path)) != nil {
		select {
		case err := <-accepted:
			t.Fatal(err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	must.Get(net.Dial("unix", path)).Close()
	must.Succeed(t, <-accepted)
	must.Be(t, must.Err(net.Dial("unix", path+"-old")), syscall.ECONNREFUSED)
	must.Succeed(t, l.Close())
	must.Be(t, must.Err(os.Lstat(path)), fs.ErrNotExist)
	must.Be(t, <-accepted, net.ErrClosed)
}

func TestLongCustomVerbOverARealSocket(t *testing.T) {
	path, old := socketPath(t), socketPath(t)
	serve(t, &cp.Server{Verbs: []cp.Handler{echoVerb.Handle(repeat)}}, must.Get(cp.Listen(path)))
	serve(t, &cp.Server{}, must.Get(cp.Listen(old)))
	sent := note{Body: bytes.Repeat([]byte("\nstop"), 1<<20/5)}
	if got := must.Get(echoVerb.Call(t.Context(), cp.NewClient(path), sent)); !bytes.Equal(got.Body, sent.Body) {
		t.Errorf("%d bytes came back", len(got.Body))
	}
	if _, refused := errors.AsType[*cp.HostError](must.Err(echoVerb.Call(t.Context(), cp.NewClient(old), sent))); !refused {
		t.Error("a host without the verb gave no refusal")
	}
}

func TestSocketNames(t *testing.T) {
	t.Chdir(filepath.Dir(filepath.Dir(socketPath(t))))
	must.Be(t, must.Err(cp.Listen("")), cp.ErrMalformed)
	must.Be(t, must.Err(cp.Listen("\x00s")), cp.ErrMalformed)
	must.Be(t, must.Err(cp.Listen(strings.Repeat("s", 108))), cp.ErrTooLarge)
	must.Be(t, cp.NewClient(strings.Repeat("s", 108)).Stop(t.Context()), cp.ErrTooLarge)
	for _, name := range []string{"@s", strings.Repeat("s", 103)} {
		l := must.Get(cp.Listen(name))
		must.Get(os.Stat(name))
		must.Get(cp.NewClient(name).Dial(t.Context())).Close()
		l.Close()
	}
	id := cp.NewSessionID()
	if got, want := id.SocketPath(), fmt.Sprintf("/tmp/grantwire-%d/%s.sock", os.Geteuid(), id); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
