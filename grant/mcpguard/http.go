package mcpguard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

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

	// maxInitialize bounds the params that a session keeps, decoded to many times their size.
	maxInitialize = 128 << 10
)

var revisions = mcp.SupportedProtocolVersions()

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r}
	refused := g.authenticate(x)
	if refused == nil {
		refused = x.admit(x)
	}
	if refused == nil {
		defer x.release(x)
		refused = x.serve()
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
			x.message.ID = peekID(body)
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
		x.message.ID = peekID(body)
	}
	if refused := x.check(x.ctx); refused != nil {
		return refused
	}
	if x.version = x.r.Header.Get(versionHeader); x.version != "" && !x.sessionless() && !slices.Contains(revisions, x.version) {
		return badRequest("unsupported protocol version; this server has " + strings.Join(revisions, ", "))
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
	case mediaType(x.r.Header.Get("Content-Type")) != jsonType:
		return notJSON
	case !x.acceptsJSON && !x.acceptsStream:
		return notAcceptable
	case jsontext.Value(body).Kind() == '[' && (x.session == nil && x.version == batchRevision || x.session != nil && x.session.version == batchRevision):
		return x.serveBatch(body)
	case unreadable != nil:
		return badRequest(unreadable.Error())
	}
	return x.send(x.serveMessage(body))
}

func (x *exchange) sessionless() bool { return x.version >= sessionlessRevision }

// serveSession serves a GET, which listens to a session, or a DELETE, which ends it.
func (x *exchange) serveSession() *refusal {
	if x.session == nil {
		return badMethod
	}
	if x.r.Method == http.MethodDelete {
		x.endSession(x)
		return x.send(reply{status: http.StatusNoContent}, nil)
	}
	if refused := x.admitListener(x); refused != nil {
		return refused
	}
	c, refused := x.startCall(x)
	if refused != nil {
		return refused
	}
	defer c.abandon()
	if refused = x.sendEvent(nil); refused == nil {
		_, refused = x.relay(c) // no response is due
	}
	return refused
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
	var lastRefusal *refusal
	for i, body := range bodies {
		x.message = messages[i]
		answer, refused := x.serveMessage(body)
		if refused != nil && (refused.ofGrant || x.ctx.Err() != nil) {
			return x.withhold(refused)
		}
		if refused != nil {
			lastRefusal, x.outcome, answer.body = refused, refused.outcome, refused.response(x.message.ID)
		}
		if x.message.Method != "" && x.message.ID != nil {
			responses = append(responses, answer.body)
		}
		x.log(x, nil)
		x.message, x.outcome = mcpwire.Message{}, ""
	}
	if responses == nil { // only the status can tell of a refusal
		return x.send(reply{status: http.StatusAccepted}, lastRefusal)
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
		return 0, tooMany("bytes in flight", "the limit", maxHeldBodies)
	}
	n, err := b.r.Body.Read(p)
	b.bodySize += int64(n)
	b.bodyBytes.Add(int64(n))
	return n, err
}

func mediaType(value string) string {
	value, _, _ = strings.Cut(value, ";")
	return strings.ToLower(strings.TrimSpace(value))
}

func accepts(header []string) (plain, stream bool) {
	for _, line := range header {
		for item := range strings.SplitSeq(line, ",") {
			item = mediaType(item)
			plain = plain || item == jsonType || item == "application/*" || item == "*/*"
			stream = stream || item == streamType || item == "text/*" || item == "*/*"
		}
	}
	return plain || header == nil, stream
}

// peekID finds the id of a message that is cut off or ambiguous, for its refusal.
func peekID(message []byte) jsontext.Value {
	d := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if token, _ := d.ReadToken(); token.Kind() != '{' {
		return nil
	}
	for {
		key, _ := d.ReadValue() // an error shows again below
		isID := string(key) == `"id"`
		if value, err := d.ReadValue(); err != nil || isID && parseID(value).IsValid() {
			return value
		}
	}
}
