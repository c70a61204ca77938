package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/mcpwire"
)

// maxInitialize bounds the params that a session keeps, decoded to many times their size.
const maxInitialize = 128 << 10

// forward gives the server a message that the role allows, and returns its response.
func (r *request) forward(m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	switch {
	case m.Method == methodCancelled:
		r.holder.cancelCall(callName{r.session, parseID(member(m.Params, "requestId"))})
	case m.Method == methodInitialize && len(m.Params) > maxInitialize:
		return nil, overSize(maxInitialize)
	case m.Method == methodInitialize && r.session == nil:
		return r.initialize(m)
	}
	s := r.session
	if s == nil {
		s = new(session)
		if refused := r.holder.connect(s, r.assumedState(m.Method)); refused != nil {
			return nil, refused
		}
		defer s.end()
	}
	if _, isList := lists[m.Method]; isList {
		return r.allPages(s, m)
	}
	response, refused := r.roundTrip(s, m)
	if m.Method == methodSetLevel && response != nil && response.Error == nil {
		r.holder.mu.Lock()
		s.logLevel = logLevel(member(m.Params, "level"))
		r.holder.mu.Unlock()
	}
	return response, refused
}

// initialize begins a session, and keeps it if the server agrees.
func (r *request) initialize(m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	s := &session{id: rand.Text(), capabilities: readCapabilities(member(m.Params, "capabilities"))}
	if refused := r.holder.connect(s, nil); refused != nil {
		return nil, refused
	}
	r.streams = false // the session's id must go ahead of everything
	response, refused := r.roundTrip(s, m)
	if refused == nil && response.Error == nil {
		refused = r.keepSession(s, unquote(member(jsontext.Value(response.Result), "protocolVersion")))
	}
	if r.session == nil {
		s.end()
	}
	return response, refused
}

// assumedState lets a message come without a session in the revisions that have them,
// as the SDK's own transport does.
func (r *request) assumedState(method string) *mcp.ServerSessionState {
	if r.sessionless() {
		return nil
	}
	revision := cmp.Or(r.revision, batchRevision)
	state := &mcp.ServerSessionState{
		NegotiatedProtocolVersion: revision, LogLevel: "info",
		InitializeParams: &mcp.InitializeParams{ProtocolVersion: revision},
	}
	if method != methodInitialized {
		state.InitializedParams = new(mcp.InitializedParams)
	}
	return state
}

// roundTrip delivers one message, and waits for the response if one is due.
func (r *request) roundTrip(s *session, m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	if r.ctx.Err() != nil {
		return nil, r.aborted()
	}
	c := &call{values: r.handlerValues(), extra: r.client.extra(), left: r.ctx.Done()}
	c.ctx, c.cancel = context.WithCancelCause(r.holder.ctx)
	params := bytes.Clone(m.Params) // or the whole body would wait in the queue
	if m.ID == nil {
		c.id, c.notification = stringID(rand.Text()), true
		return nil, s.deliver(c, m.Method, params)
	}

	c.id = parseID(m.ID)
	c.name = &callName{r.session, c.id}
	c.counted = !mayUse(policy.Role{}, m.Method) // a ping always gets in
	c.survives = c.counted && r.session != nil   // in a session, only a cancellation means one
	if r.streams {
		c.outgoing = make(chan *jsonrpc.Request)
	}
	var l *listener
	if m.Method == methodListen {
		var stop func()
		var refused *refusal
		if l, stop, refused = r.listenTo(s); refused != nil {
			c.cancel(nil)
			return nil, refused
		}
		defer stop()
		c.counted, c.survives = false, false
	}
	isCall := c.counted
	if refused := s.deliver(c, m.Method, params); refused != nil {
		return nil, refused
	}
	r.started = r.started || isCall

	response, refused := r.relay(c, l)
	if refused != nil && (refused != errHungUp || !c.survives) {
		c.cancel(refused)
	}
	if c.panicked.Load() {
		r.outcome = panicked
	}
	return response, refused
}

// handlerValues returns a context with the values of the request, and its grant.
func (r *request) handlerValues() context.Context {
	return context.WithValue(context.WithoutCancel(r.ctx), grantKey{}, r.grant)
}

// relay sends the client what the server has for it, until the call's response comes.
// The listener is nil unless r is a stream of notifications.
func (r *request) relay(c *call, l *listener) (*jsonrpc.Response, *refusal) {
	var ready, draining <-chan struct{}
	if l != nil {
		ready, draining = l.ready, r.draining.Done()
	}
	for {
		var refused *refusal
		select {
		case response := <-c.response:
			return response, nil
		case message := <-c.outgoing:
			refused = r.push(message)
		case <-ready:
			if message := l.next(); message != nil {
				refused = r.push(message)
			}
		case <-r.clock.keepAlive:
			r.client.push(nil)
		case <-draining:
			if c.response == nil {
				return nil, nil
			}
			draining = nil
			c.cancel(nil) // the server then answers, which tells the client that the stream is over
		case <-c.session.ctx.Done():
			if len(c.response) == 0 {
				refused = cmp.Or(r.maySend(), errNoSession)
			}
		case <-r.ctx.Done():
			refused = r.aborted()
		}
		if refused != nil {
			return nil, refused
		}
	}
}

// allPages gathers a list into one page. The SDK's cursor spells the name of a page's
// last entry, which the role may not be meant to see.
func (r *request) allPages(s *session, m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	key, entries := lists[m.Method].entries, []jsontext.Value{}
	for {
		response, refused := r.roundTrip(s, m)
		if refused != nil || response.Error != nil {
			return response, refused
		}
		page := asObject(jsontext.Value(response.Result))
		if page[key] == nil {
			return &jsonrpc.Response{ID: response.ID, Error: errInternal}, nil // it could not be filtered
		}
		entries = append(entries, elements(page[key])...)
		if unquote(page["nextCursor"]) == "" {
			page[key] = marshal(entries)
			return &jsonrpc.Response{ID: response.ID, Result: []byte(marshal(page))}, nil
		}
		params := asObject(m.Params)
		params["cursor"] = page["nextCursor"]
		m.Params = marshal(params)
	}
}

// answer takes the client's response to a request of the server, or of the guard.
func (r *request) answer(response *jsonrpc.Response) {
	s := r.session
	if s == nil {
		return // nothing can have been asked
	}
	r.holder.mu.Lock()
	asker := s.questions[response.ID]
	delete(s.questions, response.ID)
	r.holder.mu.Unlock()
	if asker != nil {
		asker <- response
	} else {
		s.put(response)
	}
}
