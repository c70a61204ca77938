// Package noncetest checks that an [envelope.NonceStore] keeps the replay rules.
package noncetest

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

// A Subject is a kind of store.
type Subject struct {
	// New makes an empty history, such as a new table, in which one sender has
	// room for between room/4 and room records of the same time.
	New func(room int) Start

	// Volatile is for a store that serves one process, and loses its history when
	// that ends. It must then refuse what it can no longer rule out.
	Volatile bool
}

// A Start opens a history as a new process would, at the time now.
type Start func(now time.Time) (envelope.NonceStore, error)

// Check returns an error for each rule that the subject breaks. It drives the
// clock through [envelope.Claim.Now], and so does not sleep. It finishes with one
// history before it asks for the next. A pass does not prove that there is no
// race, or that records reach the disk.
func Check(ctx context.Context, subject Subject) error {
	if subject.New == nil {
		return errors.New("noncetest: Subject.New is required")
	}
	var errs []error
	for _, rule := range rules {
		r := &run{ctx: ctx, start: subject.New(rule.room), volatile: subject.Volatile}
		if r.restart(created); r.err == nil {
			rule.check(r)
		}
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", rule.name, r.err))
		}
	}
	return errors.Join(errs...)
}

const (
	epoch       = 1790000000
	created     = -1000 // when each history starts, long enough ago for any warm-up
	week        = 7 * 24 * 60 * 60
	rounds      = 40
	largeRoom   = 4000
	smallRoom   = 16
	manySenders = 8 * smallRoom
	concurrent  = 8
)

var rules = []struct {
	name  string
	room  int
	check func(*run)
}{
	{"once for an address and nonce", largeRoom, func(r *run) {
		r.want(nil, claim{nonce: 1})
		r.want(envelope.ErrReplay, claim{nonce: 1}, claim{nonce: 1, time: 1}, claim{nonce: 1, time: -300})
		r.want(nil, claim{nonce: 2}, claim{nonce: 1<<63 | 1}, claim{node: 1, nonce: 1},
			claim{node: 1 << 31, nonce: 1}, claim{network: 1, nonce: 1})
	}},
	{"a record is kept while its envelope can be fresh", largeRoom, func(r *run) {
		r.want(nil, claim{time: 300})
		for now := envelope.UnixTime(20); now <= 600; now += 20 {
			r.want(nil, claim{node: 1, nonce: uint64(now), time: now, now: now}) // a chance to sweep
			r.want(envelope.ErrReplay, claim{time: 300, now: now})
		}
	}},
	{"a record dated a week ahead is kept, and makes nothing stale", largeRoom, func(r *run) {
		if r.volatile {
			r.restart(created - week)
		}
		ahead := claim{time: week, futureSkew: week}
		r.want(nil, ahead)
		for _, now := range []envelope.UnixTime{0, 400, 800, week / 2, week, week + 300} {
			if !r.volatile {
				r.restart(int64(now))
			}
			r.want(nil, claim{node: 1, nonce: uint64(now), time: now, now: now})
			ahead.now = now
			r.want(envelope.ErrReplay, ahead)
		}
	}},
	{"an expired envelope stays refused when the clock goes back", largeRoom, func(r *run) {
		r.want(envelope.ErrStale, claim{nonce: 1, time: -301})
		r.want(nil, claim{nonce: 2, time: -300}, claim{nonce: 3}, claim{node: 1, time: 1000, now: 1000})
		r.want(envelope.ErrStale, claim{nonce: 3}, claim{nonce: 4, time: 699, now: 1000})
		r.want(nil, claim{nonce: 5, time: 700, now: 700})
	}},
	{"a full store refuses, forgets nothing, and has room for others", smallRoom, func(r *run) {
		var held uint64
		for ; held <= smallRoom && r.store.Spend(r.ctx, claim{nonce: held}.full()) == nil; held++ {
		}
		if held < smallRoom/4 || held > smallRoom {
			r.fail("one sender got %d records, with room for %d", held, smallRoom)
		}
		r.want(envelope.ErrStoreFull, claim{nonce: 1 << 20})
		r.want(nil, claim{node: 1})
		for nonce := range held {
			r.want(envelope.ErrReplay, claim{nonce: nonce, now: 300})
		}
		r.want(nil, claim{nonce: 1 << 20, time: 400, now: 400})
	}},
	{"many senders evict no record", smallRoom, func(r *run) {
		var held []claim
		for node := range uint32(manySenders) {
			if c := (claim{node: node}); r.store.Spend(r.ctx, c.full()) == nil {
				held = append(held, c)
			} else {
				r.want(envelope.ErrStoreFull, c)
			}
		}
		r.want(envelope.ErrReplay, held...)
	}},
	{"a restart lets nothing through again", largeRoom, func(r *run) {
		r.want(nil, claim{nonce: 1}, claim{nonce: 2, time: 300})
		if r.restart(0); r.volatile {
			r.want(envelope.ErrUnavailable, claim{nonce: 1}, claim{nonce: 2, time: 300},
				claim{nonce: 2, time: 300, now: 600})
			r.want(nil, claim{nonce: 3, time: 301, now: 600})
			return
		}
		r.want(envelope.ErrReplay, claim{nonce: 1}, claim{nonce: 2, time: 300})
		r.want(nil, claim{nonce: 3}, claim{nonce: 4, time: 1000, now: 1000})
		r.restart(0)
		r.want(envelope.ErrStale, claim{nonce: 1}, claim{nonce: 5})
	}},
	{"a new history accepts at once", largeRoom, func(r *run) {
		if !r.volatile {
			r.want(nil, claim{time: created - 300, now: created})
		}
	}},
	{"a short future skew cuts the wait after a start", largeRoom, func(r *run) {
		r.want(nil, claim{time: created + 6, now: created + 6, futureSkew: 5})
	}},
	{"processes share their records and their clock", largeRoom, func(r *run) {
		first, second := r.pair()
		r.wantOf(first, nil, claim{nonce: 1})
		r.wantOf(second, nil, claim{nonce: 2})
		r.wantOf(first, envelope.ErrReplay, claim{nonce: 2})
		r.wantOf(second, envelope.ErrReplay, claim{nonce: 1})
		r.wantOf(second, nil, claim{nonce: 3, time: 1000, now: 1000})
		r.wantOf(first, envelope.ErrStale, claim{nonce: 1})
	}},
	{"spending is atomic", largeRoom, func(r *run) {
		first, second := r.pair()
		for nonce := range uint64(rounds) {
			copies := slices.Repeat([]claim{{nonce: nonce}}, concurrent)
			if n := r.race(first, second, copies); n != 1 {
				r.fail("one nonce was accepted %d times", n)
			}
		}
	}},
	{"a sweep lets no copy through", largeRoom, func(r *run) {
		// Copies come in their last second, while another claim moves the clock past it.
		first, second := r.pair()
		for nonce, at := uint64(0), envelope.UnixTime(0); nonce < rounds; nonce, at = nonce+1, at+1000 {
			original := claim{nonce: nonce, time: at, now: at + 300}
			r.want(nil, original)
			claims := slices.Repeat([]claim{original}, concurrent)
			claims[nonce%concurrent] = claim{node: 1, nonce: nonce, time: at + 999, now: at + 999}
			if n := r.race(first, second, claims); n != 1 {
				r.fail("%d were accepted of one new envelope and %d copies of a spent one", n, concurrent-1)
			}
		}
	}},
	{"a cancelled call is unavailable", largeRoom, func(r *run) {
		// The one failure that any store can be given. It must not fail open.
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		if err := r.store.Spend(ctx, claim{}.full()); err == nil || errors.Is(err, envelope.ErrReplay) ||
			errors.Is(err, envelope.ErrStale) {
			r.fail("got %v, want %v", err, envelope.ErrUnavailable)
		}
	}},
}

