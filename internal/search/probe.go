package search

import (
	"fmt"
	"slices"
	"strings"
)

// probeOrdinary finds texts that the codec carries, and reports whether it
// carries enough of them for a pass to mean something.
func (t *textSearch) probeOrdinary() bool {
	const probes = 64
	ordinary := t.Ordinary
	for len(t.Ordinary) == 0 && len(ordinary) < probes {
		word := make([]byte, 3+len(ordinary)%10)
		for i := range word {
			word[i] = "abcdefghijklmnopqrstuvwxyz"[t.IntN(26)]
		}
		ordinary = append(ordinary, string(word))
	}
	inputs := make([]Input, max(probes, len(t.Authorities)))
	for i := range inputs {
		inputs[i] = Input{Index: i % len(t.Authorities), Move: "plain"}
		for k := range t.Texts {
			inputs[i].Parts = append(inputs[i].Parts, ordinary[(i*t.Texts+k)%len(ordinary)])
		}
	}
	// The best text is long enough to find in a wire, and leaves room under a limit.
	distance := func(parts []string) int { return max(6*t.Texts-size(parts), size(parts)-6*t.Texts) }
	carried, refusal := 0, ""
	for i, o := range t.ask(inputs...) {
		if o.Verdict == Carried {
			if carried++; t.plain == nil || distance(inputs[i].Parts) < distance(t.plain) {
				t.plain, t.usable = inputs[i].Parts, []int{inputs[i].Index}
			}
		} else if o.Verdict != NotRun {
			refusal = "If its text has a form of its own, give examples of ordinary text. One refusal:\n" + strings.Join(t.details(inputs[i], o), "\n")
		}
	}
	if carried*4 < len(inputs) {
		t.result.Unproven = fmt.Sprintf("the codec refuses nearly everything: it carried %d of %d ordinary texts. %s", carried, len(inputs), refusal)
	}
	return t.result.Unproven == ""
}

// probeFields learns, for each field, where it lands in each authority's wire
// and what the encoder does to it.
func (t *textSearch) probeFields() {
	inputs := make([]Input, len(t.Authorities))
	for a := range inputs {
		inputs[a] = Input{a, t.plain, "plain"}
	}
	outcomes := t.ask(inputs...)
	for a, o := range outcomes {
		t.wires = append(t.wires, o.Wire)
		if o.Verdict == Carried && !slices.Contains(t.usable, a) {
			t.usable = append(t.usable, a)
		}
	}
	for i, plain := range t.plain {
		f := &field{mutator: t.newMutator(plain), index: i, shapes: make([][]*shape, len(inputs)), values: make([][]string, len(inputs))}
		t.fields = append(t.fields, f)
		for _, a := range t.usable {
			if f.shapes[a] = locate(outcomes[a].Wire, plain, ""); f.shapes[a] == nil {
				f.shapes[a], f.opaque = []*shape{newShape(outcomes[a].Wire, plain, "")}, true
			}
		}
		t.probeCharacters(f)
		t.compareAuthorities(f)
		t.probeSpellings(f)
		t.probeLengths(f)
	}
}

// halves splits ordinary text in the middle of its longest word, where a probe
// least disturbs its form.
func halves(plain string) (head, tail string) {
	at, longest := len(plain), 0
	for _, word := range wordPattern.FindAllStringIndex(plain, -1) {
		if chars := []rune(plain[word[0]:word[1]]); len(chars) > longest {
			at, longest = word[0]+len(string(chars[:(len(chars)+1)/2])), len(chars)
		}
	}
	return plain[:at], plain[at:]
}

// probe tries each piece between head and tail.
func (t *textSearch) probe(f *field, authority int, head, tail string, pieces []string) []Outcome {
	inputs := make([]Input, len(pieces))
	for i, piece := range pieces {
		inputs[i] = Input{authority, with(t.plain, f.index, head+piece+tail), "character"}
	}
	return t.ask(inputs...)
}

