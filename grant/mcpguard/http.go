package mcpguard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/mcpwire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	batchRevision       = "2025-03-26" // the only one with batches
	sessionlessRevision = "2026-07-28" // the first without sessions

	// maxHeldBodies bounds the bytes that a grant's other requests may hold while
	// one more is read.
	maxHeldBodies = 32 << 20
)

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r}
	refused := g.authenticate(x)
	if refused == nil {
		refused = x.admit(x)
	}
	if refused == nil {
		defer x.release(x)
		refused = x.serve()
		x.stopKeepAlive()
	}
	if refused != nil {
		g.refuse(x, refused)
	}
	g.log(x, refused)
}

// serve answers the request, or returns why it does not.
func (x *exchange) serve() *refusal {
	var body []byte
	switch x.r.Method {
	case http.MethodPost:
		var refused *refusal
		if body, refused = x.readBody(); refused != nil {
			x.message.ID, _ = peek(body)
			return refused
		}
	case http.MethodGet, http.MethodDelete:
		if x.r.ContentLength != 0 {
			return badRequest("only a POST may have a body")
		}
	default:
		return badMethod
	}
	// Left in place, a deadline would cancel a long call.
	x.enter(working)
	_, _ = x.conn().SetReadDeadline(time.Time{}), x.conn().SetWriteDeadline(time.Time{})

	var unreadable error
	if x.message, unreadable = mcpwire.Read(body); unreadable != nil {
		x.message.ID, _ = peek(body)
	}
	if refused := x.check(x.ctx); refused != nil {
		return refused
	}
	if id := x.r.Header.Get(sessionHeader); id != "" && !x.sessionless() {
		if refused := x.joinSession(x, id); refused != nil {
			return refused
		}
	}
	x.acceptsJSON, x.acceptsStream = accepts(x.r.Header["Accept"])
	switch {
	case x.r.Method != http.MethodPost:
		return x.serveSession()
	case !x.acceptsJSON && !x.acceptsStream:
		return notAcceptable
	case jsontext.Value(body).Kind() == '[' && cmp.Or(x.session.version, x.r.Header.Get(versionHeader)) == batchRevision:
		return x.serveBatch(body)
	case unreadable != nil:
		return badRequest(unreadable.Error())
	}
	return x.send(x.serveMessage(body))
}

func (x *exchange) sessionless() bool { return x.r.Header.Get(versionHeader) >= sessionlessRevision }

// serveSession serves a GET, which listens to a session, or a DELETE, which ends it.
func (x *exchange) serveSession() *refusal {
	if x.session.ServerSession == nil {
		return badMethod
	}
	if x.r.Method == http.MethodDelete {
		x.endSession(x)
		return x.send(reply{status: http.StatusNoContent}, nil)
	}
	if refused := x.admitListener(x); refused != nil {
		return refused
	}
	return x.send(x.forward(x.ctx, http.MethodGet, nil))
}

// serveBatch serves the messages in turn, each as if it had come alone.
func (x *exchange) serveBatch(body []byte) *refusal {
	var bodies []jsontext.Value
	if json.Unmarshal(body, &bodies) != nil || len(bodies) == 0 || len(bodies) > x.MaxCalls {
		return badRequest(fmt.Sprintf("a batch must be 1 to %d messages, in valid Unicode and with no key twice", x.MaxCalls))
	}
	messages := make([]mcpwire.Message, len(bodies))
	for i, body := range bodies {
		var err error
		if messages[i], err = mcpwire.Read(body); err != nil {
			return badRequest(err.Error())
		}
		if method := messages[i].Method; method == methodInitialize || method == methodListen {
			return badRequest(method + " cannot be in a batch")
		}
	}
	var responses [][]byte
	for i, body := range bodies {
		x.message = messages[i]
		answer, refused := x.serveMessage(body)
		if refused != nil && (refused.ofGrant || x.ctx.Err() != nil) {
			return refused
		}
		if refused == nil && answer.text {
			refused = badRequest(strings.TrimSpace(string(answer.body)))
		}
		if refused != nil {
			x.outcome, answer.body = refused.outcome, refused.response(x.message.ID)
		}
		if x.message.Method != "" && x.message.ID != nil && answer.body != nil {
			responses = append(responses, answer.body)
		}
		x.log(x, nil)
		x.message, x.outcome = mcpwire.Message{}, ""
	}
	if responses == nil {
		return x.send(reply{status: http.StatusAccepted}, nil)
	}
	return x.send(reply{status: http.StatusOK, body: fmt.Appendf(nil, "[%s]", bytes.Join(responses, []byte(",")))}, nil)
}

// readBody returns what it has read even when it refuses, so that the refusal can
// name the request's id.
func (x *exchange) readBody() ([]byte, *refusal) {
	if x.r.ContentLength > x.MaxBody {
		start, _ := io.ReadAll(io.LimitReader(x.r.Body, 512)) // the refusal is the same
		return start, tooLarge(x.MaxBody)
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, io.NopCloser(countedBody{x}), x.MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body, tooLarge(x.MaxBody)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return body, refused
	}
	if err != nil {
		return body, cutBody
	}
	return body, nil
}

// A countedBody charges what is read to the grant. The first few KiB are free, so
// that small requests, such as a cancellation, always get in.
type countedBody struct{ *exchange }

func (b countedBody) Read(p []byte) (int, error) {
	if b.bodySize > 4<<10 && b.bodyBytes.Load()-b.bodySize > maxHeldBodies {
		return 0, tooMany("bytes in flight")
	}
	n, err := b.r.Body.Read(p)
	b.bodySize += int64(n)
	b.bodyBytes.Add(int64(n))
	return n, err
}

func accepts(header []string) (plain, stream bool) {
	for _, line := range header {
		for item := range strings.SplitSeq(line, ",") {
			item, _, _ = strings.Cut(item, ";")
			item = strings.ToLower(strings.TrimSpace(item))
			plain = plain || item == jsonType || item == "application/*" || item == "*/*"
			stream = stream || item == streamType || item == "text/*" || item == "*/*"
		}
	}
	return plain || header == nil, stream
}

var peekers = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// peek finds a message's id and method without reading the rest, which may be long,
// cut off or ambiguous. Nothing is allowed on the strength of it.
func peek(message []byte) (id jsontext.Value, method string) {
	d := peekers.Get().(*jsontext.Decoder)
	defer peekers.Put(d)
	defer d.Reset(http.NoBody)
	d.Reset(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if token, _ := d.ReadToken(); token.Kind() != '{' {
		return nil, ""
	}
	for d.PeekKind() == '"' && (id == nil || method == "") {
		token, err := d.ReadToken()
		key := token.String()
		if err != nil || id != nil && (key == "result" || key == "error") {
			break
		}
		switch value, _ := d.ReadValue(); {
		case key == "id" && (value.Kind() == '"' || value.Kind() == '0') && value.IsValid():
			id = value.Clone()
		case key == "method":
			_ = json.Unmarshal(value, &method) // what is no string is no method
		case value == nil:
			return id, method
		}
	}
	return id, method
}
