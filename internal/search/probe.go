package search

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A format is what a search has learned of the code under test.
type format struct {
	given  []string // the user's words
	source []string // in the order of the source, where neighbours belong together
	sizes  []string // the numbers in it that could be the size of a buffer
	keys   []string // words that the wire or the printed authority always has
	names  []string // the values of all authorities

	relevant []int // where source has a word that the format has too

	delimiters []string      // of the format, with its escape characters
	blocked    [128]bool     // characters that the encoder refuses, drops or escapes
	escapes    [128]string   // what it writes for them
	images     []string      // all of its escapes
	filtered   []string      // longer pieces that it refuses or changes
	dropped    []string      // pieces that it leaves out
	unstables  []string      // breakers that are no syntax, so that their length may be the cause
	breakers   []string      // short texts that upset the decoder, or that expand
	live       [128][]string // spellings of a character that upset the decoder
	limits     []limit
}

func (s *session) newFormat() *format {
	f := &format{given: s.Words, source: s.SourceWords, delimiters: []string{`\`}}
	for _, word := range unique(f.source, maxEntries) {
		if n, _ := strconv.Atoi(word); 16 <= n && n <= longestText {
			f.sizes = append(f.sizes, word)
		}
	}
	return f
}

// findRelevant notes the source words that name one of the format's own.
func (f *format) findRelevant() {
	own := slices.Concat(f.given, f.keys, f.names)
	for i, word := range f.source {
		if name := strings.Trim(word, punctuationChars+" \n"); len(name) > 2 && slices.Contains(own, name) {
			f.relevant = append(f.relevant, i)
		}
	}
}

func (f *format) hasBlocked(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < 128 && f.blocked[r] })
}

func (f *format) filteredIn(s string) string { return firstIn(s, f.filtered) }

// firstIn returns the first of pieces that s contains, or "".
func firstIn(s string, pieces []string) string {
	for _, piece := range pieces {
		if strings.Contains(s, piece) {
			return piece
		}
	}
	return ""
}

// addMinimal appends piece, unless the list is full or has a part of it.
func addMinimal(list *[]string, piece string) {
	if piece != "" && len(*list) < 32 && firstIn(piece, *list) == "" {
		*list = append(*list, piece)
	}
}

// probeOrdinary finds texts that the codec carries, and reports whether it
// carries enough of them for a pass to mean something.
func (t *textSearch) probeOrdinary() bool {
	const probes = 64
	ordinary, c := t.Ordinary, choices{path: t.Seed}
	for len(t.Ordinary) == 0 && len(ordinary) < probes {
		word := make([]byte, 3+len(ordinary)%10)
		for i := range word {
			word[i] = "abcdefghijklmnopqrstuvwxyz"[c.sample(26)]
		}
		ordinary = append(ordinary, string(word))
	}
	inputs := make([]Input, max(probes, len(t.authorities)))
	for i := range inputs {
		inputs[i] = Input{Index: i % len(t.authorities), Move: "plain"}
		for k := range t.Texts {
			inputs[i].Parts = append(inputs[i].Parts, ordinary[(i*t.Texts+k)%len(ordinary)])
		}
	}
	// The best text is long enough to find in a wire, and leaves room under a limit.
	distance := func(in *Input) int { return max(6*t.Texts-size(in.Parts), size(in.Parts)-6*t.Texts) }
	carried, refusal := 0, "The declared domain excludes them."
	for i, o := range t.ask(inputs...) {
		if o.Verdict == Carried {
			if carried++; t.control == nil || distance(&inputs[i]) < distance(t.control) {
				t.control = &inputs[i]
			}
		} else if o.Verdict != NotRun {
			refusal = "One refusal:\n" + strings.Join(t.details(inputs[i], o), "\n")
		}
	}
	if carried*4 < len(inputs) {
		t.result.Unproven = fmt.Sprintf("the codec refuses nearly everything: it carried %d of %d ordinary texts. "+
			"If its text has a form of its own, give examples of ordinary text. %s", carried, len(inputs), refusal)
	}
	return t.result.Unproven == ""
}

// probeFields learns, for each field, where it lands in each authority's wire
// and what the encoder does to it.
func (t *textSearch) probeFields() {
	t.plain, t.usable = t.control.Parts, []int{t.control.Index}
	inputs := make([]Input, len(t.authorities))
	for a := range inputs {
		inputs[a] = Input{a, t.plain, "plain"}
	}
	for a, o := range t.ask(inputs...) {
		t.wires = append(t.wires, o.Wire)
		if o.Verdict == Carried && !slices.Contains(t.usable, a) {
			t.usable = append(t.usable, a)
		}
	}
	for i, plain := range t.plain {
		f := &field{format: t.newFormat(), plain: plain, index: i, shapes: make([][]*shape, len(inputs))}
		t.fields = append(t.fields, f)
		for _, a := range t.usable {
			if f.shapes[a] = locate(t.wires[a], plain, ""); f.shapes[a] == nil {
				f.shapes[a], f.opaque = []*shape{newShape(t.wires[a], plain, "")}, true
			}
		}
		t.probeCharacters(f)
		t.compareAuthorities(f)
		t.probePieces(f)
		f.findRelevant()
		t.probeLimits(f)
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

// marked is like halves, with letters that make the place easy to find in a wire.
func marked(plain string) (head, tail string) {
	head, tail = halves(plain)
	return head + "qz", "zq" + tail
}

// probe tries each piece between head and tail.
func (t *textSearch) probe(f *field, head, tail string, pieces ...string) []Outcome {
	inputs := make([]Input, len(pieces))
	for i, piece := range pieces {
		inputs[i] = Input{t.usable[0], with(t.plain, f.index, head+piece+tail), "probe"}
	}
	outcomes := t.ask(inputs...)
	for i, o := range outcomes {
		t.learn(inputs[i], o)
	}
	return outcomes
}

// share returns as many of pieces as one probe of one field may try.
func (t *textSearch) share(pieces []string) []string {
	return unique(pieces, t.affordable()/(12*t.Texts))
}

// probeCharacters sees which characters the encoder refuses, drops or escapes,
// and which make it change the wire around the text, as by adding quotes.
func (t *textSearch) probeCharacters(f *field) {
	const maxFrames, maxShapes = 6, 8
	head, tail := marked(f.plain)
	others := []string{"\u00e9", "\u200b", "\u00ad", "\xff", `'"`, "\n'\""}
	pieces := unique(slices.Concat(marks, controls, others), maxEntries)
	frames, reframing := []string{f.shapes[t.usable[0]][0].frame()}, []string{}
	for i, o := range t.probe(f, head, tail, pieces...) {
		piece, image := pieces[i], pieces[i]
		if shapes := locate(o.Wire, head, tail); shapes != nil {
			text := shapes[0].token(shapes[0].hole)
			image = text[len(head) : len(text)-len(tail)]
			if frame := shapes[0].frame(); !slices.Contains(frames, frame) && len(frames) < maxFrames {
				frames, reframing = append(frames, frame), append(reframing, piece)
			}
		}
		f.noteCharacter(piece, image, o)
	}
	if len(tokenize(f.plain)) == 2 { // else its ends may have a form to keep
		for i, o := range slices.Concat(t.probe(f, "", f.plain, marks...), t.probe(f, f.plain, "", marks...)) {
			if o.Verdict == Refused {
				f.blocked[marks[i%len(marks)][0]] = true
			}
		}
	}
	var inputs []Input
	for _, piece := range reframing {
		for _, a := range t.usable {
			inputs = append(inputs, Input{a, with(t.plain, f.index, head+piece+tail), "probe"})
		}
	}
	for i, o := range t.ask(inputs...) {
		a := inputs[i].Index
		f.shapes[a] = atMost(maxShapes, append(f.shapes[a], atMost(2, locate(o.Wire, head, tail))...))
	}
	for _, s := range f.shapes[t.usable[0]] {
		for _, c := range marks {
			if strings.Contains(s.frame(), c) || strings.Contains(s.wire, c) && f.blocked[c[0]] {
				f.delimiters = append(f.delimiters, c)
			}
		}
	}
	f.delimiters = unique(f.delimiters, 16)
}

func (f *format) noteCharacter(piece, image string, o Outcome) {
	switch upsets := o.upsets(); {
	case upsets && image != piece:
		addMinimal(&f.unstables, piece)
		fallthrough
	case upsets:
		addMinimal(&f.breakers, piece)
	case len(piece) == 1 && piece[0] < 128:
		if f.blocked[piece[0]] = o.Verdict == Refused || image != piece; image != piece {
			f.escapes[piece[0]] = image
		}
	}
	if image == "" {
		f.dropped = append(f.dropped, piece)
	} else if image != piece {
		f.images, f.delimiters = append(f.images, image), append(f.delimiters, image[:1])
	}
}

// upsets reports whether the text reached the decoder's syntax.
func (o Outcome) upsets() bool { return o.Verdict == Undecodable || o.Verdict == Unreadable }

// probePieces looks for longer pieces that the codec treats as more than the sum
// of their characters: spellings of a delimiter that still reach the decoder,
// tokens that expand, runs that are filtered, and names that are reserved.
func (t *textSearch) probePieces(f *field) {
	own := f.shapes[t.usable[0]][0]
	words := slices.Concat(t.Words, f.names, f.keys, commonNames, commonKeys, t.SourceWords)
	pieces, spelt := slices.Concat(unstableLengths, atoms, closers, terminators), map[string][]byte{}
	for _, mark := range marks {
		if slices.ContainsFunc(f.shapes[t.usable[0]], func(s *shape) bool { return strings.Contains(s.wire, mark) }) {
			for _, piece := range slices.Concat(spellings()[mark[0]].styled, spellings()[mark[0]].alike) {
				pieces, spelt[piece] = append(pieces, piece), append(spelt[piece], mark[0])
			}
		}
	}
	for i := range min(own.len(), 128) {
		pieces = append(pieces, own.run(i, min(i+2, own.len())), own.run(i, min(i+3, own.len())))
	}
	for i := range len(marks) * len(marks) {
		pieces = append(pieces, marks[i/len(marks)]+marks[i%len(marks)])
	}
	pieces = t.share(append(pieces, words...))
	slices.SortStableFunc(pieces, byLength)

	head, tail := marked(f.plain)
	outcomes := t.probe(f, head, tail, pieces...)
	for i, piece := range pieces {
		o, expected := outcomes[i], respellBytes(piece, f.image)
		_, image, _ := strings.Cut(o.Wire, head)
		image, _, found := strings.Cut(image, tail)
		changed := found && isText(piece) && !strings.EqualFold(image, expected)
		for _, c := range spelt[piece] {
			if o.upsets() {
				f.live[c] = append(f.live[c], piece)
			}
		}
		switch {
		case o.upsets() || changed && len(image) > len(expected)+2:
			if firstIn(piece, f.breakers) == "" && (changed || !strings.ContainsAny(piece, punctuationChars)) {
				addMinimal(&f.unstables, piece)
			}
			addMinimal(&f.breakers, piece)
		case changed && len(piece) > 1:
			if addMinimal(&f.filtered, piece); image == "" {
				addMinimal(&f.dropped, piece)
			}
		}
	}
	t.noteRefused(f, head, tail, pieces, outcomes)
	words = t.share(words)
	t.noteRefused(f, "", "", words, t.probe(f, "", "", words...))
	f.given = slices.Concat(f.given, atMost(8, f.filtered))
}

// image returns what the encoder writes for c.
func (f *format) image(c byte) string {
	if f.escapes[c] != "" || slices.Contains(f.dropped, char(c)) {
		return f.escapes[c]
	}
	return char(c)
}

// noteRefused takes a piece for filtered if the encoder refused it, and yet takes
// another of the same form and length.
func (t *textSearch) noteRefused(f *field, head, tail string, pieces []string, outcomes []Outcome) {
	var refused, others []string
	for i, piece := range pieces {
		if outcomes[i].Verdict == Refused && len(piece) > 1 && isText(piece) && !f.hasBlocked(piece) {
			other := respellBytes(piece, nextCharacter)
			if other == piece {
				other = letters.padding(len(piece))
			}
			refused, others = append(refused, piece), append(others, other)
		}
	}
	for i, o := range t.probe(f, head, tail, others...) {
		if o.Verdict == Carried {
			addMinimal(&f.filtered, refused[i])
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
	return char(c)
}

// compareAuthorities tells the values, which differ between authorities, from the
// keys, which do not.
func (t *textSearch) compareAuthorities(f *field) {
	words, count := make([][]string, len(t.authorities)), map[string]int{}
	for _, a := range t.usable {
		words[a] = namesIn(t.authorities[a])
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
	f.values = make([][]string, len(t.authorities))
	for i, a := range t.usable {
		printed := namesIn(t.authorities[a])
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
	f.keys, f.names = unique(f.keys, 64), unique(slices.Concat(f.values...), 64)
}
