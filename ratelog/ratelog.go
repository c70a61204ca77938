// Package ratelog limits the log lines that anyone can cause: a log that fills the
// disk would keep owners from withdrawing.
package ratelog

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"
)

const linesAMinute = 60

// Logger passes on 60 lines a minute. Each counts those skipped before it.
func Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(&handler{Handler: cmp.Or(logger, slog.Default()).Handler()})
}

// Its users never call With, which would shed the limit.
type handler struct {
	slog.Handler

	mu               sync.Mutex
	since            time.Time
	written, skipped int
}

func (h *handler) Handle(ctx context.Context, line slog.Record) error {
	skipped, ok := h.admit(line.Time)
	if !ok {
		return nil
	}
	if skipped > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("skipped", skipped))
	}
	return h.Handler.Handle(ctx, line)
}

func (h *handler) admit(now time.Time) (skipped int, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.since) >= time.Minute {
		h.since, h.written = now, 0
	}
	if h.written == linesAMinute {
		h.skipped++
		return 0, false
	}
	h.written++
	skipped, h.skipped = h.skipped, 0
	return skipped, true
}