// A claim has its times in seconds from the epoch above.
type claim struct {
	network    uint16
	node       uint32
	nonce      uint64
	time, now  envelope.UnixTime
	futureSkew envelope.Seconds // zero means the usual one
}

func (c claim) full() envelope.Claim {
	return envelope.Claim{
		Address: envelope.NewAddress(c.network, c.node),
		Nonce:   envelope.Nonce(binary.BigEndian.AppendUint64(nil, c.nonce)),
		Time:    epoch + c.time, Now: epoch + c.now, FutureSkew: cmp.Or(c.futureSkew, envelope.MaxSkew),
	}
}

type run struct {
	ctx      context.Context
	start    Start
	volatile bool
	store    envelope.NonceStore
	err      error // the first
}

func (r *run) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *run) restart(now int64) {
	if store, err := r.start(time.Unix(epoch+now, 0)); err != nil {
		r.fail("starting: %w", err)
	} else {
		r.store = store
	}
}

// pair returns the store as two live processes see it, if it allows two.
func (r *run) pair() (first, second envelope.NonceStore) {
	if first = r.store; !r.volatile {
		r.restart(created)
	}
	return first, r.store
}

func (r *run) want(want error, claims ...claim) { r.wantOf(r.store, want, claims...) }

func (r *run) wantOf(store envelope.NonceStore, want error, claims ...claim) {
	for _, c := range claims {
		if err := store.Spend(r.ctx, c.full()); !errors.Is(err, want) {
			r.fail("claim %+v: got %v, want %v", c, err, want)
		}
	}
}

// race spends the claims at once, half on each store, and counts those accepted.
func (r *run) race(first, second envelope.NonceStore, claims []claim) int32 {
	var accepted atomic.Int32
	var racers sync.WaitGroup
	gate := make(chan struct{})
	for i, c := range claims {
		store := [...]envelope.NonceStore{first, second}[i%2]
		racers.Go(func() {
			if <-gate; store.Spend(r.ctx, c.full()) == nil {
				accepted.Add(1)
			}
		})
	}
	close(gate)
	racers.Wait()
	return accepted.Load()
}
