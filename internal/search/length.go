package search

import (
	"slices"
	"strings"
)

// longestText is past the usual limits on a line or a field, the last of which
// is 64 KiB.
const longestText = 1<<16 + 1<<10

// An edge is a length at which the codec stops carrying text whole.
type edge struct {
	filler string
	width  int // of the filler on the wire
	length int // of the shortest text that is not carried, on the wire

	before, after int  // how much of that wire stood on each side of the text
	inText        bool // the encoder cuts or folds the text itself, and not the wire
}

// padding returns text that takes n bytes on the wire.
func (e edge) padding(n int) string {
	n = max(n, 0)
	return strings.Repeat(e.filler, n/e.width) + strings.Repeat("a", n%e.width)
}

// probeLengths finds the edges: for letters, for characters of several bytes, and
// for one that grows when it is escaped, which can pass a check of the length and
// overflow afterwards.
func (t *textSearch) probeLengths(f *field) {
	fillers := []edge{{filler: "a", width: 1}, {filler: "\u00e9", width: 2}}
	if longest := slices.MaxFunc(f.escapes[:], func(a, b string) int { return len(a) - len(b) }); len(longest) > 1 {
		fillers = append(fillers, edge{filler: string(rune(slices.Index(f.escapes[:], longest))), width: len(longest)}) //nolint:gosec // ASCII
	}
	head, tail := halves(f.plain)
	for _, e := range fillers {
		try := func(n int) Outcome {
			return t.probe(f, t.usable[0], head, tail, []string{strings.Repeat(e.filler, n)})[0]
		}
		s := f.shapes[t.usable[0]][0]
		e.before, e.after = len(s.before()), len(s.after())
		base, one := try(0), try(1)
		if one.Verdict != Carried {
			continue
		}
		growth := len(one.Wire) - len(base.Wire)
		tests := []func(int) bool{func(n int) bool { return try(n).Verdict == Carried }}
		if growth == e.width && strings.Contains(base.Wire, f.plain) { // the wire shows whether the encoder cut or folded the text
			tests = append(tests, func(n int) bool {
				wire := try(n).Wire
				return len(wire) >= len(base.Wire)+n*growth && (e.filler != "a" || strings.Contains(wire, head+strings.Repeat("a", n)+tail))
			})
		}
		for k, holds := range tests {
			most := min(longestText, int(max(t.left, 0)/4)) / e.width
			if holds(most) {
				continue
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
			e.length, e.inText = len(f.plain)+high*e.width, k == 1
			if !slices.ContainsFunc(f.edges, func(d edge) bool { return d.length > e.length-e.width && d.length < e.length+e.width }) {
				f.edges = append(f.edges, e)
			}
		}
	}
}

// payload is what a move that counts bytes carries.
func (f *field) payload() string {
	switch s := f.other; f.IntN(10) {
	case 0, 1:
		return f.pick("", "", f.glue(s)) + f.value()
	case 2:
		return f.pick(f.pick(f.hot...), f.atom())
	case 3:
		return strings.TrimRight(s.after(), f.pick("", "\r\n"))
	case 4:
		return f.pick("", s.after(), s.after()) + f.pick(s.wire, s.before()+s.token(s.hole), s.before())
	case 5:
		text, _ := f.dress(f.splice(s), "")
		return text
	}
	return f.splice(f.other)
}

// pad sets a payload at a length where the codec gives out. If that is because
// something cuts the wire, splits it or lets a length wrap round, the forged
// fields are left in place of the real ones.
func (f *field) pad() string {
	e, after := choose(f.dice, f.edges), len(f.own.after())
	if e.filler == "" || f.oneIn(4) {
		// Plain text may pass a limit unnoticed.
		if e = (edge{filler: "a", width: 1, length: choose(f.dice, commonLimits)}); f.oneIn(3) {
			return f.tile(e)
		}
		e.length++
		e.inText = f.oneIn(2)
	}
	cut := choose(f.dice, e.cuts(f.own))
	if f.oneIn(6) {
		cut -= f.IntN(e.after + 1)
	}
	if f.oneIn(2) {
		cut += f.IntN(3+2*e.width) - 1 - e.width
	}
	if e.width == 1 && f.oneIn(4) {
		e.filler = f.pick(" ", " ", " ", "\x00", "/", "0", "\n", f.pick(f.hot...)[:1])
	}

	s, lead := f.payload(), f.pick("", "", f.plain)
	switch f.IntN(12) {
	case 0, 1, 2, 3: // it ends at the cut
		return lead + e.padding(cut-len(lead)-len(s)) + s + f.pick("", "", "", "x", f.plain)
	case 4, 5: // it starts there
		return lead + e.padding(cut-len(lead)) + s
	case 6, 7: // the length wraps round to that of the lead
		return lead + s + e.padding(e.length-e.length%2-len(s))
	case 8: // the cut falls in padding that the decoder skips
		return lead + s + padding(f.pick(" ", " ", "\x00", "a", "/", "/."), cut-len(lead)-len(s)+f.few(after)) + f.pick("", "x", f.plain)
	case 9: // what a check reads ends before it
		return lead + e.padding(cut+f.few(64)) + f.pick(s, f.path(), f.grammar())
	case 10: // a reader takes only so many fields
		piece := f.pick(f.glue(f.other), f.glue(f.other)+"x", f.splice(f.other))
		return lead + strings.Repeat(piece, min(e.length+1, 8192/(len(piece)+1), 1100)) + f.pick("", s)
	}
	return f.tile(e)
}

// cuts returns the likely offsets of the cut within a text, for a wire like own.
// Plain text fails only once the cut reaches what the decoder needs.
func (e edge) cuts(own *shape) []int {
	last := e.length - 1
	end := last + e.before - len(own.before()) + e.after
	if e.inText {
		return []int{last, last, last, end}
	}
	return []int{end, end, end - 1, last}
}

// tile repeats a payload past the edge, so that one copy may start or end at a
// cut whose place is not known.
func (f *field) tile(e edge) string {
	s := f.pick(strings.TrimRight(f.other.wire, "\r\n"), f.payload()) + f.pick("", " ")
	return e.padding(f.IntN(len(s)+1)) + strings.Repeat(s, 2+e.length/max(len(s), 1))
}

func padding(filler string, n int) string { return edge{filler: filler, width: len(filler)}.padding(n) }

// elastic picks a piece whose length two parties may count differently, and
// guesses by how much.
func (f *field) elastic() (filler string, change int) {
	filler = f.pick(elastics...)
	if f.oneIn(3) {
		filler = f.pick(f.from(f.dropped, f.hot), f.from(f.rewritten, f.hot), f.from(f.images, f.given, f.source, marks))
	}
	return filler, choose(f.dice, []int{1, max(len(filler)-1, 1), max(len(filler)-1, 1), 2, 1 + f.IntN(5)})
}

// drift repeats an elastic piece until a length or an index is wrong by just the
// size of a payload.
func (f *field) drift() string {
	filler, change := f.elastic()
	s := f.payload()
	off := choose(f.dice, []int{0, 0, 0, f.few(8), -f.few(8), f.IntN(len(f.own.after()) + 1), f.IntN(32) - len(s)})
	for (len(s)+off)%change != 0 {
		s += f.pick("a", " ")
	}
	run := strings.Repeat(filler, max((len(s)+off)/change, 1))
	if f.oneIn(8) {
		return s + run
	}
	return run + s
}
