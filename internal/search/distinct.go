package search

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Distinct is the property that no two lists of fields give the same bytes. Its
// runner joins the fields, and gives Carried with the wire, or Refused.
type Distinct struct {
	Fields []string                 // an ordinary list; every list has its length
	Equal  func(a, b []string) bool // lists that are meant to be the same; may be nil
}

// Pairs extends run to inputs with two lists, which fail if their wires are the same.
func (p Distinct) Pairs(run Runner) Runner {
	n := len(p.Fields)
	return func(ctx context.Context, inputs []Input) (outcomes []Outcome, err error) {
		lists := make([]Input, 0, len(inputs))
		for _, in := range inputs {
			for list := range slices.Chunk(in.Parts, n) {
				lists = append(lists, Input{Parts: list})
			}
		}
		joined, err := run(ctx, lists)
		for _, in := range inputs {
			if len(joined) == 0 {
				break
			}
			o := joined[0]
			if joined = joined[1:]; len(in.Parts) > n && len(joined) > 0 {
				switch second := joined[0]; {
				case second.Verdict == Crashed:
					o = second
				case o.Verdict == Carried && second.Verdict == Carried && o.Wire == second.Wire && !p.same(in.Parts[:n], in.Parts[n:]):
					o.Verdict = Violated
				}
				joined = joined[1:]
			}
			outcomes = append(outcomes, o)
		}
		return outcomes, err
	}
}

func (p Distinct) same(a, b []string) bool {
	return slices.Equal(a, b) || p.Equal != nil && p.Equal(a, b)
}

// Search looks for two lists with the same wire. It remembers every wire, so any
// two of its inputs can collide, and the wire may be a hash.
func (p Distinct) Search(ctx context.Context, o Options, run Runner) (Result, error) {
	return conduct(ctx, o, p.Pairs(run), func(s *session) {
		d := &distinctSearch{session: s, Distinct: p, m: s.newMutator("x"), lists: map[uint64][]string{}}
		plain := Input{Parts: p.Fields, Move: "plain"}
		switch twice := s.ask(plain, plain); {
		case twice[0].Verdict != Carried:
			s.result.Unproven = "the ordinary fields were not joined: " + quote(twice[0].Message)
			return
		case twice[0].Wire != twice[1].Wire:
			s.result.Unproven = "the same fields gave different bytes twice. Fix any time or nonce that goes in."
			return
		default:
			d.study(twice[0].Wire)
		}
		s.learn = d.learn
		s.add(plain)
		d.sweepFields()
		several := int64(min(len(p.Fields)-1, 1))
		s.explore(move{30 * several, d.shift}, move{20 * several, d.enumerate}, move{15, d.reread}, move{25, d.alias}, move{10, d.pad})
		if len(d.lists) < 2 {
			s.result.Unproven = "every list but the ordinary one was refused"
		}
	})
}

type distinctSearch struct {
	*session
	Distinct
	m      *mutator
	lists  map[uint64][]string // by the hash of their wire
	shapes [][]*shape          // of the ordinary wire, by field
	gaps   []string            // what stands between two fields
	recent pool                // lists, each followed by its wire
}

// study reads the ordinary wire, if it is not opaque.
func (d *distinctSearch) study(wire string) {
	d.m.names, d.m.keys = d.Fields, namesIn(wire)
	for _, field := range d.Fields {
		shapes := locate(wire, field, "")
		d.shapes = append(d.shapes, shapes)
		for _, s := range shapes {
			for _, next := range d.Fields {
				if gap, _, ok := strings.Cut(s.after(), next); ok && next != "" {
					d.gaps = append(d.gaps, gap)
				}
			}
			for _, joint := range s.joints {
				d.m.hot = append(d.m.hot, strings.Split(joint, "")...)
			}
		}
	}
	if d.gaps == nil && len(d.m.hot) == 1 {
		d.m.keys, d.m.hot = nil, append(d.m.hot, separators...)
	}
	d.m.hot = unique(d.m.hot, 24)
}

func (d *distinctSearch) learn(in Input, o Outcome) {
	if o.Verdict != Carried {
		return
	}
	key := maphash.String(d.hashSeed, o.Wire)
	if earlier, ok := d.lists[key]; ok {
		if !d.same(earlier, in.Parts) {
			d.ask(Input{Parts: slices.Concat(earlier, in.Parts), Move: in.Move})
		}
		return
	}
	if len(d.lists) == maxEntries {
		clear(d.lists)
	}
	d.lists[key] = in.Parts
	d.recent.keep(d.dice, Input{Parts: append(slices.Clip(in.Parts), o.Wire)})
}

