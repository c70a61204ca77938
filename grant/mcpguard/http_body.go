package mcpguard

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// readBody returns what it has read even when it refuses, so that the refusal can
// name the request's id.
func (x *exchange) readBody() ([]byte, *refusal) {
	switch x.r.Method {
	case http.MethodPost:
	case http.MethodGet, http.MethodDelete:
		if x.r.ContentLength != 0 {
			return nil, refuse(badRequest, "only a POST may have a body")
		}
	default:
		return nil, errBadMethod
	}
	conn := x.conn()
	stop := x.beginIO(func() { _ = conn.SetReadDeadline(time.Now().Add(time.Second)) })
	body, refused := x.readLimited(x.transport.guard.config.MaxBody)
	stop()
	if refused == nil { // left in place, a deadline would cancel a long call
		_, _ = conn.SetReadDeadline(time.Time{}), conn.SetWriteDeadline(time.Time{})
	}
	return body, refused
}

func (x *exchange) readLimited(limit int64) ([]byte, *refusal) {
	if x.r.Method != http.MethodPost {
		return nil, nil
	}
	if x.r.ContentLength > limit {
		start, _ := io.ReadAll(io.LimitReader(x.r.Body, 512)) // the refusal is the same
		return start, overSize(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, io.NopCloser(countedBody{x}), limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body, overSize(limit)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return body, refused
	}
	if err != nil {
		return body, errCutBody
	}
	return body, nil
}

// beginIO calls interrupt if the request ends before stop is called, which it does if the
// client is too slow. Once stop has returned, interrupt is not running, so it never
// touches the connection's next request.
func (x *exchange) beginIO(interrupt func()) (stop func()) {
	x.request.clock.ioBegan.Store(new(time.Now()))
	done := make(chan struct{})
	prevent := context.AfterFunc(x.request.ctx, func() {
		defer close(done)
		interrupt()
	})
	return func() {
		x.request.clock.ioBegan.Store(nil)
		if !prevent() {
			<-done
		}
	}
}

// A countedBody charges what is read to the grant. The first few KiB are free, so
// that small requests, such as a cancellation, always get in.
type countedBody struct{ x *exchange }

func (b countedBody) Read(p []byte) (int, error) {
	x, held := b.x, &b.x.request.holder.bodyBytes
	if x.bodySize > 4<<10 && held.Load()-x.bodySize > maxHeldBytes {
		return 0, overLimit("bytes in flight", "the limit", maxHeldBytes)
	}
	n, err := x.r.Body.Read(p)
	x.bodySize += int64(n)
	held.Add(int64(n))
	return n, err
}

// peekID finds the id of a message that is cut off or ambiguous, for its refusal.
func peekID(message []byte) jsontext.Value {
	for key, value := range members(bytes.TrimSpace(message)) {
		if key == "id" && parseID(value).IsValid() {
			return value
		}
	}
	return nil
}
