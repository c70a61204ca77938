package mcpguard

import (
	"sync/atomic"
	"time"
)

const (
	// ioTimeout is how long a client gets to send a body or take a message, and a
	// check to answer.
	ioTimeout = 10 * time.Second

	// Proxies and Node's fetch give up on a response that stays silent.
	keepAliveInterval = 30 * time.Second
)

// A requestClock times a request on the ticks of its grant's watcher. Few requests ever
// last that long, and timers of their own would add a tenth to the cost of a small call.
type requestClock struct {
	keepAlive     chan struct{} // has a value when the client should get a sign of life; nil if it takes none
	lastKeepAlive time.Time
	ioBegan       atomic.Pointer[time.Time] // set while the client is being read or written
}

func (c *requestClock) start(streams bool) {
	if c.lastKeepAlive = time.Now(); streams {
		c.keepAlive = make(chan struct{}, 1)
	}
}

// tickClocks ends the requests of clients that are too slow, and keeps the others alive.
func (h *holder) tickClocks() {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.requests {
		// A body gets one more second once its request has ended.
		if began := r.clock.ioBegan.Load(); began != nil && now.Sub(*began) >= ioTimeout-time.Second {
			r.cancel(errHungUp)
		}
		if now.Sub(r.clock.lastKeepAlive) >= keepAliveInterval {
			r.clock.lastKeepAlive = now
			signal(r.clock.keepAlive)
		}
	}
}
