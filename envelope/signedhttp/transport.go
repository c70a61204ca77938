package signedhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

// maxAttempts is more than the stale connections that a pool usually holds.
const maxAttempts = 8

// TransportConfig is what [NewTransport] needs.
type TransportConfig struct {
	Signer   *envelope.Signer  // required
	Audience envelope.Audience // required

	// URL is where the service is; only its scheme, host and port count. Any
	// other site could use a signature that it was sent. Required.
	URL string

	Form Form

	// MaxBody bounds a body, which is held in memory. Zero means 1 MiB.
	MaxBody int64

	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper
}

// NewTransport returns a transport that signs each attempt anew. It refuses a
// request for another site, and follows a redirect to one without a signature.
func NewTransport(config TransportConfig) (http.RoundTripper, error) {
	u, err := url.Parse(config.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("signedhttp: TransportConfig.URL must be like https://api.example.com")
	}
	if config.Signer == nil || config.MaxBody < 0 {
		return nil, errors.New("signedhttp: TransportConfig needs a Signer, and a MaxBody that is not negative")
	}
	if config.Audience, err = config.Form.audience(config.Audience); err != nil {
		return nil, err
	}
	config.MaxBody = cmp.Or(config.MaxBody, defaultMaxBody)
	config.URL = origin(u)
	if config.Base == nil {
		config.Base = http.DefaultTransport
	}
	return &transport{config}, nil
}

type transport struct{ TransportConfig }

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// staysHome looks at every hop, or another site could redirect back here and
// so choose what gets signed.
func (t *transport) staysHome(req *http.Request) bool {
	for req != nil && origin(req.URL) == t.URL {
		if req.Response == nil {
			return true
		}
		req = req.Response.Request
	}
	return false
}

var errResend = errors.New("signedhttp: the connection keeps failing")

func (t *transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	switch {
	case t.staysHome(req):
		resp, err = t.sendSigned(req)
	case req.Response != nil:
		out := req.Clone(req.Context())
		out.Header.Del(EnvelopeHeader) // a relay's request may hold the pair that it came with
		out.Header.Del(SignatureHeader)
		resp, err = t.Base.RoundTrip(out)
	default:
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("signedhttp: this transport signs for %s only", t.URL)
	}
	if resp != nil {
		resp.Request = req // staysHome follows it, and the signature stays out of the caller's logs
	}
	return resp, err
}

// readBody reads and closes req's body. Closing is also the only way to end a
// read that outlasts the context.
func (t *transport) readBody(req *http.Request) ([]byte, error) {
	source := cmp.Or[io.ReadCloser](req.Body, http.NoBody)
	stop := context.AfterFunc(req.Context(), func() { source.Close() })
	body, err := io.ReadAll(http.MaxBytesReader(nil, source, t.MaxBody))
	if !stop() {
		return nil, context.Cause(req.Context())
	}
	source.Close()
	if err != nil {
		return nil, fmt.Errorf("signedhttp: reading a body of at most %d bytes: %w", t.MaxBody, err)
	}
	if req.ContentLength > 0 && req.ContentLength != int64(len(body)) {
		return nil, fmt.Errorf("signedhttp: the body has %d bytes, but ContentLength is %d", len(body), req.ContentLength)
	}
	return body, nil
}

func (t *transport) sendSigned(req *http.Request) (*http.Response, error) {
	body, err := t.readBody(req)
	if err != nil {
		return nil, err
	}
	prefix, err := t.Form.prefix(cmp.Or(req.Method, http.MethodGet), req.URL.RequestURI(), req.Header)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		signed, err := t.Signer.Sign(req.Context(), t.Audience, io.MultiReader(bytes.NewReader(prefix), bytes.NewReader(body)))
		if err != nil {
			return nil, err
		}
		resp, err := t.Base.RoundTrip(signedCopy(req, signed, body))
		if !errors.Is(err, errResend) || attempt == maxAttempts {
			return resp, err
		}
	}
}

// signedCopy keeps http.Transport from resending an envelope that may have been
// spent. Before it resends a request that has a body it calls GetBody, whose
// error brings the decision back to us; so one that it may resend gets a body,
// if only an empty one.
func signedCopy(req *http.Request, signed envelope.Signed, body []byte) *http.Request {
	out := req.Clone(req.Context())
	if out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header.Set(EnvelopeHeader, signed.Envelope)
	out.Header.Set(SignatureHeader, signed.Signature)
	out.Body, out.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 || isIdempotent(out) {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	out.GetBody = func() (io.ReadCloser, error) { return nil, errResend }
	return out
}

// isIdempotent is http.Transport's own rule. It resends any other request only
// if the server cannot have seen it, or on HTTP/2 after a PROTOCOL_ERROR. That
// is too rare to send every empty POST chunked, which some servers refuse.
func isIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	_, key := req.Header["Idempotency-Key"]
	_, oldKey := req.Header["X-Idempotency-Key"]
	return key || oldKey
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach Base.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}
