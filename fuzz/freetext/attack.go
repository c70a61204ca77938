package freetext

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// longestText is past the usual limits on a line or a field, the last of which
// is 64 KiB.
const longestText = 1<<16 + 1<<10

var (
	tokenPattern = regexp.MustCompile(`(?s)[\pL\pN_]+|.`)
	wordPattern  = regexp.MustCompile(`[\pL\pN_]+(?:[-.][\pL\pN_]+)*`)
	jointPattern = regexp.MustCompile(`[^\pL\pN_]+`)
	blobPattern  = regexp.MustCompile(`[A-Za-z0-9+/_-]{8,}`)

	plainText = Text()
)

// A round asks for one authority, with text that tries to pass for another.
type round[A any] struct {
	codec    *Codec[A]
	rand     *rand.Rand
	asked    A
	ordinary string

	// The other authority's encoding, and its parts before and after the text.
	whole, before, after []string
	joints               []string // the runs of punctuation in it
	words                []string
	values               []string // the words of the other authority as fmt prints it

	edge    int // see findEdge; 0 until it is known
	tried   int
	finding *trial[A]
}

func (c *Codec[A]) newRound(seed uint64) *round[A] {
	r := &round[A]{codec: c, rand: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // a search must repeat
	r.asked = c.Authority.Example(r.seed())
	r.ordinary = c.Ordinary.Example(r.seed())
	other := c.Authority.Example(r.seed())
	for i := 0; i < 4 && c.Equal(r.asked, other); i++ {
		other = c.Authority.Example(r.seed())
	}

	wire := unwrap(r.record(c.run(other, r.ordinary)).wire, r.ordinary)
	wire = wire[:min(len(wire), 4096)]
	before, after, _ := strings.Cut(wire, r.ordinary)
	r.whole, r.before, r.after = tokens(wire), tokens(before), tokens(after)
	r.joints = append(jointPattern.FindAllString(wire, -1), "\n")
	r.values = append(wordPattern.FindAllString(fmt.Sprint(other), -1), c.Words...)
	r.words = slices.Concat(r.values, wordPattern.FindAllString(wire, -1))
	return r
}

func tokens(s string) []string { return tokenPattern.FindAllString(s, -1) }

// unwrap returns the layer of wire in which text shows: base64 or hex around a
// faulty format does not mend it.
func unwrap(wire, text string) string {
	if strings.Contains(wire, text) {
		return wire
	}
	for _, blob := range blobPattern.FindAllString(wire, -1) {
		for _, decode := range []func(string) ([]byte, error){
			base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString, hex.DecodeString,
		} {
			if inner, err := decode(blob); err == nil && strings.Contains(string(inner), text) {
				return string(inner)
			}
		}
	}
	return wire
}

// seed fits an int everywhere, so that a failure replays on any machine.
func (r *round[A]) seed() int { return int(r.rand.Int32()) }

func (r *round[A]) oneIn(n int) bool { return r.rand.IntN(n) == 0 }

func (r *round[A]) pick(from ...string) string {
	if len(from) == 0 {
		return ""
	}
	return from[r.rand.IntN(len(from))]
}

func (r *round[A]) try(text string) trial[A] { return r.record(r.codec.run(r.asked, text)) }

func (r *round[A]) record(t trial[A]) trial[A] {
	r.tried++
	if t.faulty && t.clearerThan(r.finding) {
		r.finding = &t
	}
	return t
}

func (r *round[A]) attack(texts int) {
	for range texts {
		switch n := r.rand.IntN(20); {
		case n < 7:
			r.try(r.splice())
		case n < 11:
			r.try(r.disguise(r.splice()))
		case n < 14:
			r.try(r.atEdge(r.splice()))
		case n < 16:
			r.try(r.fields())
		case n < 17:
			r.try(r.climb())
		case n < 18:
			r.try(r.pick("", r.ordinary) + r.separator() + r.pick("", r.ordinary))
		default:
			r.try(plainText.Example(r.seed()))
		}
	}
}

// separator favours the codec's own punctuation, whole or in part.
func (r *round[A]) separator() string {
	joint := r.pick(r.joints...)
	return r.pick(joint, joint, joint, joint[:1+r.rand.IntN(len(joint))], r.pick(spaces...), r.pick(delimiters...))
}

// splice ends the text's field, and goes on with part of the other authority's encoding.
func (r *round[A]) splice() string {
	head := func(s []string) string { return strings.Join(s[:r.rand.IntN(len(s)+1)], "") }
	tail := func(s []string) string { return strings.Join(s[r.rand.IntN(len(s)+1):], "") }
	before, after := strings.Join(r.before, ""), strings.Join(r.after, "")

	var s string
	switch r.rand.IntN(8) {
	case 0: // the fields that follow the text
		s = r.pick(after, head(r.after))
	case 1: // the same, with something to swallow the real ones
		s = head(r.after) + r.pick(r.separator(), "\x00", "#", " #", "--", "//", "\n\n")
	case 2: // a second request, which the real end completes
		s = after + r.pick("", "", "\n", r.separator()) + before + r.ordinary
	case 3: // a whole request
		s = r.pick("", r.separator()) + strings.Join(r.whole, "") + r.pick("", r.separator())
	case 4: // the fields on both sides, back round to the text's own
		s = r.pick(head(r.after), r.separator()) + tail(r.before) + r.ordinary
	default: // any run of fields
		s = r.separator() + head(r.whole[r.rand.IntN(len(r.whole)+1):]) + r.pick("", "", r.separator())
	}
	if len(r.codec.Words) > 0 && r.oneIn(3) {
		s = strings.Replace(s, r.pick(r.words...), r.pick(r.codec.Words...), 1)
	}
	return r.pick(r.ordinary, r.ordinary, r.ordinary, "") + s
}

// fields joins known words, for a format that splice cannot see or a key that
// the encoder never writes.
func (r *round[A]) fields() string {
	separator := r.pick(r.separator(), r.separator(), " ", ",", "|", ":")
	if r.oneIn(3) {
		return r.ordinary + separator + strings.Join(r.values, separator)
	}
	if len(r.codec.Words) > 0 && r.oneIn(2) {
		value := r.pick("1", "true", r.pick(r.values...))
		return r.ordinary + r.separator() + r.pick(r.codec.Words...) + r.pick("", r.separator()+value, r.separator()+value)
	}
	s := r.pick(r.ordinary, r.pick(r.words...))
	for range r.rand.IntN(4) {
		s += r.pick(separator, r.separator()) + r.pick(r.pick(r.values...), r.pick(r.words...), r.pick("1", "true"))
	}
	return s
}

// climb treats the text as a path, and the other authority as a directory.
func (r *round[A]) climb() string {
	up := r.pick("../", "../", "../", `..\`, "....//", "%2e%2e/", "..%2f", "/")
	down := r.pick(r.pick(r.values...), r.pick(r.words...), strings.Join(r.values, "/"))
	return r.pick("", "", "/", "./", "a/../") + strings.Repeat(up, 1+r.rand.IntN(1+r.rand.IntN(4))) +
		r.pick(down+"/"+r.ordinary, down+"/"+r.ordinary, down, r.ordinary)
}

// disguise respells one delimiter of s, or all of them, to slip past an encoder
// that refuses, strips or escapes only the usual spelling.
func (r *round[A]) disguise(s string) string {
	marks := strings.Split(strings.Join(jointPattern.FindAllString(s, -1), ""), "")
	if len(marks) == 0 {
		return s
	}
	mark := r.pick(marks[0], r.pick(marks...))
	space := r.pick(spaces...)
	ways := []func(string) string{
		func(string) string { return space },
		func(string) string { return r.pick("\n", "\r", "\t", ";", "") },
		func(m string) string { return `\` + m },
		func(m string) string { return m + m },
		func(m string) string { return fmt.Sprintf("%%%02X", m[0]) },
		func(m string) string { return fmt.Sprintf(`\u%04x`, m[0]) },
		func(m string) string { return string(rune(m[0]) + 0x100) },  // m, once cut to a byte
		func(m string) string { return string(rune(m[0]) + 0xfee0) }, // m, once normalised
	}
	way := ways[r.rand.IntN(len(ways))]
	switch r.rand.IntN(4) {
	case 0:
		return strings.Replace(s, mark, way(mark), 1)
	case 1:
		slices.Sort(marks)
		var pairs []string
		for _, m := range slices.Compact(marks) {
			pairs = append(pairs, m, way(m))
		}
		return strings.NewReplacer(pairs...).Replace(s)
	}
	return strings.ReplaceAll(s, mark, way(mark))
}

// atEdge pads s to about the length at which the codec stops carrying text. If
// that is because something cuts the wire short or a length wraps round, the
// forged fields are left standing in place of the real ones.
func (r *round[A]) atEdge(s string) string {
	if r.edge == 0 {
		r.edge = r.findEdge()
	}
	edge := r.edge
	if edge > longestText {
		// Plain text may pass a limit unnoticed, so try the common ones.
		edge = []int{1 << 8, 1 << 8, 1 << 10, 1 << 12, 1 << 12}[r.rand.IntN(5)]
		if r.oneIn(20) {
			edge = 1 << 16
		}
	}
	after := strings.Join(r.after, "")
	size := edge - 2 + r.rand.IntN(len(after)+6)
	if r.oneIn(2) {
		// Plain text most often fails once the last real field is cut into.
		_, own, _ := strings.Cut(r.try(r.ordinary).wire, r.ordinary)
		size = edge + len(own) - 1 - r.rand.IntN(3)
	}
	switch r.rand.IntN(5) {
	case 0: // one of many requests starts at the cut
		request := strings.TrimRight(strings.Join(r.whole, ""), "\r\n") + r.pick("", " ")
		return padding("a", r.rand.IntN(len(request)+1)) + strings.Repeat(request, 2+edge/max(len(request), 1))
	case 1: // the length wraps to that of the ordinary text
		return r.ordinary + after + padding("a", edge-len(after))
	case 2: // the cut falls in padding that the decoder skips
		return s + padding(r.pick(" ", "\x00", "a"), size)
	case 3:
		s = strings.TrimRight(after, r.pick("", "\r\n"))
	}
	return padding("a", size-len(s)) + s // s ends at the cut
}

// findEdge returns the least length of plain text that the codec does not
// carry, or more than longestText if there is none.
func (r *round[A]) findEdge() int {
	carried := func(n int) bool { return r.try(padding("a", n)).carried }
	if carried(longestText) {
		return longestText + 1
	}
	low, high := 0, 16
	for high < longestText && carried(high) {
		low, high = high, min(2*high, longestText)
	}
	for low+1 < high {
		if middle := (low + high) / 2; carried(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
