package signedhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/ratelog"
)

// Config is what [NewHandler] needs.
type Config struct {
	Verifier envelope.Config // required
	Form     Form

	// MaxBody bounds a body, which is held in memory. Zero means 1 MiB.
	MaxBody int64

	// MaxBuffered bounds the memory of all bodies that are not yet verified. A
	// sender gets half of what the others leave. Zero means 256 times MaxBody;
	// it is at least four times MaxBody.
	MaxBuffered int64

	// BodyTimeout is how long a body may take once its signature has passed, in
	// place of the server's ReadTimeout. Zero means 10 seconds.
	BodyTimeout time.Duration

	// Logger gets the causes of refusals, at a limited rate. Nil means [slog.Default].
	Logger *slog.Logger
}

// NewHandler returns a handler that passes a request to next only once it has
// verified, with the bytes that were checked as its body and its sender in
// [SenderFrom].
//
// Every refusal is the same 401. The answer is 503 if the keys or the nonce
// store could not decide or the sender is over its share of MaxBuffered, and 413
// for a known sender's body that is too large.
func NewHandler(config Config, next http.Handler) (http.Handler, error) {
	if next == nil || config.MaxBody < 0 || config.MaxBuffered < 0 || config.BodyTimeout < 0 {
		return nil, errors.New("signedhttp: NewHandler needs a handler, and limits that are not negative")
	}
	var err error
	if config.Verifier.Audience, err = config.Form.audience(config.Verifier.Audience); err != nil {
		return nil, err
	}
	verifier, err := envelope.NewVerifier(config.Verifier)
	if err != nil {
		return nil, err
	}
	config.MaxBody = cmp.Or(config.MaxBody, defaultMaxBody)
	config.BodyTimeout = cmp.Or(config.BodyTimeout, 10*time.Second)
	config.Logger = ratelog.Logger(config.Logger)
	unit := min(config.MaxBody, math.MaxInt64/256)
	buffered := max(cmp.Or(config.MaxBuffered, 256*unit), 4*unit)
	return &handler{config, verifier, newBudget(buffered), next}, nil
}

type senderKey struct{}

// SenderFrom returns who signed the request that ctx belongs to, and with which
// of their keys.
func SenderFrom(ctx context.Context) (sender envelope.Sender, ok bool) {
	sender, ok = ctx.Value(senderKey{}).(envelope.Sender)
	return sender, ok
}

type handler struct {
	config   Config
	verifier *envelope.Verifier
	budget   *budget
	next     http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	source := h.newBodyReader(w, r)
	sender, err := h.verify(r, source)
	if err != nil {
		source.startTimeout() // net/http still drains a refused body
		h.refuse(w, r, err)
		return
	}
	source.setDeadline(time.Time{})
	r = r.WithContext(context.WithValue(r.Context(), senderKey{}, sender))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(source.data)), int64(len(source.data))
	r.TransferEncoding, r.Trailer, r.GetBody = nil, nil, nil // trailers are not signed
	// Nor is a form that middleware in front took from the body before the check.
	r.Form, r.PostForm, r.MultipartForm = nil, nil, nil
	defer removeUploads(r)
	h.next.ServeHTTP(w, r)
}

// removeUploads does for a copy of a request what net/http does for its own.
func removeUploads(r *http.Request) {
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll()
	}
}

func (h *handler) verify(r *http.Request, body *bodyReader) (envelope.Sender, error) {
	defer body.release()
	pair, err := single(r.Header, EnvelopeHeader, SignatureHeader)
	if err != nil {
		return envelope.Sender{}, err
	}
	if pair[0] == "" {
		return envelope.Sender{}, fmt.Errorf("%w: the request has no %s", envelope.ErrMalformed, EnvelopeHeader)
	}
	// http.StripPrefix changes URL, and leaves RequestURI as it was sent.
	body.prefix, err = h.config.Form.prefix(r.Method, cmp.Or(r.RequestURI, r.URL.RequestURI()), r.Header)
	if err != nil {
		return envelope.Sender{}, err
	}
	signed := envelope.Signed{Envelope: pair[0], Signature: pair[1]}
	sender, err := h.verifier.Verify(r.Context(), signed, body)
	return sender, h.explain(err, signed)
}

// explain adds what the verifier cannot know, since it sees no HTTP.
func (h *handler) explain(cause error, signed envelope.Signed) error {
	switch form := h.config.Form; {
	case errors.Is(cause, envelope.ErrWrongBody) && form.headers != "":
		return fmt.Errorf("%w, or else the method, path, query or a signed header is not; "+
			"the client's signedhttp.Form must name exactly: %s", cause, form.headers)
	case errors.Is(cause, envelope.ErrWrongBody) && !form.bodyOnly:
		return fmt.Errorf("%w, or else the method, path, query, Content-Type or Content-Encoding is not", cause)
	case errors.Is(cause, envelope.ErrWrongAudience):
		claimed, _ := envelope.Parse(signed.Envelope) // the verifier has read it
		if service(claimed.Audience) == service(h.config.Verifier.Audience) {
			return fmt.Errorf("%w; the client uses another signedhttp.Form", cause)
		}
	}
	return cause
}

// service returns an audience without the suffix of its form.
func service(a envelope.Audience) string {
	name, _, _ := strings.Cut(string(a), reservedSuffix)
	return name
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, cause error) {
	status, level := http.StatusUnauthorized, slog.LevelWarn
	if errors.Is(cause, envelope.ErrUnavailable) {
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
		// A client that disconnects or sends too much is not the operator's fault.
		left := r.Context().Err() != nil && errors.Is(cause, context.Canceled)
		if !left && !errors.Is(cause, errOverBudget) {
			level = slog.LevelError
		}
	} else if _, ok := errors.AsType[*http.MaxBytesError](cause); ok {
		status = http.StatusRequestEntityTooLarge
	} else {
		w.Header().Set("WWW-Authenticate", EnvelopeHeader)
	}
	claimed, _ := envelope.Parse(r.Header.Get(EnvelopeHeader))
	const maxLogged = 256
	path := r.URL.Path[:min(len(r.URL.Path), maxLogged)]
	h.config.Logger.Log(r.Context(), level, "signed request refused", "status", status, "cause", cause,
		"claimed_address", claimed.Address, "path", path, "remote", r.RemoteAddr)
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		w.Header().Set("Connection", "close") // or net/http would wait for the body before it answers
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(status), status)
}
