package controlproto

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/grantwire/grantwire/internal/osfile"
)

// socketCheck is how often an idle listener looks for its socket file.
const socketCheck = 200 * time.Millisecond

// Listen makes a Unix socket that only this user can reach, on Linux and macOS.
// Its directory is created if need be, and must be this user's, with mode 0700,
// so the socket is private from its first moment. A stale socket is replaced; a
// live one, or any other file, never is.
//
// If the socket's file is removed, Accept makes it again. If that is not possible
// Accept fails, because nobody could reach the host to revoke a grant.
func Listen(path string) (net.Listener, error) {
	name, err := socketName(path)
	if err != nil {
		return nil, err
	}
	l := &listener{name: name}
	if l.path, err = filepath.Abs(name); err != nil {
		return nil, err
	}
	if len(l.path) <= maxSocketPath {
		l.name = l.path
	}
	if err := l.bind(); err != nil {
		return nil, err
	}
	return l, nil
}

type listener struct {
	path string // absolute, since the working directory can change
	name string // the same, or relative if that is too long for a socket

	mu     sync.Mutex
	socket *net.UnixListener
	file   fs.FileInfo
	closed bool
}

func (l *listener) bind() error {
	// A relative name could by now lead to a directory that nobody has checked.
	if path, _ := filepath.Abs(l.name); path != l.path {
		return errors.New("the working directory has changed, " +
			"and the socket's absolute path is too long; use a shorter one")
	}
	dir, err := openPrivateDir(filepath.Dir(l.path))
	if err != nil {
		return fmt.Errorf("socket directory %q: %w", filepath.Dir(l.path), err)
	}
	defer dir.Close()
	// Without the lock two hosts could both find the socket stale, and the slower
	// one remove the other's new socket.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := osfile.Lock(ctx, dir); err != nil {
		return fmt.Errorf("locking the socket directory: %w", err)
	}
	if err := removeStaleSocket(ctx, l.name); err != nil {
		return fmt.Errorf("socket %q: %w", l.name, err)
	}
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.name})
	if err != nil {
		return err
	}
	file, err := os.Lstat(l.path)
	if err = errors.Join(err, os.Chmod(l.name, 0o600)); err != nil {
		socket.Close()
		return err
	}
	socket.SetUnlinkOnClose(false) // by then the file may be another host's
	if l.socket != nil {
		l.socket.Close()
	}
	l.socket, l.file = socket, file
	return nil
}

func (l *listener) ownsFile() bool {
	file, err := os.Lstat(l.path)
	return err == nil && os.SameFile(file, l.file)
}

// current returns the socket that the file leads to.
func (l *listener) current() (*net.UnixListener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, net.ErrClosed
	}
	if !l.ownsFile() {
		if err := l.bind(); err != nil {
			return nil, fmt.Errorf("the control socket was removed, and cannot be made again: %w", err)
		}
	}
	return l.socket, l.socket.SetDeadline(time.Now().Add(socketCheck))
}

// Accept drops other users, such as root, whom no file mode keeps out.
func (l *listener) Accept() (net.Conn, error) {
	for {
		socket, err := l.current()
		if err != nil {
			return nil, err
		}
		conn, err := socket.Accept()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, net.ErrClosed):
		case err != nil || checkPeer(conn) == nil:
			return conn, err
		default:
			conn.Close()
		}
	}
}

func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.closed && l.ownsFile() {
		err = os.Remove(l.path)
	}
	l.closed = true
	return errors.Join(err, l.socket.Close())
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Name: l.name, Net: "unix"} }

func openPrivateDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%w: it is a link, which its owner could point elsewhere", fs.ErrPermission)
	}
	if err := osfile.CheckOwned(info, 0o077); err != nil {
		return nil, err
	}
	return os.Open(path)
}

func removeStaleSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%w, and is not a socket", fs.ErrExist)
	}
	conn, err := dialSocket(ctx, path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err == nil {
		conn.Close()
	}
	return fmt.Errorf("%w, and a host is listening on it", fs.ErrExist)
}
