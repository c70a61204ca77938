package search

import (
	"slices"
	"strings"
)

// sweepFields tries the small cases in each field, so that the plainest faults do
// not depend on luck.
func (t *textSearch) sweepFields() {
	for _, kind := range []struct {
		percent int64
		move    string
		list    func(f *field, add addFunc)
	}{
		{7, "character", t.listCharacters},
		{12, "splice", t.listSplices},
		{12, "name", t.listNames},
		{5, "grammar", t.listGrammars},
		{10, "words", t.listWords},
		{6, "record", t.listRecords},
		{4, "pad", t.listEdges},
	} {
		var inputs []Input
		for _, f := range t.fields {
			if t.done() {
				return
			}
			kind.list(f, func(asked int, texts ...string) {
				for _, text := range texts {
					inputs = append(inputs, Input{asked, with(t.plain, f.index, text), kind.move})
				}
			})
		}
		t.sweep(kind.percent, inputs)
	}
}

// An addFunc takes texts for one field, with the authority to ask for.
type addFunc func(asked int, texts ...string)

// rivals returns the first few values that some authority has.
func (t *textSearch) rivals(f *field, n int) (values []string) {
	for _, a := range t.usable {
		values = append(values, f.values[a]...)
	}
	return unique(values, n)
}

// without picks an authority that does not have the value, if it can.
func (t *textSearch) without(f *field, value string) (a int) {
	for range 8 {
		if a = choose(t.dice, t.usable); !slices.Contains(f.values[a], value) {
			break
		}
	}
	return a
}

func (t *textSearch) listCharacters(f *field, add addFunc) {
	plain := f.plain
	for _, atom := range slices.Concat(atoms, f.images, OddNumbers, commonNames) {
		add(choose(t.dice, t.usable), atom, plain+atom, atom+plain, plain+atom+plain, plain+atom+atom+atom+plain)
	}
	for _, a := range marks {
		for _, b := range marks {
			add(choose(t.dice, t.usable), t.pick(plain+a+b+plain, a+b+plain, plain+a+b), a+b)
		}
	}
}

// forgeries returns the plainest splices: the fields after the text, up to each
// value or to the end, and then the lines before it.
func forgeries(s *shape) (bodies []string) {
	bodies = []string{s.after(), s.after() + s.before() + s.token(s.hole) + s.after()}
	for _, value := range s.values[:min(len(s.values), 3)] {
		if value > s.hole {
			bodies = append(bodies, s.run(s.hole+1, value+1), s.run(s.hole+1, min(value+2, s.len())))
		} else {
			bodies = append(bodies, s.after()+s.run(0, value+1), s.after()+s.before())
		}
	}
	return unique(bodies, 6)
}

