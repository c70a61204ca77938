package controlproto

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/grantwire/grantwire/internal/wire"
)

// A Verb is what a request asks for.
type Verb string

// The verbs. VerbGrant stands for both forms of the grant line.
const (
	VerbPing      Verb = "ping"
	VerbStop      Verb = "stop"
	VerbAttach    Verb = "attach"
	VerbResize    Verb = "resize"
	VerbRotate    Verb = "rotate"
	VerbList      Verb = "list"
	VerbRevoke    Verb = "revoke"
	VerbRevokeAll Verb = "revoke-all"
	VerbGrant     Verb = "grant"

	verbCustom Verb = "custom" // stands for every CustomVerb
)

func (v Verb) isMCP() bool {
	return v == VerbList || v == VerbRevoke || v == VerbRevokeAll || v == VerbGrant
}

// timeout is how long a handler gets. A client waits a quarter longer.
func (v Verb) timeout() time.Duration {
	if v.isMCP() || v == verbCustom {
		return 20 * time.Second
	}
	return 4 * time.Second
}

// Size is a terminal's size in cells.
type Size struct{ Cols, Rows uint16 }

// A Request is a verb and its checked argument. Every Request but the zero one
// is valid. The accessor for another verb's argument gives a zero value.
type Request struct {
	verb     Verb
	size     Size
	password Password
	id       GrantID
	grant    Grant
}

// NewRequest makes a request for a verb that takes no argument: ping, stop,
// attach, list or revoke-all.
func NewRequest(verb Verb) (Request, error) {
	switch verb {
	case VerbPing, VerbStop, VerbAttach, VerbList, VerbRevokeAll:
		return Request{verb: verb}, nil
	}
	return Request{}, fmt.Errorf("%w: not a verb that stands without an argument", ErrMalformed)
}

// NewResize asks for a new terminal size.
func NewResize(size Size) Request { return Request{verb: VerbResize, size: size} }

// NewRotate asks for a new password. It refuses the zero Password.
func NewRotate(password Password) (Request, error) {
	if _, err := ParsePassword(password.Reveal()); err != nil {
		return Request{}, err
	}
	return Request{verb: VerbRotate, password: password}, nil
}

// NewRevoke asks to revoke one grant. It refuses the zero GrantID.
func NewRevoke(id GrantID) (Request, error) {
	if _, err := ParseGrantID(id.id); err != nil {
		return Request{}, err
	}
	return Request{verb: VerbRevoke, id: id}, nil
}

// NewGrant asks for a grant. It refuses Scopes that are not a preset.
func NewGrant(grant Grant) (Request, error) {
	if !grant.Scopes.valid() {
		return Request{}, errScopes
	}
	return Request{verb: VerbGrant, grant: grant}, nil
}

// Verb returns what the request asks for.
func (r Request) Verb() Verb { return r.verb }

// Size returns the argument of [VerbResize].
func (r Request) Size() Size { return r.size }

// Password returns the argument of [VerbRotate].
func (r Request) Password() Password { return r.password }

// GrantID returns the argument of [VerbRevoke].
func (r Request) GrantID() GrantID { return r.id }

// Grant returns the argument of [VerbGrant].
func (r Request) Grant() Grant { return r.grant }

// String returns the verb alone, since an argument may be secret.
func (r Request) String() string { return string(r.verb) }

// LogValue returns what String does.
func (r Request) LogValue() slog.Value { return slog.StringValue(r.String()) }

// Encode returns the request's one line, with its LF. A grant is always
// written as grant-v2. Only the zero Request fails.
func (r Request) Encode() ([]byte, error) {
	switch r.verb {
	case VerbPing, VerbStop, VerbAttach:
		return fmt.Appendf(nil, "%s\n", r.verb), nil
	case VerbResize:
		return fmt.Appendf(nil, "resize %d %d\n", r.size.Cols, r.size.Rows), nil
	case VerbRotate:
		return fmt.Appendf(nil, "rotate %s\n", wire.URL.Encode([]byte(r.password.Reveal()))), nil
	case VerbList, VerbRevokeAll:
		return fmt.Appendf(nil, "mcp %s\n", r.verb), nil
	case VerbRevoke:
		return fmt.Appendf(nil, "mcp revoke %s\n", r.id), nil
	case VerbGrant:
		data, err := grantV2.Encode(r.grant.blob())
		if err != nil {
			return nil, err
		}
		return fmt.Appendf(nil, "mcp grant-v2 %s\n", wire.URL.Encode(data)), nil
	}
	return nil, fmt.Errorf("%w: the zero Request asks for nothing", ErrMalformed)
}

// Fields returns the request's line cut at its spaces, for a verb that a host
// still handles with its old code. A grant is always in the grant-v2 form, so
// that verb is the one to move first.
func (r Request) Fields() []string {
	line, _ := r.Encode()
	return strings.Fields(string(line))
}
