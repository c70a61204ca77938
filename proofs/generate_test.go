package proofs_test

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

func oneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// oneIn hashes its draw, because rapid favours small numbers.
func oneIn(t *rapid.T, n uint32) bool {
	return rapid.Uint32().Draw(t, "chance")*2654435761>>16%n == n-1
}

func mostly[T any](t *rapid.T, usual T, odd ...T) T {
	if oneIn(t, 12) {
		return oneOf(t, odd...)
	}
	return usual
}

// The characters at each edge of UTF-8, of the control characters and of the escapes.
var edgeChars = []rune("a \"\\/~\u00a0\u07ff\u0800\u2027\u2028\u2029\u202a\ud7ff\ue000\ufffd\uffff\U00010000\U0010ffff")

// drawText draws text that is usually valid, and often within a byte of a limit.
func drawText(t *rapid.T, least, most int) string {
	if oneIn(t, 12) {
		return rapid.OneOf(freetext.Text(), freetext.NearLimit(most)).Draw(t, "hostile")
	}
	size := mostly(t, oneOf(t, min(least+8, most), least, most), max(least-1, 0), most+1)
	unit := rapid.StringOfN(rapid.RuneFrom(edgeChars), 1, 3, -1).Draw(t, "characters")
	unit += mostly(t, "", "\x00", "\n", "\x1f", "\x7f", "\u0080", "\u009f")
	return strings.Repeat(unit, size/len(unit)) + strings.Repeat("x", size%len(unit))
}

var pieces = rapid.OneOf(
	rapid.Map(rapid.Byte(), func(b byte) string { return string([]byte{b}) }),
	freetext.Space(), freetext.Delimiter(), freetext.InvalidUTF8(), freetext.Number(),
	rapid.SampledFrom(strings.Fields(`0 1 9 - + . e A f g = , : [] {} null true \ud800 \udc00 \u0000 \u00e9 \/ \n \x`)),
)

// edit inserts, deletes or replaces a few bytes.
func edit(t *rapid.T, s string) string {
	at := int(rapid.Uint32().Draw(t, "at") * 2654435761 >> 8 % uint32(len(s)+1)) //nolint:gosec // s is short
	end := min(at+oneOf(t, 1, 0, 2), len(s))
	return s[:at] + mostly(t, pieces.Draw(t, "piece"), "") + s[end:]
}

func maybeEdit(t *rapid.T, s string) string {
	if oneIn(t, 6) {
		return edit(t, s)
	}
	return s
}

// spellString writes s in one of the ways that JSON allows. Bytes that are not UTF-8 stay.
func spellString(t *rapid.T, s string) string {
	style := oneOf(t, "", "", `\u%04x`, `\u%04X`)
	out := []byte{'"'}
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch short := strings.IndexRune("\"\\/\b\f\n\r\t", r); {
		case style != "" && (r != utf8.RuneError || size > 1):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, style, unit)
			}
		case short >= 0:
			out = append(out, '\\', `"\/bfnrt`[short])
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(append(out, '"'))
}

// spellObject takes each key's JSON. It may repeat, drop or spoil a member, and pad
// the object to within a byte of limit.
func spellObject(t *rapid.T, limit int, members ...[2]string) string {
	space := func() string { return mostly(t, "", " ", "\t", "\r", "\n", " \r\n") }
	if len(members) > 0 && oneIn(t, 6) {
		m := oneOf(t, members...)
		others := slices.DeleteFunc(slices.Clone(members), func(o [2]string) bool { return o == m })
		members = oneOf(t, others, append(members, m), append(members, [2]string{"other", m[1]}),
			append(slices.Clip(others), [2]string{strings.ToUpper(m[0]), m[1]}),
			append(slices.Clip(others),
				[2]string{m[0], oneOf(t, "null", "[]", "{}", `""`, "0", "-0", "1.0", "1e0", "true", "["+m[1]+"]")}))
	}
	var spelled []string
	for _, m := range rapid.Permutation(members).Draw(t, "order") {
		spelled = append(spelled, space()+spellString(t, m[0])+space()+":"+space()+m[1]+space())
	}
	s := maybeEdit(t, space()+"{"+strings.Join(spelled, ",")+"}"+space())
	if limit < 1<<16 && oneIn(t, 8) {
		s += strings.Repeat(" ", max(0, limit+oneOf(t, 0, 1)-len(s)))
	}
	return s
}
