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
)

// SocketPath returns the usual place for the session's socket. It ignores
// TMPDIR, which can differ between the host's shell and the client's.
func (s SessionID) SocketPath() string {
	return fmt.Sprintf("/tmp/grantwire-%d/%s.sock", os.Geteuid(), s.id)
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

// checkPeer refuses a Unix socket whose other end is another user's. Any other
// transport is for its listener or dialer to secure.
func checkPeer(conn net.Conn) error {
	if addr := conn.LocalAddr(); addr == nil || !strings.HasPrefix(addr.Network(), "unix") || maxSocketPath == 0 {
		return nil
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return fmt.Errorf("%w: cannot tell who is on a wrapped Unix socket; "+
			"give the wrapper a SyscallConn method", fs.ErrPermission)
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
