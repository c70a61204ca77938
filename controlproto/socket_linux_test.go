package controlproto_test

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

const nobody = 65534

// asNobody runs do on a thread of another user, which then ends. That user
// keeps root's access to files, so that only peer credentials can stop it.
func asNobody[T any](t *testing.T, do func() (T, error)) (value T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("changing users needs root")
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		var err error
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, nobody, 0); errno != 0 {
			err = errno
		} else if err = unix.Setfsuid(0); err == nil {
			value, err = do()
		}
		done <- err
	}()
	must.Succeed(t, <-done)
	return value
}

func TestClientSendsNothingToAnotherUser(t *testing.T) {
	path := filepath.Dir(socketPath(t))
	l := asNobody(t, func() (net.Listener, error) { return net.Listen("unix", path) })
	defer l.Close()
	ownDialer := cp.Client{Dial: func(context.Context) (net.Conn, error) { return net.Dial("unix", path) }}
	wrapping := cp.Client{Dial: func(ctx context.Context) (net.Conn, error) {
		return struct{ net.Conn }{must.Get(ownDialer.Dial(ctx))}, nil
	}}
	for _, c := range []cp.Client{cp.NewClient(path), ownDialer, wrapping} {
		must.Be(t, must.Err(c.Rotate(t.Context(), must.Get(cp.ParsePassword("hunter2")))), fs.ErrPermission)
		if got := must.Get(io.ReadAll(must.Get(l.Accept()))); len(got) != 0 {
			t.Errorf("the other user read %q", got)
		}
	}
}

func TestHostHearsNothingFromAnotherUser(t *testing.T) {
	path := socketPath(t)
	serve(t, &cp.Server{}, must.Get(cp.Listen(path)))
	conn := asNobody(t, func() (net.Conn, error) { return net.Dial("unix", path) })
	if got := must.Get(io.ReadAll(conn)); len(got) != 0 {
		t.Errorf("the other user read %q", got)
	}

	// A host with its own listener is covered by Read.
	l := must.Get(net.Listen("unix", path+"2"))
	defer l.Close()
	must.Get(io.WriteString(asNobody(t, func() (net.Conn, error) { return net.Dial("unix", path+"2") }), "stop\n"))
	must.Be(t, must.Err(cp.Decoder{}.Read(must.Get(l.Accept()))), fs.ErrPermission)

	must.Succeed(t, os.Chown(filepath.Dir(path), nobody, nobody))
	must.Be(t, must.Err(cp.Listen(path+"3")), fs.ErrPermission)
}

func TestBearerLeftUnreadIsRevoked(t *testing.T) {
	b, path := newBook(), socketPath(t)
	serve(t, &cp.Server{Grants: b, Logger: quiet}, must.Get(cp.Listen(path)))
	conn := must.Get(net.Dial("unix", path))
	must.Get(conn.Write(must.Get(must.Get(cp.NewGrant(hostileGrant)).Encode())))
	must.Get(conn.Read(make([]byte, 1))) // so the host's write has succeeded
	conn.Close()
	b.want(t, hostileMint, revoked)
}

func TestClientWaitsOutAFullBacklog(t *testing.T) {
	path := filepath.Dir(socketPath(t))
	fd := must.Get(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	defer unix.Close(fd)
	must.Succeed(t, unix.Bind(fd, &unix.SockaddrUnix{Name: path}))
	must.Succeed(t, unix.Listen(fd, 0))
	defer must.Get(net.Dial("unix", path)).Close()
	synctest.Test(t, func(t *testing.T) { // whose clock moves only while the client pauses
		must.Be(t, cp.NewClient(path).Stop(t.Context()), context.DeadlineExceeded)
	})
}
