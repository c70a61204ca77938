package registry

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxClients is the size of each of a limiter's two tables.
const maxClients = 1 << 14

// A limiter holds the rate limits of recent clients.
//
// It starts a new table each minute, and forgets a client that is in neither of
// the last two: its buckets have refilled. A flood of addresses rotates the tables
// sooner, and gains little, since each had its own limit. To refuse new clients
// when full would lock them out.
type limiter struct {
	perMinute int

	mu       sync.Mutex
	rotated  time.Time
	cur, old map[netip.Addr]*buckets
}

// A relay passes on forged envelopes along with honest ones, so the requests
// that get a signed no have a bucket of their own.
type buckets struct{ requests, denials *rate.Limiter }

func (l *limiter) bucketsOf(client netip.Addr) *buckets {
	if client = client.Unmap(); client.Is6() {
		client = netip.PrefixFrom(client, 64).Masked().Addr() // one host has all of these
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.cur) >= maxClients || time.Since(l.rotated) >= time.Minute {
		l.old, l.cur, l.rotated = l.cur, map[netip.Addr]*buckets{}, time.Now()
	}
	if l.cur[client] == nil {
		if l.cur[client] = l.old[client]; l.cur[client] == nil {
			perSecond := rate.Limit(l.perMinute) / 60
			l.cur[client] = &buckets{rate.NewLimiter(perSecond, l.perMinute), rate.NewLimiter(perSecond, l.perMinute)}
		}
	}
	return l.cur[client]
}
