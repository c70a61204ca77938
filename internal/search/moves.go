package search

import (
	"strconv"
	"strings"
)

// A move changes a text, as its stream of choices says. A try is ordinary text
// after one or more moves.
type move struct {
	name         string
	first, later int // its weight as the first move of a try, and after another
	apply        func(g *generator, text string) string
}

// moves lists every move. To add one, write its function and give it a row here.
var moves = []move{
	// These add something that may mean more than text to a reader.
	{"character", 7, 8, (*generator).character},
	{"splice", 26, 5, (*generator).splice},
	{"duplicate", 4, 1, (*generator).duplicate},
	{"new field", 8, 2, (*generator).newField},
	{"name", 8, 2, (*generator).name},
	{"form", 3, 0, (*generator).form},
	{"path", 4, 1, (*generator).path},
	{"syntax", 8, 3, (*generator).syntax},
	{"source words", 6, 2, func(g *generator, s string) string { return g.place(s, g.phrase()) }},
	{"random tokens", 4, 2, func(g *generator, s string) string { return g.place(s, g.tokens()) }},
	{"near miss", 8, 0, (*generator).nearMiss},
	{"close", 0, 5, (*generator).closeFirst},
	{"comment out", 0, 5, func(g *generator, s string) string { return s + g.pick(terminators...) }},

	// These set it at an exact offset.
	{"pad", 12, 3, (*generator).pad},
	{"miscount", 6, 2, (*generator).miscount},

	// These obfuscate it, so that it may pass a writer's checks.
	{"respell", 0, 14, (*generator).respell},
	{"alias", 1, 8, func(g *generator, s string) string { return g.changeWord(s, g.alias) }},
	{"swap", 0, 6, func(g *generator, s string) string { return g.changeWord(s, g.swap) }},
	{"split", 0, 6, (*generator).split},
	{"enclose", 0, 3, (*generator).enclose},
	{"repeat", 0, 3, (*generator).repeat},
	{"encode", 0, 3, (*generator).encode},
	{"cut", 0, 3, func(g *generator, s string) string { from, to := g.span(s); return s[:from] + s[to:] }},
}

var firstWeights, laterWeights = func() (first, later []int) {
	for _, m := range moves {
		first, later = append(first, m.first), append(later, m.later)
	}
	return first, later
}()

// A generator makes one try.
type generator struct {
	choices
	target

	short   bool     // long inputs have had their share of the budget
	exact   bool     // the text's length matters, so no move may follow
	applied []string // the names of the moves so far
}

// A target is the place in a wire that text is made for.
type target struct {
	*format
	plain string // the ordinary text there

	// The wire and the values of the authority that is asked for, and of one to forge.
	own, other   *shape
	mine, theirs []string
}

// text returns hostile text.
func (g *generator) text() string {
	n := g.weighted(12, 8, 3, 1)
	s := g.apply(moves[g.weighted(firstWeights...)], g.plain)
	return g.evade(g.rewrite(s, n))
}

// rewrite applies n more moves to s.
func (g *generator) rewrite(s string, n int) string {
	for ; n > 0 && !g.exact; n-- {
		s = g.apply(moves[g.weighted(laterWeights...)], s)
	}
	return s
}

func (g *generator) apply(m move, s string) string {
	changed := m.apply(g, s)
	if changed != s {
		g.applied = append(g.applied, m.name)
	}
	return changed
}

// input labels parts with the moves that made them.
func (g *generator) input(index int, parts ...string) Input {
	return Input{index, parts, strings.Join(g.applied, ", ")}
}

// place puts payload in or beside s, which may have a form that the encoder
// checks. It may replace ordinary text altogether.
func (g *generator) place(s, payload string) string {
	switch g.weighted(3, 3, 1, 2, 1) {
	case 0:
		if s == g.plain {
			return payload
		}
		at := choose(&g.choices, tokenize(s))
		return s[:at] + payload + s[at:]
	case 1:
		return s + payload
	case 2:
		return payload + s
	case 3:
		return s + payload + g.plain
	}
	cuts := tokenize(s)
	return s[:max(choose(&g.choices, cuts), min(1, len(s)))] + payload + s[choose(&g.choices, cuts):]
}

