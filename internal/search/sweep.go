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
		{2, "splice", t.bothWays(listForgeries)},
		{4, "splice, respell", t.bothWays(listSpellings)},
		{10, "splice", t.bothWays(listEndings)},
		{4, "splice", t.bothWays(listJoins)},
		{15, "name", t.listNames},
		{5, "grammar", t.listGrammars},
		{10, "words", t.listWords},
		{8, "record", t.listRecords},
		{3, "pad", t.bothWays(listLengths)},
		{3, "drift", t.bothWays(listDrifts)},
	} {
		for _, f := range t.fields {
			if t.done() {
				return
			}
			var inputs []Input
			kind.list(f, func(asked int, texts ...string) {
				for _, text := range texts {
					inputs = append(inputs, Input{asked, with(t.plain, f.index, text), kind.move})
				}
			})
			t.sweep(max(1, kind.percent/int64(len(t.fields))), inputs)
		}
	}
	t.sweep(15, t.listPairs())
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

// bothWays lists forgeries between the two authorities that differ most, in both
// directions, since only one of them may be open.
func (t *textSearch) bothWays(list func(f *field, asked, other int, add addFunc)) func(*field, addFunc) {
	return func(f *field, add addFunc) {
		list(f, t.usable[0], t.opposite(f), add)
		list(f, t.opposite(f), t.usable[0], add)
	}
}

// opposite returns the authority that shares the fewest values with the first.
func (t *textSearch) opposite(f *field) int {
	distance := func(a int) (n int) {
		for _, value := range f.values[a] {
			if !slices.Contains(f.values[t.usable[0]], value) {
				n++
			}
		}
		return n
	}
	return slices.MaxFunc(t.usable[min(1, len(t.usable)-1):], func(a, b int) int { return distance(a) - distance(b) })
}

// listForgeries tries the likeliest splices as they are, and their parts, which
// shows what the encoder filters.
func listForgeries(f *field, asked, other int, add addFunc) {
	for _, s := range f.shapes[other] {
		for _, body := range s.forgeries() {
			add(asked, body, f.plain+body, f.plain+body+f.plain)
		}
		for _, part := range slices.Concat(s.joints[:min(len(s.joints), 32)], closers) {
			add(asked, f.plain+part+f.plain)
		}
	}
}

// listSpellings respells the likeliest splices and paths in every style.
func listSpellings(f *field, asked, other int, add addFunc) {
	var bodies []string
	for _, s := range f.shapes[other] {
		for _, body := range s.forgeries()[:min(len(s.forgeries()), 4)] {
			bodies = append(bodies, f.plain+body)
		}
	}
	for _, value := range unique(f.values[other], 1) {
		bodies = append(bodies, "../"+value+"/"+f.plain, "../../"+value+"/"+f.plain)
	}
	for _, body := range unique(bodies, 16) {
		respell := func(spell func(byte) string, only func(byte) bool) string {
			return respellMarks(body, func(c byte) string {
				if only(c) {
					return spell(c)
				}
				return string(rune(c))
			})
		}
		blocked, all := func(c byte) bool { return f.blocked[c] }, func(byte) bool { return true }
		add(asked, respell(f.image, blocked), f.unfilter(body))
		for style := range len(spellings()[0].styled) {
			styled := func(c byte) string { return spellings()[c].styled[style] }
			alike := func(c byte) string {
				list := spellings()[c].all()
				return list[len(list)-1-style]
			}
			add(asked, respell(styled, blocked), respell(styled, all), respell(alike, blocked))
		}
		for _, encode := range encodings {
			add(asked, encode(body))
		}
	}
}

