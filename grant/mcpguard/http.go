package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// patience is how long a client gets to send a body or take a response, and a
// live check to answer.
const patience = 10 * time.Second

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{request: r.Context(), response: heldResponse{w: w}}
	refused := g.authenticate(x, r)
	if refused == nil {
		refused = g.admit(x)
	}
	if refused == nil {
		defer g.release(x)
		refused = g.serve(x, r)
	}
	if refused == nil {
		refused = g.startSending(x)
	}
	if refused == nil {
		x.response.send()
	} else {
		if g.enter(x, refusing) == reading && refused != cutBody { // net/http will drain the body
			_ = x.conn().SetReadDeadline(time.Now().Add(patience))
		}
		_ = x.conn().SetWriteDeadline(time.Now().Add(patience))
		g.refuse(w, refused)
	}
	g.log(r.Context(), x, refused)
}

// serve leaves in x a response that may be sent, or refuses.
func (g *guard) serve(x *exchange, r *http.Request) *refusal {
	if refused := g.ask(x); refused != nil { // the book has just said that it is live
		return refused
	}
	if r.Method != http.MethodPost {
		return notPost
	}
	body, refused := g.readBody(x, r)
	if refused != nil {
		return refused
	}

	inner := r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	inner.Body = io.NopCloser(bytes.NewReader(body))
	g.sdk.ServeHTTP(&x.response, inner) // returns once the handler has

	if x.method == methodCancelled {
		g.cancelCall(x.grant, body)
	}
	if x.refused != nil {
		return x.refused
	}
	return g.check(x)
}

func (g *guard) readBody(x *exchange, r *http.Request) ([]byte, *refusal) {
	if r.ContentLength > g.MaxBody {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.response.w, r.Body, g.MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, cutBody
	}
	// Left in place, a deadline would cancel a long call.
	g.enter(x, working)
	_, _ = x.conn().SetReadDeadline(time.Time{}), x.conn().SetWriteDeadline(time.Time{})
	// MCP has dropped batches, and one status cannot answer for several calls.
	// The SDK takes the last of two keys, mends bad text and ignores what follows
	// a message, so what ran could differ from what a client showed for approval.
	if message := jsontext.Value(body); message.Kind() != '{' || !message.IsValid() {
		return nil, notOne
	}
	return body, nil
}

// A heldResponse keeps the status and the body until the last check has passed.
// No handler can set a header.
type heldResponse struct {
	w      http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (h *heldResponse) Header() http.Header         { return h.w.Header() }
func (h *heldResponse) WriteHeader(status int)      { h.status = cmp.Or(h.status, status) }
func (h *heldResponse) Write(p []byte) (int, error) { return h.body.Write(p) }

func (h *heldResponse) send() {
	h.Header().Set("Cache-Control", "no-store")
	h.Header().Set("Content-Length", strconv.Itoa(h.body.Len()))
	h.w.WriteHeader(cmp.Or(h.status, http.StatusOK))
	_, _ = h.body.WriteTo(h.w)                  // nobody is left to tell
	_ = http.NewResponseController(h.w).Flush() // while a death can still cut it off
}
