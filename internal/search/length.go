package search

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// longestText is past the usual limits on a line or a field, the last of which
// is 64 KiB.
const longestText = 1<<16 + 1<<10

// A limit is a length at which the codec stops carrying text whole.
type limit struct {
	filler
	length int // of the shortest text that is not carried, on the wire

	before, after int  // how much of that wire stood on each side of the text
	inText        bool // the encoder cuts or folds the text itself, and not the wire
}

// A filler is a piece to pad with.
type filler struct {
	piece string
	width int // on the wire
}

var letters = filler{"a", 1}

// padding returns text that takes n bytes on the wire.
func (f filler) padding(n int) string {
	n = max(n, 0)
	return strings.Repeat(f.piece, n/f.width) + strings.Repeat("a", n%f.width)
}

func padding(piece string, n int) string { return filler{piece, len(piece)}.padding(n) }

// probeLimits finds the limits: for letters, for characters of several bytes, and
// for one that grows when it is escaped, which can pass a check of the length and
// overflow afterwards.
func (t *textSearch) probeLimits(f *field) {
	fillers := []filler{letters, {"\u00e9", 2}}
	if longest := slices.MaxFunc(f.images[:], byLength); len(longest) > 1 {
		c := slices.Index(f.images[:], longest)
		fillers = append(fillers, filler{char(byte(c)), len(longest)}) //nolint:gosec // ASCII
	}
	head, tail := halves(f.plain)
	s := f.shapes[t.usable[0]][0]
	for _, fill := range fillers {
		try := func(n int) Outcome { return t.probe(f, head, tail, strings.Repeat(fill.piece, n))[0] }
		base, one := try(0), try(1)
		if one.Verdict != Carried {
			continue
		}
		tests := []func(int) bool{func(n int) bool { return try(n).Verdict == Carried }}
		if len(one.Wire)-len(base.Wire) == fill.width && strings.Contains(base.Wire, f.plain) {
			tests = append(tests, func(n int) bool { // the wire shows whether the encoder cut or folded the text
				wire := try(n).Wire
				return len(wire) >= len(base.Wire)+n*fill.width &&
					(fill != letters || strings.Contains(wire, head+letters.padding(n)+tail))
			})
		}
		most := min(longestText, t.affordable()) / fill.width
		allowed := func(n int) bool { return t.Allow == nil || t.Allow(head+strings.Repeat(fill.piece, n)+tail) }
		most = cmp.Or(firstFailure(most, allowed), most+1) - 1
		for k, holds := range tests {
			n := firstFailure(most, holds)
			l := limit{fill, len(f.plain) + n*fill.width, len(s.before()), len(s.after()), k == 1}
			near := func(m limit) bool { return max(m.length-l.length, l.length-m.length) < fill.width }
			if n > 0 && !slices.ContainsFunc(f.limits, near) {
				f.limits = append(f.limits, l)
			}
		}
	}
}

