package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// forward gives the request to the SDK, passes on the notifications and requests
// that come back, and returns the reply. The SDK runs in a goroutine of its own, so
// that a refusal never waits for a tool.
func (x *exchange) forward(ctx context.Context, body []byte) (reply, *refusal) {
	if x.ctx.Err() != nil {
		return reply{}, x.aborted()
	}
	out := x.startSDK(ctx, x.r.Method, body)
	for {
		var refused *refusal
		select {
		case <-x.ctx.Done():
			refused = x.aborted()
		case <-x.keepAlive:
			refused = x.sendEvent(nil)
		case message, more := <-out.messages:
			if !more {
				return out.reply(), nil
			}
			if id := out.header[sessionHeader]; id != nil {
				x.w.Header()[sessionHeader] = id
			}
			id, method := peek(message)
			if message != nil && method == "" {
				return reply{status: http.StatusOK, body: message}, nil
			}
			refused = x.passOn(message, id, method)
		}
		if refused != nil {
			return reply{}, refused
		}
	}
}

// passOn sends a notification or request of the server, if the client may and can
// have it. The server gets an error for a request that is not sent.
func (x *exchange) passOn(message []byte, id jsontext.Value, method string) *refusal {
	failure := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the client does not accept " + streamType}
	switch {
	case id != nil && !x.role.Requests(method):
		failure = errMayNotRequest(method)
	case x.acceptsStream && mayNotify(x.role, method):
		return x.sendEvent(message)
	}
	if id != nil {
		x.startSDK(x.ctx, http.MethodPost, encode(rpc{ID: id, Error: failure}))
	}
	return nil
}

func (x *exchange) startSDK(ctx context.Context, method string, body []byte) *sdkResponse {
	r := x.r.WithContext(ctx)
	r.Method, r.Body, r.Header = method, io.NopCloser(bytes.NewReader(body)), make(http.Header, len(x.r.Header))
	for name, values := range x.r.Header {
		// Tools can read the header, and a client or proxy may repeat the bearer in it.
		if !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, x.bearer.Reveal()) }) {
			r.Header[name] = values
		}
	}
	r.Header["Accept"] = []string{jsonType + ", " + streamType}
	if method != x.r.Method {
		r.Header["Content-Type"] = []string{jsonType}
	}
	handler := x.stateless
	if x.session.ServerSession != nil || x.message.Method == methodInitialize && !x.sessionless() {
		handler = x.stateful
	}
	x.putMiddlewareFirst()
	out := &sdkResponse{done: ctx.Done(), header: http.Header{}, messages: make(chan []byte)}
	go func() {
		defer close(out.messages)
		handler.ServeHTTP(out, r)
	}()
	return out
}

// An sdkResponse takes what the SDK writes, and splits a stream into its messages.
type sdkResponse struct {
	done     <-chan struct{}
	messages chan []byte // nil for an event without one; closed when the SDK is done
	header   http.Header
	status   int
	body     []byte // of a stream, the start of an event
}

func (s *sdkResponse) Header() http.Header    { return s.header }
func (s *sdkResponse) WriteHeader(status int) { s.status = cmp.Or(s.status, status) }
func (s *sdkResponse) Flush()                 {}

func (s *sdkResponse) Write(p []byte) (int, error) {
	s.body = append(s.body, p...)
	for s.header.Get("Content-Type") == streamType {
		event, rest, whole := bytes.Cut(s.body, []byte("\n\n"))
		if !whole {
			break
		}
		_, message, _ := bytes.Cut(event, []byte("data: ")) // the SDK writes it last, on one line
		select {
		case s.messages <- message:
			s.body = rest
		case <-s.done:
			s.body = nil
			return 0, io.ErrClosedPipe
		}
	}
	return len(p), nil
}

// reply returns a response that was no stream, or the end of one.
func (s *sdkResponse) reply() reply {
	r := reply{status: cmp.Or(s.status, http.StatusOK)}
	if len(s.body) > 0 {
		r.body, r.text = s.body, !strings.HasPrefix(s.header.Get("Content-Type"), jsonType)
	}
	return r
}
