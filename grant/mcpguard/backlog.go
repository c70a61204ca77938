package mcpguard

import (
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A backlog is what a session's server has been given since it last caught up.
//
// While the handler of a notification runs, the SDK queues the session's requests
// without limit, and keeps them when their clients hang up. A client can stall such
// a handler, by not answering what it asks.
type backlog struct {
	bytes int64
	last  *mcp.RequestExtra
}

// requestOverhead is about what a queued request keeps alive, beside its text.
const requestOverhead = 32 << 10

// enqueue counts a request toward its session's backlog, or refuses it.
func (x *exchange) enqueue(c *call, request *jsonrpc.Request) *refusal {
	size := requestOverhead + int64(len(request.Params))
	for name, values := range c.extra.Header {
		for _, value := range values {
			size += int64(len(name) + len(value))
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	var waiting int64
	for _, s := range x.stalled {
		waiting += s.backlog.bytes
	}
	if waiting > maxHeldBodies {
		return tooMany("bytes waiting on its notifications", "the limit", maxHeldBodies)
	}
	c.session.backlog = backlog{c.session.backlog.bytes + size, &c.extra}
	return nil
}

// dequeue notes that the server has moved past a request. It needs holder.mu.
func (s *session) dequeue(extra *mcp.RequestExtra) {
	if extra == s.backlog.last {
		s.backlog = backlog{}
	}
}

// stall counts the session's backlog against its grant, while a notification is handled.
func (s *session) stall(extra *mcp.RequestExtra) (resume func()) {
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalled = append(h.stalled, s)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.stalled = slices.DeleteFunc(h.stalled, func(other *session) bool { return other == s })
		s.dequeue(extra)
	}
}
