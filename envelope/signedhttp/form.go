package signedhttp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

const (
	contentType     = "Content-Type"
	contentEncoding = "Content-Encoding"

	// No host name has two dots in a row, so no audience has this by chance.
	reservedSuffix = "..http"
)

// A Form says what an envelope covers. Both ends must use the same one. The zero
// Form covers the method, path, query, Content-Type, Content-Encoding and body.
type Form struct {
	bodyOnly bool
	headers  string // lower-case names in order, parted by spaces, so that a Form is comparable
	err      error
}

// BodyOnly is Pilot's own form, in which a request that was signed for one
// route is good on any other.
func BodyOnly() Form { return Form{bodyOnly: true} }

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$") // RFC 9110, section 5.1

// unsignable are the headers that net/http or a proxy sets after the signing.
var unsignable = []string{
	"accept-encoding", "connection", "content-length", "expect", "host", "keep-alive", "pilot-envelope",
	"pilot-signature", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding",
	"upgrade", "user-agent",
}

// WithHeaders is the default form with further headers, such as Idempotency-Key.
// Their order and case do not matter. A request may leave one out, and then its
// absence is signed.
//
// [NewHandler] and [NewTransport] refuse the form if a name is not valid, or is
// that of a header which net/http or a proxy sets, such as Host or User-Agent.
func WithHeaders(names ...string) Form {
	var further []string
	for _, name := range names {
		switch lower := strings.ToLower(name); {
		case !headerName.MatchString(name):
			return Form{err: fmt.Errorf("signedhttp: %q is not a header's name", name)}
		case slices.Contains(unsignable, lower):
			return Form{err: fmt.Errorf("signedhttp: %s cannot be signed, since net/http or a proxy sets it", name)}
		case !(Form{}).signs(name):
			further = append(further, lower)
		}
	}
	slices.Sort(further)
	return Form{headers: strings.Join(slices.Compact(further), " ")}
}

// signs reports whether f covers the header.
func (f Form) signs(header string) bool {
	for name := range strings.FieldsSeq(f.headers) {
		if strings.EqualFold(name, header) {
			return true
		}
	}
	return !f.bodyOnly && (strings.EqualFold(header, contentType) || strings.EqualFold(header, contentEncoding))
}

// audience returns what f signs for in place of a.
func (f Form) audience(a envelope.Audience) (envelope.Audience, error) {
	if err := cmp.Or(f.err, a.Check()); err != nil {
		return "", err
	}
	switch {
	case strings.Contains(string(a), reservedSuffix):
		return "", fmt.Errorf("%w: %q is reserved in an audience", envelope.ErrMalformed, reservedSuffix)
	case f.bodyOnly:
	case f.headers == "":
		a += reservedSuffix + "1"
	default:
		a += reservedSuffix + "2"
	}
	if a.Check() != nil {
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
	if err := cmp.Or(err, f.checkConnection(header)); err != nil {
		return nil, err
	}
	// EscapedPath alone would give /a%2Fb" and /a/b%22 one encoding.
	path := cmp.Or(u.RawPath, u.EscapedPath())
	var b []byte
	for _, part := range []string{method, path, u.RawQuery, content[0], content[1]} {
		b = append(appendCount(b, len(part)), part...)
	}
	if f.headers == "" {
		return b, nil
	}

	names := strings.Fields(f.headers)
	values, err := single(header, names...)
	if err != nil {
		return nil, err
	}
	b = appendCount(b, len(names))
	for i, part := range names {
		if len(header.Values(part)) > 0 {
			part += ":" + values[i]
		}
		b = append(appendCount(b, len(part)), part...)
	}
	return b, nil
}

func appendCount(b []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(n)) //nolint:gosec // a request's head is far below 4 GiB
}

// checkConnection refuses a Connection header that names a signed one. Anyone can
// add it, and a relay behind the handler would then drop what was signed.
func (f Form) checkConnection(header http.Header) error {
	for _, list := range header.Values("Connection") {
		for name := range strings.SplitSeq(list, ",") {
			if name = textproto.TrimString(name); f.signs(name) {
				return fmt.Errorf("%w: Connection names the signed header %s", envelope.ErrMalformed, name)
			}
		}
	}
	return nil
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
