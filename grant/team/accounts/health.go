package accounts

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// healthChecks is how many writes a second /healthz may cause, since anyone can
// call it. Past that it repeats the last result.
const healthChecks = 10

type health struct {
	limiter *rate.Limiter
	last    atomic.Pointer[error]
}

func (h *health) check(ctx context.Context, store Store) error {
	if last := h.last.Load(); !h.limiter.Allow() && last != nil {
		return *last
	}
	// A caller who hangs up must not make the next one's check fail.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pollTimeout)
	defer cancel()
	err := store.Ping(ctx)
	h.last.Store(&err)
	return err
}
