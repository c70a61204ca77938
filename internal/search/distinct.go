package search

import (
	"cmp"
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
			own := atMost(len(in.Parts)/n, joined)
			interrupted := slices.IndexFunc(own, Outcome.interrupts)
			if interrupted < 0 && len(own)*n < len(in.Parts) {
				break
			}
			o := own[max(interrupted, 0)]
			if len(own) == 2 && o.Verdict == Carried && own[1].Verdict == Carried && o.Wire == own[1].Wire &&
				!p.same(in.Parts[:n], in.Parts[n:]) {
				o.Verdict = Violated
			}
			outcomes, joined = append(outcomes, o), joined[len(own):]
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
	return conduct(ctx, o, p.Pairs(run), func(Finding) kind { return collision }, func(s *session) {
		if s.ordinary = special(p.Fields); s.replay() {
			return
		}
		d := &distinctSearch{session: s, Distinct: p, format: s.newFormat(), lists: map[uint64][]string{}}
		s.control = &Input{Parts: p.Fields, Move: "plain"}
		switch twice := s.ask(*s.control, *s.control); {
		case twice[0].Verdict != Carried:
			s.result.Unproven = "the ordinary fields were not joined: " + quote(twice[0].Message)
			return
		case twice[0].Wire != twice[1].Wire:
			s.result.Unproven = "the same fields gave different bytes twice. Fix any time or nonce that goes in."
			return
		default:
			d.study(twice[0].Wire)
			d.learn(*s.control, twice[0])
		}
		if s.explore(d.generate, d.learn); len(d.lists) < 2 {
			s.result.Unproven = "every list but the ordinary one was refused"
		}
	})
}

type distinctSearch struct {
	*session
	Distinct
	format *format
	lists  map[uint64][]string // by the hash of their wire
	shapes []*shape            // of the ordinary wire, by field
	gaps   []string            // what stands between two fields
	recent [][]string          // some lists, each followed by its wire
}

// study reads the ordinary wire, if it is not opaque.
func (d *distinctSearch) study(wire string) {
	f := d.format
	for _, field := range d.Fields {
		shapes := locate(wire, field, "")
		d.shapes = append(d.shapes, append(shapes, newShape("", field, ""))[0])
		for _, s := range shapes {
			for _, next := range d.Fields {
				if gap, _, ok := strings.Cut(s.after(), next); ok && next != "" {
					d.gaps = append(d.gaps, gap)
				}
			}
			f.keys = namesIn(s.wire)
			f.delimiters = append(f.delimiters, strings.Split(strings.Join(s.joints, ""), "")...)
		}
	}
	if len(f.delimiters) == 1 {
		f.delimiters = append(f.delimiters, separators...)
	}
	f.delimiters = unique(f.delimiters, 24)
	f.findRelevant()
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
	if d.lists[key] = in.Parts; len(o.Wire) <= 2048 {
		d.recent = append(d.recent[len(d.recent)/1024:], append(slices.Clip(in.Parts), o.Wire))
	}
}

// generate makes lists that are likely to collide with each other, or with an earlier one.
func (d *distinctSearch) generate(g *generator) (inputs []Input) {
	n := len(d.Fields)
	i := g.below(n)
	g.target = target{d.format, d.Fields[i], d.shapes[i], d.shapes[i], d.Fields[i : i+1], d.Fields}
	j := (i + 1) % n // most often a neighbour
	if n > 2 && (j == 0 || g.sample(4) == 0) {
		j = (i + 1 + g.sample(n-1)) % n
	}
	var lists [][]string
	switch several := min(n-1, 1); g.weighted(11, 3, 14*several) {
	case 0:
		lists = d.respelt(g, i)
	case 1:
		g.applied, lists = append(g.applied, "output as input"), d.reread(g, i, j)
	case 2:
		g.applied = append(g.applied, "shift boundary")
		lists = d.shifted(g, min(i, j), max(i, j))
	}
	for _, list := range lists {
		inputs = append(inputs, g.input(0, list...))
	}
	return inputs
}

// respelt makes a field, and another form of it.
func (d *distinctSearch) respelt(g *generator, i int) [][]string {
	text := g.plain
	switch head, tail := halves(text); g.weighted(4, 6, 4, 2, 1) {
	case 1:
		text = head + g.prefer(marks, atoms, foldings, climbs) + tail
	case 2:
		text = g.text()
	case 3: // what may stand for no value, or for another
		text = g.prefer(g.source, g.given, commonNames, OddNumbers)
	case 4: // long ones that differ in one place
		fill := padding(g.pick("a", "0", " ", "\n", "\u00e9"), 8<<g.few(11))
		head, tail = text+g.pick(fill, fill, ""), g.pick("", fill)
		return [][]string{with(d.Fields, i, head+"1"+tail), with(d.Fields, i, head+"2"+tail)}
	}
	if g.oneIn(3) {
		return [][]string{with(d.Fields, i, text), with(d.Fields, i, g.apply("alias", (*generator).alias, text))}
	}
	return [][]string{with(d.Fields, i, text), with(d.Fields, i, g.rewrite(text, 1+g.few(1)))}
}

