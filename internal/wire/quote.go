package wire

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendQuote appends the UTF-8 text s as a JSON string. It escapes only what
// JSON and JavaScript require, so text without control characters at most
// doubles in length.
func AppendQuote(dst []byte, s string) []byte {
	return appendQuote(dst, s, unescaped(s), func(r rune) bool { return r < ' ' || r == '\u2028' || r == '\u2029' })
}

// AppendLines is AppendQuote with the short escapes for tabs and line ends, for
// text that passed [CheckLines].
func AppendLines(dst []byte, s string) []byte {
	return appendQuote(dst, s, unescaped(s), func(r rune) bool { return r == '\u2028' || r == '\u2029' })
}

// QuoteVisible returns s as a JSON string that is safe to show on a terminal.
func QuoteVisible(s string) []byte {
	return appendQuote(nil, s, skipASCII, func(r rune) bool { return !IsVisible(r) })
}

// unescaped returns the fastest skip that passes no line or paragraph separator of s.
func unescaped(s string) func(string, int) int {
	if strings.Contains(s, "\u2028") || strings.Contains(s, "\u2029") {
		return skipASCII
	}
	return skipLong
}

// appendQuote copies what skip passes, and asks escape about the rest.
func appendQuote(dst []byte, s string, skip func(string, int) int, escape func(rune) bool) []byte {
	dst = append(slices.Grow(dst, len(s)), '"')
	for {
		n := skip(s, 0)
		dst = append(dst, s[:n]...)
		r, size := utf8.DecodeRuneInString(s[n:])
		switch s = s[n+size:]; {
		case size == 0:
			return append(dst, '"')
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case escape(r):
			dst = appendEscape(dst, r)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// AppendASCII appends JSON text in ASCII, which no terminal acts on and every line
// reader splits in the same places. Bytes that are not UTF-8 become U+FFFD.
func AppendASCII[T ~string | ~[]byte](dst []byte, json T) []byte {
	for _, r := range string(json) {
		if r <= '~' {
			dst = append(dst, byte(r)) //nolint:gosec // ASCII
		} else {
			dst = appendEscape(dst, r)
		}
	}
	return dst
}

func appendEscape(dst []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = fmt.Appendf(dst, `\u%04x`, unit)
	}
	return dst
}
