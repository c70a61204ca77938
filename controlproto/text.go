package controlproto

import (
	"log/slog"

	"github.com/grantwire/grantwire/internal/wire"
)

// Text is free text from a peer. Printing it gives the escaped form, and
// string(t) gives the bytes.
type Text string

// String escapes, as Go does, backslashes, invalid UTF-8, and control,
// bidirectional and invisible characters, so that the text can neither drive a
// terminal nor hide a part of itself. Joiners and variation selectors stay
// where emoji or a script such as Persian need them.
func (t Text) String() string { return wire.Escape(string(t)) }

// A log can reach a terminal too, and slog's JSON handler ignores String. A value
// that is logged alone shows as it prints. Inside another it goes through
// MarshalJSON, whose escapes keep it exact.

// LogValue returns what String does.
func (t Text) LogValue() slog.Value { return slog.StringValue(t.String()) }

// LogValue returns what String does.
func (l Label) LogValue() slog.Value { return l.Text().LogValue() }

// LogValue returns what String does.
func (s Scope) LogValue() slog.Value { return Text(s).LogValue() }

// MarshalJSON escapes every invisible character.
func (t Text) MarshalJSON() ([]byte, error) { return wire.QuoteVisible(string(t)), nil }

// MarshalJSON escapes every invisible character.
func (l Label) MarshalJSON() ([]byte, error) { return l.Text().MarshalJSON() }

// MarshalJSON escapes every invisible character.
func (s Scope) MarshalJSON() ([]byte, error) { return Text(s).MarshalJSON() }
