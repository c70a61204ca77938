package terminal

import (
	"context"
	"maps"
	"net"
	"time"
)

// Attach shows conn the screen and then the raw output, and types what it sends.
// It returns when conn is gone, the program is done or ctx ends. The caller
// then closes conn.
func (t *Terminal) Attach(ctx context.Context, conn net.Conn) error {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	err := t.do(ctx, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_, _ = conn.Write(t.screen.snapshot().repaint()) // a failure shows again below
		t.viewers[conn] = drop
	})
	if err != nil {
		return err
	}
	go t.TypeFrom(ctx, conn)
	// The end of its input does not say that a viewer has left. An empty write does.
	for probe := time.Tick(time.Second); err == nil; {
		select {
		case <-probe:
			err = t.do(ctx, func() { t.show(nil) })
		case <-t.done:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// show drops a viewer that is gone or does not read.
func (t *Terminal) show(p []byte) {
	maps.DeleteFunc(t.viewers, func(conn net.Conn, drop context.CancelFunc) bool {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_, err := conn.Write(p)
		if err != nil {
			drop()
		}
		return err != nil
	})
	t.watched.Store(len(t.viewers) > 0)
}
