package mcpguard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The outcomes that only the transport has.
const (
	badHost       outcome = "bad-host"
	badOrigin     outcome = "bad-origin"
	noBearer      outcome = "no-bearer"
	badBearer     outcome = "bad-bearer"
	noRole        outcome = "no-role"
	badMethod     outcome = "bad-method"
	cutBody       outcome = "cut-body"
	notJSON       outcome = "not-json"
	notAcceptable outcome = "not-acceptable"
)

var (
	errBadMethod     = refuse(badMethod, "this server takes POST, and GET or DELETE in a session")
	errCutBody       = refuse(cutBody, "the body did not arrive whole and in time")
	errNotJSON       = refuse(notJSON, "Content-Type must be %s", jsonType)
	errNotAcceptable = refuse(notAcceptable, "Accept must have %s, or %s for notifications", jsonType, streamType)
)

var statuses = map[outcome]int{
	badRequest:    http.StatusBadRequest,
	noBearer:      http.StatusUnauthorized,
	badBearer:     http.StatusUnauthorized,
	revoked:       http.StatusUnauthorized,
	expired:       http.StatusUnauthorized,
	badHost:       http.StatusForbidden,
	badOrigin:     http.StatusForbidden,
	noRole:        http.StatusForbidden,
	lacksScope:    http.StatusForbidden,
	noConsent:     http.StatusForbidden,
	noSession:     http.StatusNotFound,
	badMethod:     http.StatusMethodNotAllowed,
	notAcceptable: http.StatusNotAcceptable,
	cutBody:       http.StatusRequestTimeout,
	disconnected:  http.StatusRequestTimeout,
	hasListener:   http.StatusConflict,
	tooLarge:      http.StatusRequestEntityTooLarge,
	notJSON:       http.StatusUnsupportedMediaType,
	tooMany:       http.StatusTooManyRequests,
	failed:        http.StatusInternalServerError,
	unavailable:   http.StatusServiceUnavailable,
}

// conn may have no deadlines, if the writer is wrapped; its server's then apply.
func (x *exchange) conn() *http.ResponseController { return http.NewResponseController(x.w) }

// send sends the response to x.message, with the status that the request's revision has
// for it. The response is nil for a message that was accepted and has none.
func (x *exchange) send(response *jsonrpc.Response) *refusal {
	if response == nil {
		return x.reply(http.StatusAccepted, nil)
	}
	failure, _ := errors.AsType[*jsonrpc.Error](response.Error)
	if failure == nil {
		return x.reply(http.StatusOK, encode(response))
	}
	if !response.ID.IsValid() { // a notification was refused
		return x.reply(http.StatusBadRequest, errorBody(x.refusedID(), failure))
	}
	status := http.StatusOK
	switch code := failure.Code; {
	case code == mcp.CodeUnsupportedProtocolVersion, code == mcp.CodeHeaderMismatch:
		status = http.StatusBadRequest
	case !x.request.sessionless():
	case code == jsonrpc.CodeMethodNotFound:
		status = http.StatusNotFound
	case code == jsonrpc.CodeInvalidParams, code == mcp.CodeMissingRequiredClientCapabilities:
		status = http.StatusBadRequest
	}
	if status != http.StatusOK && x.request.outcome == allowed {
		x.request.outcome = badRequest
	}
	return x.reply(status, encode(response))
}

// reply sends the last thing of an exchange, if the grant may still be used.
func (x *exchange) reply(status int, body []byte) *refusal {
	if refused := x.request.maySend(); refused != nil {
		return refused
	}
	if x.streaming || status == http.StatusOK && !x.acceptsJSON {
		x.push(body)
	} else {
		x.whileLive(func() error { return x.writeWhole(status, jsonType, body) })
	}
	return nil
}

// push turns the response into a stream, and sends a message, or for nil a comment. A
// comment is no reason to surprise a client such as curl, which accepts */* and reads JSON.
func (x *exchange) push(message []byte) {
	if message == nil && !x.streaming && !x.request.listens && !namesStream(x.r.Header["Accept"]) {
		return
	}
	x.whileLive(func() error { return x.writeEvent(message) })
}

