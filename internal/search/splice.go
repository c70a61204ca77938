package search

import (
	"slices"
	"strings"
)

// splice returns text for the hole of s that closes the text's own field, goes on
// with fields copied from s, and leaves the wire fit to be read: it reopens the
// field, or has the reader skip the rest.
func (m *mutator) splice(s *shape) string {
	n, hole := s.len(), s.hole
	if m.oneIn(12) { // a second request, which the real end completes
		return s.after() + m.pick("", "", "", "\n", m.glue(s)) + s.before() + m.pick(s.token(hole), s.token(hole), "")
	}

	if s.likely != nil && m.oneIn(3) {
		return m.pick(s.likely...) + m.pick("", "", "", m.pick(terminators...))
	}

	end := hole + 1
	switch m.IntN(8) {
	case 0, 1:
		end += 1 + m.few(3)
	case 2:
		end = n
	case 3, 4:
		end += m.IntN(n - hole)
	}
	text := s.run(hole+1, min(end, n))
	switch m.IntN(16) {
	case 0:
		text += m.fill(m.pick(closers...))
	case 1:
		text = m.fill(m.pick(closers...)) + text
	case 2, 3:
		if breaker := m.pick(m.breakers...); breaker != "" {
			text = breaker + text[min(len(text), m.IntN(2)):]
		}
	}

	if text == "" || !m.oneIn(4) {
		value := choose(m.dice, s.values)
		if s.values == nil || m.oneIn(5) {
			value = m.IntN(n)
		}
		var from int
		text, from = m.jump(s, text, value)
		switch k := m.IntN(10); {
		case k < 3 && from <= hole:
			return text + m.reopen(s, from)
		case k < 5:
			text += s.run(from, n)
		case k < 6:
			text += s.run(from, value+1+m.IntN(n-value))
		default:
			text += s.run(from, min(value+1+m.few(6), n))
		}
	}

	switch k := m.IntN(10); {
	case k < 3:
		text, from := m.jump(s, text, hole)
		return text + m.reopen(s, from)
	case k < 5:
		return text + m.pick(terminators...)
	case k < 6:
		return text + m.glue(s)
	}
	return text
}

// jump picks a token at or before target to go on from, and adds what text needs
// to lead up to it.
func (m *mutator) jump(s *shape, text string, target int) (_ string, from int) {
	near := func() int {
		switch m.IntN(8) {
		case 0:
			return 0
		case 1:
			return m.IntN(target + 1)
		}
		return max(0, target-m.IntN(9))
	}
	from = near()
	if m.oneIn(2) {
		for !m.oneIn(4) && from > 0 && from < target && !s.isWord(from) {
			from++
		}
		return text + m.glue(s), from
	}
	// With no glue, the best place is one that follows the same characters.
	fit := func(i int) (n int) {
		if text == "" || isWordByte(text[len(text)-1]) {
			if i > 0 && s.isWord(i-1) {
				return 1
			}
			return 0
		}
		for before := s.run(0, i); n < min(len(text), len(before), 3) && text[len(text)-1-n] == before[len(before)-1-n]; {
			n++
		}
		return n
	}
	for range m.IntN(8) {
		if other := near(); fit(other) > fit(from) {
			from = other
		}
	}
	return text, from
}

// reopen returns the tokens that lead to the hole. It may rename the last key,
// for a reader that refuses a repeated one.
func (m *mutator) reopen(s *shape, from int) string {
	if m.oneIn(3) {
		for key := s.hole - 1; key >= from; key-- {
			if s.isWord(key) {
				return s.run(from, key) + "x" + s.run(key+1, s.hole)
			}
		}
	}
	return s.run(from, s.hole)
}

// record writes a field that s lacks, with the punctuation of one that it has.
func (m *mutator) record(s *shape, key, value string) string {
	word := choose(m.dice, s.words)
	if last, _ := slices.BinarySearch(s.words, s.hole); last > 0 && m.oneIn(2) {
		word = s.words[last-1]
	}
	from, to := word, word+1
	for from > 0 && !s.isWord(from-1) {
		from--
	}
	for to < s.len() && !s.isWord(to) {
		to++
	}
	lead := s.run(from, word)
	if from == 0 || m.oneIn(4) {
		lead = m.glue(s)
	}
	if m.oneIn(3) {
		lead = s.run(s.hole+1, min(s.hole+2+m.few(3), s.len())) + lead
	}
	text := lead + key + m.pick(s.run(word+1, to), s.run(word+1, to), s.run(word+1, to), m.glue(s)) + value
	if m.oneIn(3) {
		text, from = m.jump(s, text, s.hole)
		return text + m.reopen(s, from)
	}
	return text
}

// glue favours the wire's own punctuation, whole or in part.
func (m *mutator) glue(s *shape) string {
	joint := m.pick(s.joints...)
	switch k := m.IntN(20); {
	case k < 8 && joint != "":
		return joint
	case k < 12 && joint != "":
		from := m.IntN(len(joint))
		return joint[from : from+1+m.IntN(len(joint)-from)]
	case k < 16:
		return m.pick(separators...)
	case k < 17:
		return m.pick(m.pick(operators...), " "+m.key()+" ")
	case k < 18:
		return m.pick(m.pick(redraws...), m.pick(redraws...), strings.Repeat(m.pick("\b", "\b", "\n", "\x7f"), len(s.wire)+32))
	}
	return m.atom()
}
