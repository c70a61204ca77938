package terminal

import (
	"maps"
	"slices"
)

// A Key is a key that types no text.
type Key string

// Keys with a role of their own.
const (
	Enter Key = "enter"

	// Interrupt is the terminal's interrupt character. It is not in [Keys].
	Interrupt Key = "interrupt"
)

// keySequences has no key that sends a signal or ends the input.
var keySequences = map[Key]string{
	Enter: "\r", "escape": "\x1b", "tab": "\t", "shift_tab": "\x1b[Z", "backspace": "\x7f", "delete": "\x1b[3~",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
	"page_up": "\x1b[5~", "page_down": "\x1b[6~", "ctrl_l": "\x0c", "ctrl_r": "\x12", "ctrl_u": "\x15", "ctrl_w": "\x17",
}

// Keys returns the keys that count as typing, in order of name.
func Keys() []Key { return slices.Sorted(maps.Keys(keySequences)) }

// sequence returns what k sends. A program can ask for the cursor keys in
// their application form.
func (k Key) sequence(application bool) string {
	sequence := keySequences[k]
	switch {
	case k == Interrupt:
		return "\x03"
	case application && len(sequence) == 3 && sequence[2] <= 'H':
		return "\x1bO" + sequence[2:]
	}
	return sequence
}

// Input is text without control characters, and the keys to press after it.
type Input struct {
	Text string
	Keys []Key
}

// Bytes returns what in sends to a terminal in its initial modes.
func (in Input) Bytes() []byte {
	p := []byte(in.Text)
	for _, key := range in.Keys {
		p = append(p, key.sequence(false)...)
	}
	return p
}
