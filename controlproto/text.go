package controlproto

import "github.com/grantwire/grantwire/internal/wire"

// Text is free text from a peer. Printing it gives the escaped form, and
// string(t) gives the bytes.
type Text string

// String escapes, as Go does, backslashes, invalid UTF-8, and control,
// bidirectional and invisible characters, so that the text can neither drive a
// terminal nor hide a part of itself. Joiners and variation selectors stay
// where emoji or a script such as Persian need them.
func (t Text) String() string { return wire.Escape(string(t)) }
