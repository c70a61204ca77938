//go:build linux || darwin

package terminal

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

// ErrStalled is an attached client that stopped reading.
var ErrStalled = errors.New("the client did not read its output")

// Attach shows conn the screen and then the raw output, and types what it sends
// as the owner's. It returns when conn is gone or stalls, the program is done or
// ctx ends. The caller then closes conn.
func (t *Terminal) Attach(ctx context.Context, conn net.Conn) error {
	ctx, drop := context.WithCancelCause(ctx)
	defer drop(nil)
	t.clientsMu.Lock()
	t.mu.Lock()
	screen := t.emulator.snapshot(t.emulator.text())
	t.mu.Unlock()
	t.clients[conn] = drop
	t.send(conn, screen.repaint())
	t.clientsMu.Unlock()
	defer func() {
		t.clientsMu.Lock()
		defer t.clientsMu.Unlock()
		delete(t.clients, conn)
	}()

	go t.TypeFrom(ctx, conn)
	// The end of its input does not say that a client has left. An empty write does.
	for probe := time.Tick(time.Second); ; {
		select {
		case <-probe:
			t.clientsMu.Lock()
			t.send(conn, nil)
			t.clientsMu.Unlock()
			continue
		case <-t.done:
		case <-ctx.Done():
		}
		if errors.Is(context.Cause(ctx), os.ErrDeadlineExceeded) {
			return ErrStalled
		}
		return nil
	}
}

// send drops a client that is gone or does not read. It needs clientsMu.
func (t *Terminal) send(conn net.Conn, p []byte) {
	drop := t.clients[conn]
	if drop == nil {
		return
	}
	_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := conn.Write(p); err != nil {
		drop(err)
		delete(t.clients, conn)
	}
}

// repaint returns what shows the screen on another terminal.
func (s Screen) repaint() []byte {
	rows := strings.ReplaceAll(s.Text, "\n", "\r\n")
	return fmt.Appendf(nil, "\x1b[H\x1b[2J%s\x1b[%d;%dH", rows, s.CursorRow, s.CursorCol)
}
