package signedhttp

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

// smallBody is about what a connection costs anyway. That much of a body is
// outside the budget, so no flood can keep small requests out.
const smallBody = 16 << 10

// A bodyReader gives the verifier the prefix and the body. It reads the body when
// first asked, within the limits, and keeps it for the handler.
type bodyReader struct {
	handler  *handler
	request  *http.Request
	source   io.Reader
	control  *http.ResponseController // nil if there is no body to wait for
	deadline time.Time
	reserved reservation

	prefix, data []byte
	unread       *net.Buffers // nil until data is whole
}

func (h *handler) newBodyReader(w http.ResponseWriter, r *http.Request) *bodyReader {
	b := &bodyReader{handler: h, request: r, source: http.NoBody}
	// With no body, net/http is already reading to see the caller leave, and a
	// deadline would end the request's context.
	if r.Body != nil && r.Body != http.NoBody {
		b.source, b.control = http.MaxBytesReader(w, r.Body, h.config.MaxBody), http.NewResponseController(w)
	}
	return b
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if err := b.fill(); err != nil {
		return 0, err
	}
	return b.unread.Read(p)
}

// WriteTo spares io.Copy a buffer of its own.
func (b *bodyReader) WriteTo(w io.Writer) (int64, error) {
	if err := b.fill(); err != nil {
		return 0, err
	}
	return b.unread.WriteTo(w)
}

func (b *bodyReader) fill() error {
	if limit := b.handler.config.MaxBody; b.request.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	b.startTimeout()
	for b.unread == nil {
		if len(b.data) == cap(b.data) {
			if err := b.grow(); err != nil {
				return err
			}
		}
		n, err := b.source.Read(b.data[len(b.data):cap(b.data)])
		switch b.data = b.data[:len(b.data)+n]; {
		case n > 0 && time.Now().After(b.deadline):
			return os.ErrDeadlineExceeded
		case err == io.EOF:
			b.unread = &net.Buffers{b.prefix, b.data}
		case err != nil:
			return err
		}
	}
	return nil
}

// grow makes room as bytes arrive, since a declared length costs a client nothing.
func (b *bodyReader) grow() error {
	have, expected := int64(cap(b.data)), b.request.ContentLength
	if expected < have { // unknown, or changed by middleware
		expected = b.handler.config.MaxBody
	}
	size := min(max(4*have, smallBody), expected) + 1 // one more, to read the end into
	if have > 0 {
		if err := b.reserve(size - have); err != nil {
			return err
		}
	}
	b.data = append(make([]byte, 0, size), b.data...)
	return nil
}

// reserve gives a replay no part of the budget, if the store can tell.
func (b *bodyReader) reserve(n int64) error {
	if b.reserved.bytes == 0 {
		e, _ := envelope.Parse(b.request.Header.Get(EnvelopeHeader)) // it has been verified
		store, ok := b.handler.config.Verifier.Nonces.(interface {
			Spent(context.Context, envelope.Claim) bool
		})
		if ok && store.Spent(b.request.Context(), envelope.Claim{Address: e.Address, Nonce: e.Nonce, Time: e.Time}) {
			return envelope.ErrReplay
		}
		b.reserved.envelope = e
	}
	return b.handler.budget.take(&b.reserved, n)
}

func (b *bodyReader) release() { b.handler.budget.release(&b.reserved) }

// startTimeout is put off until the body is wanted, so that a slow lookup of keys
// does not count against the sender.
func (b *bodyReader) startTimeout() {
	if b.deadline.IsZero() {
		b.setDeadline(time.Now().Add(b.handler.config.BodyTimeout))
	}
}

func (b *bodyReader) setDeadline(t time.Time) {
	b.deadline = t
	if b.control != nil {
		_ = b.control.SetReadDeadline(t) // if a wrapper hides this, fill still checks between reads
	}
}
