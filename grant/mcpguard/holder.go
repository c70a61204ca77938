package mcpguard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

const (
	// ioTimeout is how long a client gets to send a body or take a message, and a
	// live check to answer.
	ioTimeout = 10 * time.Second

	// A grant may have two requests for each call, so that all can be answered or
	// cancelled at once, and this many more.
	spareRequests = 8
)

// A holder is all that one grant has open. Nothing in it is shared with another.
type holder struct {
	*guard
	grant     *grant.Grant
	role      policy.Role
	bodyBytes atomic.Int64 // of the requests in flight

	mu        sync.Mutex
	exchanges []*exchange
	calls     []*call
	sessions  []*session // least recently used first
	backlog   int64      // the sum of what is queued, in ended sessions too
}

func (g *guard) holderOf(under *grant.Grant) *holder {
	found, known := g.holders.Load(under)
	if !known {
		roles := g.roles
		if under.Scopes() != 0 {
			roles = g.presets
		}
		h := &holder{guard: g, grant: under, role: roles[under.RoleName()]}
		if found, known = g.holders.LoadOrStore(under, h); !known {
			go h.watch()
		}
	}
	return found.(*holder)
}

// admit counts x among the grant's requests.
func (h *holder) admit(x *exchange) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.grant.Context().Err() != nil: // the watcher may have gone
		return h.ended()
	case (count(h.exchanges, func(x *exchange) bool { return !x.listens })-spareRequests)/2 >= h.MaxCalls:
		return tooMany("requests in flight", "MaxCalls", h.MaxCalls)
	}
	x.ctx, x.cancel = context.WithCancelCause(x.r.Context())
	h.exchanges = append(h.exchanges, x)
	return nil
}

// admitListener moves x from the grant's requests to its streams of notifications.
func (h *holder) admitListener(x *exchange) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !x.acceptsStream:
		return notAcceptable
	case count(h.exchanges, func(x *exchange) bool { return x.listens }) >= h.MaxSessions:
		return tooMany("streams open", "MaxSessions", h.MaxSessions)
	}
	x.listens = true
	return nil
}

func (h *holder) release(x *exchange) {
	x.cancel(nil)
	h.bodyBytes.Add(-x.bodySize)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exchanges = slices.DeleteFunc(h.exchanges, func(other *exchange) bool { return other == x })
}

func count[T any](list []T, match func(T) bool) (n int) {
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}

// check decides whether the grant may be used now.
func (h *holder) check(ctx context.Context) *refusal {
	refused := h.liveCheck(ctx)
	if h.grant.Err() != nil {
		return h.ended()
	}
	return refused
}

func (h *holder) ended() *refusal { return grantEnded(context.Cause(h.grant.Context())) }

func (h *holder) liveCheck(ctx context.Context) *refusal {
	requester, team := h.grant.Requester()
	if !team {
		return nil
	}
	if h.LiveCheck == nil {
		return noConsent
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	switch yes, err := h.LiveCheck.Authorized(ctx, requester, h.grant.ID()); {
	case err != nil:
		return unavailable(err)
	case !yes:
		return noConsent
	}
	return nil
}

// watch ends the grant's open requests when it may no longer be used. It ends them
// together, at a time that none of their results has a say in.
func (h *holder) watch() {
	for tick := time.Tick(time.Second); h.grant.Context().Err() == nil; {
		select {
		case <-tick:
			if h.setDeadlines() {
				h.abort(h.check(h.grant.Context()))
			}
		case <-h.grant.Context().Done():
		}
	}
	h.abort(h.ended())
	h.endSessions()
	h.holders.Delete(h.grant)
}

// setDeadlines sets one for each client that is being waited on, and reports
// whether any request is open. Few clients are ever slow, and this spares the
// others two timers a request.
func (h *holder) setDeadlines() (open bool) {
	deadline := time.Now().Add(ioTimeout - time.Second)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, x := range h.exchanges {
		switch {
		case x.hasDeadline:
		case x.phase == reading:
			_ = x.conn().SetReadDeadline(deadline)
		case x.phase == sending:
			_ = x.conn().SetWriteDeadline(deadline)
		}
		x.hasDeadline = true
	}
	return len(h.exchanges) > 0
}

// abort ends every request with all, or if that is nil, those that failed a check of
// their own. It also cuts off a message that is on its way, so that a client cannot
// put off its reading until after a revocation.
func (h *holder) abort(all *refusal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, x := range h.exchanges {
		refused := cmp.Or(all, x.withheld)
		if refused == nil || x.ctx.Err() != nil {
			continue
		}
		switch x.cancel(refused); x.phase {
		case reading:
			_ = x.conn().SetReadDeadline(time.Now().Add(time.Second))
		case sending:
			_ = x.conn().SetWriteDeadline(time.Unix(1, 0))
		}
	}
}