// list returns the ordinary fields with two of them replaced.
func (d *distinctSearch) list(move string, i int, a string, j int, b string) Input {
	return Input{Parts: with(with(d.Fields, j, b), i, a), Move: move}
}

// shifted returns lists that collide if gap is what stands between fields i and j.
func (d *distinctSearch) shifted(i, j int, gap, middle string) []Input {
	a, b := d.Fields[i], d.Fields[j]
	return []Input{
		d.list("shift", i, a+gap+middle, j, b), d.list("shift", i, a, j, middle+gap+b),
		d.list("shift", i, a+gap+b, j, ""), d.list("shift", i, "", j, a+gap+b), // an empty field may be left out
	}
}

func (d *distinctSearch) sweepFields() {
	var moved, aliases []Input
	for i, a := range d.Fields {
		for j, b := range d.Fields {
			if i == j || max(i-j, j-i) > 4 {
				continue
			}
			for _, v := range [][2]string{{b, a}, {a, a}, {b, b}, {a, ""}, {"", a}, {b, ""}, {"", b}} {
				moved = append(moved, d.list("swap", i, v[0], j, v[1]))
			}
			for k := range min(len(a+b), 64) + 1 {
				moved = append(moved, d.list("shift", i, (a + b)[:k], j, (a + b)[k:]))
			}
			gaps := slices.Concat([]string{""}, d.gaps, separators)
			if j == i+1 {
				gaps = slices.Concat(gaps, atoms, d.Words)
				for _, word := range d.SourceWords {
					moved = append(moved, d.shifted(i, j, word, "x")[:2]...)
				}
				// A length of one or two bytes wraps round.
				n := len(b)
				for _, gap := range unique(slices.Concat(d.gaps, []string{string([]byte{byte(n)}), string([]byte{0, byte(n)}), string([]byte{byte(n), 0})}), 8) { //nolint:gosec // it wraps
					moved = append(moved, d.shifted(i, j, gap, padding("a", 1<<8-len(gap)))[:2]...)
					if len(gap) > 1 && i < 2 {
						moved = append(moved, d.shifted(i, j, gap, padding("a", 1<<16-len(gap)))[:2]...)
					}
				}
			}
			for _, gap := range gaps {
				for _, middle := range []string{"x", "0", ""} {
					moved = append(moved, d.shifted(i, j, gap, middle)...)
				}
			}
		}
		texts := slices.Concat(slices.Concat(variants(a)...), atoms, commonNames, OddNumbers, d.Words)
		head, tail := halves(a)
		for _, piece := range slices.Concat(atoms, []string{"", "  ", "ss", "fi", "\ufb01", "k", "Aa", "BB", "ab", "ba", "/./", "/x/../"}) {
			texts = append(texts, head+piece+tail)
		}
		for _, mark := range marks {
			for _, piece := range spellings()[mark[0]].all() {
				texts = append(texts, head+piece+tail)
			}
		}
		for _, text := range texts {
			aliases = append(aliases, Input{Parts: with(d.Fields, i, text), Move: "alias"})
		}
	}
	d.sweep(20, moved)
	d.sweep(25, aliases)
}

// two picks two fields, most often neighbours.
func (d *distinctSearch) two() (i, j int) {
	n := len(d.Fields)
	if i = d.IntN(n - 1); d.oneIn(4) {
		i = d.IntN(n)
		return i, (i + 1 + d.IntN(n-1)) % n
	}
	return i, i + 1
}

// gap returns what stands before field j, or guesses it if the wire does not show.
func (d *distinctSearch) gap(j int) string {
	if d.gaps != nil && !d.oneIn(3) {
		return d.pick(d.gaps...)
	}
	m, n := d.m, len(d.Fields[j])
	separator, quote := m.pick(m.pick(separators...), m.pick(separators...), m.atom()), m.pick("", "", "", `"`, "'")
	switch d.IntN(8) {
	case 0:
		return m.pick("", separator) + m.pick(string(rune(n%128)), "\x00"+string(rune(n%128)), string(rune(n%128))+"\x00", strconv.Itoa(n), strconv.Itoa(n)+":")
	case 1, 2:
		return quote + separator + m.key() + m.pick("=", "=", ":", ": ", " ") + quote
	case 3:
		return m.pick(separator+separator, " "+separator+" ", m.phrase(), m.soup())
	}
	return quote + separator + quote
}

