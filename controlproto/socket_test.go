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
)

// socketPath is short enough for macOS, which t.TempDir is not.
func socketPath(t *testing.T) string {
	dir := must(os.MkdirTemp("/tmp", "gw"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "private", "s")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func leaveStaleSocket(t *testing.T, path string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	l := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	l.SetUnlinkOnClose(false)
	l.Close()
}

func TestGrantOverARealSocket(t *testing.T) {
	b, path := newBook(), socketPath(t)
	wantErr(t, cp.NewClient(path).Stop(t.Context()), os.ErrNotExist)
	serve(t, &cp.Server{Grants: b, Decoder: cp.Decoder{LegacyGrant: true}}, must(cp.Listen(path)))
	if dir, socket := must(os.Stat(filepath.Dir(path))), must(os.Stat(path)); dir.Mode().Perm() != 0o700 || socket.Mode().Perm() != 0o600 {
		t.Errorf("modes are %v and %v", dir.Mode(), socket.Mode())
	}
	must(cp.NewClient(path).Grant(t.Context(), hostileGrant))
	for _, tail := range []string{"", "\n", "\n" + strings.Repeat("x", 1<<16), strings.Repeat(" ", 2048)} {
		ask(t, must(net.Dial("unix", path)), fmt.Sprintf("mcp grant %s %s %d\n", "Agent control 86400"+tail, "observe", 900))
	}
	// A client like nc reads to the end, and keeps its grant.
	conn := must(net.Dial("unix", path))
	defer conn.Close()
	must(io.WriteString(conn, "mcp grant nc control\n"))
	must(cp.DecodeReply(cp.VerbGrant, must(io.ReadAll(conn))))
	b.want(t, hostileMint, `mint "nc" control 0`)
}

func TestListenRefusesAnOpenDirectory(t *testing.T) {
	path := socketPath(t)
	dir := filepath.Dir(path)
	check(t, os.Mkdir(dir, 0o700))
	for _, mode := range []fs.FileMode{0o740, 0o720, 0o710, 0o704, 0o702, 0o701} {
		check(t, os.Chmod(dir, mode))
		wantErr(t, errOf(cp.Listen(path)), fs.ErrPermission)
	}
	check(t, os.Chmod(dir, 0o700)) //nolint:gosec // a directory
	check(t, os.Symlink(dir, dir+"-link"))
	wantErr(t, errOf(cp.Listen(dir+"-link/s")), fs.ErrPermission)
	wantText(t, errOf(cp.Listen(dir+"-link/s")), "it is a link")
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
				wantErr(t, err, fs.ErrExist)
			}
		})
	}
	if hosts.Wait(); len(winners) != 1 {
		t.Fatalf("%d hosts got the socket", len(winners))
	}
	(<-winners).Close()

	check(t, os.WriteFile(path, []byte("notes"), 0o600))
	wantErr(t, errOf(cp.Listen(path)), fs.ErrExist)
	if string(must(os.ReadFile(path))) != "notes" {
		t.Error("the file was changed")
	}
	wantErr(t, errOf(cp.Listen(path+"/s")), syscall.ENOTDIR)
}

func TestRemovedSocketIsMadeAgain(t *testing.T) {
	b, path := newBook(), socketPath(t)
	serve(t, &cp.Server{Grants: b}, must(cp.Listen(path)))
	for _, remove := range []string{path, filepath.Dir(path)} {
		check(t, os.Rename(remove, remove+"-removed"))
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
	old := must(cp.Listen(path))
	check(t, os.Remove(path))
	serve(t, &cp.Server{}, must(cp.Listen(path)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wantErr(t, (&cp.Server{Session: cp.NewSessionID(), Grants: b}).Serve(ctx, old), fs.ErrExist)
	b.want(t, "revoke-all")
	_, _, err := cp.NewClient(path).Ping(t.Context())
	check(t, err)
}

func TestListenerOutlastsIdlenessAndAChangeOfDirectory(t *testing.T) {
	path := socketPath(t)
	t.Chdir(filepath.Dir(filepath.Dir(path)))
	l := must(cp.Listen("private/s"))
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
	check(t, os.Link(path, path+"-old"))
	time.Sleep(50 * time.Millisecond) // so that it is waiting already
	check(t, os.Remove(path))
	for errOf(os.Lstat(path)) != nil {
		select {
		case err := <-accepted:
			t.Fatal(err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	must(net.Dial("unix", path)).Close()
	check(t, <-accepted)
	wantErr(t, errOf(net.Dial("unix", path+"-old")), syscall.ECONNREFUSED)
	check(t, l.Close())
	wantErr(t, errOf(os.Lstat(path)), fs.ErrNotExist)
	wantErr(t, <-accepted, net.ErrClosed)
}

func TestLongCustomVerbOverARealSocket(t *testing.T) {
	path, old := socketPath(t), socketPath(t)
	serve(t, &cp.Server{Verbs: []cp.Handler{echoVerb.Handle(repeat)}}, must(cp.Listen(path)))
	serve(t, &cp.Server{}, must(cp.Listen(old)))
	sent := note{Body: bytes.Repeat([]byte("\nstop"), 1<<20/5)}
	if got := must(echoVerb.Call(t.Context(), cp.NewClient(path), sent)); !bytes.Equal(got.Body, sent.Body) {
		t.Errorf("%d bytes came back", len(got.Body))
	}
	if _, refused := errors.AsType[*cp.HostError](errOf(echoVerb.Call(t.Context(), cp.NewClient(old), sent))); !refused {
		t.Error("a host without the verb gave no refusal")
	}
}

func TestSocketNames(t *testing.T) {
	t.Chdir(filepath.Dir(filepath.Dir(socketPath(t))))
	wantErr(t, errOf(cp.Listen("")), cp.ErrMalformed)
	wantErr(t, errOf(cp.Listen("\x00s")), cp.ErrMalformed)
	wantErr(t, errOf(cp.Listen(strings.Repeat("s", 108))), cp.ErrTooLarge)
	wantErr(t, cp.NewClient(strings.Repeat("s", 108)).Stop(t.Context()), cp.ErrTooLarge)
	for _, name := range []string{"@s", strings.Repeat("s", 103)} {
		l := must(cp.Listen(name))
		must(os.Stat(name))
		must(cp.NewClient(name).Dial(t.Context())).Close()
		l.Close()
	}
	id := cp.NewSessionID()
	if got, want := id.SocketPath(), fmt.Sprintf("/tmp/grantwire-%d/%s.sock", os.Geteuid(), id); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
