package terminal

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// A Key is a key that types no text.
type Key string

// Keys with a role of their own.
const (
	Enter Key = "enter"

	// EndOfInput is Ctrl-D. Like an interrupt it can end a program, and the session with it.
	EndOfInput Key = "ctrl_d"

	// EndOfJobInput is Ctrl-D for a job of the hosted shell, such as cat or a REPL,
	// and not for the hosted program itself. It is not in [Keys].
	EndOfJobInput Key = "end_of_job_input"

	// Interrupt is the terminal's interrupt character. It is not in [Keys].
	Interrupt Key = "interrupt"
)

// What a keyboard sends.
const (
	ctrlC         = "\x03"
	ctrlD         = "\x04"
	ctrlL         = "\x0c"
	ctrlU         = "\x15"
	ctrlV         = "\x16"
	ctrlZ         = "\x1a"
	ctrlBackslash = "\x1c"

	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// keySequences has no key that sends a signal.
var keySequences = map[Key]string{
	Enter: "\r", "escape": "\x1b", "tab": "\t", "shift_tab": "\x1b[Z", "backspace": "\x7f", "delete": "\x1b[3~",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
	"page_up": "\x1b[5~", "page_down": "\x1b[6~",
	EndOfInput: ctrlD, "ctrl_l": ctrlL, "ctrl_r": "\x12", "ctrl_u": ctrlU, "ctrl_w": "\x17",
}

// Keys returns the keys that count as typing, in order of name.
func Keys() []Key { return slices.Sorted(maps.Keys(keySequences)) }

// sequence returns what k sends. A program can ask for the cursor keys in
// their application form.
func (k Key) sequence(application bool) string {
	sequence := keySequences[k]
	switch {
	case k == Interrupt:
		return ctrlC
	case k == EndOfJobInput:
		return ctrlD
	case application && len(sequence) == 3 && sequence[2] <= 'H':
		return "\x1bO" + sequence[2:]
	}
	return sequence
}

// ErrNotTyped is an error after which none of the input has reached the program.
var ErrNotTyped = errors.New("nothing was typed")

// Input is text with no control character but TAB and LF, and the keys to press after it.
type Input struct {
	Text string
	Keys []Key
}

func (in Input) interrupts() bool { return slices.Contains(in.Keys, Interrupt) }
func (in Input) needsJob() bool   { return slices.Contains(in.Keys, EndOfJobInput) }
func (in Input) multiline() bool  { return strings.Contains(in.Text, "\n") }

// text returns what types in.Text. A line feed is always pasted, so that it
// submits nothing. A line editor gets a TAB pasted too, so that it completes nothing.
func (in Input) text(editor bool) []byte {
	switch {
	case in.multiline():
		return []byte(pasteStart + in.Text + pasteEnd)
	case editor:
		return []byte(strings.ReplaceAll(in.Text, "\t", pasteStart+"\t"+pasteEnd))
	}
	return []byte(in.Text)
}

// Bytes returns what in sends to a terminal in its initial modes.
func (in Input) Bytes() []byte { return in.bytes(false) }

func (in Input) bytes(editor bool) []byte {
	p := in.text(editor)
	for _, key := range in.Keys {
		p = append(p, key.sequence(false)...)
	}
	return p
}
