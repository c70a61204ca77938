package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// forward gives the server the message that the guard has read, passes on what the
// server sends meanwhile, and returns the reply.
func (x *exchange) forward(c *call, message jsonrpc.Message) (reply, *refusal) {
	s := c.session
	if x.ctx.Err() != nil {
		return reply{}, x.aborted()
	}
	x.putMiddlewareFirst()
	if s != x.session {
		var err error
		if s.server, err = x.server.Connect(context.WithValue(x.ctx, sessionKey{}, s), s, x.sessionOptions()); err != nil {
			return reply{}, &refusal{status: http.StatusInternalServerError, outcome: "failed", message: "internal error", cause: err}
		}
		go s.cleanUp()
		defer func() {
			if s != x.session { // only an initialize that succeeds keeps it
				s.end()
			}
		}()
	}
	if request, ok := message.(*jsonrpc.Request); ok { // a response waits in no queue
		if refused := x.enqueue(c, request); refused != nil {
			return reply{}, refused
		}
	}
	if s.deliver(message); !c.id.IsValid() {
		return reply{status: http.StatusAccepted}, nil
	}
	response, refused := x.relay(c)
	if refused != nil {
		return reply{}, refused
	}
	if c.panicked.Load() {
		x.outcome = "panicked"
	}
	var begun struct {
		Version string `json:"protocolVersion"`
	}
	if s != x.session && s.id != "" && json.Unmarshal(response.Result, &begun) == nil {
		if refused := x.addSession(x, s, begun.Version); refused != nil {
			return reply{}, refused
		}
		x.w.Header().Set(sessionHeader, s.id)
	}
	return x.replyWith(response), nil
}

// relay sends the server's notifications and requests until the call's response comes.
func (x *exchange) relay(c *call) (*jsonrpc.Response, *refusal) {
	for {
		var refused *refusal
		select {
		case <-x.ctx.Done():
			refused = x.aborted()
		case <-c.session.closed:
			refused = cmp.Or(x.startSending(), noSession)
		case <-x.keepAlive:
			refused = x.sendEvent(nil)
		case message := <-c.outgoing:
			if response, ok := message.(*jsonrpc.Response); ok {
				return response, nil
			}
			refused = x.sendEvent(encode(message))
		}
		if refused != nil {
			return nil, refused
		}
	}
}

// sessionOptions lets a message come without a session in the revisions that have them.
func (x *exchange) sessionOptions() *mcp.ServerSessionOptions {
	state := new(mcp.ServerSessionState)
	if !x.sessionless() && x.message.Method != methodInitialize {
		state.NegotiatedProtocolVersion, state.LogLevel = cmp.Or(x.version, batchRevision), "info"
		state.InitializeParams = &mcp.InitializeParams{ProtocolVersion: state.NegotiatedProtocolVersion}
		if x.message.Method != "notifications/initialized" { // as the SDK's own transport does
			state.InitializedParams = new(mcp.InitializedParams)
		}
	}
	return &mcp.ServerSessionOptions{State: state}
}

// request makes a request for the server out of what the role was asked about.
func (x *exchange) request(c *call, params []byte) *jsonrpc.Request {
	// Tools can read the header, and a client or proxy may repeat the bearer in it.
	header := make(http.Header, len(x.r.Header))
	for name, values := range x.r.Header {
		if !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, x.bearer.Reveal()) }) {
			header[name] = slices.Clone(values) // which share an array with those left out
		}
	}
	if x.session == nil {
		delete(header, sessionHeader) // it may be another grant's
	}
	c.extra = mcp.RequestExtra{
		Header: header, TokenInfo: auth.TokenInfoFromContext(x.ctx),
		CloseSSEStream: func(mcp.CloseSSEStreamArgs) {}, // no event is kept, so a stream could not be resumed
	}
	// A copy of params keeps the rest of the body from waiting in the queue too.
	return &jsonrpc.Request{ID: c.id, Method: x.message.Method, Params: bytes.Clone(params), Extra: &c.extra}
}

// replyWith gives a response the status that the request's revision has for it.
func (x *exchange) replyWith(response *jsonrpc.Response) reply {
	var code int64
	if failure, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		code = failure.Code
	}
	r := reply{status: http.StatusOK, body: encode(response)}
	switch {
	case code == mcp.CodeUnsupportedProtocolVersion, code == mcp.CodeHeaderMismatch:
		r.status = http.StatusBadRequest
	case !response.ID.IsValid():
		return reply{status: http.StatusAccepted} // a notification has no answer
	case !x.sessionless():
	case code == jsonrpc.CodeMethodNotFound:
		r.status = http.StatusNotFound
	case code == jsonrpc.CodeInvalidParams, code == mcp.CodeMissingRequiredClientCapabilities:
		r.status = http.StatusBadRequest
	}
	return r
}

func encode(message jsonrpc.Message) []byte {
	data, err := jsonrpc.EncodeMessage(message)
	if response, ok := message.(*jsonrpc.Response); ok && err != nil { // a handler's error has data that is not JSON
		return encode(&jsonrpc.Response{ID: response.ID, Error: errInternal})
	}
	return data
}
