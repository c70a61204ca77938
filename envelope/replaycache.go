package envelope

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
)

const (
	// A sender's half holds 10,000 envelopes a second, even if they are dated
	// MaxSkew ahead and so are kept for ten minutes.
	defaultCapacity = 1 << 24
	maxCapacity     = 1 << 30

	// A shard is small enough to sweep in about a millisecond, and to count in
	// 16 bits.
	shardCapacity = 1 << 15
	sweepInterval = 30 // seconds
)

// A replayCache holds the records of a MemoryStore or a DirStore in memory.
type replayCache struct {
	cutoff *cutoff
	seed   maphash.Seed // secret, so that no sender can aim at one shard
	shards []shard
}

type (
	senderKey [6]byte
	recordKey struct {
		sender senderKey
		nonce  Nonce
	}
)

type shard struct {
	mu       sync.Mutex
	capacity int
	swept    UnixTime // the cutoff at the last sweep

	// Each record has its envelope's time. As an offset from base, a record takes
	// 16 bytes. A jump of the clock, or an approval, leaves a time too far for that.
	base UnixTime
	near map[recordKey]int16
	far  map[recordKey]UnixTime

	held map[senderKey]uint16
	_    [64]byte // keeps two cores off one cache line
}

func newReplayCache(capacity int) *replayCache {
	if capacity <= 0 {
		capacity = defaultCapacity
	}
	capacity = min(capacity, maxCapacity)
	n := (capacity-1)/shardCapacity + 1
	c := &replayCache{newCutoff(), maphash.MakeSeed(), make([]shard, n)}
	for i := range c.shards {
		c.shards[i].capacity = capacity / n
	}
	return c
}

// lock returns the claim's shard, locked.
func (c *replayCache) lock(claim Claim) (*shard, recordKey) {
	key := recordKey{nonce: claim.Nonce}
	binary.BigEndian.PutUint16(key.sender[:], claim.Address.network)
	binary.BigEndian.PutUint32(key.sender[2:], claim.Address.node)
	s := &c.shards[maphash.Comparable(c.seed, key)%uint64(len(c.shards))]
	s.mu.Lock()
	if cutoff := c.cutoff.get(); s.near == nil || cutoff.Sub(s.swept) >= sweepInterval {
		s.sweep(cutoff, claim.Now)
	}
	return s, key
}

func (c *replayCache) spend(claim Claim) error {
	if err := checkFresh(claim.Time, claim.Now, MaxSkew, max(MaxSkew, claim.FutureSkew)); err != nil {
		return err
	}
	c.cutoff.expire(claim.Now, false)
	s, key := c.lock(claim)
	defer s.mu.Unlock()

	// Read under the lock, the cutoff covers all that the shard has dropped.
	cutoff := c.cutoff.get()
	if claim.Time < cutoff {
		return fmt.Errorf("%w: the envelope's time is %d, and the nonce store has dropped its records from before %d; "+
			"check the clocks", ErrStale, claim.Time, cutoff)
	}
	if _, spent := s.get(key); spent {
		return ErrReplay
	}
	if s.full(key.sender) {
		if c.cutoff.expire(claim.Now, true); c.cutoff.get() > s.swept {
			s.sweep(c.cutoff.get(), claim.Now)
		}
	}
	if s.full(key.sender) {
		return ErrStoreFull
	}
	s.insert(key, claim.Time)
	c.cutoff.track(claim.Time)
	return nil
}

func (c *replayCache) has(claim Claim) bool {
	s, key := c.lock(claim)
	defer s.mu.Unlock()
	_, spent := s.get(key)
	return spent
}

// hasExactly is like has, but the record's time must be the claim's too.
func (c *replayCache) hasExactly(claim Claim) bool {
	s, key := c.lock(claim)
	defer s.mu.Unlock()
	t, spent := s.get(key)
	return spent && t == claim.Time
}

// restore adds a claim that was accepted before, whether or not it fits.
func (c *replayCache) restore(claim Claim) {
	s, key := c.lock(claim)
	defer s.mu.Unlock()
	if claim.Time < c.cutoff.get() {
		return
	}
	if old, spent := s.get(key); spent {
		claim.Time = max(claim.Time, old)
		s.remove(key)
	}
	s.insert(key, claim.Time)
	c.cutoff.track(claim.Time)
}

// undo takes back a spend that could not be written to disk.
func (c *replayCache) undo(claim Claim) {
	s, key := c.lock(claim)
	defer s.mu.Unlock()
	if _, spent := s.get(key); spent {
		s.remove(key)
	}
}

// full leaves the others at least as much room as the sender has taken.
func (s *shard) full(sender senderKey) bool {
	return int(s.held[sender]) >= s.capacity-len(s.near)-len(s.far)
}

func (s *shard) get(key recordKey) (t UnixTime, ok bool) {
	if offset, ok := s.near[key]; ok {
		return s.base + UnixTime(offset), true
	}
	t, ok = s.far[key]
	return t, ok
}

func (s *shard) insert(key recordKey, t UnixTime) {
	if max(t.Sub(s.base), s.base.Sub(t)) <= math.MaxInt16 {
		s.near[key] = int16(t - s.base) //nolint:gosec // checked above
	} else {
		s.far[key] = t
	}
	s.held[key.sender] = min(s.held[key.sender], math.MaxUint16-1) + 1
}

func (s *shard) remove(key recordKey) {
	delete(s.near, key)
	delete(s.far, key)
	s.held[key.sender] = max(s.held[key.sender], 1) - 1
}

// sweep copies the live records, because a map never gives memory back.
func (s *shard) sweep(cutoff, base UnixTime) {
	near, far, oldBase := s.near, s.far, s.base
	s.near, s.far, s.held = map[recordKey]int16{}, map[recordKey]UnixTime{}, map[senderKey]uint16{}
	s.swept, s.base = cutoff, base
	for key, offset := range near {
		if t := oldBase + UnixTime(offset); t >= cutoff {
			s.insert(key, t)
		}
	}
	for key, t := range far {
		if t >= cutoff {
			s.insert(key, t)
		}
	}
}
