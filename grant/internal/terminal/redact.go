package terminal

import (
	"bytes"
	"slices"
)

// A bearer from [controlproto.NewBearer] is a prefix and 52 characters of
// base32. It is recognised from either end, since one can be off the screen.
const (
	bearerPrefix = "gw_"
	bearerLength = 52
	headLength   = 8  // characters after the prefix that tell a bearer from a name
	tailLength   = 12 // characters that are kept of a live bearer, which leaves 200 bits
)

// A tail is the end of a bearer, at five bits a character.
type tail uint64

func (t tail) push(b byte) tail { return (t<<5 | tail(base32[b]-1)) & (1<<(5*tailLength) - 1) }

func tailOf(bearer string) (t tail) {
	for _, b := range []byte(bearer[len(bearer)-tailLength:]) {
		t = t.push(b)
	}
	return t
}

// base32 has one more than the value of each character, or 0.
var base32 = func() (table [256]byte) {
	for i, b := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") {
		table[b] = byte(i + 1)
	}
	return table
}()

// A redactor overwrites bearers in a stream of text with asterisks. It reads
// across a line break and the blanks, borders and punctuation around it.
//
// What it matches exactly is a tail and nothing more. If it matched any part of
// a bearer, whoever can both cause and read output could guess the next
// character, and so all of them.
type redactor struct {
	prefix int // characters of the prefix that were just read
	head   int // characters read after the prefix
	run    int // characters of base32 in a row
	tail   tail

	inGap, lineBreak bool
}

// redact changes text in place. Of a bearer that began in earlier text, fewer
// than headLength characters are missed.
func (r *redactor) redact(text []byte, live []tail) {
	for i := 0; i < len(text); i++ {
		if r.run == 0 && r.prefix == 0 {
			for ; !mayBeginBearer[text[i]]; i++ {
				if i == len(text)-1 {
					return
				}
			}
		}
		b := text[i]
		inPrefix := r.prefix < len(bearerPrefix) && b == bearerPrefix[r.prefix]
		if !inPrefix && !isAlphanumeric(b) {
			r.inGap, r.lineBreak = true, r.lineBreak || b == '\n'
			continue
		}
		if r.inGap && !r.lineBreak {
			*r = redactor{}
		}
		r.inGap, r.lineBreak = false, false
		switch {
		case base32[b] != 0:
			maskLast(text[:i+1], r.push(b, live))
		case inPrefix && b == bearerPrefix[r.prefix]:
			*r = redactor{prefix: r.prefix + 1}
		case b == bearerPrefix[0]:
			*r = redactor{prefix: 1}
		default:
			*r = redactor{}
		}
	}
}

var mayBeginBearer = func() (table [256]bool) {
	for b := range table {
		table[b] = base32[b] != 0 || b == int(bearerPrefix[0])
	}
	return table
}()

func isAlphanumeric(b byte) bool { return b|0x20-'a' < 26 || b-'0' < 10 }

// push takes a character of base32, and returns how many of the last to mask.
func (r *redactor) push(b byte, live []tail) (mask int) {
	r.run, r.tail = min(r.run+1, bearerLength), r.tail.push(b)
	if r.prefix == len(bearerPrefix) && r.head < bearerLength {
		r.head++
	} else {
		r.prefix, r.head = 0, 0
	}
	switch {
	case r.head == headLength:
		return headLength
	case r.head > headLength:
		return 1
	case r.run >= tailLength && slices.Contains(live, r.tail):
		return r.run
	}
	return 0
}

// maskLast overwrites the last n characters of base32.
func maskLast(text []byte, n int) {
	for i := len(text) - 1; i >= 0 && n > 0; i-- {
		if base32[text[i]] != 0 || text[i] == '*' {
			text[i] = '*'
			n--
		}
	}
}

// undecided returns how many bytes at the end of text may yet turn out to be
// the first characters of a bearer.
func undecided(text []byte) int {
	n := 0
	for n < len(text) && n < headLength && base32[text[len(text)-1-n]] != 0 {
		n++
	}
	if n == headLength || !bytes.HasSuffix(text[:len(text)-n], []byte(bearerPrefix)) {
		return 0
	}
	return n
}

// redactWhole redacts text that has no earlier part.
func redactWhole(text []byte, live []tail) []byte {
	new(redactor).redact(text, live)
	maskLast(text, undecided(text))
	return text
}
