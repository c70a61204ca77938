// Package ratelog rate-limits a [slog.Logger]. Use it for lines that an
// unauthenticated client can cause, so that a flood cannot fill the disk.
package ratelog

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"
)

const linesPerMinute = 60

// Logger returns a logger that passes at most 60 lines a minute of each level to
// logger, or to [slog.Default] if that is nil. So a flood of warnings hides no
// error. The first line after a gap counts the dropped ones of its level, in the
// attribute "skipped". Loggers derived by With and WithGroup share the limit.
func Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(handler{cmp.Or(logger, slog.Default()).Handler(), &limiter{levels: map[slog.Level]window{}}})
}

type handler struct {
	slog.Handler
	limiter *limiter
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.limiter}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.limiter}
}

func (h handler) Handle(ctx context.Context, line slog.Record) error {
	skipped, ok := h.limiter.allow(line.Level)
	if !ok {
		return nil
	}
	if skipped > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("skipped", skipped))
	}
	return h.Handler.Handle(ctx, line)
}

type limiter struct {
	mu     sync.Mutex
	levels map[slog.Level]window
}

type window struct {
	start time.Time
	lines int // written or dropped
}

func (l *limiter) allow(level slog.Level) (skipped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.levels[level]
	if time.Since(w.start) >= time.Minute {
		w, skipped = window{start: time.Now()}, max(0, w.lines-linesPerMinute)
	}
	w.lines++
	l.levels[level] = w
	return skipped, w.lines <= linesPerMinute
}