// probeCharacters sees which characters the encoder refuses, drops or escapes,
// and which make it change the wire around the text, as by adding quotes.
func (t *textSearch) probeCharacters(f *field) {
	const maxForcing = 5
	head, tail := halves(f.plain)
	head, tail = head+"qz", "zq"+tail
	pieces := unique(slices.Concat(marks, controls, []string{"\u00e9", "\u200b", "\u00ad", "\xff", `'"`, "\n'\""}), maxEntries)
	first, plainWord := t.usable[0], len(tokenize(f.plain)) == 2 // else its ends may have a form to keep

	// A frame is the tokens beside the text, without the digits of a length.
	frame := func(s *shape) string {
		return strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' {
				return -1
			}
			return r
		}, s.run(max(0, s.hole-4), s.hole)+"\x00"+s.run(s.hole+1, min(s.hole+4, s.len())))
	}
	frames, forcing := []string{frame(f.shapes[first][0])}, []string{}
	for i, o := range t.probe(f, first, head, tail, pieces) {
		piece, image := pieces[i], pieces[i]
		if shapes := locate(o.Wire, head, tail); shapes != nil {
			text := shapes[0].token(shapes[0].hole)
			image = text[len(head) : len(text)-len(tail)]
			if now := frame(shapes[0]); !slices.Contains(frames, now) && len(forcing) < maxForcing {
				frames, forcing = append(frames, now), append(forcing, piece)
			}
		}
		switch {
		case o.Verdict == Undecodable && len(piece) == 1:
			f.breakers = append(f.breakers, piece)
		case image == "":
			f.dropped = append(f.dropped, piece)
		case image != piece:
			f.images = append(f.images, image)
			f.hot = append(f.hot, image[:1])
		}
		if image != piece && o.Verdict == Undecodable {
			f.rewritten = append(f.rewritten, piece)
		}
		if c := piece[0]; len(piece) == 1 && c < 128 && o.Verdict != Undecodable {
			if f.blocked[c] = o.Verdict == Refused || image != piece; image != piece {
				f.escapes[c] = image
			}
		}
	}
	for _, outcomes := range [][]Outcome{t.probe(f, first, "", f.plain, marks), t.probe(f, first, f.plain, "", marks)} {
		for i, o := range outcomes {
			f.blocked[marks[i][0]] = f.blocked[marks[i][0]] || o.Verdict == Refused && plainWord
		}
	}
	for _, a := range t.usable {
		for _, o := range t.probe(f, a, head, tail, forcing) {
			shapes := locate(o.Wire, head, tail)
			f.shapes[a] = append(f.shapes[a], shapes[:min(len(shapes), 2, max(0, 8-len(f.shapes[a])))]...)
		}
	}
	for _, s := range f.shapes[first] {
		near := s.run(max(0, s.hole-3), s.hole) + s.run(s.hole+1, min(s.hole+4, s.len()))
		for _, c := range marks {
			if strings.Contains(near, c) || strings.Contains(s.wire, c) && f.blocked[c[0]] {
				f.hot = append(f.hot, c)
			}
		}
	}
	f.hot = unique(f.hot, 16)
}

// compareAuthorities tells the values, which differ between authorities, from the
// keys, which do not.
func (t *textSearch) compareAuthorities(f *field) {
	words, count := make([][]string, len(t.Authorities)), map[string]int{}
	for _, a := range t.usable {
		words[a] = namesIn(t.Authorities[a])
		for _, s := range f.shapes[a] {
			if isText(s.wire) || len(s.wire) < 256 {
				words[a] = append(words[a], namesIn(s.before()+" "+s.after())...)
			}
		}
		words[a] = unique(words[a], 96)
		for _, word := range words[a] {
			count[word]++
		}
	}
	for i, a := range t.usable {
		printed := namesIn(t.Authorities[a])
		for _, word := range words[a] {
			switch {
			case slices.Contains(t.plain, word):
			case count[word] == len(t.usable):
				f.keys = append(f.keys, word, strings.ToLower(word))
			case slices.Contains(printed, word) || len(f.values[a]) < 4 && !f.opaque:
				f.values[a] = append(f.values[a], word)
			}
		}
		for step := 1; step < min(len(t.usable), 5); step++ {
			others := f.shapes[t.usable[(i+step)%len(t.usable)]]
			for k, s := range f.shapes[a] {
				s.markValues(others[min(k, len(others)-1)])
			}
		}
	}
	f.keys = unique(f.keys, 64)
	for _, a := range t.usable[:min(len(t.usable), 3)] {
		f.shapes[a][0].forgeries() // for random moves; too slow for every shape
	}
}

// probeSpellings looks for spellings of a blocked character that still reach the
// decoder's syntax. The sign is a wire that no longer decodes.
func (t *textSearch) probeSpellings(f *field) {
	head, tail := halves(f.plain)
	for _, mark := range marks {
		c := mark[0]
		inWire := slices.ContainsFunc(f.shapes[t.usable[0]], func(s *shape) bool { return strings.Contains(s.wire, mark) })
		if !inWire || t.left < 4*DefaultTries/16 {
			continue
		}
		all := spellings()[c].all()
		for i, o := range t.probe(f, t.usable[0], head, tail, all) {
			if o.Verdict == Undecodable {
				f.live[c] = append(f.live[c], all[i])
			}
		}
	}
}
