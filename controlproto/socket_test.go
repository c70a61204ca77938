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
	"testing/synctest"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/internal/osfile"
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
	dir, socket := must.Get(os.Stat(filepath.Dir(path))), must.Get(os.Stat(path))
	if dir.Mode().Perm() != 0o700 || socket.Mode().Perm() != 0o600 {
		t.Errorf("modes are %v and %v", dir.Mode(), socket.Mode())
	}
	must.Get(cp.NewClient(path).Grant(t.Context(), hostileGrant))
	for _, tail := range []string{"", "\n", "\n" + strings.Repeat("x", 1<<16), strings.Repeat(" ", 2048)} {
		ask(t, must.Get(net.Dial("unix", path)),
			fmt.Sprintf("mcp grant %s %s %d\n", "Agent control 86400"+tail, "observe", 900))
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

// The path is too long to be made absolute.
func TestRelativeSocketIsNotMadeAgainInAnotherDirectory(t *testing.T) {
	name := strings.Repeat("s", 100)
	first, second := filepath.Dir(socketPath(t)), t.TempDir()
	must.Succeed(t, os.Mkdir(first, 0o700))
	t.Chdir(first)
	l := must.Get(cp.Listen(name))
	defer l.Close()
	must.Succeed(t, os.Remove(name))
	t.Chdir(second)
	leaveStaleSocket(t, name)
	wantText(t, must.Err(l.Accept()), "working directory has changed")
	must.Succeed(t, must.Err(os.Lstat(name)))
}

func TestRemakingTheSocketFailsNoOtherAccept(t *testing.T) {
	path := socketPath(t)
	l := must.Get(cp.Listen(path))
	defer l.Close()
	accepted := make(chan error, 2)
	accept := func() {
		conn, err := l.Accept()
		if accepted <- err; err == nil {
			conn.Close()
		}
	}
	go accept()
	time.Sleep(20 * time.Millisecond) // so that it is waiting already
	must.Succeed(t, os.Remove(path))
	go accept()
	for dialled := 0; dialled < 2 && len(accepted) <= dialled; time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			dialled++
		}
	}
	must.Succeed(t, <-accepted)
	must.Succeed(t, <-accepted)
}

// The link stands for another host's socket that got the same inode number.
func TestSecondCloseRemovesNothing(t *testing.T) {
	path := socketPath(t)
	l := must.Get(cp.Listen(path))
	must.Succeed(t, errors.Join(os.Link(path, path+"-kept"), l.Close(), os.Rename(path+"-kept", path)))
	must.Be(t, l.Close(), net.ErrClosed)
	must.Succeed(t, must.Err(os.Lstat(path)))
}

func TestListenGivesUpOnALockedDirectory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := socketPath(t)
		must.Succeed(t, os.Mkdir(filepath.Dir(path), 0o700))
		dir := must.Get(os.Open(filepath.Dir(path)))
		defer dir.Close()
		must.Succeed(t, osfile.Lock(t.Context(), dir))
		must.Be(t, must.Err(cp.Listen(path)), context.DeadlineExceeded)
	})
}

// A wrappedSocket gives something else as its descriptor.
type wrappedSocket struct {
	net.Conn
	raw func() (syscall.RawConn, error)
}

func (w wrappedSocket) SyscallConn() (syscall.RawConn, error) { return w.raw() }

// A failed lookup leaves the user id 0, which must not pass for root.
func TestUnidentifiedPeerIsRefused(t *testing.T) {
	path := socketPath(t)
	serve(t, &cp.Server{}, must.Get(cp.Listen(path)))
	file := must.Get(os.Open(os.DevNull))
	defer file.Close()
	closed := must.Get(net.DialUnix("unix", nil, &net.UnixAddr{Name: path}))
	closed.Close()
	for want, raw := range map[error]func() (syscall.RawConn, error){
		errors.ErrUnsupported: func() (syscall.RawConn, error) { return nil, errors.ErrUnsupported },
		syscall.ENOTSOCK:      file.SyscallConn,
		net.ErrClosed:         closed.SyscallConn,
	} {
		c := cp.Client{Dial: func(context.Context) (net.Conn, error) {
			return wrappedSocket{must.Get(net.Dial("unix", path)), raw}, nil
		}}
		must.Be(t, c.Stop(t.Context()), want)
	}
}

func TestLongCustomVerbOverARealSocket(t *testing.T) {
	path, old := socketPath(t), socketPath(t)
	serve(t, &cp.Server{Verbs: []cp.Handler{echoVerb.Handle(repeat)}}, must.Get(cp.Listen(path)))
	serve(t, &cp.Server{}, must.Get(cp.Listen(old)))
	sent := note{Body: bytes.Repeat([]byte("\nstop"), 1<<20/5)}
	if got := must.Get(echoVerb.Call(t.Context(), cp.NewClient(path), sent)); !bytes.Equal(got.Body, sent.Body) {
		t.Errorf("%d bytes came back", len(got.Body))
	}
	_, refused := errors.AsType[*cp.HostError](must.Err(echoVerb.Call(t.Context(), cp.NewClient(old), sent)))
	if !refused {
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
