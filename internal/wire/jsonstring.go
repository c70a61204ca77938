package wire

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// ReadString reads a string, and returns its text.
func ReadString(s string, i int) (text string, next int, _ Fault) {
	c, i := Peek(s, i)
	if c != '"' {
		return "", i, WantString
	}
	start := i + 1
	end := skipLong(s, start)
	if byteAt(s, end) != '"' {
		return unescape(s, start, end)
	}
	return s[start:end], end + 1, 0
}

// unescape reads a string that starts at i, and is plain only up to end.
func unescape(s string, i, end int) (text string, next int, control Fault) {
	var out strings.Builder
	toQuote := end - i + strings.IndexByte(s[end:], '"') // enough, unless that quote is escaped
	out.Grow(max(toQuote, min(len(s[i:]), 256)))
	for ; ; end = skipLong(s, i) {
		out.WriteString(s[i:end])
		i = end
		char, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case size == 0:
			return "", i, NotClosed
		case char == '"':
			return out.String(), i + 1, control
		case char == '\\':
			if char, size = readEscape(s[i:]); size == 0 {
				return "", i, BadEscape
			}
		case char == utf8.RuneError: // a real U+FFFD is plain
			return "", i, BadUTF8
		case char < ' ':
			return "", i, BareControl
		}
		if unicode.IsControl(char) {
			control = HasControl
		}
		out.WriteRune(char)
		i += size
	}
}

// readEscape reads the escape that s starts with. Size is 0 if it is invalid.
func readEscape(s string) (char rune, size int) {
	if n := strings.IndexByte(`"\/bfnrt`, byteAt(s, 1)); n >= 0 {
		return rune("\"\\/\b\f\n\r\t"[n]), 2
	}
	char, ok := readCodeUnit(s)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(char) {
		return char, 6
	}
	low, _ := readCodeUnit(s[6:])
	if char = utf16.DecodeRune(char, low); char == utf8.RuneError {
		return 0, 0
	}
	return char, 12
}

func readCodeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(uint16(n)), err == nil
}
