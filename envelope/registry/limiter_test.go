package registry

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestLimiterAgreesWithAFullHistory(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		pauses := rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, 1, time.Second, 29 * time.Second, time.Minute - 1, time.Minute}), 50, 50).Draw(rt, "pauses")
		clients := rapid.SliceOfN(rapid.ByteMax(1), 50, 50).Draw(rt, "clients")
		var got, want [50]time.Duration
		synctest.Test(t, func(*testing.T) {
			l := limiter{perMinute: 2, start: time.Now()}
			var history [2][]time.Time
			for i, c := range clients {
				time.Sleep(pauses[i])
				if n := len(history[c]); n >= 2 {
					want[i] = max(0, time.Until(history[c][n-2].Add(time.Minute)))
				}
				if want[i] == 0 {
					history[c] = append(history[c], time.Now())
				}
				got[i] = l.admit(netip.AddrFrom4([4]byte{192, 0, 2, c}))
			}
		})
		if got != want {
			rt.Fatalf("waits are %v, want %v", got, want)
		}
	})
}

func TestLimiterUnderAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter{perMinute: 1, start: time.Now()}
		busy, next := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("10.0.0.0")
		l.admit(busy)
		for i := range 5 * maxClients {
			if next = next.Next(); l.admit(next) != 0 {
				t.Fatalf("%v was locked out", next)
			}
			if i%(maxClients/2) == 0 && l.admit(busy) == 0 {
				t.Fatal("a client that keeps asking was forgotten")
			}
			if n := len(l.cur) + len(l.old); n > 2*maxClients {
				t.Fatalf("it holds %d clients", n)
			}
		}
		for range 2 {
			time.Sleep(time.Minute)
			l.admit(busy)
		}
		if n := len(l.cur) + len(l.old); n != 1 {
			t.Errorf("it still holds %d clients", n)
		}
	})
}
