package controlproto

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/grantwire/grantwire/internal/osfile"
)

// SocketPath returns the usual place for the session's socket. It ignores
// TMPDIR, which can differ between the host's shell and the client's.
func (s SessionID) SocketPath() string {
	return fmt.Sprintf("/tmp/grantwire-%d/%s.sock", os.Geteuid(), s.id)
}

// Listen makes a Unix socket that only this user can reach, on Linux and macOS.
// Its directory is created if need be, and must be this user's, with mode 0700,
// so the socket is private from its first moment. A dead host's socket is
// replaced; a live one, or any other file, never is.
func Listen(path string) (net.Listener, error) {
	path, err := socketName(path)
	if err != nil {
		return nil, err
	}
	dir, err := openPrivateDir(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("socket directory %q: %w", filepath.Dir(path), err)
	}
	defer dir.Close()
	// Unlocked, two hosts could both find the socket dead, and the slower one
	// remove the other's new socket.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := osfile.Lock(ctx, dir); err != nil {
		return nil, fmt.Errorf("locking the socket directory: %w", err)
	}
	if err := removeDeadSocket(ctx, path); err != nil {
		return nil, fmt.Errorf("socket %q: %w", path, err)
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		l.Close()
		return nil, err
	}
	return ownerListener{l}, nil
}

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

func removeDeadSocket(ctx context.Context, path string) error {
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

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	path, err := socketName(path)
	if err != nil {
		return nil, err
	}
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		// Linux does not wait when the host's backlog is full.
		if !errors.Is(err, syscall.EAGAIN) {
			return conn, err
		}
		time.Sleep(acceptRetry)
	}
}

func socketName(path string) (string, error) {
	if maxSocketPath == 0 {
		return "", fmt.Errorf("%w: a socket's owner can be checked on Linux and macOS only; "+
			"bring your own listener or dialer", errors.ErrUnsupported)
	}
	// An empty name, a NUL or a leading @ would make an abstract socket, which
	// no directory protects.
	if path == "" || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("%w: the socket path is empty or has a NUL", ErrMalformed)
	}
	if path = filepath.Clean(path); path[0] == '@' {
		path = "./" + path
	}
	if len(path) > maxSocketPath {
		return "", fmt.Errorf("%w: the socket path is %d bytes and this system allows %d; use a shorter one",
			ErrTooLarge, len(path), maxSocketPath)
	}
	return path, nil
}

// ownerListener drops other users, such as root, whom no mode keeps out.
type ownerListener struct{ net.Listener }

func (l ownerListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || checkPeer(conn) == nil {
			return conn, err
		}
		conn.Close()
	}
}

// checkPeer refuses a Unix socket whose other end is another user's. Any other
// transport is for its listener or dialer to secure.
func checkPeer(conn net.Conn) error {
	if addr := conn.LocalAddr(); addr == nil || !strings.HasPrefix(addr.Network(), "unix") || maxSocketPath == 0 {
		return nil
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return fmt.Errorf("%w: cannot tell who is on a wrapped Unix socket; give the wrapper a SyscallConn method", fs.ErrPermission)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var uid uint32
	var uidErr error
	err = raw.Control(func(fd uintptr) { uid, uidErr = peerUID(int(fd)) })
	if err := errors.Join(err, uidErr); err != nil {
		return fmt.Errorf("checking who is on the socket: %w", err)
	}
	if int64(uid) != int64(os.Geteuid()) {
		return fmt.Errorf("%w: the other end of the socket is user %d, and this is user %d",
			fs.ErrPermission, uid, os.Geteuid())
	}
	return nil
}
