package signedhttp

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"time"
)

// A bodyReader bounds what the verifier reads, and keeps it for the handler to
// read again.
type bodyReader struct {
	r        io.Reader
	control  *http.ResponseController // nil if there is no body to wait for
	timeout  time.Duration
	deadline time.Time
	err      error
	read     bytes.Buffer
}

func newBodyReader(w http.ResponseWriter, r *http.Request, limit int64, timeout time.Duration) *bodyReader {
	b := &bodyReader{r: http.NoBody, timeout: timeout}
	// With no body, net/http is already reading to see the caller leave, and a
	// deadline would end the request's context.
	if r.Body != nil && r.Body != http.NoBody {
		b.r, b.control = http.MaxBytesReader(w, r.Body, limit), http.NewResponseController(w)
	}
	if r.ContentLength > limit {
		b.err = &http.MaxBytesError{Limit: limit}
	}
	return b
}

// startClock is put off until the body is wanted, so that a slow lookup of keys
// does not count against the sender.
func (b *bodyReader) startClock() {
	if b.deadline.IsZero() {
		b.setDeadline(time.Now().Add(b.timeout))
	}
}

func (b *bodyReader) setDeadline(t time.Time) {
	b.deadline = t
	if b.control != nil {
		_ = b.control.SetReadDeadline(t) // if a wrapper hides this, Read still checks between reads
	}
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	b.startClock()
	n, err := b.r.Read(p)
	if n > 0 && time.Now().After(b.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	b.read.Write(p[:n])
	return n, err
}
