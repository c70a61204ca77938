package seal

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

const maxPart = 256

// A Binding says what a secret is for: a [Team], a [Vault], or a message of your
// own from [Bind]. No other type is accepted, not even one that embeds a Binding,
// because its other fields would not be bound.
type Binding interface {
	// Check reports, ahead of time, a part that Seal and Open would refuse.
	Check() error
	encode(Version) ([]byte, error)
}

// Team binds a secret to one teammate's request. Each part is 1 to 256 bytes of
// UTF-8 without control characters, since a NUL inside one would let two bindings
// spell the same bytes.
type Team struct{ Session, Requester, Request string }

// Vault binds a secret to an account's share of a session. Its parts are like
// those of a [Team].
type Vault struct{ Session, Account string }

// Bind binds a secret to a value of a declared message. That binding equals no
// other value's or message's, and no [Team] or [Vault]. Seal and Open refuse it if
// a field of the value is set that the message does not declare.
func Bind[T any](message *strict.Message[T], value T) Binding {
	signed, err := message.SignedBytes(value)
	return &declared{signed, err}
}

type declared struct {
	signed []byte
	err    error
}

// Check implements [Binding].
func (t Team) Check() error { return check(t) }

// Check implements [Binding].
func (v Vault) Check() error { return check(v) }

func (d *declared) Check() error { return check(d) }

func check(b Binding) error {
	_, err := b.encode(V2)
	return err
}

func encodeBinding(b Binding, version Version) ([]byte, error) {
	switch b.(type) {
	case Team, *Team, Vault, *Vault, *declared:
		return b.encode(version)
	}
	return nil, fmt.Errorf("%w: want a Team or a Vault, and not a type that embeds one; "+
		"to bind other fields, use Bind", ErrBadBinding)
}

func (t Team) encode(version Version) ([]byte, error) {
	err := cmp.Or(checkPart("session", t.Session), checkPart("requester", t.Requester), checkPart("request", t.Request))
	if err != nil {
		return nil, err
	}
	if version == V2 {
		return []byte(t.Session + "\x00" + t.Requester + "\x00mcp-team:" + t.Request), nil
	}
	return infoV3(t.Session, t.Requester, t.Request), nil
}

func (v Vault) encode(version Version) ([]byte, error) {
	if err := cmp.Or(checkPart("session", v.Session), checkPart("account", v.Account)); err != nil {
		return nil, err
	}
	if version == V2 {
		return []byte(v.Session + "\x00" + v.Account), nil
	}
	return infoV3(v.Session, v.Account), nil
}

// encode starts as no Team or Vault can: with an empty part, or with no parts.
func (d *declared) encode(version Version) ([]byte, error) {
	if d.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadBinding, d.err)
	}
	if version == V2 {
		return append([]byte{0}, d.signed...), nil
	}
	return append(infoV3(), d.signed...), nil
}

func infoV3(parts ...string) []byte {
	b := append([]byte("grantwire seal v3"), byte(len(parts))) //nolint:gosec // at most three
	for _, part := range parts {
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(part))), part...) //nolint:gosec // at most maxPart
	}
	return b
}

func checkPart(name, text string) error {
	if err := wire.CheckText(text, 1, maxPart); err != nil {
		return fmt.Errorf("%w: the %s %w", ErrBadBinding, name, err)
	}
	return nil
}
