package mcpguard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/mcpwire"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"

	keepAliveInterval = 30 * time.Second
)

// An exchange is one HTTP request with its response. The response is plain JSON,
// whose status a refusal can replace, unless a message has to go out ahead of it.
type exchange struct {
	*holder // nil without a live grant
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context // ends with the request, or with a refusal as its cause
	cancel  context.CancelCauseFunc

	bearer                     controlproto.Bearer
	version                    string // in the header
	acceptsJSON, acceptsStream bool
	bodySize                   int64
	message                    mcpwire.Message
	keepAlive                  <-chan time.Time // set once the response is a stream

	// For the log.
	outcome string               // of a denial that is answered in JSON-RPC
	endedID controlproto.GrantID // of a bearer whose grant has ended

	// Written under holder.mu.
	session     *session
	listens     bool
	phase       phase
	hasDeadline bool     // in this phase
	withheld    *refusal // why a message may not leave
}

type phase uint8

const (
	reading phase = iota
	working
	sending // a message has passed its check
)

// A reply is the last thing that an exchange sends.
type reply struct {
	status int
	body   []byte // a JSON-RPC message, or nil
}

func (x *exchange) enter(next phase) {
	if x.holder != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
	}
	x.phase, x.hasDeadline = next, false
}

// conn may have no deadlines, if the writer is wrapped; its server's then apply.
func (x *exchange) conn() *http.ResponseController { return http.NewResponseController(x.w) }

func (x *exchange) streaming() bool { return x.keepAlive != nil }

// aborted returns why x.ctx has ended.
func (x *exchange) aborted() *refusal {
	refused, _ := errors.AsType[*refusal](context.Cause(x.ctx))
	return cmp.Or(refused, hungUp)
}

// startSending checks the grant before anything leaves. It is atomic with abort, so
// a revocation either refuses the message or cuts it off.
func (x *exchange) startSending() *refusal {
	refused := x.check(x.ctx)
	x.mu.Lock()
	cleared := refused == nil && x.ctx.Err() == nil
	if cleared {
		x.phase, x.hasDeadline = sending, false
	}
	x.mu.Unlock()
	if cleared {
		return nil
	}
	return x.withhold(refused)
}

// withhold waits for the watcher to end x along with the grant's other requests. To
// refuse at once would tell the client that a result was ready.
func (x *exchange) withhold(refused *refusal) *refusal {
	x.mu.Lock()
	x.withheld = refused
	x.mu.Unlock()
	<-x.ctx.Done()
	return x.aborted()
}

// send sends the reply, unless there is a refusal instead.
func (x *exchange) send(r reply, refused *refusal) *refusal {
	if refused != nil {
		return refused
	}
	if x.outcome == "" && r.status >= http.StatusBadRequest {
		x.outcome = "bad-request"
	}
	if x.streaming() || r.status == http.StatusOK && !x.acceptsJSON {
		return x.sendEvent(r.body)
	}
	if refused := x.startSending(); refused != nil {
		return refused
	}
	x.write(r, jsonType)
	return nil
}

func (x *exchange) write(r reply, contentType string) {
	header := x.w.Header()
	if r.body != nil {
		header["Content-Type"] = []string{contentType}
	}
	header["Cache-Control"] = []string{"no-store"}
	header["Content-Length"] = []string{strconv.Itoa(len(r.body))}
	x.w.WriteHeader(r.status)
	_, _ = x.w.Write(r.body) // nobody is left to tell
	_ = x.conn().Flush()     // while a revocation can still cut it off
}

// sendEvent turns the response into a stream, and sends a message, or for nil a comment.
func (x *exchange) sendEvent(message []byte) *refusal {
	if refused := x.startSending(); refused != nil {
		return refused
	}
	if !x.streaming() {
		x.keepAlive = time.Tick(keepAliveInterval)
		x.w.Header().Set("Content-Type", streamType)
		x.w.Header().Set("Cache-Control", "no-store")
		x.w.Header().Set("X-Accel-Buffering", "no")
	}
	if err := x.writeEvent(message); err != nil {
		x.cancel(hungUp)
	}
	x.enter(working)
	_ = x.conn().SetWriteDeadline(time.Time{})
	return nil
}

func (x *exchange) writeEvent(message []byte) error {
	event := []byte(":\n\n")
	if message != nil {
		event = append(append([]byte("event: message\ndata: "), message...), "\n\n"...)
	}
	_, err := x.w.Write(event)
	if flushErr := x.conn().Flush(); !errors.Is(flushErr, http.ErrNotSupported) {
		err = cmp.Or(err, flushErr)
	}
	return err
}
