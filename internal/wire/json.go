package wire

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A Reader reads JSON token by token, and repairs nothing. After its first
// error it reads as if the input had ended.
type Reader struct {
	input string
	next  int

	reason string // of the first error
	at     int
}

// NewReader returns a reader of input.
func NewReader(input string) Reader { return Reader{input: input} }

// Fail records an error at an offset, unless there is one already.
func (r *Reader) Fail(at int, reason string) {
	if r.reason == "" {
		r.at, r.reason = at, reason
	}
	r.next = len(r.input)
}

// Failed reports whether there was an error.
func (r *Reader) Failed() bool { return r.reason != "" }

// Failure returns the first error.
func (r *Reader) Failure() (at int, reason string) { return r.at, r.reason }

// Offset skips white space, and returns where the next token starts.
func (r *Reader) Offset() int {
	for r.next < len(r.input) && classes[r.input[r.next]]&space != 0 {
		r.next++
	}
	return r.next
}

// Take reads the next token if it is c.
func (r *Reader) Take(c byte) bool {
	if i := r.Offset(); i >= len(r.input) || r.input[i] != c {
		return false
	}
	r.next++
	return true
}

// Open reads the start of an object or an array, and reports whether it has an
// element. Brackets is "{}" or "[]".
func (r *Reader) Open(brackets string) bool {
	if !r.Take(brackets[0]) {
		r.Fail(r.next, "want "+brackets[:1])
		return false
	}
	return !r.Take(brackets[1])
}

// More reads what follows an element, and reports whether another comes.
func (r *Reader) More(brackets string) bool {
	if r.Take(',') {
		return true
	}
	if !r.Take(brackets[1]) {
		r.Fail(r.next, "want a comma or "+brackets[1:])
	}
	return false
}

// Key reads a member's name and its colon.
func (r *Reader) Key() string {
	key, _ := r.Text()
	if !r.Take(':') {
		r.Fail(r.next, "want a colon")
	}
	return key
}

// End checks that only white space is left.
func (r *Reader) End() {
	if r.Offset() != len(r.input) {
		r.Fail(r.next, "nothing may follow the value")
	}
}

// Text reads a string, and reports whether it holds a control character.
func (r *Reader) Text() (text string, control bool) {
	if !r.Take('"') {
		r.Fail(r.next, "want a string")
		return "", false
	}
	var unescaped strings.Builder // all before start, once there is an escape
	s, start := r.input, r.next
	for i := start; i < len(s); {
		if classes[s[i]]&plain != 0 {
			i++
			continue
		}
		char, size := rune(s[i]), 1
		switch {
		case char == '"':
			if r.next = i + 1; unescaped.Len() == 0 {
				return s[start:i], control
			}
			unescaped.WriteString(s[start:i])
			return unescaped.String(), control
		case char >= utf8.RuneSelf:
			if char, size = utf8.DecodeRuneInString(s[i:]); size == 1 {
				r.Fail(i, "invalid UTF-8")
				return "", false
			}
		case char == '\\':
			if char, size = readEscape(s[i:]); size == 0 {
				r.Fail(i, "invalid escape or lone surrogate")
				return "", false
			}
			unescaped.Grow(i - start + 32)
			unescaped.WriteString(s[start:i])
			unescaped.WriteRune(char)
			start = i + size
		case char < ' ':
			r.Fail(i, "a control character must be escaped")
			return "", false
		}
		control = control || unicode.IsControl(char)
		i += size
	}
	r.Fail(len(s), "the string is not closed")
	return "", false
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

// Number reads any number of JSON's grammar, so that callers can tell a number
// that they do not allow from text that is not JSON.
func (r *Reader) Number() string {
	s, start := r.input, r.Offset()
	i := start
	if byteAt(s, i) == '-' {
		i++
	}
	end := skipDigits(s, i)
	ok := end == i+1 || end > i && s[i] != '0'
	if byteAt(s, end) == '.' {
		i = end + 1
		end = skipDigits(s, i)
		ok = ok && end > i
	}
	if c := byteAt(s, end); c == 'e' || c == 'E' {
		if i = end + 1; byteAt(s, i) == '+' || byteAt(s, i) == '-' {
			i++
		}
		end = skipDigits(s, i)
		ok = ok && end > i
	}
	if !ok {
		r.Fail(start, "want a number")
		return ""
	}
	r.next = end
	return s[start:end]
}

// Bool reads "true" or "false".
func (r *Reader) Bool() string {
	for _, word := range [...]string{"true", "false"} {
		if strings.HasPrefix(r.input[r.Offset():], word) {
			r.next += len(word)
			return word
		}
	}
	r.Fail(r.next, "want true or false")
	return ""
}

// Raw returns the next value as it is spelled. It checks nothing, so the input
// must be known to be valid JSON.
func (r *Reader) Raw() string {
	s, start := r.input, r.Offset()
	for depth, quoted := 0, false; r.next < len(s); r.next++ {
		switch c := s[r.next]; {
		case c == '\\':
			r.next++
		case quoted || c == '"':
			quoted = quoted != (c == '"')
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ']' || c == ',' || classes[c]&space != 0):
			return s[start:r.next]
		case c == '}' || c == ']':
			depth--
		}
	}
	return s[start:]
}

func skipDigits(s string, i int) int {
	for byteAt(s, i)-'0' <= 9 {
		i++
	}
	return i
}

// byteAt returns NUL past the end, which JSON allows nowhere.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

const (
	plain = 1 << iota // printable ASCII that a string holds as it is
	space
)

var classes = func() (table [256]uint8) {
	for c := ' '; c <= '~'; c++ {
		table[c] = plain
	}
	table['"'], table['\\'] = 0, 0
	for _, c := range " \t\r\n" {
		table[c] |= space
	}
	return table
}()

// AppendQuote appends the UTF-8 text s as a JSON string. It escapes only what
// JSON and JavaScript require, so text without control characters at most
// doubles in length.
func AppendQuote(dst []byte, s string) []byte {
	return appendQuote(dst, s, func(r rune) bool { return r < ' ' || r == '\u2028' || r == '\u2029' })
}

// QuoteVisible returns s as a JSON string that is safe to show on a terminal.
func QuoteVisible(s string) []byte {
	return appendQuote(nil, s, func(r rune) bool { return !isVisible(r) })
}

func appendQuote(dst []byte, s string, escape func(rune) bool) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r < utf8.RuneSelf && classes[r]&plain != 0:
			dst = append(dst, byte(r)) //nolint:gosec // ASCII
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case escape(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
