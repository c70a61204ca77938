package grant

import "time"

// century stands for "never", and keeps sums of durations in range.
const century = 100 * 365 * 24 * time.Hour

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

// earlier returns the earlier reading of each clock.
func (i instant) earlier(other instant) instant {
	if other.wall.Before(i.wall) {
		i.wall = other.wall
	}
	return instant{i.wall, min(i.running, other.running)}
}
