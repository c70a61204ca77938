package mcpguard

import (
	"crypto/rand"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK queues a session's requests without limit, and keeps them when their
// clients hang up. So each counts toward its grant's backlog until the server has
// started the call, or is done with the notification.

// About what a queued request, and each of its headers, keeps alive beside its text.
const requestOverhead, headerOverhead = 32 << 10, 100

// enqueue counts a request toward the backlog, or refuses it.
func (x *exchange) enqueue(c *call, request *jsonrpc.Request) *refusal {
	size := requestOverhead + int64(len(request.Params)+len(x.message.ID))
	for name, values := range c.extra.Header {
		for _, value := range values {
			size += int64(headerOverhead + len(name) + len(value))
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case c.session.queued == nil:
		return noSession
	case x.backlog > maxHeldBodies:
		return tooMany("bytes waiting for the server", "the limit", maxHeldBodies)
	}
	c.session.queued[&c.extra] = size
	x.backlog += size
	return nil
}

// dequeue needs holder.mu.
func (s *session) dequeue(extra *mcp.RequestExtra) {
	s.holder.backlog -= s.queued[extra]
	delete(s.queued, extra)
}

func (s *session) notificationDone(extra *mcp.RequestExtra) {
	s.holder.mu.Lock()
	defer s.holder.mu.Unlock()
	s.dequeue(extra)
}

// markQueue follows a request that is still queued with a ping, which dequeues it on
// reaching the middleware. Nothing else would tell of one that the SDK drops. The
// call must be over, so that the ping goes no further.
func (c *call) markQueue() {
	s := c.session
	s.holder.mu.Lock()
	_, queued := s.queued[&c.extra]
	s.holder.mu.Unlock()
	if queued {
		id, _ := jsonrpc.MakeID(rand.Text())
		s.deliver(&jsonrpc.Request{ID: id, Method: "ping", Extra: &c.extra})
	}
}

// dropQueue is for a session whose server has stopped.
func (s *session) dropQueue() {
	s.holder.mu.Lock()
	defer s.holder.mu.Unlock()
	for extra := range s.queued {
		s.dequeue(extra)
	}
	s.queued = nil
}
