package controlproto

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

const (
	maxLabel = 256
	maxBlob  = 1536
)

// A Grant asks for authority. Scopes and TTL say how much; Label never does. It is
// only the request: the grant that a host mints from it is listed as a [GrantInfo].
type Grant struct {
	Label  Label
	Scopes Scopes
	TTL    TTL
}

// A Label names a grant for people. The zero Label is the empty one.
type Label struct{ text string }

// ParseLabel takes up to 256 bytes of UTF-8 without control characters, and
// keeps them as they are.
func ParseLabel(s string) (Label, error) {
	if err := wire.CheckText(s, 0, maxLabel); err != nil {
		return Label{}, fmt.Errorf("%w: it %w", ErrBadLabel, err)
	}
	return Label{s}, nil
}

// Text returns the label byte for byte.
func (l Label) Text() Text { return Text(l.text) }

// String returns the label escaped for display.
func (l Label) String() string { return l.Text().String() }

// A TTL is the lifetime asked for. The zero TTL asks for the host's default.
type TTL struct{ seconds int64 }

var errTTL = fmt.Errorf("%w: want whole seconds, in digits, from 0 to 2^63-1", ErrBadTTL)

// ParseTTL reads a number of seconds, in digits only.
func ParseTTL(s string) (TTL, error) {
	n, ok := wire.ParseDigits(s[:min(len(s), wire.MaxValue)])
	if !ok || len(s) > wire.MaxValue {
		return TTL{}, errTTL
	}
	return TTL{n}, nil
}

// NewTTL rounds d down to whole seconds. It refuses less than one second,
// which would turn into the host's default and so last longer than was asked.
func NewTTL(d time.Duration) (TTL, error) {
	if d < time.Second {
		return TTL{}, fmt.Errorf("%w: want at least one second, or the zero TTL for the default", ErrBadTTL)
	}
	return TTL{int64(d / time.Second)}, nil
}

// Seconds returns the lifetime, or 0 for the default. It may not fit a
// [time.Duration]: cut it to your longest lifetime before you convert it.
func (t TTL) Seconds() int64 { return t.seconds }

// String returns the seconds.
func (t TTL) String() string { return strconv.FormatInt(t.seconds, 10) }

// A grantBlob keeps the spelling of its scopes, since the protocol has several for
// each set and a [strict.Parsed] value has one.
type grantBlob struct {
	label  Label
	scopes spelledScopes
	ttl    TTL
}

type spelledScopes struct {
	set  Scopes
	text string
}

var grantV2 = strict.Define("grant-v2",
	strict.Required("label", func(g *grantBlob) *string { return &g.label.text }, strict.Text(0, maxLabel)),
	strict.Required("scopes", func(g *grantBlob) *spelledScopes { return &g.scopes },
		strict.Parsed(strict.Text(0, maxScopes), parseSpelledScopes, func(s spelledScopes) string { return s.text })),
	strict.Required("ttl", func(g *grantBlob) *int64 { return &g.ttl.seconds }, strict.Int[int64](0, math.MaxInt64)),
)

func parseSpelledScopes(text string) (spelledScopes, error) {
	set, err := ParseScopes(text)
	return spelledScopes{set, text}, err
}

func (g Grant) blob() grantBlob {
	return grantBlob{g.Label, spelledScopes{g.Scopes, g.Scopes.String()}, g.TTL}
}

func decodeBlob(blob []byte) (Grant, error) {
	if len(blob) > maxBlob {
		return Grant{}, fmt.Errorf("%w: the grant blob is over %d characters", ErrTooLarge, maxBlob)
	}
	data, ok := wire.URL.AppendDecode(make([]byte, 0, 192), blob)
	if !ok {
		return Grant{}, errForm("mcp grant-v2 BLOB, in base64url, unpadded, with unused bits zero")
	}
	grant, err := grantV2.Decode(data)
	if err == nil {
		return Grant{grant.label, grant.scopes.set, grant.ttl}, nil
	}
	class := ErrMalformed
	if e, ok := errors.AsType[*strict.Error](err); ok && errors.Is(e, strict.ErrInvalid) {
		class = map[string]error{"label": ErrBadLabel, "scopes": errScopes, "ttl": ErrBadTTL}[e.Field]
	}
	return Grant{}, fmt.Errorf("%w: in the grant blob: %w", class, err)
}
