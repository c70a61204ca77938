package registry

import (
	"net/netip"
	"sync"
	"time"
)

// maxClients is the size of each of a limiter's two tables.
const maxClients = 1 << 14

// A limiter admits so many requests from a client in any minute.
//
// Its tables take turns, and it forgets a client that was silent for a whole
// turn. A flood of addresses shortens the turns, but gains little that way: each
// of them had its own allowance. To refuse when full would lock others out.
type limiter struct {
	perMinute int
	start     time.Time // times count from here, on the monotonic clock

	mu       sync.Mutex
	turned   time.Duration
	cur, old map[netip.Addr][]time.Duration // admitted requests, oldest first
}

// admit counts a request, or returns how long the client must wait.
func (l *limiter) admit(client netip.Addr) (wait time.Duration) {
	if client = client.Unmap(); client.Is6() {
		client = netip.PrefixFrom(client, 64).Masked().Addr() // one host has all of these
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.start)
	if l.cur == nil || len(l.cur) >= maxClients || now-l.turned >= time.Minute {
		l.old, l.cur, l.turned = l.cur, map[netip.Addr][]time.Duration{}, now
	}
	times, ok := l.cur[client]
	if !ok {
		times = l.old[client]
		delete(l.old, client)
	}
	for len(times) > 0 && now-times[0] >= time.Minute {
		times = times[1:]
	}
	if len(times) < l.perMinute {
		times = append(times, now)
	} else {
		wait = times[0] + time.Minute - now
	}
	l.cur[client] = times
	return wait
}