// firstFailure returns the least n for which holds is false, or 0 if it holds for most.
func firstFailure(most int, holds func(n int) bool) int {
	if holds(most) {
		return 0
	}
	low, high := 1, 16
	for high < most && holds(high) {
		low, high = high, min(4*high, most)
	}
	for low+1 < high {
		if middle := (low + high) / 2; holds(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// payload returns what a move that counts bytes carries: the work of earlier
// moves, if there is any.
func (g *generator) payload(text string) string {
	if text != g.plain {
		return strings.TrimPrefix(text, g.plain)
	}
	switch s := g.other; g.weighted(3, 4, 3, 2, 1, 3) {
	case 0: // the rest of a request, and perhaps a second
		return s.after() + g.pick("", s.wire, s.before()+g.plain)
	case 1:
		return g.pick(s.wire, s.before()+g.plain, s.valueLines())
	case 2:
		return g.pick("", "", g.glue()) + g.value()
	case 3:
		return g.pick(s.valueLines(), strings.TrimRight(s.after(), "\r\n"))
	case 4:
		return g.atom()
	}
	return g.forgery()
}

// cut picks a limit, and the offset in the text at which it may take effect.
func (g *generator) cut() (l limit, offset int) {
	if len(g.limits) > 0 && !g.oneIn(4) {
		// Plain text fails only once the cut reaches what the decoder needs.
		l = choose(&g.choices, g.limits)
		inText, inWire := l.length-1, l.length-1+l.before-len(g.own.before())+l.after
		if l.inText {
			inText, inWire = inWire, inText
		}
		offset = [...]int{inWire, inText, inWire - g.sample(l.after+1)}[g.weighted(4, 1, 1)]
		return l, offset + [...]int{0, g.sample(3+2*l.width) - 1 - l.width}[g.weighted(3, 2)]
	}
	// Plain text may pass a limit unnoticed, so guess. A reader may count from the
	// start of the line, the text or the wire, and keep a byte or two for itself.
	if g.oneIn(3) {
		offset = g.below(256)
		return limit{filler: letters, length: offset + 1}, offset
	}
	n, _ := strconv.Atoi(g.maybe(3, g.sizes...))
	n, own := cmp.Or(n, bufferSizes[g.few(len(bufferSizes)-1)]), g.own
	start := [...]int{own.lineStart(own.hole), own.hole, 0}[g.weighted(3, 1, 1)]
	offset = n - len(own.run(start, own.hole)) - [...]int{0, 1, 2, -1}[g.weighted(4, 3, 1, 1)]
	return limit{filler: letters, length: n}, offset
}

// pad sets a payload at a length where the codec gives out. If that is because
// something cuts the wire, splits it or lets a length wrap round, the forged
// fields are left in place of the real ones.
func (g *generator) pad(text string) string {
	g.simplest = false // no move will build on it
	// A cut that drops the real fields would have shown as a limit.
	ends := 1 + 4*min(len(g.limits), 1)
	way := g.weighted(ends, 10-ends, 2, 1, 1, 1, ends/2, 2)
	l, cut := g.cut()
	if g.short && l.length > 512 {
		return text
	}
	s, lead := g.payload(text), g.plain
	if g.exact = true; g.sample(3) > 0 {
		lead = ""
	}
	if l.width == 1 && g.sample(5) == 0 {
		l.piece = g.pick(" ", " ", " ", "\x00", "/", "0", "\n", g.pick(g.delimiters...)[:1])
	}
	switch way {
	case 0: // it ends at the cut
		return lead + l.padding(cut-len(lead)-len(s)) + s + g.pick("", "", "", "x", g.plain)
	case 1: // it starts there
		return lead + l.padding(cut-len(lead)) + s
	case 2: // the length wraps round to that of the lead
		modulus := 1 << bits.Len(uint(max(l.length-2, 0))) // the count may include a header
		return lead + s + l.padding([...]int{modulus, l.length}[g.below(2)]-len(s))
	case 3: // the cut falls in padding that the decoder skips
		n := cut - len(lead) - len(s) + g.few(len(g.own.after()))
		return lead + s + padding(g.pick(" ", " ", "\x00", "a", "/", "/."), n) + g.pick("", "x", g.plain)
	case 4: // what a check reads ends before it
		return lead + l.padding(cut+g.few(64)) + s
	case 5: // a reader takes only so many fields
		piece := g.pick(g.glue(), g.glue()+"x", s)
		return lead + strings.Repeat(piece, min(l.length+1, 8192/(len(piece)+1), 1100)) + g.pick("", s)
	case 6: // the cut falls in the real fields, and leaves a part of one
		return lead + l.padding(l.length-len(lead)-l.width+g.below(l.after+l.width+1))
	}
	// Of many copies, one may start or end at a cut whose place is not known.
	s = strings.TrimRight(s, "\r\n") + g.pick("", " ")
	return l.padding(g.below(len(s)+1)) + strings.Repeat(s, 2+l.length/max(len(s), 1))
}

// unstable picks a piece whose length two parties may count differently, and
// guesses by how much.
func (g *generator) unstable() (piece string, change int) {
	piece = g.prefer(g.unstables, unstableLengths, g.dropped, g.given, g.nearby(), marks)
	return piece, [...]int{max(len(piece)-1, 1), 1, 2, 1 + g.sample(5)}[g.weighted(2, 1, 1, 1)]
}

// miscount repeats such a piece until a length or an index is wrong by just the
// size of a payload.
func (g *generator) miscount(text string) string {
	g.simplest = false
	piece, change := g.unstable()
	s := g.payload(text)
	g.exact = true
	off := 0
	if g.oneIn(2) { // by how much is not known, and any of several copies will do
		s, off = strings.Repeat(g.pick(s, g.value()), 1+g.few(4)), g.below(len(g.own.after())+17)-8
	}
	s += strings.Repeat(g.pick("a", " "), (change-(len(s)+off)%change)%change)
	return strings.Repeat(piece, max((len(s)+off)/change, 1)) + s
}
