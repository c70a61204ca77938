//go:build linux || darwin

package host

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
	"github.com/grantwire/grantwire/internal/cli"
)

// attach serves one client, and tells it if it is dropped for not reading.
func attach(ctx context.Context, t *terminal.Terminal, accept func() (net.Conn, error)) error {
	conn, err := accept()
	if err != nil {
		return err
	}
	// The buffer is full by then, so half of it is held back for the notice.
	const buffer = 64 << 10
	socket := conn.(interface{ SetWriteBuffer(int) error })
	_ = socket.SetWriteBuffer(buffer) // after a failure the writes fail too
	if err = t.Attach(ctx, conn); errors.Is(err, terminal.ErrStalled) {
		_ = socket.SetWriteBuffer(2 * buffer)
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, cli.DroppedNotice)
	}
	return err
}

// afterLastRead returns a channel that is closed once the program has exited,
// and the live grants have read its last output or have stopped reading.
func afterLastRead(ctx context.Context, t *terminal.Terminal) <-chan struct{} {
	const maxLinger = 30 * time.Second
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		<-t.Done()
		exited, lastRead := time.Now(), time.Now()
		for unread := t.Unread(); unread > 0 && ctx.Err() == nil; {
			if time.Since(lastRead) >= grace || time.Since(exited) >= maxLinger {
				return
			}
			time.Sleep(10 * time.Millisecond)
			before := unread
			if unread = t.Unread(); unread < before {
				lastRead = time.Now()
			}
		}
	}()
	return finished
}
