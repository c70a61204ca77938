//go:build linux || darwin

package host

import (
	"context"
	"time"
)

// grace is how long each step of an ending may take.
const grace = 3 * time.Second

// inBackground starts work, and returns what cancels it and waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(grace):
		}
	}
}
