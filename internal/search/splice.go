package search

import (
	"slices"
	"strings"
)

// splice adds fields that are copied from another authority's wire.
func (g *generator) splice(s string) string {
	if g.sample(12) == 0 {
		return g.value() + g.forgery()
	}
	return g.place(s, g.forgery())
}

// forgery returns text that closes its own field, goes on with fields of the other
// wire, and leaves the whole fit to be read: it reopens the field, or has the
// reader skip the rest.
func (g *generator) forgery() string {
	s := g.other
	switch g.weighted(6, 1, 8) {
	case 0:
		// The list is in order of promise, so its start comes more often.
		likely := s.forgeries()
		text := g.pick(likely[:1+g.sample(len(likely))]...)
		if g.oneIn(2) {
			text += g.pick(terminators...) + g.pick("", "", "", s.run(s.lineStart(s.hole), s.hole+1))
		}
		return text
	case 1: // a second request, which the real end completes
		return s.after() + g.pick("", "", "", "\n", g.glue()) + s.before() + g.pick(g.plain, g.plain, "")
	}

	text := g.leave()
	if text == "" || !g.oneIn(4) {
		value := choose(&g.choices, s.values)
		if s.values == nil || g.oneIn(5) {
			value = g.below(s.len())
		}
		var from int
		text, from = g.jump(text, value)
		switch way := g.weighted(3, 2, 1, 4); {
		case way == 0 && from <= s.hole:
			return text + g.reopen(from)
		case way <= 1:
			text += s.run(from, s.len())
		case way == 2:
			text += s.run(from, value+1+g.below(s.len()-value))
		default:
			text += s.run(from, min(value+1+g.few(6), s.len()))
		}
	}
	switch g.weighted(3, 2, 1, 4) {
	case 0:
		text, from := g.jump(text, s.hole)
		return text + g.reopen(from)
	case 1:
		return text + g.pick(terminators...)
	case 2:
		return text + g.glue()
	}
	return text
}

// leave returns some of what follows the text's own field.
func (g *generator) leave() string {
	s := g.other
	rest := s.len() - s.hole - 1
	n := [...]int{0, 1 + g.sample(3), rest, g.sample(rest + 1)}[g.weighted(3, 2, 1, 2)]
	text := s.run(s.hole+1, s.hole+1+min(n, rest))
	switch g.weighted(12, 1, 1, 2) {
	case 1:
		return text + g.fill(g.pick(closers...))
	case 2:
		return g.fill(g.pick(closers...)) + text
	case 3:
		return g.pick(g.breakers...) + text[min(len(text), g.below(2)):]
	}
	return text
}

// jump picks a token at or before target to go on from, and adds what text needs
// to lead up to it.
func (g *generator) jump(text string, target int) (_ string, from int) {
	s := g.other
	near := func() int {
		return [...]int{max(0, target-g.sample(9)), 0, g.sample(target + 1)}[g.weighted(6, 1, 1)]
	}
	if from = near(); g.oneIn(2) {
		for from > 0 && from < target && !s.isWord(from) && g.sample(4) > 0 {
			from++
		}
		return text + g.glue(), from
	}
	// With no glue, the best place is one that follows the same characters.
	fit := func(i int) int {
		if text != "" && !isWordByte(text[len(text)-1]) {
			return min(commonSuffix(text, s.run(0, i)), 3)
		} else if i > 0 && s.isWord(i-1) {
			return 1
		}
		return 0
	}
	for range g.sample(8) {
		if other := near(); fit(other) > fit(from) {
			from = other
		}
	}
	return text, from
}

// reopen returns the tokens that lead to the hole. It may rename the last key,
// for a reader that refuses a repeated one.
func (g *generator) reopen(from int) string {
	s := g.other
	if key := s.keyOfHole(); key >= from && g.oneIn(3) {
		return s.run(from, key) + "x" + s.run(key+1, s.hole)
	}
	return s.run(from, s.hole)
}

// duplicate closes the text's field, and opens another like it with another value.
func (g *generator) duplicate(text string) string {
	s := g.other
	r := g.record()
	glue := g.prefer([]string{g.glue()}, slices.Concat(operators, separators), g.given)
	middle := s.run(s.hole+1, r.to) + glue + s.run(r.from, s.hole)
	value := g.pick(g.value(), g.value(), g.plain)
	return g.pick(text+middle+value, text+middle+value, value+middle+text)
}

// record picks a run around the hole that may be a whole field, most often a short one.
func (g *generator) record() span {
	all := g.other.records()
	if g.oneIn(8) {
		return all[len(all)-1]
	}
	return all[g.few(len(all)-1)]
}

// newField adds a field that the encoder never writes, with the punctuation of one
// that it does write, or of a common format.
func (g *generator) newField(text string) string {
	s, way := g.other, g.weighted(5, 2, 1)
	key, value := g.key(), g.pick("true", "1", g.value(), g.value())
	if way == 1 {
		return g.place(text, g.fill(strings.NewReplacer("KEY", key, "VAL", value).Replace(g.pick(records...))))
	} else if way == 2 || !isWordByte((key + "x")[max(len(key)-1, 0)]) {
		return g.place(text, g.glue()+key+g.pick("", value)) // a flag, or a key that brings its punctuation
	}
	word := choose(&g.choices, s.words)
	if key := s.keyOfHole(); key >= 0 && g.oneIn(2) {
		word = key
	}
	from, to := word, word+1
	for from > 0 && !s.isWord(from-1) {
		from--
	}
	for to < s.len() && !s.isWord(to) {
		to++
	}
	lead, joint := s.run(from, word), s.run(word+1, to)
	if from == 0 || g.oneIn(4) {
		lead = g.glue()
	}
	if g.oneIn(3) {
		lead = s.run(s.hole+1, min(s.hole+2+g.few(3), s.len())) + lead
	}
	field := lead + key + g.pick(joint, joint, joint, g.glue()) + value
	if g.oneIn(3) {
		field, from = g.jump(field, s.hole)
		field += g.reopen(from)
	}
	return g.pick(text+field, text+field, g.place(text, field))
}

// glue returns what may stand between two fields. It favours the wire's own
// punctuation, whole or in part.
func (g *generator) glue() string {
	switch way := g.weighted(8, 4, 4, 1, 1, 2); {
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
	}
	return g.atom()
}
