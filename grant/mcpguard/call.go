package mcpguard

import (
	"context"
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

// A call is one message that the role has let through, on its way to a handler.
type call struct {
	holder   *holder // nil only while New lists the tools
	session  *mcp.ServerSession
	id       jsonrpc.ID
	ctx      context.Context // ends with the exchange, or on a cancellation
	cancel   context.CancelFunc
	exchange context.Context // nobody waits for the result once it ends
	counted  bool            // toward MaxCalls
	approved bool
	internal bool // the guard lists tools for itself
	panicked atomic.Bool
	refused  atomic.Pointer[refusal] // replaces the response

	users int // its exchange and its handler; under holder.mu
}

type callKey struct{}

func callFrom(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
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

// isOpen reports whether every role may use a method, such as ping.
func isOpen(method string) bool {
	return mayUse(policy.Role{}, method)
}

func (h *holder) startCall(x *exchange) (*call, *refusal) {
	c := &call{holder: h, session: x.session.ServerSession, id: parseID(x.message.ID), users: 1}
	if x.message.Method == "" { // the id of a response is the server's
		c.id = jsonrpc.ID{}
	}
	c.counted = c.id.IsValid() && !isOpen(x.message.Method)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case c.counted && count(h.calls, func(c *call) bool { return c.counted }) >= h.MaxCalls:
		return nil, tooMany("calls in flight")
	case c.session != nil && h.findCalls(c.session, c.id) != nil:
		return nil, badRequest("a request with this id is in flight in this session")
	}
	c.exchange = x.ctx
	c.ctx, c.cancel = context.WithCancel(x.ctx)
	h.calls = append(h.calls, c)
	return c, nil
}

// findCalls needs h.mu.
func (h *holder) findCalls(in *mcp.ServerSession, id jsonrpc.ID) (found []*call) {
	for _, c := range h.calls {
		if c.session == in && c.id == id && id.IsValid() {
			found = append(found, c)
		}
	}
	return found
}

// joinCall returns the call that a handler is to serve, or nil if that is over. A
// session's handlers get the context of its initialize, which is first.
func (h *holder) joinCall(first *call, req mcp.Request) *call {
	h.mu.Lock()
	defer h.mu.Unlock()
	in, _ := req.GetSession().(*mcp.ServerSession)
	c := first
	if found := h.findCalls(in, req.GetID()); found != nil {
		c = found[0]
	}
	if c.users == 0 || c.id != req.GetID() {
		return nil
	}
	c.users++
	return c
}

// leave cancels the call. It counts until both its exchange and its handler have
// left, so hanging up on a tool that goes on frees no place.
func (c *call) leave() {
	c.cancel()
	h := c.holder
	h.mu.Lock()
	defer h.mu.Unlock()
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
	if found := h.findCalls(x.session.ServerSession, id); len(found) == 1 {
		found[0].cancel()
	}
}
