package envelope

import (
	"sync"
	"sync/atomic"
)

// A cutoff is the time before which a store refuses envelopes, and so may drop
// their records. It never goes back.
//
// It follows the records, not the clock: it stays one second past the newest
// record that has expired. So a clock that jumps ahead expires every record, but
// once the clock is corrected, new envelopes are still after the cutoff.
type cutoff struct {
	value atomic.Int64

	// The last arguments of expire and track, which mostly repeat.
	lastNow, lastTracked atomic.Int64

	mu    sync.Mutex
	times map[UnixTime]bool // of the records that have not expired
}

func newCutoff() *cutoff { return &cutoff{times: map[UnixTime]bool{0: true}} } // as if 0 was last tracked

func (c *cutoff) get() UnixTime { return UnixTime(c.value.Load()) }

func (c *cutoff) raise(to UnixTime) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value.Store(int64(max(c.get(), to)))
}

// track notes that there is a record of time t.
func (c *cutoff) track(t UnixTime) {
	if c.lastTracked.Load() == int64(t) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times[t] = true
	c.lastNow.Store(0) // a restored record may have expired already
	c.lastTracked.Store(int64(t))
}

// expire moves the cutoff past the records that are too old at now.
func (c *cutoff) expire(now UnixTime) {
	if c.lastNow.Load() == int64(now) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for t := range c.times {
		if now.Sub(t) > MaxSkew {
			c.value.Store(int64(max(c.get(), t+1)))
			delete(c.times, t)
		}
	}
	c.lastNow.Store(int64(now))
}
