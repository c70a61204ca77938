package search

import (
	"cmp"
	"strings"
)

// forgery returns text that closes its own field, goes on with fields of the other
// wire, and leaves the whole fit to be read: it reopens the field, or has the
// reader skip the rest.
func (g *generator) forgery() (text string) {
	s := g.other
	switch g.weighted(7, 6, 2) {
	case 0:
		likely := s.forgeries()
		text = likely[g.few(g.sample(len(likely)))]
	case 1: // any run that has a value
		value := cmp.Or(choose(&g.choices, s.values), g.sample(s.len()))
		from := [...]int{max(0, value-g.sample(9)), 0}[g.weighted(6, 1)]
		to := [...]int{min(value+1+g.few(6), s.len()), s.len(), max(s.hole, from)}[g.weighted(3, 1, 1)]
		text = g.leave() + g.pick("", g.glue(), g.glue()) + s.run(from, to)
	case 2: // after a separator that only the reader knows
		text = g.prefer(g.breakers, atoms, g.nearby(), []string{choose(&g.choices, enclosures)[0]}) + s.valueLines()
	}
	if g.below(5) < 2 {
		return text + g.terminator() + g.maybe(4, s.run(s.lineStart(s.hole), s.hole+1))
	}
	return text + g.maybe(4, g.glue(), g.glue()+s.run(max(0, s.hole-g.below(9)), s.hole))
}

// terminator returns one of terminators, most often a common one.
func (g *generator) terminator() string { return terminators[g.few(len(terminators)-1)] }

// leave returns some of what follows the text's own field.
func (g *generator) leave() string {
	s := g.other
	rest := s.len() - s.hole - 1
	n := [...]int{0, 1 + g.sample(3), rest, g.sample(rest + 1)}[g.weighted(3, 3, 1, 2)]
	return g.maybe(8, g.fill(g.prefer(g.breakers, closers))) + s.run(s.hole+1, s.hole+1+min(n, rest))
}

// duplicate closes the text's field, and opens another like it with another value.
func (g *generator) duplicate(text string) string {
	s, all := g.other, g.other.records()
	r := all[[...]int{g.few(len(all) - 1), len(all) - 1}[g.weighted(7, 1)]]
	glue := g.prefer([]string{g.glue()}, operators, g.given)
	middle, value := s.run(s.hole+1, r.to)+glue+s.run(r.from, s.hole), g.pick(g.value(), g.value(), g.plain)
	return g.pick(text+middle+value, text+middle+value, value+middle+text)
}

// newField adds a field that the encoder never writes, with the punctuation of one
// that it does write, or of a common format.
func (g *generator) newField(text string) string {
	s, way := g.other, g.weighted(5, 2, 1)
	key, value := g.key(), g.pick("true", "1", g.value(), g.value())
	if way == 1 {
		return g.place(text, strings.Replace(strings.ReplaceAll(g.pick(records...), "KEY", key), "VAL", value, 1))
	} else if way == 2 || key == "" || !isWordByte(key[len(key)-1]) { // a flag, or a key that brings its punctuation
		return g.place(text, g.glue()+key+g.pick("", value))
	}
	lead, joint := g.glue(), g.pick(s.joints...)
	if at := s.keyOfHole(); at >= 0 && !g.oneIn(4) {
		joint = s.run(at+1, s.hole)
	}
	return text + g.maybe(3, g.leave()) + lead + key + joint + value + g.maybe(4, lead+"x"+joint)
}

// glue returns what may stand between two fields. It favours the wire's own
// punctuation, whole or in part.
func (g *generator) glue() string {
	switch way := g.weighted(8, 4, 4, 1, 1, 3, 1); {
	case way == 0 && g.other.joints != nil:
		return g.pick(g.other.joints...)
	case way == 1 && g.other.joints != nil:
		joint := g.pick(g.other.joints...)
		from := g.below(len(joint))
		return joint[from : from+1+g.below(len(joint)-from)]
	case way <= 2:
		return g.pick(separators...)
	case way == 3:
		return g.pick(g.pick(operators...), " "+g.key()+" ")
	case way == 4 && g.oneIn(3):
		return strings.Repeat(g.pick("\b", "\b", "\n", "\x7f"), len(g.other.wire)+32)
	case way == 4:
		return g.pick(redraws...)
	case way == 5:
		return g.atom()
	}
	return g.pick(choose(&g.choices, enclosures)[0], g.pick(climbs...))
}
