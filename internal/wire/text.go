// Package wire holds the spelling rules that the formats share: text, decimal
// numbers, base64 and flat JSON. Its errors give a position, never the input.
package wire

import (
	"encoding/base64"
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"
)

// CheckText checks that s is minLen to maxLen bytes of UTF-8 with no control
// character.
func CheckText(s string, minLen, maxLen int) error {
	if len(s) < minLen || len(s) > maxLen {
		return fmt.Errorf("must be %d to %d bytes long", minLen, maxLen)
	}
	return checkCharacters(s, false)
}

// CheckLines checks that s is UTF-8 with no control character but tabs, and line
// ends as LF or CRLF.
func CheckLines(s string) error { return checkCharacters(s, true) }

func checkCharacters(s string, lines bool) error {
	for i := skipLong(s, 0); i < len(s); i = skipLong(s, i) {
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 && r == utf8.RuneError {
			return fmt.Errorf("must be UTF-8, and byte %d is not", i)
		}
		switch {
		case !unicode.IsControl(r):
		case !lines:
			return fmt.Errorf("must have no control character, and byte %d is one", i)
		case r != '\n' && r != '\t' && (r != '\r' || byteAt(s, i+1) != '\n'):
			return fmt.Errorf("must have no control character but tabs and line ends, and byte %d is one", i)
		}
		i += size
	}
	return nil
}

// ParseDigits reads one or more decimal digits, up to 2^63-1.
func ParseDigits(s string) (n int64, ok bool) {
	for i := range len(s) {
		digit := int64(s[i] - '0')
		if digit > 9 || n > math.MaxInt64/10 {
			return 0, false
		}
		if n = n*10 + digit; n < 0 {
			return 0, false
		}
	}
	return n, len(s) > 0
}

// MaxValue is longer than any one value on the wire.
const MaxValue = 2048

// Unmarshal is UnmarshalText for a value whose parse refuses more than
// [MaxValue] bytes, so that a huge text is never copied.
func Unmarshal[T any](value *T, text []byte, parse func(string) (T, error)) (err error) {
	*value, err = parse(string(text[:min(len(text), MaxValue+1)]))
	return err
}

// Base64 is an encoding in which every value has one spelling.
type Base64 struct{ enc *base64.Encoding }

var (
	// URL is the URL alphabet without padding.
	URL = Base64{base64.RawURLEncoding.Strict()}
	// Std is the standard alphabet with padding.
	Std = Base64{base64.StdEncoding.Strict()}
)

// Encode returns the spelling of src.
func (b Base64) Encode(src []byte) string { return b.enc.EncodeToString(src) }

// Decode returns the bytes that s spells.
func (b Base64) Decode(s string) ([]byte, bool) { return b.AppendDecode(nil, []byte(s)) }

// AppendDecode appends the bytes that src spells to dst.
func (b Base64) AppendDecode(dst, src []byte) ([]byte, bool) {
	out, err := b.enc.AppendDecode(dst, src)
	// Even a Strict decoder skips CR and LF. They show up as surplus length.
	if err != nil || b.enc.EncodedLen(len(out)-len(dst)) != len(src) {
		return nil, false
	}
	return out, true
}
