package grant

import (
	"fmt"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// Lifetime returns how long a grant of these scopes lasts when ttl is asked for:
//
//	scopes                     default  longest
//	observe                    1 h      12 h
//	control, controlInterrupt  15 min   1 h
//
// A [Book] also cuts it to what is left of the session.
func Lifetime(scopes controlproto.Scopes, ttl controlproto.TTL) (time.Duration, error) {
	var usual, longest time.Duration
	switch scopes {
	case controlproto.Observe:
		usual, longest = time.Hour, 12*time.Hour
	case controlproto.Control, controlproto.ControlInterrupt:
		usual, longest = 15*time.Minute, time.Hour
	default:
		return 0, fmt.Errorf("%w: want observe, control or controlInterrupt", controlproto.ErrBadScopes)
	}
	return limitTTL(ttl, usual, longest), nil
}

func limitTTL(ttl controlproto.TTL, usual, longest time.Duration) time.Duration {
	if ttl.Seconds() == 0 {
		return usual
	}
	// Compare in seconds, since the TTL may not fit a Duration.
	return time.Duration(min(ttl.Seconds(), int64(longest/time.Second))) * time.Second
}
