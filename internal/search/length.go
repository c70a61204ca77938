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

	before, after int // how much of that wire stood on each side of the text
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
	if len(f.edges) > 0 {
		fillers = append(fillers, slices.MaxFunc(f.edges, func(a, b edge) int { return a.width - b.width }))
	}
	f.edges = nil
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
		if growth == e.width { // the wire shows whether the encoder cut the text
			tests = append(tests, func(n int) bool { return len(try(n).Wire) >= len(base.Wire)+n*growth })
		}
		for _, holds := range tests {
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
			if e.length = len(f.plain) + high*e.width; !slices.Contains(f.edges, e) {
				f.edges = append(f.edges, e)
			}
		}
	}
	// An edge that other fillers share with letters needs no filler of its own.
	if len(f.edges) > 0 {
		first := f.edges[0]
		f.edges = slices.DeleteFunc(f.edges, func(e edge) bool {
			return e.filler != first.filler && e.length > first.length-e.width && e.length < first.length+e.width
		})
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
	e, before, after := choose(f.dice, f.edges), len(f.own.before()), len(f.own.after())
	cut := e.length - 1
	if e.filler == "" || f.oneIn(4) {
		// Plain text may pass a limit unnoticed.
		e = edge{filler: "a", width: 1, length: choose(f.dice, commonLimits)}
		if f.oneIn(200) {
			e.length = 1 << 16
		}
		cut = e.length - choose(f.dice, []int{0, before, before})
	} else {
		// Plain text fails once the cut reaches what the decoder needs.
		if !f.oneIn(4) {
			cut += e.before - before + choose(f.dice, []int{e.after, e.after, e.after - 1, f.IntN(e.after + 1)})
		}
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
		return lead + s + e.padding(e.length-len(s))
	case 8: // the cut falls in padding that the decoder skips
		return lead + s + padding(f.pick(" ", " ", "\x00", "a", "/", "/."), cut-len(lead)-len(s)+f.few(after)) + f.pick("", "x", f.plain)
	case 9: // what a check reads ends before it
		return lead + e.padding(cut+f.few(64)) + f.pick(s, f.path(), f.grammar())
	case 10: // a reader takes only so many fields
		piece := f.pick(f.glue(f.other), f.glue(f.other)+"x", f.splice(f.other))
		return lead + strings.Repeat(piece, min(e.length+1, longestText/(len(piece)+1), 1100)) + f.pick("", s)
	}
	// One of many requests starts at the cut.
	request := strings.TrimRight(f.other.wire, "\r\n") + f.pick("", " ")
	return e.padding(f.IntN(len(request)+1)) + strings.Repeat(request, 2+e.length/max(len(request), 1))
}

func padding(filler string, n int) string { return edge{filler: filler, width: len(filler)}.padding(n) }

// elastic picks a piece whose length two parties may count differently, and
// guesses by how much.
func (f *field) elastic() (filler string, change int) {
	filler = f.pick(elastics...)
	if f.oneIn(3) {
		filler = f.pick(f.from(f.dropped, f.hot), f.pick(f.hot...), f.from(f.images, f.given, f.source, marks))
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
