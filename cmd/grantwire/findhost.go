package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

// findHost returns a client for HOST, and touches nothing until it is used. What is
// spelled like a session id is one, of ours or else of shell.online's, so no
// file in the working directory can stand in for a session. All else is a path.
func findHost(host string) (controlproto.Client, error) {
	if host == "" {
		return controlproto.Client{}, cli.Usagef("HOST is empty; want a socket's path or a session id")
	}
	if isURL(host) {
		return controlproto.Client{}, cli.Usagef("HOST: want a socket's path or a session id; " +
			"a URL serves only pending, approve, deny, review and audit")
	}
	paths := []string{host}
	if id, err := controlproto.ParseSessionID(host); err == nil {
		paths = []string{id.SocketPath(), fmt.Sprintf("/tmp/shell-online-%d/%s.sock", os.Geteuid(), id)}
	}
	return controlproto.Client{Dial: func(ctx context.Context) (conn net.Conn, err error) {
		for _, path := range paths {
			conn, err = controlproto.NewClient(path).Dial(ctx)
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
				return conn, err
			}
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		return nil, fmt.Errorf("no host is listening at %s: %w", strings.Join(paths, " or "), err)
	}}, nil
}

func isURL(host string) bool { return strings.Contains(host, "://") }
