package search

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A mutator makes and disguises pieces of text, from what is known of a format.
type mutator struct {
	dice
	given  []string // the user's words
	source []string // in the order of the source, where neighbours belong together
	keys   []string // words that the wire or the printed authority always has
	names  []string // the values to forge
	plain  string   // text that is carried

	// What probes have shown of the encoder and the decoder.
	blocked   [128]bool     // refused, dropped or escaped
	live      [128][]string // spellings of a character that upset the decoder
	breakers  []string      // short texts that upset the decoder
	images    []string      // the encoder's own escapes
	escapes   [128]string   // the same, by character
	dropped   []string
	rewritten []string // pieces that the wire has in another form
	hot       []string // the format's delimiters and escapes

	variants map[string][][]string
}

func (s *session) newMutator(plain string) *mutator {
	return &mutator{dice: s.dice, given: s.Words, source: s.SourceWords, plain: plain, hot: []string{`\`}, variants: map[string][][]string{}}
}

// from picks from the first list that is not empty, after skipping some at random.
func (m *mutator) from(lists ...[]string) string {
	for i, list := range lists {
		if len(list) > 0 && (i == len(lists)-1 || !m.oneIn(3)) {
			return m.pick(list...)
		}
	}
	return m.plain
}

func (m *mutator) atom() string {
	switch m.IntN(12) {
	case 0, 1, 2, 3:
		return m.pick(m.hot...)
	case 4, 5, 6:
		return m.pick(marks...)
	case 7:
		return m.from(m.breakers, m.images, atoms)
	case 8:
		return m.from(m.given, m.source, atoms)
	}
	return m.pick(atoms...)
}

func (m *mutator) value() string {
	if m.oneIn(4) {
		return m.from(m.given, []string{"true", "1", m.plain}, m.source, commonNames)
	}
	return m.from(m.names, m.given, m.keys, commonNames)
}

// setting is a value for a key that the encoder never writes.
func (m *mutator) setting() string { return m.pick("true", "1", m.value(), m.value()) }

func (m *mutator) key() string {
	if m.oneIn(2) {
		return m.from(m.given, m.source, commonKeys)
	}
	return m.from(m.keys, m.given, m.names, commonKeys)
}

// fill completes a production of a grammar.
func (m *mutator) fill(production string) string {
	return fill(production, m.key(), m.value(), m.plain)
}

func fill(production, key, value, text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(production, "TXT", text), "KEY", key), "VAL", value)
}

func (m *mutator) variant(name string) string {
	if len(name) > 64 {
		return name + m.atom()
	}
	groups, ok := m.variants[name]
	if !ok {
		// Words that other moves have mangled are many, and each comes once.
		if len(m.variants) >= 64 && !slices.Contains(m.names, name) && !slices.Contains(m.keys, name) {
			return m.pick(strings.ToUpper(name), name+m.atom(), m.atom()+name)
		}
		groups = variants(name)
		m.variants[name] = groups
	}
	return m.pick(choose(m.dice, groups)...)
}

// soup strings together delimiters, escapes and names.
func (m *mutator) soup() (text string) {
	piece := m.atom()
	for range 1 + m.few(7) {
		switch m.IntN(8) {
		case 0:
			piece = m.value()
		case 1: // the same again
		case 2, 3, 4:
			piece = m.pick(m.hot...)
		default:
			piece = m.atom()
		}
		text += piece
	}
	return text
}

// phrase strings together words that stand near each other in the source.
func (m *mutator) phrase() (text string) {
	words := m.source
	if len(words) == 0 || len(m.given) > 0 && m.oneIn(2) {
		words = m.given
	}
	if len(words) == 0 {
		return m.soup()
	}
	at := m.IntN(len(words))
	words = words[max(0, at-3):min(len(words), at+4)]
	for range 1 + m.few(5) {
		text += m.pick(m.pick(words...), m.pick(words...), m.pick(words...), m.value(), m.pick(m.hot...), m.pick(separators...))
	}
	return text
}

// disguises change a text so that it may pass a writer's checks, or mean more to
// a reader. Any can follow any move, or another of them.
var disguises = []struct {
	name   string
	weight int
	apply  func(*mutator, string) string
}{
	{"respell", 9, (*mutator).respell},
	{"alias", 3, func(m *mutator, s string) string { return m.changeWord(s, m.variant) }},
	{"swap", 3, func(m *mutator, s string) string { return m.changeWord(s, m.swap) }},
	{"nest", 2, (*mutator).nest},
	{"insert", 3, (*mutator).insert},
	{"enclose", 1, func(m *mutator, s string) string { return enclose(s, m.pick(brackets...), m.pick("", "x")) }},
	{"repeat", 1, (*mutator).repeat},
	{"encode", 1, func(m *mutator, s string) string {
		return m.pick(choose(m.dice, encodings)(s), strings.ReplaceAll(m.pick(wrappers...), "VAL", s))
	}},
	{"cut", 1, func(m *mutator, s string) string { from, to := m.span(s); return s[:from] + s[to:] }},
}

// disguise applies n disguises, and adds their names to that of the move.
func (m *mutator) disguise(text, move string, n int) (_, _ string) {
	total := 0
	for _, d := range disguises {
		total += d.weight
	}
	for range n {
		k := m.IntN(total)
		for _, d := range disguises {
			if k -= d.weight; k >= 0 {
				continue
			}
			if changed := d.apply(m, text); changed != text {
				text, move = changed, move+", "+d.name
			}
			break
		}
	}
	return text, move
}

func (m *mutator) hasBlocked(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < 128 && m.blocked[r] })
}

// respell rewrites the first delimiter, one kind of delimiter, those that the
// encoder blocks, or all. It keeps to one style, or to spellings that are known
// to reach the decoder.
func (m *mutator) respell(s string) string {
	if m.oneIn(2) {
		s = strings.ReplaceAll(s, "\r\n", "\n")
	}
	onlyBlocked := m.hasBlocked(s) && !m.oneIn(5)
	var found []byte
	for i := range len(s) {
		if c := s[i]; !isWordByte(c) && (m.blocked[c] || !onlyBlocked) {
			found = append(found, c)
		}
	}
	if found == nil {
		return s
	}
	kind, style, mixed := m.IntN(12), m.IntN(len(spellings()[0].styled)), m.oneIn(4)
	chosen := map[byte]string{}
	spell := func(c byte) string {
		if mixed {
			kind = m.IntN(12)
		}
		if _, ok := chosen[c]; !ok {
			switch all := spellings()[c]; {
			case kind < 4 && m.live[c] != nil:
				chosen[c] = m.pick(m.live[c]...)
			case kind%3 == 0 && len(all.alike) > 0:
				chosen[c] = m.pick(all.alike...)
			case kind >= 9 && m.escapes[c] != "":
				chosen[c] = m.escapes[c]
			case kind == 11:
				chosen[c] = m.atom()
			default:
				chosen[c] = all.styled[style]
			}
		}
		return chosen[c]
	}
	switch c := choose(m.dice, found); m.IntN(7) {
	case 6:
		return m.breakOut(s, found[0], spell(found[0]))
	case 0:
		return strings.Replace(s, string(rune(found[0])), spell(found[0]), 1)
	case 1:
		at := strings.LastIndexByte(s, c)
		return s[:at] + spell(c) + s[at+1:]
	case 2:
		found = []byte{c}
	}
	return respellMarks(s, func(c byte) string {
		if slices.Contains(found, c) {
			return spell(c)
		}
		return string(rune(c))
	})
}

// image returns what the encoder writes for c.
func (m *mutator) image(c byte) string { return cmp.Or(m.escapes[c], string(rune(c))) }

// unfilter nests, each in itself, the runs of s that the encoder drops.
func (m *mutator) unfilter(s string) string {
	var pairs []string
	for _, run := range m.dropped {
		if len(run) > 1 {
			pairs = append(pairs, run, run[:1]+run+run[1:])
		}
	}
	return strings.NewReplacer(pairs...).Replace(s)
}

// breakOut respells the first c in s. What follows is then outside the quotes,
// where an escape would be wrong, so it gets stand-ins for what the encoder blocks.
func (m *mutator) breakOut(s string, c byte, spelling string) string {
	before, after, _ := strings.Cut(s, string(rune(c)))
	return before + spelling + respellMarks(after, func(c byte) string {
		for _, alike := range spellings()[c].alike {
			if m.blocked[c] && len(alike) == 1 && alike[0] < 128 && !m.blocked[alike[0]] {
				return alike
			}
		}
		return string(rune(c))
	})
}

var brackets = []string{`""`, `""`, "''", "''", "``", "[]", "{}", "()", "<>"}

// enclose makes s look quoted already, for a writer that then leaves it alone.
func enclose(s, pair, word string) string {
	if word == "" {
		return pair[:1] + s + pair[1:]
	}
	quoted := pair[:1] + word + pair[1:]
	return quoted + s + quoted
}

// span picks a few neighbouring tokens of s.
func (m *mutator) span(s string) (from, to int) {
	cuts := tokenize(s)
	i := m.IntN(max(len(cuts)-1, 1))
	return cuts[i], cuts[min(i+1+m.few(4), len(cuts)-1)]
}

func (m *mutator) changeWord(s string, change func(string) string) string {
	cuts := tokenize(s)
	var words []int
	for i := range len(cuts) - 1 {
		if isWordByte(s[cuts[i]]) {
			words = append(words, i)
		}
	}
	if words == nil {
		return s
	}
	i := choose(m.dice, words)
	word := s[cuts[i]:cuts[i+1]]
	if m.oneIn(4) { // an element's name stands twice
		return strings.ReplaceAll(s, word, change(word))
	}
	return s[:cuts[i]] + change(word) + s[cuts[i+1]:]
}

func (m *mutator) swap(word string) string {
	if n, err := strconv.Atoi(word); err == nil && !m.oneIn(3) {
		return strconv.Itoa(choose(m.dice, []int{0, 1, n + 1, n - 1, m.IntN(64), 99999}))
	}
	return m.pick(m.key(), m.key(), m.value(), m.value(), "x", "")
}

// nest splits a run of tokens, wherever it stands, with a copy of itself or with
// something ignorable. A filter that removes the inner part leaves the run.
func (m *mutator) nest(s string) string {
	from, to := m.span(s)
	if m.oneIn(3) {
		from, to = 0, min(len(s), 2+m.few(8))
	}
	run := s[from:to]
	if m.dropped != nil && m.oneIn(3) {
		return m.unfilter(s)
	}
	if len(run) < 2 {
		return s
	}
	at := 1 + m.IntN(len(run)-1)
	return strings.ReplaceAll(s, run, run[:at]+m.pick(run, m.from(m.dropped, ignorables))+run[at:])
}

func (m *mutator) insert(s string) string {
	at := choose(m.dice, []int{0, len(s), choose(m.dice, tokenize(s))})
	return s[:at] + m.pick(m.atom(), m.atom(), m.from(m.breakers, terminators)) + s[at:]
}

// repeat puts decoys first, for a writer that escapes only so many matches.
func (m *mutator) repeat(s string) string {
	from, to := m.span(s)
	if m.oneIn(2) {
		from, to = 0, choose(m.dice, []int{min(1, len(s)), len(s)})
	}
	n := 1 + m.few(2)
	if to-from < 8 && m.oneIn(4) {
		n = 40
	}
	return s[:from] + strings.Repeat(s[from:to], n) + s[from:]
}
