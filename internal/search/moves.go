package search

import (
	"cmp"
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
	{"character", 7, 8, func(g *generator, s string) string { return g.place(s, g.characters()) }},
	{"splice", 26, 4, func(g *generator, s string) string { return g.place(s, g.forgery()) }},
	{"duplicate", 4, 1, (*generator).duplicate},
	{"new field", 8, 2, (*generator).newField},
	{"name", 12, 0, (*generator).impersonate},
	{"second value", 5, 2, (*generator).secondValue},
	{"filtered word", 8, 0, (*generator).filteredWord},
	{"path", 5, 1, (*generator).path},
	{"syntax", 8, 3, func(g *generator, s string) string { return g.place(s, g.fill(g.pick(grammars...))) }},
	{"source words", 9, 3, func(g *generator, s string) string { return g.place(s, g.phrase()) }},
	{"close", 0, 6, (*generator).closeFirst},
	{"comment out", 0, 5, (*generator).commentOut},

	// These set it at an exact offset.
	{"pad", 14, 3, (*generator).pad},
	{"miscount", 6, 2, (*generator).miscount},

	// These obfuscate it, so that it may pass a writer's checks.
	{"respell", 0, 18, (*generator).respell},
	{"alias", 1, 9, (*generator).aliasWord},
	{"swap", 2, 6, func(g *generator, s string) string { return g.changeWord(s, g.swap) }},
	{"split", 0, 6, (*generator).split},
	{"enclose", 0, 5, (*generator).enclose},
	{"repeat", 0, 3, (*generator).repeat},
	{"encode", 0, 3, (*generator).encode},
	{"cut", 0, 2, func(g *generator, s string) string { from, to := g.span(s); return s[:from] + s[to:] }},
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
	n, first := g.weighted(20, 11, 3, 1), moves[g.weighted(firstWeights...)]
	g.simplest = n > 0 && !g.oneIn(3)
	s := g.apply(first.name, first.apply, g.plain)
	g.simplest = false
	return g.evade(g.rewrite(s, n))
}

// rewrite applies n more moves to s.
func (g *generator) rewrite(s string, n int) string {
	for ; n > 0 && !g.exact; n-- {
		m := moves[g.weighted(laterWeights...)]
		s = g.apply(m.name, m.apply, s)
	}
	return s
}