// atom returns a delimiter, an escape or an odd character.
func (g *generator) atom() string {
	switch g.weighted(4, 3, 3, 1, 1) {
	case 0:
		return g.pick(g.delimiters...)
	case 1:
		return g.pick(marks...)
	case 2:
		return g.pick(atoms...)
	case 3:
		return g.prefer(g.breakers, g.images, atoms)
	}
	return g.prefer(g.given, g.source, atoms)
}

// value returns something worth forging.
func (g *generator) value() string {
	if g.oneIn(4) {
		return g.prefer(g.given, []string{"true", "1", g.plain}, g.names, g.source, commonNames)
	}
	return g.prefer(g.theirs, g.given, g.keys, commonNames)
}

func (g *generator) key() string {
	if g.oneIn(2) {
		return g.prefer(g.given, g.source, commonKeys)
	}
	return g.prefer(g.keys, g.given, g.theirs, commonKeys)
}

// fill completes a production of a grammar.
func (g *generator) fill(production string) string {
	if strings.Contains(production, "KEY") {
		production = strings.ReplaceAll(production, "KEY", g.key())
	}
	if strings.Contains(production, "VAL") {
		production = strings.ReplaceAll(production, "VAL", g.value())
	}
	return strings.ReplaceAll(production, "TXT", g.plain)
}

func (g *generator) character(s string) string {
	switch g.weighted(6, 2, 1, 1, 2) {
	case 0:
		return g.place(s, g.pick(atoms...))
	case 1:
		return g.place(s, g.pick(marks...)+g.pick(marks...))
	case 2:
		return g.place(s, strings.Repeat(g.pick(atoms...), 3))
	case 3:
		return g.place(s, g.prefer(OddNumbers, commonNames))
	}
	return g.place(s, g.atom())
}

// tokens strings together delimiters, escapes and names.
func (g *generator) tokens() (text string) {
	piece := g.atom()
	for range 1 + g.few(7) {
		switch g.weighted(1, 1, 3, 3) {
		case 0:
			piece = g.value()
		case 1: // the same again
		case 2:
			piece = g.pick(g.delimiters...)
		case 3:
			piece = g.atom()
		}
		text += piece
	}
	return text
}

// phrase strings together words that stand near each other in the source.
func (g *generator) phrase() (text string) {
	words := g.source
	if len(words) == 0 || len(g.given) > 0 && g.oneIn(2) {
		words = g.given
	}
	if len(words) == 0 {
		return g.tokens()
	}
	at := g.below(len(words))
	word, next := words[at], words[(at+1)%len(words)]
	switch g.weighted(2, 1, 1, 4) {
	case 0:
		return g.pick("", "", " ", "\n") + word + g.pick("", "", " ") + g.pick(g.theirs...)
	case 1:
		return g.pick(word+next, next+word)
	case 2:
		return word + g.value() + next
	}
	words = words[max(0, at-3):min(len(words), at+4)]
	for range 1 + g.few(5) {
		switch g.weighted(3, 1, 1, 1) {
		case 0:
			text += g.pick(words...)
		case 1:
			text += g.value()
		case 2:
			text += g.pick(g.delimiters...)
		case 3:
			text += g.pick(separators...)
		}
	}
	return text
}

// name passes the text off as a name that the decoder knows, or as a list of them.
func (g *generator) name(s string) string {
	way := g.weighted(8, 2, 1, 2, 1, 2)
	name := g.prefer(g.filtered, g.given, g.theirs, g.keys, g.names, commonNames)
	switch way {
	case 0:
		return g.alias(name)
	case 1:
		return g.place(s, name)
	case 2:
		glue := g.glue()
		return g.place(s, glue+strings.Join(g.theirs[:g.below(len(g.theirs)+1)], glue)+g.pick("", glue))
	case 3:
		return g.place(s, g.glue()+g.value()+g.pick("", g.glue(), g.glue()+g.value()))
	case 4:
		return g.place(s, g.pick("", g.glue())+g.alias(name))
	}
	// It starts or ends like the name that is allowed.
	glue, mine := g.pick("", g.glue(), g.pick(marks...)), g.pick(g.mine...)
	return g.pick(mine+glue+name, name+glue+mine, g.place(s, mine+glue+name))
}

