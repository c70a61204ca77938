package mcpguard

import (
	"cmp"
	"context"
	"time"

	"github.com/grantwire/grantwire/grant"
)

// The book is asked this often while a grant has a call open, so that a revocation
// at another replica ends it within a second. The live check is asked half as often.
const pollInterval = time.Second / 2

// check decides whether a grant may be used now.
func (g *guard) check(ctx context.Context, under *grant.Grant) *refusal {
	consent := g.checkConsent(ctx, under)
	return cmp.Or(checkBook(ctx, under), consent) // the book comes last, since the other can be slow
}

func checkBook(ctx context.Context, under *grant.Grant) *refusal {
	return grantRefusal(under.Check(ctx))
}

func (g *guard) checkConsent(ctx context.Context, under *grant.Grant) *refusal {
	requester, team := under.Requester()
	if !team {
		return nil
	}
	if g.config.LiveCheck == nil {
		return errNoConsent
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	switch yes, err := g.config.LiveCheck.Authorized(ctx, requester, under.ID()); {
	case err != nil:
		return cannotCheck("the owner's consent", err)
	case !yes:
		return errNoConsent
	}
	return nil
}

// mayStart completes the check of a request whose bearer the book has just accepted.
func (r *request) mayStart() *refusal {
	consent := r.holder.guard.checkConsent(r.ctx, r.grant)
	return cmp.Or(r.holder.ended(), consent)
}

// ended returns why the grant is known to have ended, without asking the book.
func (h *holder) ended() *refusal { return grantRefusal(context.Cause(h.ctx)) }

// maySend checks the grant before a message leaves. A stream of notifications waits
// for a check that is down, since clients take a stream's end for their session's.
func (r *request) maySend() *refusal {
	for {
		refused := r.holder.guard.check(r.ctx, r.grant)
		switch {
		case r.ctx.Err() != nil:
			return r.aborted()
		case refused == nil:
			return nil
		case refused.outcome != unavailable || !r.listens:
			return r.withhold(refused)
		}
		select {
		case <-time.After(time.Second):
		case <-r.clock.keepAlive:
			r.client.push(nil)
		case <-r.ctx.Done():
		case <-r.draining.Done():
			return refused
		}
	}
}

// withhold waits for the watcher to end r along with the grant's other requests. To
// refuse at once would tell the client that a result was ready.
func (r *request) withhold(refused *refusal) *refusal {
	r.holder.mu.Lock()
	r.withheld = refused
	r.holder.mu.Unlock()
	<-r.ctx.Done()
	return r.aborted()
}

// watch ends the grant's open requests when it may no longer be used. It ends them
// together, at a time that none of their results has a say in. It returns when the
// grant has ended, or has nothing open.
func (h *holder) watch() {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for polls := 1; ; polls++ {
		select {
		case <-tick.C:
		case <-h.ctx.Done():
			h.end(h.ended())
			return
		}
		if h.idle() {
			if !h.sleep() {
				return
			}
			tick.Reset(pollInterval)
			continue
		}
		h.tickClocks()

		// Only a full check may end a withheld request, or it would end ahead of the others.
		var refused *refusal
		full := polls%2 == 0
		if full {
			refused = h.guard.check(h.ctx, h.grant)
		} else {
			refused = checkBook(h.ctx, h.grant)
		}
		switch {
		case refused != nil && refused.grantEnded():
			h.end(refused)
			return
		case refused != nil || full:
			h.abort(refused)
		}
	}
}

// abort ends every request with all, or if that is nil, those that failed a check of
// their own. A call that a person has approved runs on: only its grant's end stops it.
func (h *holder) abort(all *refusal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unchecked = all != nil && all.outcome == unavailable
	for _, r := range h.requests {
		waits := r.listens && h.unchecked // see [request.maySend]
		if refused := cmp.Or(all, r.withheld); refused != nil && !waits {
			r.cancel(refused)
		}
	}
	for _, c := range h.calls {
		if all != nil && c.survives {
			c.cancel(all)
		}
	}
}

// end ends all that the grant has open.
func (h *holder) end(why *refusal) {
	h.guard.mu.Lock()
	delete(h.guard.holders, h.grant.ID())
	h.guard.mu.Unlock()
	h.cancel(why)
	h.abort(why)
}
