package registry

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimiterUnderAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter{perMinute: 1}
		allow := func(client netip.Addr) bool { return l.bucketsOf(client).requests.Allow() }
		busy, next := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("10.0.0.0")
		allow(busy)
		for i := range 5 * maxClients {
			if next = next.Next(); !allow(next) {
				t.Fatalf("%v was locked out", next)
			}
			if i%(maxClients/2) == 0 && allow(busy) {
				t.Fatal("a client that keeps asking was forgotten")
			}
			if n := len(l.cur) + len(l.old); n > 2*maxClients {
				t.Fatalf("it holds %d clients", n)
			}
		}
		for range 3 {
			time.Sleep(time.Minute)
			allow(busy)
		}
		if n := len(l.cur) + len(l.old); n > 2 {
			t.Errorf("it still holds %d clients", n)
		}
	})
}
