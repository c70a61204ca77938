package wire

import (
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A Field is a key that [ReadObject] requires, and where it found the value.
type Field struct {
	Key    string
	Number bool // the value is a number, not a string

	// The value is data[Start:End]. These are offsets rather than a slice so
	// that the caller's buffer can stay on its stack.
	Start, End int
}

// ReadObject reads a JSON object that has each of the fields once and nothing
// else. It unescapes strings in place, so it changes data.
func ReadObject(data []byte, fields []Field) error {
	i := skipSpace(data, 0)
	for n := range fields {
		switch {
		case n == 0 && at(data, i) != '{':
			return errAt(i, "want a JSON object")
		case n > 0 && at(data, i) == '}':
			return errAt(i, "missing key "+strconv.Quote(firstMissing(fields)))
		case n > 0 && at(data, i) != ',':
			return errAt(i, "want a comma")
		}
		var err error
		if i, err = readMember(data, skipSpace(data, i+1), fields); err != nil {
			return err
		}
		i = skipSpace(data, i)
	}
	if at(data, i) != '}' {
		return errAt(i, "want the end of the object: no other key is allowed, and none twice")
	}
	if i = skipSpace(data, i+1); i != len(data) {
		return errAt(i, "nothing may follow the object")
	}
	return nil
}

// Unquote returns the text of one JSON string. It changes data.
func Unquote(data []byte) (string, error) {
	end, next, err := readString(data, 0)
	if err != nil {
		return "", err
	}
	if next != len(data) {
		return "", errAt(next, "nothing may follow the string")
	}
	return string(data[1:end]), nil
}

// AppendQuote appends the UTF-8 text s as a JSON string. It escapes only what
// JSON and JavaScript require, so text without control characters at most
// doubles in length.
func AppendQuote(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ' || r == '\u2028' || r == '\u2029':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

func readMember(data []byte, i int, fields []Field) (next int, err error) {
	end, next, err := readString(data, i)
	if err != nil {
		return 0, err
	}
	for fields[0].Key != string(data[i+1:end]) {
		if fields = fields[1:]; len(fields) == 0 {
			return 0, errAt(i, "unknown key (letter case counts)")
		}
	}
	f := &fields[0]
	if f.End != 0 {
		return 0, errAt(i, "duplicate key "+strconv.Quote(f.Key))
	}
	if i = skipSpace(data, next); at(data, i) != ':' {
		return 0, errAt(i, "want a colon")
	}
	i = skipSpace(data, i+1)
	if f.Number {
		f.Start = i
		f.End, err = readNumber(data, i)
		return f.End, err
	}
	f.Start = i + 1
	f.End, next, err = readString(data, i)
	return next, err
}

// readString reads the string whose opening quote is at i, and leaves its
// text in data[i+1:end]. No escape is shorter than its text, so that fits.
func readString(data []byte, i int) (end, next int, err error) {
	if at(data, i) != '"' {
		return 0, 0, errAt(i, "want a string")
	}
	// Most strings are plain to the end, and need no copying.
	for i++; i < len(data) && IsPlain(data[i]); {
		i++
	}
	for end = i; ; {
		c := at(data, i)
		r, size := rune(c), 1
		switch {
		case c == '"':
			return end, i + 1, nil
		case c < ' ':
			return 0, 0, errAt(i, "the string is not closed, or has a bare control character")
		case c == '\\':
			if r, size = readEscape(data[i:]); size == 0 {
				return 0, 0, errAt(i, "invalid escape or lone surrogate")
			}
		case c >= utf8.RuneSelf:
			if r, size = utf8.DecodeRune(data[i:]); size == 1 {
				return 0, 0, errAt(i, "invalid UTF-8")
			}
		}
		end += utf8.EncodeRune(data[end:], r)
		i += size
	}
}

// IsPlain reports whether c is printable ASCII that a JSON string holds as it is.
func IsPlain(c byte) bool { return plain[c] }

var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// readEscape reads the escape that b starts with. Size is 0 if it is invalid.
func readEscape(b []byte) (r rune, size int) {
	const names, values = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	for n := range len(names) {
		if at(b, 1) == names[n] {
			return rune(values[n]), 2
		}
	}
	r, ok := readCodeUnit(b)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	low, _ := readCodeUnit(b[6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func readCodeUnit(b []byte) (rune, bool) {
	if len(b) < 6 || string(b[:2]) != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(uint16(n)), err == nil
}

// readNumber takes all of JSON's grammar, so that callers can tell a number
// that they do not allow from text that is not JSON.
func readNumber(data []byte, start int) (end int, err error) {
	i := start
	if at(data, i) == '-' {
		i++
	}
	end = skipDigits(data, i)
	ok := end == i+1 || end > i && data[i] != '0'
	if at(data, end) == '.' {
		i = end + 1
		end = skipDigits(data, i)
		ok = ok && end > i
	}
	if c := at(data, end); c == 'e' || c == 'E' {
		if i = end + 1; at(data, i) == '+' || at(data, i) == '-' {
			i++
		}
		end = skipDigits(data, i)
		ok = ok && end > i
	}
	if !ok {
		return 0, errAt(start, "want a number")
	}
	return end, nil
}

func skipDigits(data []byte, i int) int {
	for at(data, i)-'0' <= 9 {
		i++
	}
	return i
}

func skipSpace(data []byte, i int) int {
	for ; i < len(data); i++ {
		if c := data[i]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			break
		}
	}
	return i
}

// at returns NUL past the end, which JSON allows nowhere.
func at(data []byte, i int) byte {
	if i < len(data) {
		return data[i]
	}
	return 0
}

func firstMissing(fields []Field) string {
	for fields[0].End != 0 {
		fields = fields[1:]
	}
	return fields[0].Key
}

func errAt(offset int, reason string) error {
	return fmt.Errorf("byte %d: %s", offset, reason)
}
