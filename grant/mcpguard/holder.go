package mcpguard

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

const (
	// A grant may have two requests for each call, so that all can be answered or
	// cancelled at once, and this many more.
	spareRequests = 8

	// maxHeldBytes bounds the bodies of a grant's requests in flight, and also its
	// messages that wait for the server.
	maxHeldBytes = 32 << 20

	// A grant's sessions end when it has had no request open for this long, since many
	// clients never end theirs.
	maxIdle = time.Hour
)

// A holder is all that one grant has open. Nothing in it is shared with another.
type holder struct {
	guard     *guard
	grant     *grant.Grant
	role      policy.Role
	ctx       context.Context // ends with the grant or when the holder is dropped, and with it every session
	cancel    context.CancelCauseFunc
	woken     chan struct{}
	pins      atomic.Int64
	bodyBytes atomic.Int64

	mu        sync.Mutex
	requests  []*request
	calls     []*call
	sessions  []*session      // of clients, least recently used first
	parked    map[string]*run // approved calls that wait for an answer, by its requestState
	backlog   int64           // see [session.deliver]
	unchecked bool            // the last check of the grant got no answer
}

// pin returns a grant's holder, and keeps it from being dropped until release is called.
func (g *guard) pin(under *grant.Grant) (_ *holder, release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := g.holders[under.ID()]
	if h == nil {
		h = &holder{guard: g, grant: under, role: g.roles[under.RoleName()], woken: make(chan struct{}, 1)}
		lifetime := context.Background() // a stored book has to be asked
		if !g.config.Book.Shared() {
			lifetime = under.Context()
		}
		h.ctx, h.cancel = context.WithCancelCause(lifetime)
		g.holders[under.ID()] = h
		go h.watch()
	}
	h.pins.Add(1)
	signal(h.woken)
	return h, func() { h.pins.Add(-1) }
}

// admit counts r among its grant's requests. Call [request.release] if it succeeds.
func (g *guard) admit(ctx context.Context, r *request) *refusal {
	h, release := g.pin(r.grant)
	defer release()
	r.holder = h
	h.mu.Lock()
	defer h.mu.Unlock()
	if refused := h.ended(); refused != nil { // its watcher may have gone
		return refused
	}
	if n := count(h.requests, func(r *request) bool { return !r.listens }); (n-spareRequests)/2 >= g.config.MaxCalls {
		return overLimit("requests in flight", "MaxCalls", g.config.MaxCalls)
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.clock.start(r.streams)
	h.requests = append(h.requests, r)
	return nil
}

// admitListener moves r from the grant's requests to its streams of notifications.
func (r *request) admitListener() *refusal {
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit := h.guard.config.MaxSessions; count(h.requests, func(r *request) bool { return r.listens }) >= limit {
		return overLimit("streams open", "MaxSessions", limit)
	}
	r.listens = true
	return nil
}

func (r *request) release() {
	r.cancel(nil)
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = without(h.requests, r)
}

func (h *holder) idle() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pins.Load() == 0 && len(h.requests)+len(h.calls)+len(h.parked) == 0
}

// sleep waits for an idle grant's next request, without asking the book. It drops the
// holder, and returns false, if there is no session to keep or no request comes.
func (h *holder) sleep() (woken bool) {
	select {
	case <-h.woken: // from a request that is over
	default:
	}
	h.mu.Lock()
	hasSession := len(h.sessions) > 0
	h.mu.Unlock()
	if hasSession && h.idle() {
		select {
		case <-h.woken:
			return true
		case <-h.ctx.Done():
		case <-time.After(maxIdle):
		}
	}

	h.guard.mu.Lock()
	defer h.guard.mu.Unlock()
	if !h.idle() || len(h.woken) > 0 { // a request came meanwhile
		return true
	}
	delete(h.guard.holders, h.grant.ID())
	h.cancel(nil)
	return false
}

// keepSession makes s the session of r's client. It makes room by ending the session
// that has been idle for longest.
func (r *request) keepSession(s *session, revision string) *refusal {
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit := h.guard.config.MaxSessions; len(h.sessions) >= limit {
		idle := slices.IndexFunc(h.sessions, func(s *session) bool {
			return !slices.ContainsFunc(h.requests, func(r *request) bool { return r.session == s })
		})
		if idle < 0 {
			return overLimit("sessions in use", "MaxSessions", limit)
		}
		h.sessions[idle].end()
		h.sessions = slices.Delete(h.sessions, idle, idle+1)
	}
	h.sessions = append(h.sessions, s)
	r.session, s.kept, s.revision = s, true, revision
	return nil
}

// joinSession puts r in one of the grant's own sessions.
func (r *request) joinSession(id string) *refusal {
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.sessions, func(s *session) bool { return s.id == id && s.ctx.Err() == nil })
	if i < 0 {
		return errNoSession
	}
	r.session = h.sessions[i]
	h.sessions = append(slices.Delete(h.sessions, i, i+1), r.session)
	return nil
}

// endSession ends the session of r, with its other requests.
func (r *request) endSession() {
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions = without(h.sessions, r.session)
	for _, other := range h.requests {
		if other != r && other.session == r.session {
			other.cancel(errNoSession)
		}
	}
	r.session.end()
}

func count[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// signal wakes whoever waits on a channel with a buffer of one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
