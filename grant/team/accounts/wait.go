package accounts

import (
	"net/http"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
)

const (
	pollTimeout = 5 * time.Second

	// recheckInterval is for a person's wait, in case the store misses a change.
	// A host's poll has none, so that an idle service stays idle.
	recheckInterval = 250 * time.Millisecond

	maxWaiters = 64 // of one caller; more are answered at once
)

// A caller is a member, or with the zero Member the session's host.
type caller struct {
	session controlproto.SessionID
	member  team.Member
}

// await calls check once, or for a long poll until it is done or the timeout.
func (s *Service) await(
	r *http.Request, who caller, timeout, recheck time.Duration, check func(now time.Time) (done bool, _ error),
) error {
	if !r.URL.Query().Has(teamapi.Wait) {
		_, err := check(s.now())
		return err
	}
	changed, stop := s.store.Watch(who.session) // before the check, so that no change is missed
	defer stop()
	if done, err := check(s.now()); done || err != nil {
		return err
	}
	ok := s.waiters.add(who) // after the check, which authenticates a host
	defer s.waiters.remove(who)
	for deadline := time.Now().Add(timeout); ok; {
		left := time.Until(deadline)
		select {
		case <-changed:
		case <-time.After(min(left, recheck)):
			if left <= recheck {
				return nil
			}
		case <-s.running.Done():
			return nil
		case <-r.Context().Done():
			return r.Context().Err()
		}
		if done, err := check(s.now()); done || err != nil || left <= 0 {
			return err
		}
	}
	return nil
}

// waiters counts the long polls.
type waiters struct {
	mu     sync.Mutex
	counts map[caller]int
}

func (w *waiters) add(who caller) (withinLimit bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[who]++
	return w.counts[who] <= maxWaiters
}

func (w *waiters) remove(who caller) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts[who]--; w.counts[who] == 0 {
		delete(w.counts, who)
	}
}