// shift moves the boundary between two fields.
func (d *distinctSearch) shift() []Input {
	i, j := d.two()
	gap := d.gap(j)
	middle := d.pick("x", "0", "", d.Fields[i], d.Fields[j])
	switch d.IntN(12) {
	case 0: // a length wraps round
		middle = padding("a", 1<<8-len(gap))
	case 1: // a length's digits run into the field: "1" "0…" is also "10" "…"
		separator := d.pick("", "", d.pick(separators...))
		b := d.Fields[j]
		rest := padding("a", 8-len(separator)) + separator + strconv.Itoa(len(b)) + b
		return []Input{d.list("shift", i, "0", j, rest), d.list("shift", i, separator+strconv.Itoa(len(rest))+padding("a", 8-len(separator)), j, b)}
	case 2, 3, 4:
		gap, _ = d.m.disguise(gap, "", 1)
	}
	return d.shifted(i, j, gap, middle)
}

// enumerate ends one field and starts the next with every short string of a
// delimiter and an escape.
func (d *distinctSearch) enumerate() (inputs []Input) {
	i, j := d.two()
	x := d.pick(d.gap(j), d.pick(d.m.hot...))
	y := d.pick(`\`, `\`, `"`, "%", "x", d.pick(d.m.hot...), d.m.atom())
	short := []string{"", x, y, x + x, x + y, y + x, y + y}
	if d.oneIn(8) {
		short = append(short, x+x+y, x+y+x, y+x+x, x+y+y, y+x+y, y+y+x)
	}
	a, b := d.Fields[i], d.Fields[j]
	if d.oneIn(4) {
		a, b = "", ""
	}
	for _, end := range short {
		for _, start := range short {
			inputs = append(inputs, d.list("enumerate", i, a+end, j, start+b))
		}
	}
	return inputs
}

// reread offers the parts of a wire as fields. It finds an escape that is not
// itself escaped, and a long field that is replaced by its digest.
func (d *distinctSearch) reread() []Input {
	n, i := len(d.Fields), d.IntN(len(d.Fields))
	in := choose(d.dice, d.recent)
	if in.Parts == nil {
		return d.alias()
	}
	fields, wire := in.Parts[:n], in.Parts[n]
	text := wire
	if s := choose(d.dice, d.shapes[i]); s != nil && !d.oneIn(4) {
		text = text[commonPrefix(text, s.before()):]
		text = text[:len(text)-commonPrefix(reverse(text), reverse(s.after()))]
	}
	if cuts := tokenize(text); d.oneIn(3) {
		text = text[cuts[d.few(len(cuts)-1)]:]
		cuts = tokenize(text)
		text = text[:cuts[len(cuts)-1-d.few(len(cuts)-1)]]
	}
	fields = with(fields, i, text)
	if j := d.IntN(n); j != i && d.oneIn(2) {
		cuts := tokenize(wire)
		fields[j] = d.pick("", d.Fields[j], wire[choose(d.dice, cuts):])
	}
	return []Input{{Parts: fields, Move: "reread"}}
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// alias makes a field, and other spellings of it.
func (d *distinctSearch) alias() []Input {
	m, i := d.m, d.IntN(len(d.Fields))
	text := d.Fields[i]
	switch d.IntN(6) {
	case 0:
		text = m.soup()
	case 1:
		text += m.soup()
	case 2:
		text = m.pick(m.fill(m.pick(grammars...)), m.phrase(), text+m.atom()+m.value())
	}
	other, move := m.disguise(text, "alias", 1+d.few(1))
	return []Input{{Parts: with(d.Fields, i, text), Move: "alias"}, {Parts: with(d.Fields, i, other), Move: move}}
}

// pad makes long fields that differ in one place: the start, the middle or the end.
func (d *distinctSearch) pad() (inputs []Input) {
	i, n := d.IntN(len(d.Fields)), choose(d.dice, commonLimits)
	if d.oneIn(100) {
		n = longestText
	}
	fill := padding(d.pick("a", "a", "0", " ", "\n", "a\n", "\u00e9"), n)
	lead, trail := d.Fields[i]+d.pick(fill, fill, ""), d.pick("", fill)
	for _, c := range []string{"1", "2"} {
		inputs = append(inputs, Input{Parts: with(d.Fields, i, lead+c+trail), Move: "pad"})
	}
	return inputs
}

// Pass implements [Property].
func (Distinct) Pass(r Result) string {
	return fmt.Sprintf("no two of %d lists gave the same bytes: %d joined, %d refused", r.Tried, r.Carried, r.Refused)
}

// Describe implements [Property].
func (p Distinct) Describe(f *Finding) string {
	r := rows{"two lists of fields gave the same bytes"}
	for list := range slices.Chunk(f.Parts, len(p.Fields)) {
		r.add("fields", quoteAll(list))
	}
	if f.Verdict == Crashed {
		r[0] = "a list of fields caused a " + f.crash()
	} else {
		r.add("wire", quote(f.Wire))
	}
	if !utf8.ValidString(strings.Join(f.Parts, " ")) {
		r.add("note", "a field is not UTF-8. If no real one can be so, refuse it before joining.")
	}
	return r.finish(f)
}
