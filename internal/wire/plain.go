package wire

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// skipASCII skips the printable ASCII characters other than quotes and
// backslashes, eight at a time.
func skipASCII(s string, i int) int {
	const each = 0x0101010101010101
	for ; len(s)-i >= 8; i += 8 {
		// The top bit is set in the first byte that is below a space, above a tilde,
		// a quote or a backslash. Carries and borrows reach only the bytes after it.
		w := binary.LittleEndian.Uint64([]byte(s[i : i+8]))
		stops := w | (w - ' '*each) | (w + each) | ((w ^ '"'*each) - each) | ((w ^ '\\'*each) - each)
		if stops &= 0x80 * each; stops != 0 {
			return i + bits.TrailingZeros64(stops)/8
		}
	}
	for i < len(s) && transitions[s[i]]>>between&63 == between {
		i++
	}
	return i
}

// skipLong is skipPlain for text that may be long, and is often ASCII.
func skipLong(s string, i int) int {
	if i = skipASCII(s, i); byteAt(s, i) < utf8.RuneSelf {
		return i
	}
	return skipPlain(s, i)
}

// skipPlain skips the characters that a JSON string holds as they are: valid UTF-8
// but for quotes, backslashes and control characters. One pass of a state machine
// is faster than a search followed by [utf8.ValidString].
func skipPlain(s string, i int) int {
	state := uint64(between)
	for ; uint(i) < uint(len(s)); i++ {
		next := transitions[s[i]] >> (state & 63)
		if next&63 == stop {
			break
		}
		state = next
	}
	if state&63 != between { // go back to the start of the character
		for i--; !utf8.RuneStart(s[i]); {
			i--
		}
	}
	return i
}

// A state is the place of its six bits in an entry of transitions.
const (
	stop = 6 * iota
	between
	oneLeft
	twoLeft
	threeLeft
	afterC2
	afterE0
	afterED
	afterF0
	afterF4
)

// transitions is table 3-7 of the Unicode Standard, without the characters above.
var transitions = func() (table [256]uint64) {
	for _, t := range [...]struct{ from, least, most, to uint64 }{
		{between, ' ', '"' - 1, between}, {between, '"' + 1, '\\' - 1, between}, {between, '\\' + 1, '~', between},
		{between, 0xc2, 0xc2, afterC2}, {afterC2, 0xa0, 0xbf, between},
		{between, 0xc3, 0xdf, oneLeft}, {oneLeft, 0x80, 0xbf, between},
		{between, 0xe0, 0xe0, afterE0}, {afterE0, 0xa0, 0xbf, oneLeft},
		{between, 0xed, 0xed, afterED}, {afterED, 0x80, 0x9f, oneLeft},
		{between, 0xe1, 0xec, twoLeft}, {between, 0xee, 0xef, twoLeft}, {twoLeft, 0x80, 0xbf, oneLeft},
		{between, 0xf0, 0xf0, afterF0}, {afterF0, 0x90, 0xbf, twoLeft},
		{between, 0xf4, 0xf4, afterF4}, {afterF4, 0x80, 0x8f, twoLeft},
		{between, 0xf1, 0xf3, threeLeft}, {threeLeft, 0x80, 0xbf, twoLeft},
	} {
		for c := t.least; c <= t.most; c++ {
			table[c] |= t.to << t.from
		}
	}
	return table
}()
