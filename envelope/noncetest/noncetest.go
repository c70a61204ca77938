// Package noncetest checks that an [envelope.NonceStore] keeps the replay rules.
package noncetest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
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
// clock through [envelope.Claim.Now], and so does not sleep.
func Check(ctx context.Context, subject Subject) error {
	var errs []error
	for _, rule := range rules {
		r := &run{ctx: ctx, start: subject.New(rule.room), volatile: subject.Volatile}
		if r.restart(-1000); r.err == nil {
			rule.check(r)
		}
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", rule.name, r.err))
		}
	}
	return errors.Join(errs...)
}

const (
	epoch      = 1790000000
	ample      = 4000
	scant      = 16
	concurrent = 8
)

var rules = []struct {
	name  string
	room  int
	check func(*run)
}{
	{"once for an address and nonce", ample, func(r *run) {
		r.want(nil, claim{nonce: 1})
		r.want(envelope.ErrReplay, claim{nonce: 1}, claim{nonce: 1, time: 1}, claim{nonce: 1, time: -300})
		r.want(nil, claim{nonce: 2}, claim{nonce: 1<<63 | 1}, claim{node: 1, nonce: 1}, claim{node: 1 << 31, nonce: 1}, claim{network: 1, nonce: 1})
	}},
	{"a record is kept while its envelope can be fresh", ample, func(r *run) {
		r.want(nil, claim{time: 300})
		for now := envelope.UnixTime(20); now <= 600; now += 20 {
			r.want(nil, claim{node: 1, nonce: uint64(now), time: now, now: now}) // a chance to sweep
			r.want(envelope.ErrReplay, claim{time: 300, now: now})
		}
	}},
	{"an expired envelope is refused, on a clock that never goes back", ample, func(r *run) {
		r.want(envelope.ErrStale, claim{nonce: 1, time: -301})
		r.want(nil, claim{nonce: 2, time: -300}, claim{nonce: 3}, claim{node: 1, time: 1000, now: 1000})
		r.want(envelope.ErrStale, claim{nonce: 3}, claim{nonce: 4, time: 699, now: 699})
		r.want(nil, claim{nonce: 5, time: 700, now: 700})
	}},
	{"a full store refuses, forgets nothing, and has room for others", scant, func(r *run) {
		var held uint64
		for ; held <= scant && r.store.Spend(r.ctx, claim{nonce: held}.full()) == nil; held++ {
		}
		if held < scant/4 || held > scant {
			r.fail("one sender got %d records, with room for %d", held, scant)
		}
		r.want(envelope.ErrStoreFull, claim{nonce: 1 << 20})
		r.want(nil, claim{node: 1})
		for nonce := range held {
			r.want(envelope.ErrReplay, claim{nonce: nonce, now: 300})
		}
		r.want(nil, claim{nonce: 1 << 20, time: 400, now: 400})
	}},
	{"a restart lets nothing through again", ample, func(r *run) {
		r.want(nil, claim{nonce: 1}, claim{nonce: 2, time: 300})
		if r.restart(0); r.volatile {
			r.want(envelope.ErrUnavailable, claim{nonce: 1}, claim{nonce: 2, time: 300}, claim{nonce: 2, time: 300, now: 600})
			r.want(nil, claim{nonce: 3, time: 301, now: 600})
			return
		}
		r.want(envelope.ErrReplay, claim{nonce: 1}, claim{nonce: 2, time: 300})
		r.want(nil, claim{nonce: 3}, claim{nonce: 4, time: 1000, now: 1000})
		r.restart(0)
		r.want(envelope.ErrStale, claim{nonce: 1}, claim{nonce: 5})
	}},
	{"a new history accepts at once", ample, func(r *run) {
		if r.restart(0); !r.volatile {
			r.want(nil, claim{time: -300})
		}
	}},
	{"spending is atomic", ample, func(r *run) {
		r.race(40, 1, func(nonce uint64, _ int) claim { return claim{nonce: nonce} })
	}},
	{"spending is atomic with sweeping", ample, func(r *run) {
		// Copies come in their last second, while others move the clock past it.
		r.race(40, 0, func(nonce uint64, racer int) claim {
			at := 1000 * envelope.UnixTime(nonce) //nolint:gosec // small
			if racer == concurrent/2 {
				return claim{node: 1, nonce: nonce, time: at + 999, now: at + 999}
			}
			return claim{nonce: nonce, time: at, now: at + 300}
		})
	}},
	{"a cancelled call is unavailable", ample, func(r *run) {
		ctx, cancel := context.WithCancel(r.ctx)
		cancel()
		if err := r.store.Spend(ctx, claim{}.full()); err == nil || errors.Is(err, envelope.ErrReplay) || errors.Is(err, envelope.ErrStale) {
			r.fail("got %v", err)
		}
	}},
}

// A claim has its times in seconds from the epoch above.
type claim struct {
	network   uint16
	node      uint32
	nonce     uint64
	time, now envelope.UnixTime
}

func (c claim) full() envelope.Claim {
	return envelope.Claim{
		Address: envelope.NewAddress(c.network, c.node), Nonce: envelope.Nonce(binary.BigEndian.AppendUint64(nil, c.nonce)),
		Time: epoch + c.time, Now: epoch + c.now, FutureSkew: envelope.MaxSkew,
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

func (r *run) want(want error, claims ...claim) {
	for _, c := range claims {
		if err := r.store.Spend(r.ctx, c.full()); !errors.Is(err, want) {
			r.fail("claim %+v: got %v, want %v", c, err, want)
		}
	}
}

// race wants node 0's claim of each round to be accepted at most once, and at
// least atLeast times. The racers are in two processes, if the store allows.
func (r *run) race(rounds uint64, atLeast int32, claimOf func(round uint64, racer int) claim) {
	stores := [2]envelope.NonceStore{r.store, r.store}
	if !r.volatile {
		r.restart(-1000)
		stores[1] = r.store
	}
	for round := range rounds {
		var accepted atomic.Int32
		var racers sync.WaitGroup
		gate := make(chan struct{})
		for racer := range concurrent {
			racers.Go(func() {
				c := claimOf(round, racer)
				if <-gate; stores[racer%2].Spend(r.ctx, c.full()) == nil && c.node == 0 {
					accepted.Add(1)
				}
			})
		}
		close(gate)
		if racers.Wait(); accepted.Load() > 1 || accepted.Load() < atLeast {
			r.fail("one nonce was accepted %d times", accepted.Load())
		}
	}
}