func (g *generator) apply(name string, move func(*generator, string) string, s string) string {
	changed := move(g, s)
	if changed != s {
		g.applied = append(g.applied, name)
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
	switch way := g.weighted(6, 1, 2, 1); {
	case way == 1:
		return payload + s
	case way == 2:
		return s + payload + g.plain
	case way == 3:
		cuts := tokenize(s)
		return s[:choose(&g.choices, cuts)] + payload + s[choose(&g.choices, cuts):]
	case g.below(2) == 0:
		return s + payload
	}
	cuts := tokenize(s)
	if s == g.plain && (len(cuts) <= 2 || g.sample(2) == 0) {
		return payload
	}
	at := choose(&g.choices, cuts)
	return s[:at] + payload + s[at:]
}

// atom returns a delimiter, an escape or an odd character.
func (g *generator) atom() string {
	lists := [...][]string{g.delimiters, marks, atoms, g.breakers}
	if list := lists[g.weighted(4, 3, 3, 1)]; list != nil {
		return g.pick(list...)
	}
	return g.pick(atoms...)
}

// characters returns one atom, or a short string of them.
func (g *generator) characters() (text string) {
	switch g.weighted(5, 1, 1, 5) {
	case 0:
		return g.pick(atoms...)
	case 1:
		return strings.Repeat(g.pick(atoms...), 3)
	case 2:
		return g.prefer(OddNumbers, commonNames)
	}
	for range 2 + g.few(5) {
		text += g.atom()
	}
	return text
}

// value returns something worth forging.
func (g *generator) value() string {
	if g.oneIn(4) {
		return g.prefer(g.given, []string{"true", "1", g.plain}, g.names, g.source, commonNames)
	}
	return g.prefer(g.theirs, g.given, g.keys, commonNames)
}

func (g *generator) key() string {
	if g.below(2) == 0 {
		return g.prefer(g.given, g.nearby(), commonKeys)
	}
	return g.prefer(g.keys, g.given, g.theirs, commonKeys)
}

// name returns a name that the decoder may know.
func (g *generator) name() string {
	return g.prefer(g.filtered, g.given, atMost(1+g.sample(4), g.theirs), g.keys, g.names, commonNames)
}

// impersonate passes the text off as such a name.
func (g *generator) impersonate(string) string {
	if g.simplest {
		return g.name()
	}
	return g.alias(g.name())
}

// nearby returns a few words that stand together in the source. It favours those
// around a word that the format has too.
func (g *generator) nearby() []string {
	if len(g.source) == 0 {
		return nil
	}
	at := g.sample(len(g.source))
	if g.relevant != nil && g.sample(2) == 0 {
		at = max(0, choose(&g.choices, g.relevant)-g.below(8))
	}
	return atMost(2+g.sample(4), g.source[at:])
}

// phrase strings together such words, values and delimiters.
func (g *generator) phrase() (text string) {
	words := g.nearby()
	if words == nil || len(g.given) > 0 && g.oneIn(4) {
		words = []string{g.key(), g.key()}
	}
	switch first, last := words[0], words[len(words)-1]; g.weighted(2, 2, 2, 1, 4) {
	case 0:
		return g.maybe(3, " ", "\n") + first + g.maybe(3, " ") + g.maybe(2, g.value())
	case 1:
		return g.pick(first+last, last+first)
	case 2:
		return first + g.pick(g.plain, g.value()) + last
	case 3:
		return strings.Join(words, "")
	}
	for range 2 + g.few(4) {
		lists := [...][]string{words, g.theirs, g.given, g.delimiters, separators}
		text += g.pick(lists[g.weighted(7, 2, 1, 2, 2)]...)
	}
	return text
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

// secondValue joins another value to the text, or to the value that is allowed.
func (g *generator) secondValue(s string) string {
	glue := g.glue()
	switch g.weighted(6, 2, 1, 2) {
	case 1:
		return g.value() + glue + s
	case 2:
		return g.place(s, glue+strings.Join(g.theirs[:g.below(len(g.theirs)+1)], glue)+g.maybe(2, glue))
	case 3:
		mine, name, glue := g.pick(g.mine...), g.name(), g.pick("", glue, g.pick(marks...))
		return g.pick(mine+glue+name, name+glue+mine, g.place(s, mine+glue+name))
	}
	return g.place(s, glue+g.value()+g.maybe(2, glue, g.glue(), glue+g.value()))
}

// filteredWord uses what the encoder filters, since some reader must act on it. It
// looks for a plain attack that has it, or else builds one around it.
func (g *generator) filteredWord(s string) string {
	if g.filtered == nil || g.sample(2) == 0 {
		return g.blockedAttack(s)
	}
	word, pair := g.pick(g.filtered...), enclosures[g.few(len(enclosures)-1)]
	for _, open := range enclosures {
		if strings.HasPrefix(word, open[0]) && g.sample(2) == 0 {
			pair = [2]string{"", open[1]}
		}
	}
	return g.place(s, pair[0]+word+g.maybe(2, g.value(), g.atom()+g.value())+pair[1]+g.maybe(3, g.forgery()))
}

// blockedAttack tries a few of the plainest attacks, for one that the encoder would block.
func (g *generator) blockedAttack(s string) (text string) {
	defer func(was bool) { g.simplest = was }(g.simplest)
	g.simplest = true
	for range 4 {
		text = g.pick(g.path(s), g.place(s, g.forgery()), g.secondValue(s), g.fill(g.pick(grammars...)))
		if g.filteredIn(text) != "" || g.filtered == nil && g.hasBlocked(text) {
			break
		}
	}
	return text
}

// path climbs out of a directory, and goes down into another.
func (g *generator) path(s string) string {
	slash := cmp.Or(g.maybe(3, `\`, "//"), "/")
	up := cmp.Or(g.maybe(3, "..;", ".. ", "...", "....", "%2e%2e", ".%2e", "."+g.ignorable()+"."), "..")
	down, other := g.value(), g.other
	switch g.weighted(4, 1, 2, 1) {
	case 1: // a sibling whose name starts with that of the text's own directory
		down = g.pick(g.mine...) + g.pick("x", "-x", "2", "-"+down)
	case 2:
		down = strings.Trim(other.run(max(0, other.hole-g.below(12)), other.hole), "/")
	case 3:
		down += slash + g.value()
	}
	start := g.maybe(2, slash, "."+slash, "x"+slash, s+slash)
	end := [...]string{slash + s, "", slash, other.after() + g.pick(terminators...)}[g.weighted(4, 1, 1, 1)]
	levels := [...]int{1 + g.few(1), 0, 3 + g.sample(3)}[g.weighted(5, 1, 2)]
	return start + strings.Repeat(up+slash, levels) + down + end
}

// closeFirst ends a string, a comment or a block where ordinary text ends. The
// closer may take the place of a delimiter.
func (g *generator) closeFirst(s string) string {
	rest := strings.TrimPrefix(s, g.plain)
	return s[:len(s)-len(rest)] + g.fill(g.prefer(g.breakers, closers)) + rest[min(len(rest), g.below(2)):]
}

// commentOut has the reader skip what follows, or take it for a part of the text.
func (g *generator) commentOut(s string) string {
	return s + g.pick(g.terminator(), g.prefer(g.breakers, terminators))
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

func (g *generator) aliasWord(s string) string { return g.changeWord(s, g.alias) }

func (g *generator) swap(string) string {
	return g.pick(g.key(), g.key(), g.value(), g.value(), "x", "", strconv.Itoa(g.few(64)))
}

// span picks a few neighbouring tokens of s.
func (g *generator) span(s string) (from, to int) {
	cuts := tokenize(s)
	i := g.below(max(len(cuts)-1, 1))
	return cuts[i], cuts[min(i+1+g.few(4), len(cuts)-1)]
}
