// Package signedhttp carries envelopes over HTTP: [NewTransport] signs each
// request, and [NewHandler] lets through only those that verify.
//
// An envelope covers one string of bytes. Were that just the body, a request
// signed for one route would be valid on every other. So by default it is
//
//	method, path, query, Content-Type, Content-Encoding, body
//
// with each but the body behind its length in four big-endian bytes. Since a
// body can contain those bytes too, this form signs for the audience with
// "..http1" added, and the body-only form refuses such an audience.
//
// No other header is signed, and neither is the response: use TLS.
package signedhttp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

// The headers that carry an envelope and its signature.
const (
	EnvelopeHeader  = "Pilot-Envelope"
	SignatureHeader = "Pilot-Signature"
)

const (
	defaultMaxBody = 1 << 20

	contentType     = "Content-Type"
	contentEncoding = "Content-Encoding"

	// No host name has two dots in a row, so no audience has this by chance.
	reservedSuffix = "..http"
	suffixVersion  = "1"
)

// A Form says what an envelope covers. Both ends must use the same one.
type Form struct{ bodyOnly bool }

// BodyOnly is Pilot's own form, in which a request that was signed for one
// route is good on any other. The zero Form covers the route too.
func BodyOnly() Form { return Form{bodyOnly: true} }

func (f Form) audience(a envelope.Audience) (envelope.Audience, error) {
	if err := a.Check(); err != nil {
		return "", err
	}
	if strings.Contains(string(a), reservedSuffix) {
		return "", fmt.Errorf("%w: %q is reserved in an audience", envelope.ErrMalformed, reservedSuffix)
	}
	if f.bodyOnly {
		return a, nil
	}
	if a += reservedSuffix + suffixVersion; a.Check() != nil {
		return "", fmt.Errorf("%w: over HTTP, an audience is at most 57 characters", envelope.ErrMalformed)
	}
	return a, nil
}

// prefix returns what is hashed ahead of the body. Both ends pass the target as
// it is in the request line, so they cannot read it differently.
func (f Form) prefix(method, target string, header http.Header) ([]byte, error) {
	if f.bodyOnly {
		return nil, nil
	}
	u, err := url.ParseRequestURI(target)
	if err != nil || u.Opaque != "" {
		return nil, fmt.Errorf("%w: the request's target is not a path", envelope.ErrMalformed)
	}
	content, err := single(header, contentType, contentEncoding)
	if err != nil {
		return nil, err
	}
	// EscapedPath alone would give /a%2Fb" and /a/b%22 one encoding.
	path := cmp.Or(u.RawPath, u.EscapedPath())
	var b []byte
	for _, part := range []string{method, path, u.RawQuery, content[0], content[1]} {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(part))), part...) //nolint:gosec // a header is far below 4 GiB
	}
	return b, nil
}

// single refuses a repeated header, of which the check and the handler could
// each read another copy.
func single(header http.Header, names ...string) (values []string, err error) {
	for _, name := range names {
		if len(header.Values(name)) > 1 {
			return nil, fmt.Errorf("%w: the request has more than one %s", envelope.ErrMalformed, name)
		}
		values = append(values, textproto.TrimString(header.Get(name)))
	}
	return values, nil
}
