package terminal

import (
	"bytes"
)

// A bearer from [controlproto.NewBearer] is a prefix and 52 characters of
// base32. Any bearer is recognised by its form. A live one is also recognised by
// a fragment from its start, middle or end, since the rest can be cropped.
const (
	bearerPrefix   = "gw_"
	bearerLength   = 52
	headLength     = 24 // characters after the prefix that tell a bearer from a name
	fragmentLength = 12
)

// A fragment is a part of a bearer, at five bits a character.
type fragment uint64

func (f fragment) push(b byte) fragment {
	return (f<<5 | fragment(base32[b]-1)) & (1<<(5*fragmentLength) - 1)
}

// fragments maps each to where it ends in its bearer, after the prefix.
type fragments map[fragment]int

// fragmentsOf leaves 80 bits of the bearer out.
func fragmentsOf(bearer string) fragments {
	found := fragments{}
	for _, end := range []int{fragmentLength, 32, bearerLength} {
		var f fragment
		for _, b := range []byte(bearer[len(bearerPrefix):][:end]) {
			f = f.push(b)
		}
		found[f] = end
	}
	return found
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
// The fragments do not overlap. If any part of a bearer matched, whoever can both
// cause and read output could guess the next character, and so all of them.
type redactor struct {
	prefix int // characters of the prefix that were just read
	head   int // characters read after the prefix
	run    int // characters of base32 in a row
	last   fragment
	found  bool // head counts the characters of a bearer

	inGap, lineBreak bool
}

// redact changes text in place. Of a bearer that began in earlier text, the
// part before it is recognised is missed.
func (r *redactor) redact(text []byte, live fragments) {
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
func (r *redactor) push(b byte, live fragments) (mask int) {
	r.run, r.last = min(r.run+1, bearerLength), r.last.push(b)
	if r.prefix == len(bearerPrefix) && r.head < bearerLength {
		r.head++
	} else {
		r.prefix, r.head, r.found = 0, 0, false
	}
	if r.run >= fragmentLength && live[r.last] > 0 {
		r.prefix, r.head, r.found = len(bearerPrefix), live[r.last], true
	}
	if r.found = r.found || r.head >= headLength; r.found {
		return min(r.head, r.run)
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

// columnContext is how many bytes of earlier text are kept for [redactColumns].
const columnContext = 4 << 10

// A streamRedactor redacts text that comes in parts, both along its lines and
// down its columns.
type streamRedactor struct {
	lines   redactor
	earlier []byte // not redacted
}

func (s *streamRedactor) redact(text []byte, live fragments) {
	if len(text) == 0 {
		return
	}
	s.earlier = append(s.earlier, text...)
	s.lines.redact(text, live)
	if hasBorder(s.earlier) {
		redactColumns(s.earlier, text, live)
	}
	s.earlier = append(s.earlier[:0], s.earlier[max(0, len(s.earlier)-columnContext):]...)
}

// redactWhole redacts text that has no earlier part.
func redactWhole(text []byte, live fragments) []byte {
	new(streamRedactor).redact(text, live)
	maskLast(text, undecided(text))
	return text
}
