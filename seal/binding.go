package seal

import (
	"fmt"

	"github.com/grantwire/grantwire/internal/wire"
)

const maxPart = 256

// A Binding says what a secret is for: a [Team] or a [Vault]. Each part is 1 to
// 256 bytes of UTF-8 without control characters, since a NUL inside one would
// let two bindings spell the same bytes.
type Binding interface {
	// Check reports, ahead of time, what Seal and Open would refuse.
	Check() error
	parts() []part
}

// Team binds a secret to one teammate's request.
type Team struct{ Session, Requester, Request string }

// Vault binds a secret to an account's share of a session.
type Vault struct{ Session, Account string }

type part struct{ name, text string }

func (t Team) parts() []part {
	return []part{{"session", t.Session}, {"requester", t.Requester}, {"request", t.Request}}
}

func (v Vault) parts() []part { return []part{{"session", v.Session}, {"account", v.Account}} }

// Check implements [Binding].
func (t Team) Check() error { return checkParts(t.parts()) }

// Check implements [Binding].
func (v Vault) Check() error { return checkParts(v.parts()) }

func bindingParts(b Binding) ([]part, error) {
	if b == nil {
		return nil, fmt.Errorf("%w: want a Team or a Vault", ErrBadBinding)
	}
	parts := b.parts()
	return parts, checkParts(parts)
}

func checkParts(parts []part) error {
	for _, p := range parts {
		if err := wire.CheckText(p.text, 1, maxPart); err != nil {
			return fmt.Errorf("%w: the %s %w", ErrBadBinding, p.name, err)
		}
	}
	return nil
}
