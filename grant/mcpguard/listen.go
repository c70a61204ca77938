package mcpguard

import (
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A stream whose client has fallen this many bytes behind is closed.
const maxUnread = 4 << 20

// A listener holds a session's messages that belong to no call, until its stream takes
// them. The server sends such a message to all sessions and waits for each, so one
// client that does not read must not make it wait.
type listener struct {
	ready    chan struct{}
	overflow func()

	mu     sync.Mutex
	unread []*jsonrpc.Request
	size   int
}

func sizeOf(message *jsonrpc.Request) int {
	const overhead = 128
	return overhead + len(message.Params)
}

func (l *listener) add(message *jsonrpc.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > maxUnread {
		l.overflow()
		return
	}
	l.unread = append(l.unread, message)
	l.size += sizeOf(message)
	signal(l.ready)
}

// next returns the oldest message. Call it once for each value from l.ready.
func (l *listener) next() *jsonrpc.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unread) == 0 {
		return nil
	}
	message := l.unread[0]
	l.unread[0], l.unread = nil, l.unread[1:]
	l.size -= sizeOf(message)
	if len(l.unread) > 0 {
		signal(l.ready)
	}
	return message
}

// listenTo makes r the stream of a session, until stop is called.
func (r *request) listenTo(s *session) (_ *listener, stop func(), _ *refusal) {
	if refused := r.admitListener(); refused != nil {
		return nil, nil, refused
	}
	h := r.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.listener != nil {
		return nil, nil, refuse(hasListener, "this session has a stream open already")
	}
	s.listener = &listener{ready: make(chan struct{}, 1), overflow: func() {
		r.cancel(overLimit("bytes of unread notifications", "the limit", maxUnread))
	}}
	return s.listener, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		s.listener = nil
	}, nil
}

// listen sends the client the messages of its session, until either ends or r is drained.
func (r *request) listen() *refusal {
	l, stop, refused := r.listenTo(r.session)
	if refused != nil {
		return refused
	}
	defer stop()
	r.client.push(nil)
	_, refused = r.relay(&call{session: r.session}, l)
	return refused
}
