package mcpguard

import (
	"context"
	"io"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is the guard's end of one connection to the server: an [mcp.Transport]
// and its [mcp.Connection].
//
// A client begins a session with initialize, in the revisions before 2026-07-28. A
// message outside one gets a session of its own, and so does each approved call.
type session struct {
	holder   *holder
	id       string
	server   *mcp.ServerSession
	run      *run // the approved call that the session is for, if any
	incoming chan jsonrpc.Message
	ctx      context.Context
	end      context.CancelFunc // cancels its handlers, and does not wait for them

	// Under holder.mu.
	kept         bool // it is a client's, and outlasts the request that began it
	stopped      bool // its last handler has returned
	revision     string
	capabilities capabilities
	logLevel     mcp.LoggingLevel //nolint:staticcheck // deprecated, but clients set it
	listener     *listener
	questions    map[jsonrpc.ID]chan *jsonrpc.Response // the guard's own requests of the client
}

type sessionKey struct{}

// connect begins the session s, whose id and run are set.
func (h *holder) connect(s *session, state *mcp.ServerSessionState) *refusal {
	// The SDK puts the newest middleware first, and programs add theirs before or after New.
	g := h.guard
	g.bound.Do(func() { g.server.AddReceivingMiddleware(bindCall) })

	s.holder, s.incoming = h, make(chan jsonrpc.Message, 1)
	s.ctx, s.end = context.WithCancel(h.ctx)
	ctx := context.WithValue(context.WithValue(context.Background(), grantKey{}, h.grant), sessionKey{}, s)
	var err error
	if s.server, err = g.server.Connect(ctx, s, &mcp.ServerSessionOptions{State: state}); err != nil {
		s.end()
		return &refusal{outcome: failed, message: "internal error", cause: err}
	}
	go s.cleanUp()
	return nil
}

// cleanUp waits for the session's server to stop, and finishes its calls.
func (s *session) cleanUp() {
	_ = s.server.Wait()  // a closing server would drop a notification that it has yet to read
	_ = s.server.Close() // this stops its keep-alive
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	s.stopped, h.sessions = true, without(h.sessions, s)
	for _, c := range slices.Clone(h.calls) {
		if c.session == s {
			h.removeCall(c)
		}
	}
}

// About what a queued request, and each of its headers, keeps alive beside its text.
const requestOverhead, headerOverhead = 32 << 10, 100

// deliver gives the server the message of a call.
//
// The SDK queues a session's messages without limit, and keeps them when their clients
// hang up. So each counts toward its grant's backlog until the server has started the
// call, or is done with the notification.
func (s *session) deliver(c *call, method string, params []byte) *refusal {
	c.session, c.response = s, make(chan *jsonrpc.Response, 1)
	if s.run == nil { // an approved call has no queue to wait in
		id, _ := c.id.Raw().(string)
		c.queued = requestOverhead + int64(len(params)+len(id))
	}
	for name, values := range c.extra.Header {
		for _, value := range values {
			c.queued += int64(headerOverhead + len(name) + len(value))
		}
	}
	if refused := s.holder.addCall(c); refused != nil {
		c.cancel(nil)
		return refused
	}
	if !c.notification {
		s.put(&jsonrpc.Request{ID: c.id, Method: method, Params: params, Extra: &c.extra})
		return nil
	}
	s.put(&jsonrpc.Request{Method: method, Params: params, Extra: &c.extra})
	if s.id != "" {
		// The SDK drops a malformed notification without a word. It takes messages in order,
		// so its answer to an unknown method tells that it is done with this one.
		s.put(&jsonrpc.Request{ID: c.id, Method: "mcpguard/done"})
	}
	return nil
}

// expectAnswer returns where the client's response with this id will come, until forget is called.
func (s *session) expectAnswer(id jsonrpc.ID) (_ <-chan *jsonrpc.Response, forget func()) {
	answered := make(chan *jsonrpc.Response, 1)
	s.holder.mu.Lock()
	defer s.holder.mu.Unlock()
	if s.questions == nil {
		s.questions = map[jsonrpc.ID]chan *jsonrpc.Response{}
	}
	s.questions[id] = answered
	return answered, func() {
		s.holder.mu.Lock()
		defer s.holder.mu.Unlock()
		delete(s.questions, id)
	}
}

func (s *session) put(message jsonrpc.Message) {
	select {
	case s.incoming <- message:
	case <-s.ctx.Done():
	}
}

func (s *session) Connect(context.Context) (mcp.Connection, error) { return s, nil }
func (s *session) SessionID() string                               { return s.id }

func (s *session) Close() error {
	s.end()
	return nil
}

func (s *session) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-s.incoming:
		return message, nil
	case <-s.ctx.Done():
		if len(s.incoming) > 0 {
			return <-s.incoming, nil
		}
		return nil, io.EOF
	}
}

// Write gives a message of the server to whoever waits for it. It never fails, since
// the SDK would end the session: a request that cannot be sent is answered with an
// error, and anything else is dropped.
func (s *session) Write(ctx context.Context, message jsonrpc.Message) error {
	switch message := message.(type) {
	case *jsonrpc.Response:
		s.finish(message)
	case *jsonrpc.Request:
		if answer := s.route(ctx, message); answer != nil && message.IsCall() {
			answer.ID = message.ID
			s.put(answer)
		}
	}
	return nil
}

func (s *session) finish(response *jsonrpc.Response) {
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := s.findCall(response.ID); c != nil {
		h.removeCall(c)
		c.response <- response
	}
}

const noStreamText = "the client has no session with a stream for this request"

// route passes on a request or notification of the server. If it does not, it returns
// the answer that a request gets instead.
func (s *session) route(ctx context.Context, message *jsonrpc.Request) *jsonrpc.Response {
	h := s.holder
	if err := mayReachClient(h.role, message); err != nil {
		return &jsonrpc.Response{Error: err}
	}
	h.mu.Lock()
	kept, listener, unchecked := s.kept, s.listener, h.unchecked
	h.mu.Unlock()
	c, _ := ctx.Value(callKey{}).(*call)
	ofCall := c != nil && c.session == s && !c.notification
	keepAlive := message.Method == methodPing && !ofCall

	code := int64(jsonrpc.CodeInvalidRequest)
	switch {
	case keepAlive && (listener == nil || !kept):
		code = jsonrpc.CodeMethodNotFound // on any other error, the SDK would end the session
	case message.Method == methodPing && (unchecked || s.run != nil):
		return &jsonrpc.Response{Result: []byte("{}")} // the client could not answer
	case s.run != nil:
		if (ofCall || message.IsCall()) && s.run.pass(ctx, message) {
			return nil
		}
	case message.IsCall() && !kept:
	case ofCall && c.outgoing != nil:
		select {
		case c.outgoing <- message:
			return nil
		case <-c.left:
		case <-ctx.Done():
		}
	case !ofCall && listener != nil:
		listener.add(message)
		return nil
	}
	return &jsonrpc.Response{Error: &jsonrpc.Error{Code: code, Message: noStreamText}}
}
