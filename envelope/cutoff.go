package envelope

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	maxGap    = 3600 // seconds
	keptTimes = 60
)

// A cutoff is the time before which a store refuses envelopes, and so may drop
// their records. It never goes back.
//
// It follows the records, not the clock: it stays one second past the newest
// record that has expired. So a clock that jumps ahead expires every record, but
// once the clock is corrected, new envelopes are still after the cutoff.
//
// The records made under the wrong date must not take it there either. So it
// crosses a gap of over maxGap only once more than keptTimes seconds after the gap
// have expired records, or the room is needed.
type cutoff struct {
	value atomic.Int64

	// The last arguments of expire and track, which mostly repeat.
	lastNow, lastForced, lastTracked atomic.Int64

	mu    sync.Mutex
	times map[UnixTime]bool // of the records that it has not passed
}

func newCutoff() *cutoff { return &cutoff{times: map[UnixTime]bool{}} }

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
	if !c.times[t] { // a restored record may have expired already
		c.times[t] = true
		c.lastNow.Store(0)
		c.lastForced.Store(0)
	}
	c.lastTracked.Store(int64(t))
}

// expire moves the cutoff past the records that are too old at now.
func (c *cutoff) expire(now UnixTime, needRoom bool) {
	last := &c.lastNow
	if needRoom {
		last = &c.lastForced
	}
	if last.Load() == int64(now) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	expired := slices.DeleteFunc(slices.Collect(maps.Keys(c.times)),
		func(t UnixTime) bool { return now.Sub(t) <= MaxSkew })
	slices.Sort(expired)
	for i, t := range expired {
		if at := c.get(); at > 0 && t.Sub(at) > maxGap && len(expired)-i <= keptTimes && !needRoom {
			break
		}
		c.value.Store(int64(max(c.get(), t+1)))
		delete(c.times, t)
	}
	last.Store(int64(now))
}
