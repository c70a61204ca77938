package readers

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal reads UTF-8 as a terminal does. Every escape sequence and control
// character is structure, line breaks and the C1 controls included. A tab is text, and
// so are NUL and DEL, which a terminal ignores. Text may vanish.
var Terminal = Reader{
	Name: "terminal", Read: readTerminal,
	Words: []string{"\x1b[m", "\x1b[2J", "\x1b]0;a\a", "\x1bc", "\x1b\x1b[m[m", "\x1bPa\x1b\\", "\u009bm", "\u009c"},
}

func isTerminalControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != 0 && r != 0x7f }

func readTerminal(s string) (tokens []Token, err error) {
	for s != "" {
		n := printed(s)
		if n > 0 {
			tokens = appendText(tokens, s[:n])
		} else {
			var kind string
			kind, n = control(s)
			tokens = append(tokens, leaf(kind, s[:n]))
		}
		s = s[n:]
	}
	return tokens, nil
}

// printed returns the length of s before its first control character.
func printed(s string) int {
	if n := strings.IndexFunc(s, isTerminalControl); n >= 0 {
		return n
	}
	return len(s)
}

// control returns the kind and the length of the control function that s starts with,
// as ECMA-48 defines it. What ends a control string is a function of its own.
func control(s string) (kind string, n int) {
	within := func(low, high byte) func(byte) bool { return func(c byte) bool { return low <= c && c <= high } }
	r, n := utf8.DecodeRuneInString(s)
	if r == 0x1b && len(s) > 1 && within('@', '_')(s[1]) {
		r, n = rune(s[1])+0x40, 2 // the same function as a C1 control
	}
	switch r {
	case 0x90, 0x98, 0x9d, 0x9e, 0x9f: // DCS, SOS, OSC, PM and APC
		return "control string", n + printed(s[n:])
	case 0x9b: // CSI
		n += span(s[n:], within(' ', '?'))
	case 0x1b:
		n += span(s[n:], within(' ', '/'))
	default:
		return "control " + strconv.QuoteRuneToASCII(r), n
	}
	return "escape sequence", n + min(1, span(s[n:], within('0', '~')))
}