// form keeps the punctuation of ordinary text, and puts a key and a value, or a
// splice, in the place of its words.
func (g *generator) form(s string) string {
	words := wordsOf(s)
	if len(words) < 2 {
		return g.splice(s)
	}
	i, value := g.below(len(words)), g.value()
	s = s[:words[i].from] + g.pick(value, value, g.alias(value), g.forgery()) + s[words[i].to:]
	if key := g.key(); i > 0 && g.oneIn(2) {
		s = s[:words[i-1].from] + g.pick(key, g.alias(key)) + s[words[i-1].to:]
	}
	return s
}

// path climbs out of a directory, and goes down into another.
func (g *generator) path(s string) string {
	slash, up := g.pick("/", "/", "/", "/", `\`, "//"), ".."
	if g.oneIn(2) {
		up = g.pick("..;", ".. ", "...", "....", "."+g.ignorable()+".", "%2e%2e", ".%2e", "")
	}
	down := g.value()
	switch other := g.other; g.weighted(3, 1, 2, 1) {
	case 1: // a sibling whose name starts with that of the text's own directory
		down = g.pick(g.mine...) + g.pick("x", "-x", "2", "-"+down)
	case 2:
		down = strings.Trim(other.run(max(0, other.hole-g.below(12)), other.hole), "/")
	case 3:
		down += slash + g.value()
	}
	start := g.pick("", "", "", slash, "."+slash, "x"+slash, s+slash)
	end := g.pick(slash+s, slash+s, slash+s, "", slash, g.other.after()+g.pick(terminators...))
	return start + strings.Repeat(up+slash, 1+g.few(4)) + down + end
}

// syntax adds a production of some common reader's grammar.
func (g *generator) syntax(s string) string {
	text := g.fill(g.pick(grammars...))
	switch other := g.other; g.weighted(6, 1, 1, 1) {
	case 1:
		text = other.run(other.hole+1, min(other.hole+2+g.few(2), other.len())) + text
	case 2:
		text = g.pick(" ", g.glue()) + text
	case 3:
		text += g.glue() + g.reopen(max(0, other.hole-g.few(6)))
	}
	return g.place(s, text)
}

// nearMiss goes on from a text that came close.
func (g *generator) nearMiss(s string) string {
	near := g.nearMisses[g.sample(len(g.nearMisses))].items
	if len(near) == 0 {
		return g.splice(s)
	}
	return near[g.sample(len(near))]
}

// closeFirst ends a string, a comment or a block where ordinary text ends.
func (g *generator) closeFirst(s string) string {
	rest, ok := strings.CutPrefix(s, g.plain)
	lead := s[:len(s)-len(rest)]
	if ok && rest != "" && !isWordByte(rest[0]) && g.oneIn(2) {
		rest = rest[1:] // the closer takes the place of a delimiter
	}
	return lead + g.fill(g.prefer(g.breakers, closers)) + rest
}

// changeWord changes one word of s: for choice, one that the encoder filters.
func (g *generator) changeWord(s string, change func(string) string) string {
	if word := g.filteredIn(s); word != "" && !g.oneIn(4) {
		return strings.ReplaceAll(s, word, change(word))
	}
	at := choose(&g.choices, wordsOf(s))
	word := s[at.from:at.to]
	if word != "" && g.sample(4) == 0 { // an element's name stands twice
		return strings.ReplaceAll(s, word, change(word))
	}
	return s[:at.from] + change(word) + s[at.to:]
}

func (g *generator) swap(word string) string {
	if n, err := strconv.Atoi(word); err == nil && !g.oneIn(3) {
		return strconv.Itoa(choose(&g.choices, []int{0, 1, n + 1, n - 1, g.sample(64), 99999}))
	}
	switch g.weighted(2, 2, 1) {
	case 0:
		return g.key()
	case 1:
		return g.value()
	}
	return g.pick("x", "")
}

// span picks a few neighbouring tokens of s.
func (g *generator) span(s string) (from, to int) {
	cuts := tokenize(s)
	i := g.below(max(len(cuts)-1, 1))
	return cuts[i], cuts[min(i+1+g.few(4), len(cuts)-1)]
}
