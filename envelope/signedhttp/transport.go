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
	"github.com/grantwire/grantwire/weburl"
)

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

	// Base sends the requests. Nil means a copy of [http.DefaultTransport] that
	// keeps more idle connections.
	Base http.RoundTripper
}

// NewTransport returns a transport that signs every attempt. It refuses a
// request for another origin. It signs a redirected request only over https, and
// only while every hop has had the same origin; any other is sent unsigned.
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
	config.URL, config.Base = origin(u), weburl.Transport(config.Base)
	return &transport{config}, nil
}

type transport struct{ TransportConfig }

// Signer is for a protocol that also signs messages inside its requests.
func (t *transport) Signer() *envelope.Signer { return t.TransportConfig.Signer }

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// maySign reports whether the caller or the service chose req's target. Over
// plain HTTP anyone on the path can forge a redirect, and another site can
// redirect back to this one.
func (t *transport) maySign(req *http.Request) bool {
	for req != nil && origin(req.URL) == t.URL {
		if req.Response == nil || req.URL.Scheme != "https" {
			return req.Response == nil
		}
		req = req.Response.Request
	}
	return false
}

// clone copies req without the envelope that a relay's request may have come
// with. net/http sends a header under any spelling of its key, so the signed
// ones are moved to the spelling that Header.Get finds.
func (t *transport) clone(req *http.Request) *http.Request {
	out := req.Clone(req.Context())
	header := make(http.Header, len(req.Header)+2)
	for key, values := range out.Header {
		switch canonical := http.CanonicalHeaderKey(key); {
		case canonical == EnvelopeHeader, canonical == SignatureHeader:
		case t.Form.signs(canonical):
			header[canonical] = append(header[canonical], values...)
		default:
			header[key] = values
		}
	}
	out.Header = header
	return out
}

func (t *transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	switch {
	case t.maySign(req):
		resp, err = t.sendSigned(req)
	case req.Response != nil:
		resp, err = t.Base.RoundTrip(t.clone(req))
	default:
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("signedhttp: this transport signs for %s only", t.URL)
	}
	if resp != nil {
		resp.Request = req // maySign follows it, and the signature stays out of the caller's logs
	}
	return resp, err
}

// readBody reads and closes req's body. Closing is also the only way to end a
// read that outlasts the context.
func (t *transport) readBody(req *http.Request) ([]byte, error) {
	source := cmp.Or[io.ReadCloser](req.Body, http.NoBody)
	stop := context.AfterFunc(req.Context(), func() { source.Close() })
	buffer := bytes.NewBuffer(make([]byte, 0, max(0, min(req.ContentLength, t.MaxBody))+bytes.MinRead))
	_, err := buffer.ReadFrom(http.MaxBytesReader(nil, source, t.MaxBody))
	body := buffer.Bytes()
	if !stop() {
		return nil, context.Cause(req.Context())
	}
	source.Close()
	if err != nil {
		return nil, fmt.Errorf("signedhttp: reading a body of at most %d bytes: %w", t.MaxBody, err)
	}
	if req.ContentLength > 0 && req.ContentLength != int64(len(body)) {
		return nil, fmt.Errorf("signedhttp: the body has %d bytes, but ContentLength is %d",
			len(body), req.ContentLength)
	}
	return body, nil
}

func (t *transport) sendSigned(req *http.Request) (*http.Response, error) {
	body, err := t.readBody(req)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		out := t.clone(req)
		prefix, err := t.Form.prefix(cmp.Or(out.Method, http.MethodGet), out.URL.RequestURI(), out.Header)
		if err != nil {
			return nil, err
		}
		signed, err := t.Signer().Sign(req.Context(), t.Audience, &net.Buffers{prefix, body})
		if err != nil {
			return nil, err
		}
		out.Header.Set(EnvelopeHeader, signed.Envelope)
		out.Header.Set(SignatureHeader, signed.Signature)
		resp, err := sendOnce(t.Base, out, body)
		if !errors.Is(err, errResend) || attempt == maxAttempts {
			return resp, err
		}
	}
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach Base.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}