// reread offers the parts of a wire as fields. It finds an escape that is not
// itself escaped, and a long field that is replaced by its digest.
func (d *distinctSearch) reread(g *generator, i, j int) [][]string {
	n, recent := len(d.Fields), d.recent
	if recent == nil {
		return d.respelt(g, i)
	}
	earlier := recent[g.sample(len(recent))]
	fields, wire := earlier[:n], earlier[n]
	text := wire
	if !g.oneIn(4) {
		text = text[commonPrefix(text, g.own.before()):]
		text = text[:len(text)-commonSuffix(text, g.own.after())]
	}
	if cuts := tokenize(text); g.oneIn(3) {
		from := g.few(len(cuts) - 1)
		text = text[cuts[from]:cuts[len(cuts)-1-g.few(len(cuts)-1-from)]]
	}
	if fields = with(fields, i, text); j != i && g.oneIn(2) {
		fields[j] = g.pick("", d.Fields[j], wire[choose(&g.choices, tokenize(wire)):])
	}
	return [][]string{fields}
}

// gap returns what stands before field j, or guesses it if the wire does not show.
func (d *distinctSearch) gap(g *generator, j int) string {
	if d.gaps != nil && g.oneIn(2) {
		return g.pick(d.gaps...)
	}
	quote, n := g.maybe(3, `"`, "'"), len(d.Fields[j])
	switch g.weighted(3, 2, 1, 2, 6) {
	case 0:
		separator := g.prefer(separators, atoms)
		return quote + cmp.Or(g.maybe(4, separator+separator, " "+separator+" "), separator) + quote
	case 1:
		return g.prefer(g.given, g.source, atoms)
	case 2: // a length
		return g.maybe(2, separators...) + g.pick(append(binaryLengths(n), strconv.Itoa(n), strconv.Itoa(n)+":")...)
	case 3: // a key
		return quote + g.pick(separators...) + g.key() + g.pick("=", "=", ":", ": ", " ") + quote
	}
	// What code writes around a value stands together in the source, and may have a key in it.
	words := g.nearby()
	at := g.below(len(words) + 1)
	words = slices.Concat(words[at:], words[:at])
	return strings.Join(slices.Insert(words, g.below(len(words)+1), g.pick("", g.key(), g.key())), "")
}

// binaryLengths writes a small n in one byte, and in two of either order.
func binaryLengths(n int) []string {
	low := char(byte(n % 128)) //nolint:gosec // less than 128
	return []string{low, "\x00" + low, low + "\x00"}
}

// shifted moves the boundary between two fields.
func (d *distinctSearch) shifted(g *generator, i, j int) [][]string {
	a, b := d.Fields[i], d.Fields[j]
	list := func(a, b string) []string { return with(with(d.Fields, j, b), i, a) }
	way := g.weighted(20, 3, 2, 1, 1, 6)
	gap, middle := d.gap(g, j), "x"
	switch way {
	case 1:
		gap, middle = g.rewrite(gap, g.below(2)), g.pick("x", "0", "", a, b)
	case 2: // a length of one or two bytes wraps round
		gap = g.prefer(binaryLengths(len(b)), []string{gap})
		if middle = letters.padding(1<<8 - len(gap)); !g.short && g.oneIn(4) {
			middle = letters.padding(1<<16 - len(gap))
		}
	case 3: // a length's digits run into the field: "1" "0…" is also "10" "…"
		separator := g.maybe(3, separators...)
		fill := letters.padding(8 - len(separator))
		rest := fill + separator + strconv.Itoa(len(b)) + b
		return [][]string{list("0", rest), list(separator+strconv.Itoa(len(rest))+fill, b)}
	case 4: // the order is lost, nothing parts the two, or an empty field is left out
		at := g.below(len(a+b) + 1)
		return [][]string{
			list(b, a), list(a, a), list((a + b)[:at], (a + b)[at:]), list(a, ""), list("", a),
			list(a+gap+b, ""), list("", a+gap+b),
		}
	case 5: // the delimiter is escaped, but its escape or a part of it is not
		x, y := g.pick(gap, g.pick(g.delimiters...)), g.pick(`\`, `\`, g.pick(g.delimiters...), g.atom())
		return [][]string{list(a+y, b), list(a, y+b), list(a+y, x+b), list(a+x+y, b), list(a+x, b), list(a+y, y+x+b)}
	}
	return [][]string{list(a+gap+middle, b), list(a, middle+gap+b)}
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
	switch {
	case f.interrupts():
		r[0] = "a list of fields caused a " + f.crash()
	case len(f.Wire) >= 8 && looksRandom(f.Wire):
		r.add("wire", fmt.Sprintf("%x (hex)", f.Wire))
	default:
		r.add("wire", quote(f.Wire))
	}
	if !utf8.ValidString(strings.Join(f.Parts, " ")) {
		r.add("note", "a field is not UTF-8. If no real one can be so, declare that, or refuse it before joining.")
	}
	return r.finish(f)
}

// looksRandom tells a hash or a MAC from fields with a few bytes of framing.
func looksRandom(s string) bool { return len(s)-len(strings.ToValidUTF8(s, "")) > len(s)/8 }
