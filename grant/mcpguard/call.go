package mcpguard

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
)

const (
	methodInitialize = "initialize"
	methodCallTool   = "tools/call"
	methodCancelled  = "notifications/cancelled"
	methodListen     = "subscriptions/listen"
)

// A call joins an exchange to the server, for one message that the role has let
// through or for a GET.
type call struct {
	session   *session
	id        jsonrpc.ID      // valid if a response is due
	ctx       context.Context // ends with the exchange, or on a cancellation
	cancel    context.CancelFunc
	outgoing  chan jsonrpc.Message
	abandoned chan struct{} // closed once nobody takes from outgoing
	streams   bool          // the client takes more than the response
	counted   bool          // toward MaxCalls
	approved  bool
	panicked  atomic.Bool
	extra     mcp.RequestExtra // its address tells a handler which call it serves

	users int // its exchange and its handler; under holder.mu
}

func parseID(raw jsontext.Value) jsonrpc.ID {
	var value any // what is no id stays invalid
	if raw.Kind() == '"' {
		text, _ := jsontext.AppendUnquote(nil, raw)
		value = string(text)
	} else if n, err := strconv.ParseFloat(string(raw), 64); err == nil {
		value = n
	}
	id, _ := jsonrpc.MakeID(value)
	return id
}

func (h *holder) startCall(x *exchange) (*call, *refusal) {
	c := &call{session: x.session, streams: x.acceptsStream, users: 1, outgoing: make(chan jsonrpc.Message), abandoned: make(chan struct{})}
	if c.session == nil {
		if c.session = h.newSession(); x.message.Method == methodInitialize {
			c.session.id = rand.Text()
		}
	}
	if x.message.Method != "" { // the id of a response is the server's
		c.id = parseID(x.message.ID)
	}
	c.counted = c.id.IsValid() && !mayUse(policy.Role{}, x.message.Method) // a ping always gets in
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case c.counted && count(h.calls, func(c *call) bool { return c.counted }) >= h.MaxCalls:
		return nil, tooMany("calls in flight", "MaxCalls", h.MaxCalls)
	case h.findCall(c.session, c.id) != nil:
		return nil, badRequest("a request with this id is in flight in this session")
	case x.listens && c.session.listener != nil:
		return nil, hasListener
	case x.listens:
		c.session.listener = c
	}
	c.ctx, c.cancel = context.WithCancel(x.ctx)
	h.calls = append(h.calls, c)
	return c, nil
}

// findCall needs h.mu.
func (h *holder) findCall(in *session, id jsonrpc.ID) *call {
	for _, c := range h.calls {
		if c.session == in && c.id == id && id.IsValid() {
			return c
		}
	}
	return nil
}

// joinCall returns the call that a handler is to serve, or nil if that is over. The
// id cannot tell, since a client may have used it again for another call.
func (s *session) joinCall(extra *mcp.RequestExtra) *call {
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	s.dequeue(extra)
	for _, c := range h.calls {
		if &c.extra == extra {
			c.users++
			return c
		}
	}
	return nil
}

// abandon is leave for the call's exchange.
func (c *call) abandon() {
	close(c.abandoned)
	c.leave()
	c.markQueue()
}

// leave cancels the call. It counts until both its exchange and its handler have
// left, so hanging up on a tool that goes on frees no place.
func (c *call) leave() {
	c.cancel()
	h := c.session.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.session.listener == c {
		c.session.listener = nil
	}
	if c.users--; c.users == 0 {
		h.calls = slices.DeleteFunc(h.calls, func(other *call) bool { return other == c })
	}
}

// cancelCall acts on a cancellation, which the SDK cannot match to a call that is
// held or has no session. Clients without a session that share a bearer may use
// the same id; then neither call is cancelled.
func (h *holder) cancelCall(x *exchange) {
	id := parseID(pick(x.message.Params, "requestId")["requestId"])
	h.mu.Lock()
	defer h.mu.Unlock()
	meant := func(c *call) bool {
		return c.id == id && (c.session == x.session || x.session == nil && c.session.id == "")
	}
	if count(h.calls, meant) == 1 {
		h.calls[slices.IndexFunc(h.calls, meant)].cancel()
	}
}
