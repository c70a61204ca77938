package controlproto

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/internal/wire"
)

const (
	maxLabel  = 256
	maxScopes = 128
	maxBlob   = 1536
)

// A Grant asks for authority. Scopes and TTL say how much; Label never does.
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

// A Scope is one kind of authority.
type Scope string

// The scopes. Only the sets that [Scopes] names can be asked for.
const (
	ScopeObserve   Scope = "observe"
	ScopeInput     Scope = "input"
	ScopeInterrupt Scope = "interrupt"
)

// String returns the name escaped for display: a host may list any.
func (s Scope) String() string { return Text(s).String() }

// Scopes is a set of scopes. The zero value is invalid and has none.
type Scopes uint8

// The presets. Each has one scope more than the one before.
const (
	Observe          Scopes = iota + 1 // observe
	Control                            // observe, input
	ControlInterrupt                   // observe, input, interrupt
)

var (
	scopeOrder  = [...]Scope{ScopeObserve, ScopeInput, ScopeInterrupt}
	presetNames = [...]string{Observe: "observe", Control: "control", ControlInterrupt: "controlInterrupt"}

	errScopes = fmt.Errorf("%w: want observe, control or controlInterrupt, "+
		"or a comma list of observe, input and interrupt that equals one of them", ErrBadScopes)
	errTTL = fmt.Errorf("%w: want whole seconds, in digits, from 0 to 2^63-1", ErrBadTTL)
)

// ParseScopes reads a preset's name, or a comma list that names its set.
func ParseScopes(s string) (Scopes, error) { return parseScopes([]byte(s[:min(len(s), maxScopes+1)])) }

func parseScopes(b []byte) (Scopes, error) {
	for s := Observe; s.valid(); s++ {
		if string(b) == presetNames[s] {
			return s, nil
		}
	}
	if len(b) > maxScopes {
		return 0, fmt.Errorf("%w: over %d bytes", ErrBadScopes, maxScopes)
	}
	var named uint
	for rest, more := b, true; more; {
		var name []byte
		name, rest, more = bytes.Cut(rest, []byte{','})
		// An unknown name sets bit 0, which no preset has.
		named |= 1 << (slices.Index(scopeOrder[:], Scope(name)) + 1)
	}
	for s := Observe; s.valid(); s++ {
		if named == 2<<s-2 {
			return s, nil
		}
	}
	return 0, errScopes
}

func (s Scopes) valid() bool { return Observe <= s && s <= ControlInterrupt }

// Has reports whether scope is in the set.
func (s Scopes) Has(scope Scope) bool { return s.valid() && slices.Contains(scopeOrder[:s], scope) }

// List returns the set in the order observe, input, interrupt.
func (s Scopes) List() []Scope {
	if !s.valid() {
		return nil
	}
	return slices.Clone(scopeOrder[:s])
}

// String returns the preset's name.
func (s Scopes) String() string {
	if !s.valid() {
		return "invalid scopes"
	}
	return presetNames[s]
}

// A TTL is the lifetime asked for. The zero TTL asks for the host's default.
type TTL struct{ seconds int64 }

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

func (g Grant) blob() string {
	b := wire.AppendQuote([]byte(`{"label":`), g.Label.text)
	b = wire.AppendQuote(append(b, `,"scopes":`...), g.Scopes.String())
	b = strconv.AppendInt(append(b, `,"ttl":`...), g.TTL.seconds, 10)
	return wire.URL.Encode(append(b, '}'))
}

func parseBlob(blob []byte) (Request, error) {
	if len(blob) > maxBlob {
		return Request{}, fmt.Errorf("%w: the grant blob is over %d characters", ErrTooLarge, maxBlob)
	}
	var buf [maxBlob / 4 * 3]byte
	data, ok := wire.URL.AppendDecode(buf[:0], blob)
	if !ok {
		return Request{}, fmt.Errorf("%w: the grant blob must be base64url, unpadded, with unused bits zero", ErrMalformed)
	}
	f := [...]wire.Field{{Key: "label"}, {Key: "scopes"}, {Key: "ttl", Number: true}}
	if err := wire.ReadObject(data, f[:]); err != nil {
		return Request{}, fmt.Errorf("%w: the grant blob's JSON: %w", ErrMalformed, err)
	}
	return parseGrant(data[f[0].Start:f[0].End], data[f[1].Start:f[1].End], data[f[2].Start:f[2].End])
}

func parseGrant(label, scopes, ttl []byte) (Request, error) {
	l, err := ParseLabel(string(label))
	if err != nil {
		return Request{}, err
	}
	s, err := parseScopes(scopes)
	if err != nil {
		return Request{}, err
	}
	seconds, ok := wire.ParseDigits(ttl)
	if !ok {
		return Request{}, errTTL
	}
	return Request{verb: VerbGrant, grant: Grant{l, s, TTL{seconds}}}, nil
}
