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

var (
	acceptBoth  = []string{jsonType + ", " + streamType}
	contentJSON = []string{jsonType}
)

// forward gives a request to the SDK, passes on the notifications and requests
// that come back, and returns the reply.
func (x *exchange) forward(ctx context.Context, method string, body []byte) (reply, *refusal) {
	r := x.r.WithContext(ctx)
	r.Method, r.Body, r.Header = method, io.NopCloser(bytes.NewReader(body)), make(http.Header, len(x.r.Header))
	for name, values := range x.r.Header {
		// Tools can read the header, and a client or proxy may repeat the bearer in it.
		if !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, x.bearer.Reveal()) }) {
			r.Header[name] = values
		}
	}
	if r.Header["Accept"] = acceptBoth; method != x.r.Method {
		r.Header["Content-Type"] = contentJSON
	}
	handler := x.stateless
	if x.session.ServerSession != nil || x.message.Method == methodInitialize && !x.sessionless() {
		handler = x.stateful
	}
	x.putMiddlewareFirst()
	out := &sdkResponse{x: x, header: http.Header{}}
	handler.ServeHTTP(out, r)
	if x.ctx.Err() != nil {
		return reply{}, x.aborted()
	}
	return reply{cmp.Or(out.status, http.StatusOK), out.body, out.body != nil && strings.HasPrefix(out.header.Get("Content-Type"), "text/plain")}, nil
}

// An sdkResponse takes what the SDK writes, which is one whole event at a time.
type sdkResponse struct {
	x      *exchange
	header http.Header
	status int
	body   []byte // of a stream, its response
}

func (s *sdkResponse) Header() http.Header    { return s.header }
func (s *sdkResponse) WriteHeader(status int) { s.status = cmp.Or(s.status, status) }
func (s *sdkResponse) Flush()                 {}

func (s *sdkResponse) Write(p []byte) (int, error) {
	if !slices.Contains(s.header["Content-Type"], streamType) {
		s.body = append(s.body, p...)
		return len(p), nil
	}
	if id := s.header[sessionHeader]; id != nil {
		s.x.w.Header()[sessionHeader] = id
	}
	_, message, _ := bytes.Cut(bytes.TrimSuffix(p, []byte("\n\n")), []byte("data: ")) // nil for a comment
	id, method := peek(message)
	if message != nil && method == "" {
		s.body = bytes.Clone(message)
	} else if refused := s.x.passOn(message, id, method); refused != nil {
		return 0, refused
	}
	return len(p), nil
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
	case id == nil:
		return nil
	}
	_, refused := x.forward(x.ctx, http.MethodPost, encode(rpc{ID: id, Error: failure}))
	return refused
}
