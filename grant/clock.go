package grant

import "time"

// An instant is a reading of two clocks, since neither is enough: the wall
// clock can be set back, and the monotonic one stops while the machine sleeps.
type instant struct {
	wall    time.Time
	running time.Duration
}

func systemClock() func() instant {
	start := time.Now()
	return func() instant {
		now := time.Now()
		return instant{now.Round(0), now.Sub(start)}
	}
}

func (i instant) add(d time.Duration) instant { return instant{i.wall.Add(d), i.running + d} }

// until returns the time left before end, on the clock that leaves less.
func (i instant) until(end instant) time.Duration {
	return min(end.wall.Sub(i.wall), end.running-i.running)
}
