package noncetest

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

func memory(skipWarmUp bool) Subject {
	return Subject{Volatile: true, New: func(room int) Start {
		return func(now time.Time) (envelope.NonceStore, error) {
			config := envelope.MemoryConfig{Capacity: room, Start: now, UnsafeSkipWarmUp: skipWarmUp}
			return envelope.NewMemoryStore(config), nil
		}
	}}
}

func TestSoundStoresPass(t *testing.T) {
	directory := Subject{New: func(room int) Start {
		config := envelope.DirConfig{Path: filepath.Join(t.TempDir(), "nonces"), Capacity: room}
		return func(time.Time) (envelope.NonceStore, error) { return envelope.OpenDirStore(config) }
	}}
	for name, subject := range map[string]Subject{
		"memory": memory(false), "directory": directory, "model": model(sound),
	} {
		if err := Check(t.Context(), subject); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFaultyStoresAreCaught(t *testing.T) {
	faulty := map[string]map[string]Subject{
		"once for an address and nonce": {
			"time in the key": model(keysOnTime), "no network in the key": model(ignoresNetwork),
		},
		"a record is kept while its envelope can be fresh": {
			"a second early": model(sweepsEarly), "counted from arrival": model(expiresFromArrival),
		},
		"a record dated a week ahead is kept, and makes nothing stale": {"ten minutes at most": model(keepsTenMinutes)},
		"an expired envelope stays refused when the clock goes back": {
			"never stale": model(neverStale), "the clock goes back": model(clockGoesBack),
		},
		"a full store refuses, forgets nothing, and has room for others": {
			"no limit": model(unbounded), "evicts": model(evicts), "one limit for all": model(sharedLimit),
		},
		"many senders evict no record": {"a cache with a share each": model(evictsInACrowd),
			"full and silent": model(dropsInACrowd)},
		"a restart lets nothing through again": {
			"no warm-up": memory(true), "loses records": model(restartLosesRecords),
			"loses the clock": model(restartLosesClock),
		},
		"a new history accepts at once":                   {"warms up": model(warmsUp)},
		"a short future skew cuts the wait after a start": {"waits five minutes": model(ignoresFutureSkew)},
		"processes share their records and their clock":   {"a clock each": model(privateClock)},
		"spending is atomic":                              {"looks, then writes": model(gapBeforeWrite)},
		"a sweep lets no copy through":                    {"reads the clock, then looks": model(gapBeforeLookup)},
		"a cancelled call is unavailable":                 {"fails open": model(failsOpen)},
	}
	for _, rule := range rules {
		if len(faulty[rule.name]) == 0 {
			t.Errorf("no faulty store for %q", rule.name)
		}
		for name, subject := range faulty[rule.name] {
			// In a bubble, a model's gap lasts until every other racer has had its turn.
			synctest.Test(t, func(t *testing.T) {
				if err := Check(t.Context(), subject); err == nil || !strings.Contains(err.Error(), rule.name+": ") {
					t.Errorf("%s: got %v, want a breach of %q", name, err, rule.name)
				}
			})
		}
	}
}

func TestASubjectThatCannotStartFails(t *testing.T) {
	cause := errors.New("no disk")
	err := Check(t.Context(), Subject{New: func(int) Start {
		return func(time.Time) (envelope.NonceStore, error) { return nil, cause }
	}})
	if !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	if Check(t.Context(), Subject{}) == nil {
		t.Error("the zero Subject passed")
	}
}

type fault int

const (
	sound fault = iota
	keysOnTime
	ignoresNetwork
	sweepsEarly
	expiresFromArrival
	keepsTenMinutes
	neverStale
	clockGoesBack
	unbounded
	evicts
	sharedLimit
	evictsInACrowd
	dropsInACrowd
	restartLosesRecords
	restartLosesClock
	warmsUp
	ignoresFutureSkew
	privateClock
	gapBeforeWrite
	gapBeforeLookup
	failsOpen
)

// model is a plain durable store, but for one fault.
func model(f fault) Subject {
	return Subject{New: func(room int) Start {
		h := &history{fault: f, room: room, records: map[key]envelope.UnixTime{}}
		return func(now time.Time) (envelope.NonceStore, error) {
			switch {
			case h.made == 0:
				h.made = envelope.UnixTime(now.Unix())
			case f == restartLosesRecords:
				clear(h.records)
			case f == restartLosesClock:
				h.clock = 0
			}
			if f == privateClock {
				return process{h, new(h.clock)}, nil
			}
			return process{h, &h.clock}, nil
		}
	}}
}

type key struct {
	sender envelope.Address
	nonce  envelope.Nonce
	time   envelope.UnixTime
}

type history struct {
	mu          sync.Mutex
	fault       fault
	room        int
	made, clock envelope.UnixTime
	records     map[key]envelope.UnixTime
}

type process struct {
	*history
	now *envelope.UnixTime
}

func (p process) gap(f fault) {
	if p.fault == f {
		p.mu.Unlock()
		time.Sleep(time.Second)
		p.mu.Lock()
	}
}

func (p process) Spend(ctx context.Context, c envelope.Claim) error {
	if p.fault != failsOpen && ctx.Err() != nil {
		return ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	k, dated := key{sender: c.Address, nonce: c.Nonce}, c.Time
	switch p.fault {
	case keysOnTime:
		k.time = c.Time
	case ignoresNetwork:
		k.sender = envelope.NewAddress(0, c.Address.Node())
	case sweepsEarly:
		dated--
	case expiresFromArrival:
		dated = c.Now
	case keepsTenMinutes:
		dated = min(dated, c.Now+300)
	case clockGoesBack:
		*p.now = c.Now
	case warmsUp:
		if c.Time.Sub(p.made) <= c.FutureSkew {
			return envelope.ErrUnavailable
		}
	case ignoresFutureSkew:
		if c.Time.Sub(p.made) <= envelope.MaxSkew {
			return envelope.ErrUnavailable
		}
	}
	*p.now, p.clock = max(*p.now, c.Now), max(p.clock, c.Now)
	maps.DeleteFunc(p.records, func(_ key, t envelope.UnixTime) bool { return p.now.Sub(t) > envelope.MaxSkew })
	if p.fault != neverStale && p.now.Sub(c.Time) > envelope.MaxSkew {
		return envelope.ErrStale
	}
	p.gap(gapBeforeLookup)
	if _, spent := p.records[k]; spent {
		return envelope.ErrReplay
	}
	p.gap(gapBeforeWrite)
	held := 0
	for other := range p.records {
		if other.sender == k.sender || p.fault == sharedLimit {
			held++
		}
	}
	if held >= p.room && p.fault != unbounded {
		if p.fault == evicts {
			delete(p.records, key{sender: k.sender})
		}
		return envelope.ErrStoreFull
	}
	if len(p.records) >= 4*p.room {
		switch p.fault {
		case evictsInACrowd:
			for other := range p.records {
				delete(p.records, other)
				break
			}
		case dropsInACrowd:
			return nil
		}
	}
	p.records[k] = dated
	return nil
}