// listEndings crosses the likeliest splices with each way to break out of quotes
// and each way to dispose of the real fields.
func listEndings(f *field, asked, other int, add addFunc) {
	for _, s := range f.shapes[other] {
		for rank, body := range s.forgeries() {
			ways := []string{body}
			if i := strings.IndexFunc(body, func(r rune) bool { return r < 128 && f.blocked[r] }); i >= 0 {
				c, mark := body[i], body[i:i+1]
				shielded := slices.DeleteFunc(slices.Clone(f.live[c]), func(s string) bool { return !strings.Contains(s, mark) })
				for _, spelling := range unique(slices.Concat(shielded, []string{`\` + mark, mark + mark}, f.live[c]), 4) {
					ways = append(ways, f.breakOut(body, c, spelling), strings.Replace(body, mark, spelling, 1))
				}
			}
			for _, way := range unique(ways, len(ways)) {
				add(asked, f.plain+way, f.plain+way+f.pick(terminators...))
				for i := 0; i < len(terminators) && rank < 3; i++ {
					add(asked, f.plain+way+terminators[i]+f.pick("", "", s.run(s.lineStart(s.hole), s.hole+1)), f.plain+way+terminators[i])
				}
			}
			for _, pair := range unique(brackets, len(brackets)) {
				add(asked, enclose(body, pair, ""), enclose(body, pair, "x"))
			}
		}
	}
}

// listJoins closes the field, and opens another like it after an operator or a
// separator that the wire does not have.
func listJoins(f *field, asked, other int, add addFunc) {
	s := f.shapes[other][0]
	for leave := s.hole + 1; leave <= min(s.hole+4, s.len()); leave++ {
		for _, from := range []int{s.hole - 1, s.hole - 2, s.hole - 3, s.hole - 4, 0} {
			for _, glue := range slices.Concat(operators, separators, f.given) {
				add(asked, f.plain+s.run(s.hole+1, leave)+glue+s.run(max(from, 0), s.hole)+f.pick(f.plain, f.from(f.values[other])))
			}
		}
	}
}

// listPairs ends one text with something open, and has another close it or go on
// as if outside its quotes.
func (t *textSearch) listPairs() (inputs []Input) {
	for _, f := range t.fields {
		for _, g := range t.fields {
			if f == g || len(inputs) > DefaultTries {
				continue
			}
			add := func(asked int, first, second string) {
				inputs = append(inputs, Input{asked, with(with(t.plain, f.index, f.plain+first), g.index, second), "pair"})
			}
			for _, asked := range []int{t.usable[0], t.opposite(f)} {
				for _, opener := range slices.Concat(terminators, []string{"[", "{", "<", "${", "{{", "<?", "<![CDATA["}) {
					for _, closer := range closers {
						add(asked, opener, closer+t.pick("", g.plain))
					}
				}
				for _, mark := range slices.Concat(marks, closers) {
					add(asked, mark, mark+g.plain)
				}
			}
			for _, opener := range unique(slices.Concat(f.breakers, f.hot, shields), 12) {
				for _, body := range g.shapes[t.opposite(g)][0].forgeries() {
					body = strings.TrimLeft(body, "\"'`")
					add(t.usable[0], opener, body)
					add(t.usable[0], opener, body+t.pick(terminators[:6]...))
				}
			}
		}
	}
	return inputs
}

// listNames respells the names that are worth passing for: other authorities',
// and any that the encoder reserves.
func (t *textSearch) listNames(f *field, add addFunc) {
	known := unique(slices.Concat(t.Words, t.rivals(f, 64), f.keys, commonNames, commonKeys, t.SourceWords), 64+int(max(t.left, 0)/256))
	var refused, scrambled []string
	for i, o := range t.probe(f, t.usable[0], "", "", known) {
		if o.Verdict == Undecodable && wordPattern.FindString(known[i]) == known[i] {
			f.rewritten = append(f.rewritten, known[i])
		} else if o.Verdict == Refused {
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
		for _, group := range variants(name) {
			if add(t.without(f, name), group...); len(group) < 100 {
				add(t.usable[0], group...)
				add(t.opposite(f), group...)
			}
		}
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
	for _, key := range unique(slices.Concat(f.keys[:min(len(f.keys), 8)], commonKeys[:4]), maxEntries) {
		for _, record := range records {
			value := t.pick(values...)
			add(t.without(f, value), f.plain+fill(record, key, value, f.plain))
		}
	}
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

// listLengths sets the likeliest splices at each edge, since random moves get few
// tries at one that is far out; and at every short distance, for an edge that
// plain text does not show.
func listLengths(f *field, asked, other int, add addFunc) {
	s := f.shapes[other][0]
	bodies := unique([]string{s.after(), s.after() + s.before() + f.plain, s.after() + s.wire}, 3)
	for _, e := range f.edges {
		cut := e.cuts(f.shapes[asked][0])[0]
		for _, body := range bodies {
			wrap := body + e.padding(e.length-len(body))
			add(asked, wrap, f.plain+wrap, e.padding(cut-len(body))+body)
		}
		add(asked, e.padding(cut)+s.wire)
	}
	tails := []string{s.after(), s.wire}
	if len(s.values) > 0 {
		tails = append(tails, s.run(s.lineStart(slices.Min(s.values)), slices.Max(s.values)+1))
	}
	for _, tail := range tails {
		for n := 0; n < 256 && len(tail) < 256; n++ {
			add(asked, strings.Repeat("a", n)+tail)
		}
	}
}

// listDrifts repeats each elastic piece just enough to push out a whole splice.
func listDrifts(f *field, asked, other int, add addFunc) {
	s := f.shapes[other][0]
	for _, body := range unique([]string{s.after(), s.after() + s.before() + f.plain, s.after() + s.wire}, 3) {
		for _, filler := range unique(slices.Concat(f.rewritten, elastics), 48) {
			for change := 1; change <= 5 && len(body) < 256; change++ {
				n := (len(body) + change - 1) / change
				add(asked, strings.Repeat(filler, n)+body+strings.Repeat(" ", n*change-len(body)))
			}
		}
	}
	// An index that is off lands on a bare value, at a distance that nothing shows.
	for _, value := range unique(f.values[other], 1) {
		for _, filler := range elastics {
			for n := 1; n <= 24; n++ {
				add(asked, strings.Repeat(filler, n)+value+f.pick("", " ")+f.pick("", "", "  "))
			}
		}
	}
}
