package envelope

import (
	"errors"
	"maps"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
)

// The twin is one map. Clock steps go both ways, and past the range of an offset.
func TestReplayCacheAgreesWithAPlainMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const capacity = 12
		cache, twin := newReplayCache(capacity), map[Claim]UnixTime{} // by Address and Nonce
		s, now, cutoff := &cache.shards[0], UnixTime(1_790_000_000), UnixTime(0)
		for range 150 {
			steps := []UnixTime{0, 0, 0, 1, 1, 29, 300, -300, math.MaxInt16, -math.MaxInt16, 1 << 16, -1 << 16}
			now += rapid.SampledFrom(steps).Draw(t, "step")
			key := Claim{
				Address: NewAddress(1, rapid.Uint32Max(1).Draw(t, "node")),
				Nonce:   Nonce{rapid.ByteMax(9).Draw(t, "nonce")},
			}
			c := key
			c.Time, c.Now = now+rapid.SampledFrom([]UnixTime{0, 1, -299, -300, 300}).Draw(t, "lead"), now
			if rapid.IntRange(0, 3).Draw(t, "restore") == 0 {
				cache.restore(c)
				twin[key] = max(twin[key], c.Time)
				continue
			}
			err := cache.spend(c)
			for _, at := range twin {
				if now-at > 300 {
					cutoff = max(cutoff, at+1)
				}
			}
			// The cutoff may wait at a gap, but not if the room is needed.
			if errors.Is(err, ErrStoreFull) && cache.cutoff.get() < cutoff {
				t.Fatalf("the cutoff is %d, want %d", cache.cutoff.get(), cutoff)
			}
			cutoff = cache.cutoff.get()
			maps.DeleteFunc(twin, func(_ Claim, at UnixTime) bool { return at < cutoff })
			weight := len(twin)
			for other := range twin {
				if other.Address == c.Address {
					weight++
				}
			}
			var want error
			switch _, spent := twin[key]; {
			case c.Time < cutoff:
				want = ErrStale
			case spent || errors.Is(err, ErrReplay) && s.swept < cutoff: // or expired, and not yet swept
				want = ErrReplay
			case weight >= capacity:
				want = ErrStoreFull
			case rapid.IntRange(0, 5).Draw(t, "undo") == 0:
				cache.undo(c)
			default:
				twin[key] = c.Time
			}
			if !errors.Is(err, want) {
				t.Fatalf("%+v: got %v, want %v", c, err, want)
			}
			for key, want := range twin {
				_, k := cache.lock(key.at(now))
				got, _ := s.get(k)
				if s.mu.Unlock(); got != want {
					t.Fatalf("%+v is dated %d, want %d", key, got, want)
				}
			}
		}
	})
}

func (c Claim) at(t UnixTime) Claim { c.Time = t; return c }

func TestRecordsAtTheCutoff(t *testing.T) {
	const now, far = 1_790_000_000, 1 << 20
	claim := func(nonce byte, at, now UnixTime) Claim {
		return Claim{Address: NewAddress(1, 1), Nonce: Nonce{nonce}, Time: at, Now: now}
	}
	want := func(cache *replayCache, c Claim, want error) {
		t.Helper()
		if err := cache.spend(c); !errors.Is(err, want) {
			t.Fatalf("%+v: got %v, want %v", c, err, want)
		}
	}
	// A record that is far from its shard's base outlasts a sweep in its last second.
	cache := newReplayCache(100)
	cache.restore(claim(1, now+far, 0))
	cache.restore(claim(2, now, 0))
	cache.restore(claim(3, now+1, 0))
	want(cache, claim(3, now+1, now+301), ErrReplay)

	// A restored record that has expired gives up its room within the same second.
	cache = newReplayCache(2)
	want(cache, claim(1, now, now), nil)
	cache.undo(claim(1, now, now))
	cache.restore(claim(2, now-301, 0))
	want(cache, claim(3, now, now), nil)
}

func TestTheCutoffWaitsAtAGap(t *testing.T) {
	const start, after = 1_790_000_000, 1_790_000_001 + 3601
	for times, want := range map[UnixTime]UnixTime{60: start + 1, 61: after + 61} {
		c := newCutoff()
		c.track(start)
		for n := range times {
			c.track(after + n)
		}
		if c.expire(after+1000, false); c.get() != want {
			t.Errorf("with %d times after the gap, the cutoff is %d, want %d", times, c.get(), want)
		}
		if c.expire(after+1000, true); c.get() != after+times {
			t.Errorf("with room needed, the cutoff is %d", c.get())
		}
	}
}

func TestTheCutoffCrossesAGapOfAnHour(t *testing.T) {
	const start, after = 1_790_000_000, 1_790_000_001 + 3600
	c := newCutoff()
	c.track(start)
	c.track(after)
	if c.expire(after+1000, false); c.get() != after+1 {
		t.Errorf("the cutoff is %d", c.get())
	}
}

func TestARestoredRecordExpiresWithinTheSameSecond(t *testing.T) {
	const now = 1_790_000_000
	for _, needRoom := range []bool{false, true} {
		c := newCutoff()
		c.expire(now, needRoom)
		c.track(now - 301)
		if c.expire(now, needRoom); c.get() != now-300 {
			t.Errorf("with needRoom %t, the cutoff is %d", needRoom, c.get())
		}
	}
}

// Every shard shares the cutoff, so its lock would make all claims take turns.
func TestClaimsOfOneSecondShareNoLock(t *testing.T) {
	cache := newReplayCache(0)
	c := Claim{Address: NewAddress(1, 1), Time: 1_790_000_000, Now: 1_790_000_000}
	spend := func() {
		c.Nonce[0]++
		must.Succeed(t, cache.spend(c))
	}
	spend()
	spend()
	cache.cutoff.mu.Lock()
	spend() // or it hangs
}

func TestReplayCacheStaysSmall(t *testing.T) {
	cache := newReplayCache(shardCapacity)
	for n := range UnixTime(3000) {
		now := 1_790_000_000 + n
		err := cache.spend(Claim{Address: NewAddress(1, 1), Nonce: Nonce{byte(n), byte(n >> 8)}, Time: now, Now: now})
		if err != nil {
			t.Fatal(err)
		}
		if s := &cache.shards[0]; len(s.near) > 300+sweepInterval || len(s.far) > 0 || len(cache.cutoff.times) > 301 {
			t.Fatalf("after %d s it holds %d and %d records, of %d times",
				n, len(s.near), len(s.far), len(cache.cutoff.times))
		}
	}
}

func TestShardsAddUpToTheCapacity(t *testing.T) {
	for asked, want := range map[int]int{0: 1 << 24, 100_000: 100_000, math.MaxInt32: 1 << 30} {
		if cache := newReplayCache(asked); len(cache.shards)*cache.shards[0].capacity != want {
			t.Errorf("%d gives %d shards of %d", asked, len(cache.shards), cache.shards[0].capacity)
		}
	}
}
