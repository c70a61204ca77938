package mcpguard

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/approvals"
)

// A call is a message that has been let through and is not finished. It is at the
// server, or else waits for the approval queue and has no session.
type call struct {
	session *session
	id      jsonrpc.ID // the response with this id finishes it
	name    *callName  // nil if no client can cancel it
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// What its handler gets.
	values context.Context
	extra  mcp.RequestExtra // its address tells the middleware which call it serves

	response chan *jsonrpc.Response // has room for it
	outgoing chan *jsonrpc.Request  // ahead of the response; nil if the client takes none
	left     <-chan struct{}        // closed once nobody takes from outgoing

	notification bool
	survives     bool // it goes on when its client disconnects
	panicked     atomic.Bool

	// Under holder.mu.
	counted bool  // toward MaxCalls
	queued  int64 // its share of the backlog
}

// A callName is how a cancellation refers to a call.
type callName struct {
	session *session // the client's, or nil
	id      jsonrpc.ID
}

// addCall counts c until [holder.removeCall]. So hanging up on a tool that goes on
// frees no place.
func (h *holder) addCall(c *call) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch limit := h.guard.config.MaxCalls; {
	case c.counted && count(h.calls, func(c *call) bool { return c.counted }) >= limit:
		return overLimit("calls in flight", "MaxCalls", limit)
	case c.queued > 0 && h.backlog > maxHeldBytes:
		return overLimit("bytes waiting for the server", "the limit", maxHeldBytes)
	case c.session == nil:
	case c.session.stopped:
		return errNoSession
	case c.session.findCall(c.id) != nil:
		return refuse(badRequest, "a request with this id is in flight in this session")
	}
	h.calls = append(h.calls, c)
	h.backlog += c.queued
	return nil
}

// removeCall needs h.mu.
func (h *holder) removeCall(c *call) {
	c.cancel(nil)
	h.dequeue(c)
	h.calls = without(h.calls, c)
}

// dequeue needs h.mu.
func (h *holder) dequeue(c *call) {
	h.backlog -= c.queued
	c.queued = 0
}

// findCall needs holder.mu.
func (s *session) findCall(id jsonrpc.ID) *call {
	for _, c := range s.holder.calls {
		if c.session == s && c.id == id {
			return c
		}
	}
	return nil
}

// cancelCall acts on a cancellation, which the SDK cannot match to a call that needs
// approval or has no session. Clients without a session that share a bearer may use
// the same id; then neither call is cancelled.
func (h *holder) cancelCall(name callName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	meant := func(c *call) bool { return c.name != nil && *c.name == name }
	if count(h.calls, meant) == 1 {
		h.calls[slices.IndexFunc(h.calls, meant)].cancel(approvals.ErrCancelled)
	}
}
