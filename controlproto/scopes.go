package controlproto

import (
	"fmt"
	"slices"
	"strings"
)

const maxScopes = 128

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

// Scopes is a set with one bit for each scope, so | is the union of two presets
// and & their intersection. A set that is no preset is invalid, and has no scope.
type Scopes uint8

// The presets. Each has one scope more than the one before.
const (
	Observe          Scopes = 0b001 // observe
	Control          Scopes = 0b011 // observe, input
	ControlInterrupt Scopes = 0b111 // observe, input, interrupt
)

var (
	scopeBits   = []Scope{ScopeObserve, ScopeInput, ScopeInterrupt}
	presetNames = [...]string{Observe: "observe", Control: "control", ControlInterrupt: "controlInterrupt"}

	errScopes = fmt.Errorf("%w: want observe, control or controlInterrupt, "+
		"or a comma list of observe, input and interrupt that equals one of them", ErrBadScopes)
)

// ParseScopes reads a preset's name, or a comma list that names its set.
func ParseScopes(s string) (Scopes, error) {
	for _, preset := range [...]Scopes{Observe, Control, ControlInterrupt} {
		if s == presetNames[preset] {
			return preset, nil
		}
	}
	if len(s) > maxScopes {
		return 0, fmt.Errorf("%w: over %d bytes", ErrBadScopes, maxScopes)
	}
	var set Scopes
	for name := range strings.SplitSeq(s, ",") {
		bit := slices.Index(scopeBits, Scope(name))
		if bit < 0 {
			return 0, errScopes
		}
		set |= 1 << bit
	}
	if !set.valid() {
		return 0, errScopes
	}
	return set, nil
}

func (s Scopes) valid() bool { return s == Observe || s == Control || s == ControlInterrupt }

// Has reports whether scope is in the set.
func (s Scopes) Has(scope Scope) bool {
	bit := slices.Index(scopeBits, scope)
	return s.valid() && bit >= 0 && s&(1<<bit) != 0
}

// List returns the set in the order observe, input, interrupt.
func (s Scopes) List() (list []Scope) {
	for _, scope := range scopeBits {
		if s.Has(scope) {
			list = append(list, scope)
		}
	}
	return list
}

// String returns the preset's name.
func (s Scopes) String() string {
	if !s.valid() {
		return "invalid scopes"
	}
	return presetNames[s]
}