// listSplices crosses the plainest splices with each way to get past the encoder
// and each way to dispose of the real fields.
func (t *textSearch) listSplices(f *field, add addFunc) {
	asked, other := t.usable[0], t.usable[len(t.usable)-1]
	for _, s := range f.shapes[other] {
		for _, body := range forgeries(s) {
			ways := []string{body}
			if i := strings.IndexFunc(body, func(r rune) bool { return r < 128 && f.blocked[r] }); i >= 0 {
				c, mark := body[i], body[i:i+1]
				for _, spelling := range spellings()[c].all() {
					add(asked, f.plain+strings.ReplaceAll(body, mark, spelling))
				}
				shielded := slices.DeleteFunc(slices.Clone(f.live[c]), func(s string) bool { return !strings.Contains(s, mark) })
				for _, spelling := range unique(slices.Concat(shielded, []string{`\` + mark}, f.live[c]), 4) {
					ways = append(ways, f.breakOut(body, c, spelling))
				}
			}
			for _, way := range ways {
				add(asked, way, f.plain+way)
				for _, terminator := range terminators {
					add(asked, f.plain+way+terminator, f.plain+way+terminator+s.run(s.lineStart(), s.hole+1))
				}
			}
			for _, pair := range unique(brackets, len(brackets)) {
				add(asked, enclose(body, pair, ""), enclose(body, pair, "x"))
			}
		}
	}
}

// listNames respells the names that are worth passing for: other authorities',
// and any that the encoder reserves.
func (t *textSearch) listNames(f *field, add addFunc) {
	known := unique(slices.Concat(t.Words, t.rivals(f, 64), f.keys, commonNames, commonKeys, t.SourceWords), 64+int(max(t.left, 0)/256))
	var refused, scrambled []string
	for i, o := range t.probe(f, t.usable[0], "", "", known) {
		if o.Verdict == Refused {
			refused, scrambled = append(refused, known[i]), append(scrambled, respellBytes(known[i], nextCharacter))
		}
	}
	var reserved []string
	for i, o := range t.probe(f, t.usable[0], "", "", scrambled) {
		if o.Verdict != Refused { // so it was the name that it refused, and not its form
			reserved = append(reserved, refused[i])
		}
	}
	f.given = slices.Concat(f.given, unique(reserved, 8))
	for _, name := range unique(slices.Concat(f.given, t.rivals(f, 2), []string{f.plain}), 10) {
		add(t.without(f, name), unique(slices.Concat(variants(name)...), maxEntries)...)
	}
}

// nextCharacter changes a letter or a digit for another of its kind.
func nextCharacter(c byte) string {
	switch {
	case c == 'z' || c == 'Z' || c == '9':
		c -= 3
	case isWordByte(c) && c != '_':
		c++
	}
	return string(rune(c))
}

func (t *textSearch) listGrammars(f *field, add addFunc) {
	for _, production := range grammars {
		for _, value := range append(t.rivals(f, 2), f.plain) {
			text := fill(production, f.key(), value, f.plain)
			add(t.without(f, value), text, f.plain+text, f.plain+" "+text)
		}
	}
}

func (t *textSearch) listWords(f *field, add addFunc) {
	values := t.rivals(f, 4)
	for _, word := range unique(slices.Concat(t.Words, t.SourceWords), maxEntries) {
		value := t.pick(values...)
		add(t.without(f, value), word+f.plain, f.plain+word, word+value, f.plain+t.pick(word, " "+word+" ", "\n"+word)+value)
	}
	for i := 1; i < len(t.SourceWords); i++ {
		a, b := t.SourceWords[i-1], t.SourceWords[i]
		add(choose(t.dice, t.usable), a+b, b+a, a+f.plain+b)
	}
}

// listRecords adds a field whose key the encoder never writes.
func (t *textSearch) listRecords(f *field, add addFunc) {
	values := t.rivals(f, 4)
	for _, key := range unique(slices.Concat(t.Words, f.keys, commonKeys, t.SourceWords), maxEntries) {
		for _, value := range []string{t.pick(values...), "true", "1"} {
			asked := t.without(f, value)
			s := choose(t.dice, f.shapes[asked])
			if !wordPattern.MatchString(key) {
				add(asked, f.plain+f.glue(s)+key+value)
				continue
			}
			add(asked, f.plain+t.pick(f.glue(s)+key, f.record(s, key, value), f.record(s, key, value)))
			for i := 0; i < len(records) && slices.Contains(t.Words, key); i++ {
				add(asked, f.plain+fill(records[i], key, value, f.plain), f.plain+f.record(s, key, value))
			}
		}
	}
}

// listEdges sets the plainest splices at each edge. Random moves get few tries at
// an edge that is far out.
func (t *textSearch) listEdges(f *field, add addFunc) {
	asked, other := t.usable[0], t.usable[len(t.usable)-1]
	for _, e := range f.edges {
		for _, body := range forgeries(f.shapes[other][0]) {
			cut, wrap := e.cuts(f.shapes[asked][0])[0], body+e.padding(e.length-len(body))
			add(asked, wrap, f.plain+wrap, e.padding(cut-len(body))+body)
		}
		add(asked, e.padding(e.cuts(f.shapes[asked][0])[0])+f.shapes[other][0].wire)
	}
}
