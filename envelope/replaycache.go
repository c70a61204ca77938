package envelope

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
)

const (
	defaultCapacity = 1 << 21
	maxCapacity     = 1 << 30

	// A shard is small enough to sweep in about a millisecond, and to count in
	// 16 bits.
	shardCapacity = 1 << 15
	sweepEvery    = 30 // seconds
)

// A ledger keeps the replay rules in memory, for both stores.
type ledger struct {
	clock  atomic.Int64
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
	swept    UnixTime
	records  map[recordKey]int16 // each envelope's time, less swept
	held     map[senderKey]uint16
	_        [64]byte // keeps two cores off one cache line
}

func newLedger(capacity int) *ledger {
	if capacity <= 0 {
		capacity = defaultCapacity
	}
	capacity = min(capacity, maxCapacity)
	n := (capacity-1)/shardCapacity + 1
	l := &ledger{seed: maphash.MakeSeed(), shards: make([]shard, n)}
	for i := range l.shards {
		l.shards[i].capacity = capacity / n
	}
	return l
}

// advance moves the clock up to now, never back, and returns it.
func (l *ledger) advance(now UnixTime) UnixTime {
	for {
		clock := l.clock.Load()
		if clock >= int64(now) || l.clock.CompareAndSwap(clock, int64(now)) {
			return max(now, UnixTime(clock))
		}
	}
}

func (l *ledger) spend(c Claim) error { return l.add(c, false) }

// restore takes in a claim that was accepted before, whether or not it fits.
func (l *ledger) restore(c Claim) { _ = l.add(c, true) }

func (l *ledger) add(c Claim, force bool) error {
	key := recordKey{nonce: c.Nonce}
	binary.BigEndian.PutUint16(key.sender[:], c.Address.network)
	binary.BigEndian.PutUint32(key.sender[2:], c.Address.node)
	s := &l.shards[maphash.Comparable(l.seed, key)%uint64(len(l.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()

	// Read under the lock, the clock is no earlier than the shard's last sweep.
	now := l.advance(c.Now)
	if now.Sub(c.Time) > MaxSkew || c.Time.Sub(now) > MaxSkew {
		return fmt.Errorf("%w: the envelope's time is %d, and the nonce store's clock is at %d, which is %d s ahead of "+
			"the verifier's; it never goes back, so after a wrong date the store must be replaced", ErrStale, c.Time, now, now.Sub(c.Now))
	}
	if s.records == nil || now.Sub(s.swept) >= sweepEvery {
		s.sweep(now)
	}
	offset := int16(c.Time - s.swept) //nolint:gosec // within MaxSkew+sweepEvery
	if old, spent := s.records[key]; spent {
		if force {
			s.records[key] = max(old, offset)
		}
		return ErrReplay
	}
	if !force && s.full(key.sender) {
		if now > s.swept {
			s.sweep(now)
			offset = int16(c.Time - now) //nolint:gosec // within MaxSkew
		}
		if s.full(key.sender) {
			return ErrStoreFull
		}
	}
	s.insert(key, offset)
	return nil
}

// full leaves the others at least as much room as the sender has taken.
func (s *shard) full(sender senderKey) bool {
	return int(s.held[sender]) >= s.capacity-len(s.records)
}

func (s *shard) insert(key recordKey, offset int16) {
	s.records[key] = offset
	s.held[key.sender] = min(s.held[key.sender], math.MaxUint16-1) + 1
}

// sweep copies the live records, because a map never gives memory back.
func (s *shard) sweep(now UnixTime) {
	old, elapsed := s.records, now.Sub(s.swept)
	s.records, s.held, s.swept = map[recordKey]int16{}, map[senderKey]uint16{}, now
	if elapsed > 3*MaxSkew {
		return
	}
	for key, offset := range old {
		if offset -= int16(elapsed); offset >= -int16(MaxSkew) {
			s.insert(key, offset)
		}
	}
}
