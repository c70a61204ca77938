package terminal

import (
	"context"
	"io"
	"time"
)

// Type writes p to the program's input, unmixed with any other writer's. After
// an error any part of it may have gone in.
func (t *Terminal) Type(ctx context.Context, p []byte) error {
	select {
	case t.typing <- struct{}{}:
		defer func() { <-t.typing }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.pty.SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	cut := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cut)
		_ = t.pty.SetWriteDeadline(time.Unix(1, 0))
	})
	_, err := t.pty.Write(p)
	if !stop() {
		<-cut // or it could hit the next writer
	}
	return err
}

// TypeFrom types what r gives, until either fails or ctx ends.
func (t *Terminal) TypeFrom(ctx context.Context, r io.Reader) {
	for buf := make([]byte, 4096); ; {
		if n, err := r.Read(buf); t.Type(ctx, buf[:n]) != nil || err != nil {
			return
		}
	}
}

// answer types the emulator's replies to the program's queries.
func (t *Terminal) answer(replies <-chan []byte) {
	for {
		select {
		case reply := <-replies:
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			_ = t.Type(ctx, reply)
			cancel()
		case <-t.done:
			return
		}
	}
}
