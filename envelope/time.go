package envelope

import (
	"fmt"
	"time"
)

// MaxSkew is the furthest that a fresh envelope's time can be from the
// verifier's clock, either way.
const MaxSkew Seconds = 300

// UnixTime is whole seconds since 1970. It is not a [time.Time] because a peer
// can send one so large that the difference overflows a [time.Duration].
type UnixTime int64

// Seconds is a distance between two UnixTimes.
type Seconds uint64

// Sub returns how far t is after u, or 0 if it is not. It cannot overflow.
func (t UnixTime) Sub(u UnixTime) Seconds {
	if t <= u {
		return 0
	}
	return Seconds(t) - Seconds(u) //nolint:gosec // exact modulo 2^64, and the result fits
}

func readClock(now func() time.Time) UnixTime {
	if now == nil {
		now = time.Now
	}
	return UnixTime(now().Unix())
}

func checkFresh(t, now UnixTime, past, future Seconds) error {
	if age := now.Sub(t); age > past {
		return fmt.Errorf("%w: the envelope is too old: %d s, and the limit is %d s; "+
			"sign it again, or check the clocks", ErrStale, age, past)
	}
	lead := t.Sub(now)
	if lead <= future {
		return nil
	}
	const day = 24 * 60 * 60
	hint := "check the clocks"
	if asSeconds := t / 1000; asSeconds.Sub(now) < day && now.Sub(asSeconds) < day {
		hint = "its time looks like milliseconds, and must be seconds"
	}
	return fmt.Errorf("%w: the envelope is in the future: by %d s, and the limit is %d s; %s",
		ErrStale, lead, future, hint)
}
