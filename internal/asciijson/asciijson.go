// Package asciijson rewrites JSON in ASCII, which no terminal acts on and every
// line reader splits in the same places.
package asciijson

import (
	"fmt"
	"unicode/utf16"
)

// Append appends JSON text that decodes to the same value as text. Bytes that are
// not UTF-8 become U+FFFD.
func Append(dst, text []byte) []byte {
	for _, r := range string(text) {
		if r <= '~' {
			dst = append(dst, byte(r)) //nolint:gosec // ASCII
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}
