package mcpguard

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is the guard's end of one connection to the server. The guard is the
// server's transport, so the server gets only messages that the guard has read, and
// sends none past it.
//
// A client begins a session with initialize, in the revisions before 2026-07-28.
// A message outside one gets a session of its own, which has no id.
type session struct {
	holder   *holder
	id       string
	server   *mcp.ServerSession
	incoming chan jsonrpc.Message
	closed   chan struct{}
	once     sync.Once

	// Under holder.mu.
	version  string
	queued   map[*mcp.RequestExtra]int64 // the size of each request that waits for the server
	listener *call                       // gets the messages that belong to no call
}

type sessionKey struct{}

func sessionFrom(ctx context.Context) *session {
	s, _ := ctx.Value(sessionKey{}).(*session)
	return s
}

func (h *holder) newSession() *session {
	return &session{holder: h, incoming: make(chan jsonrpc.Message, 1), closed: make(chan struct{}), queued: map[*mcp.RequestExtra]int64{}}
}

func (s *session) Connect(context.Context) (mcp.Connection, error) { return s, nil }
func (s *session) SessionID() string                               { return s.id }

// deliver hands a message to the server.
func (s *session) deliver(message jsonrpc.Message) {
	select {
	case s.incoming <- message:
	case <-s.closed:
	}
}

func (s *session) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-s.incoming:
		return message, nil
	case <-s.closed:
		if len(s.incoming) > 0 {
			return <-s.incoming, nil
		}
		return nil, io.EOF
	}
}

// Write gives a message of the server to the exchange that it belongs to. It never
// fails, since the SDK would end the session: a request that cannot be sent is
// answered with an error, and anything else is dropped.
func (s *session) Write(ctx context.Context, message jsonrpc.Message) error {
	c, failure := s.route(ctx, message)
	if c != nil {
		select {
		case c.outgoing <- message:
			return nil
		case <-c.abandoned:
		case <-ctx.Done():
		}
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		s.deliver(&jsonrpc.Response{ID: request.ID, Error: failure})
	}
	return nil
}

var errNoStream = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the client has no session with a stream for this request"}

// route returns the call whose exchange is to send a message, if one may, and the
// error for a request that is not sent.
func (s *session) route(ctx context.Context, message jsonrpc.Message) (*call, error) {
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	request, ok := message.(*jsonrpc.Request)
	if !ok {
		return h.findCall(s, message.(*jsonrpc.Response).ID), nil
	}
	c := callFrom(ctx)
	if c == nil || c.session != s {
		c = s.listener
	}
	switch {
	case request.IsCall() && !h.role.Requests(request.Method):
		return nil, errMayNotRequest(request.Method)
	case c == nil || !c.streams || request.IsCall() && s.id == "" || !mayNotify(h.role, request.Method):
		return nil, errNoStream
	}
	return c, errNoStream
}

// Close is for the SDK, which calls it once a session has ended. See end.
func (s *session) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

// end cancels the session's handlers, and does not wait for them.
func (s *session) end() { _ = s.Close() }

// cleanUp waits for the session's server to stop.
func (s *session) cleanUp() {
	_ = s.server.Wait()  // a closing server would drop a notification that it has yet to read
	_ = s.server.Close() // this stops its keep-alive
	s.dropQueue()
}

// addSession makes room by ending the session that has been idle for longest, since
// many clients never end theirs.
func (h *holder) addSession(x *exchange, s *session, version string) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.grant.Context().Err() != nil { // endSessions may have run
		return h.ended()
	}
	if len(h.sessions) >= h.MaxSessions {
		idle := slices.IndexFunc(h.sessions, func(s *session) bool {
			return !slices.ContainsFunc(h.exchanges, func(x *exchange) bool { return x.session == s })
		})
		if idle < 0 {
			return tooMany("sessions in use", "MaxSessions", h.MaxSessions)
		}
		h.sessions[idle].end()
		h.sessions = slices.Delete(h.sessions, idle, idle+1)
	}
	h.sessions, x.session, s.version = append(h.sessions, s), s, version
	return nil
}

// joinSession puts x in one of the grant's own sessions.
func (h *holder) joinSession(x *exchange, id string) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.sessions, func(s *session) bool { return s.id == id })
	if i < 0 {
		return noSession
	}
	s := h.sessions[i]
	h.sessions = slices.Delete(h.sessions, i, i+1)
	select {
	case <-s.closed:
		return noSession
	default:
		h.sessions, x.session = append(h.sessions, s), s
		return nil
	}
}

// endSession ends the session of x, with its other requests.
func (h *holder) endSession(x *exchange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions = slices.DeleteFunc(h.sessions, func(s *session) bool { return s == x.session })
	for _, other := range h.exchanges {
		if other != x && other.session == x.session {
			other.cancel(noSession)
		}
	}
	x.session.end()
}

func (h *holder) endSessions() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		s.end()
	}
}
