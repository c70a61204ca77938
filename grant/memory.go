package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

const (
	maxEnded = 256 // whose bearers are still recognised

	// The reply that lists grants has 16 KiB. This is what the owner's may leave of
	// it, and holds about 40 team grants with short names.
	teamListBytes = 9600

	// Timers miss a step of the wall clock, so none is set for longer than this.
	maxSleep = 10 * time.Second
)

// memory is the default [Store]. It ends each grant's context with the grant, and counts
// the owner's grants, each teammate's, and those of verified subjects separately.
type memory struct {
	book *Book

	mu        sync.Mutex
	byID      map[controlproto.GrantID]*held
	byKey     map[Key]*held
	live      []*held // oldest first
	ended     []*held // in the order in which they ended
	denylist  []*held // revoked subjects that ended has no room for, kept until they expire
	counts    map[holder]int
	teamBytes int
	added     int64
	due       instant // no live grant expires before it
	timer     *time.Timer
	closed    bool
}

type held struct {
	Entry
	cursor  int64
	expires instant
	cancel  context.CancelCauseFunc
}

type holder struct {
	requester Requester
	verified  bool
}

func (e Entry) holder() holder { return holder{e.requester, e.Subject != ""} }

// teamBytes bounds the size of a team grant in a list. Escapes can double a label.
func (e Entry) teamBytes() int {
	if !e.isTeam() {
		return 0
	}
	return 200 + 2*len(e.Label)
}

func newMemory(book *Book) *memory {
	return &memory{book: book, byID: map[controlproto.GrantID]*held{}, byKey: map[Key]*held{}, counts: map[holder]int{}}
}

func (m *memory) Add(_ context.Context, e Entry, replaces controlproto.GrantID, maxLive int) error {
	now := m.lock()
	defer m.mu.Unlock()
	switch old := m.byKey[e.Key]; {
	case m.closed:
		return ErrClosed
	case old != nil && old.ID != replaces:
		return nil
	case m.counts[e.holder()] >= maxLive:
		return fmt.Errorf("%w: a session holds %d; revoke one first", ErrFull, maxLive)
	case m.teamBytes+e.teamBytes() > teamListBytes:
		return fmt.Errorf("%w: the session has no room for another team grant; revoke one first", ErrFull)
	}
	m.added++
	ctx, cancel := context.WithCancelCause(context.Background())
	h := &held{Entry: e, cursor: m.added, expires: now.add(e.Expires.Sub(now.wall)), cancel: cancel}
	h.grant = &Grant{book: m.book, entry: e, ctx: ctx}
	m.byID[e.ID], m.byKey[e.Key] = h, h
	m.live = append(m.live, h)
	m.counts[e.holder()]++
	m.teamBytes += e.teamBytes()
	m.due = m.due.earlier(h.expires)
	m.setTimer(now)
	return nil
}

func (m *memory) ByKey(_ context.Context, key Key) (Entry, error) {
	m.lock()
	defer m.mu.Unlock()
	return m.byKey[key].entry()
}

func (m *memory) ByID(_ context.Context, id controlproto.GrantID) (Entry, error) {
	m.lock()
	defer m.mu.Unlock()
	return m.byID[id].entry()
}

func (h *held) entry() (Entry, error) {
	if h == nil {
		return Entry{}, ErrUnknown
	}
	return h.Entry, nil
}

func (m *memory) Extend(_ context.Context, id controlproto.GrantID, expires time.Time) error {
	now := m.lock()
	defer m.mu.Unlock()
	if h := m.byID[id]; h != nil && h.Ended == nil && expires.After(h.Expires) {
		h.Expires, h.expires = expires, now.add(expires.Sub(now.wall))
		extended := *h.grant // a Grant never changes
		extended.entry.Expires = expires
		h.grant = &extended
	}
	return nil
}

func (m *memory) List(_ context.Context, after int64, limit int) (page []Entry, next int64, _ error) {
	m.lock()
	defer m.mu.Unlock()
	start, _ := slices.BinarySearchFunc(m.live, after+1, func(h *held, cursor int64) int {
		return cmp.Compare(h.cursor, cursor)
	})
	rest := m.live[start:]
	if len(rest) > limit {
		rest, next = rest[:limit], rest[limit-1].cursor
	}
	return entries(rest), next, nil
}

func (m *memory) ListEnded(_ context.Context, limit int) ([]Entry, error) {
	m.lock()
	defer m.mu.Unlock()
	return entries(m.lastEnded(limit)), nil
}

func (m *memory) lastEnded(n int) []*held { return m.ended[max(0, len(m.ended)-n):] }

func entries(list []*held) (out []Entry) {
	for _, h := range list {
		out = append(out, h.Entry)
	}
	return out
}

func (m *memory) Revoke(_ context.Context, id controlproto.GrantID) error {
	now := m.lock()
	defer m.mu.Unlock()
	named := func(h *held) bool { return h.ID == id }
	m.end(now, ErrRevoked, named)
	if !slices.ContainsFunc(m.lastEnded(maxListed), named) {
		return ErrUnknown
	}
	return nil
}

func (m *memory) RevokeAll(context.Context) error {
	now := m.lock()
	defer m.mu.Unlock()
	m.end(now, ErrRevoked, every)
	return nil
}

func (m *memory) close() {
	now := m.lock()
	defer m.mu.Unlock()
	m.closed = true
	m.end(now, ErrClosed, every)
}

func every(*held) bool { return true }

// lock also ends what has expired, so that no answer waits on a timer.
func (m *memory) lock() instant {
	m.mu.Lock()
	now := m.book.now()
	if now.until(m.due) <= 0 {
		m.end(now, ErrExpired, func(h *held) bool { return now.until(h.expires) <= 0 })
	}
	return now
}

func (m *memory) end(now instant, cause error, chosen func(*held) bool) {
	m.due = now.add(century)
	m.live = slices.DeleteFunc(m.live, func(h *held) bool {
		if !chosen(h) {
			m.due = m.due.earlier(h.expires)
			return false
		}
		if h.Ended = cause; !errors.Is(cause, ErrExpired) {
			h.RevokedAt = now.wall
		}
		h.cancel(cause)
		m.ended = append(m.ended, h)
		m.teamBytes -= h.teamBytes()
		if m.counts[h.holder()]--; m.counts[h.holder()] == 0 {
			delete(m.counts, h.holder())
		}
		return true
	})
	m.forget(now)
	if len(m.live) == 0 && m.timer != nil {
		m.timer.Stop()
	}
}

// forget drops all but the last grants to end. A revoked subject stays until its grant
// would have expired, or its token would get a new one.
func (m *memory) forget(now instant) {
	excess := max(0, len(m.ended)-maxEnded)
	m.denylist = slices.DeleteFunc(append(m.denylist, m.ended[:excess]...), func(h *held) bool {
		if h.Subject != "" && now.wall.Before(h.Expires) {
			return false
		}
		delete(m.byID, h.ID)
		if m.byKey[h.Key] == h {
			delete(m.byKey, h.Key)
		}
		return true
	})
	m.ended = slices.Delete(m.ended, 0, excess)
}

// setTimer cancels a grant's context on expiry, even if nobody uses the book.
func (m *memory) setTimer(now instant) {
	sleep := min(maxSleep, now.until(m.due))
	if m.timer != nil {
		m.timer.Reset(sleep)
		return
	}
	m.timer = time.AfterFunc(sleep, func() {
		now := m.lock()
		defer m.mu.Unlock()
		if len(m.live) > 0 {
			m.setTimer(now)
		}
	})
}