// whileLive writes until the request is ended. So a client cannot put off its reading
// until after a revocation.
func (x *exchange) whileLive(write func() error) {
	stop := x.beginIO(func() { _ = x.conn().SetWriteDeadline(time.Unix(1, 0)) })
	defer stop()
	if write() != nil {
		x.request.cancel(errHungUp)
	}
}

func (x *exchange) writeWhole(status int, contentType string, body []byte) error {
	header := x.w.Header()
	if body != nil {
		header["Content-Type"] = []string{contentType}
	}
	header["Cache-Control"] = []string{"no-store"}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	x.w.WriteHeader(status)
	return x.writeNow(body)
}

func (x *exchange) writeEvent(message []byte) error {
	if !x.streaming {
		x.streaming = true
		x.w.Header().Set("Content-Type", streamType)
		x.w.Header().Set("Cache-Control", "no-store")
		x.w.Header().Set("X-Accel-Buffering", "no")
	}
	if message == nil {
		return x.writeNow([]byte(":\n\n"))
	}
	return x.writeNow(fmt.Appendf(nil, "event: message\ndata: %s\n\n", message))
}

func (x *exchange) writeNow(data []byte) error {
	_, err := x.w.Write(data)
	if flushErr := x.conn().Flush(); !errors.Is(flushErr, http.ErrNotSupported) {
		err = cmp.Or(err, flushErr)
	}
	return err
}

// refuse sends a refusal. Errors in writing it are dropped, since nobody is left to tell.
func (x *exchange) refuse(refused *refusal) {
	deadline := time.Now().Add(ioTimeout)
	if refused != errCutBody { // net/http will drain what is left of the body
		_ = x.conn().SetReadDeadline(deadline)
	}
	_ = x.conn().SetWriteDeadline(deadline)

	status := statuses[refused.outcome]
	if x.request.started {
		refused = refused.afterStart()
		if status == http.StatusUnauthorized && x.token != nil {
			status = http.StatusOK // on a 401, the client would sign in again and repeat the call unasked
		}
	}
	body := errorBody(x.refusedID(), refusalError(refused))
	if x.streaming {
		if x.message.ID != nil {
			_ = x.writeEvent(body)
		}
		return
	}
	x.setRefusalHeaders(status, refused)
	// JSON-RPC fails one call, and plain text tells the Go SDK's client that its session is over.
	if x.request.holder == nil || status == http.StatusUnauthorized || refused.outcome == noSession {
		_ = x.writeWhole(status, "text/plain; charset=utf-8", []byte(refused.message+"\n"))
	} else {
		_ = x.writeWhole(status, jsonType, body)
	}
}

func (x *exchange) setRefusalHeaders(status int, refused *refusal) {
	header := x.w.Header()
	header.Del(sessionHeader)
	challenge := []string{`Bearer realm="mcp"`}
	switch {
	case status == http.StatusMethodNotAllowed:
		header.Set("Allow", http.MethodPost)
		return
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
		return
	case refused.outcome == lacksScope:
		challenge = append(challenge, fmt.Sprintf(`error="insufficient_scope", scope=%q`, refused.scope))
	case status != http.StatusUnauthorized:
		return
	case refused.outcome != noBearer:
		challenge = append(challenge, `error="invalid_token"`)
	}
	if url := x.transport.metadata; url != "" {
		challenge = append(challenge, fmt.Sprintf("resource_metadata=%q", url))
	}
	header.Set("WWW-Authenticate", strings.Join(challenge, ", "))
}

// refusedID returns the id for the error that refuses x.message. A notification has none,
// but gets an empty one: the Go SDK's client ends its session on an error without an id.
func (x *exchange) refusedID() jsontext.Value {
	if x.message.ID == nil && x.message.Method != "" {
		return marshal("")
	}
	return x.message.ID
}

func refusalError(refused *refusal) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: refused.message}
}

// errorBody is a JSON-RPC error whose id may be nil.
func errorBody(id jsontext.Value, err *jsonrpc.Error) []byte {
	return marshal(object{"jsonrpc": marshal("2.0"), "id": id, "error": marshal(err)})
}
