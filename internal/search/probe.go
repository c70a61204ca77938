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
	images     [128]string   // what it writes for them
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

func (f *format) isBlocked(r rune) bool { return r < 128 && f.blocked[r] }

func (f *format) hasBlocked(s string) bool { return strings.ContainsFunc(s, f.isBlocked) }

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
		t.result.Unproven = fmt.Sprintf("the code refuses nearly everything: it carried %d of %d ordinary texts. "+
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
		t.probe(f, "", "", "") // empty text fails too often to be left to chance
		t.probeFrames(f)
		t.compareAuthorities(f)
		t.probePieces(f)
		t.probeLimits(f)
		t.probeEnds(f)
		f.findRelevant()
	}
}

// probeEnds sets ordinary text between each two neighbours of the source, since code that
// tests a prefix and a suffix names them together. Sampling would miss some of the pairs.
func (t *textSearch) probeEnds(f *field) {
	var inputs []Input
	for i, words := 1, t.share(f.source); i < len(words); i++ {
		inputs = append(inputs, Input{t.usable[0], with(t.plain, f.index, words[i-1]+f.plain+words[i]), "source words"})
	}
	t.ask(inputs...)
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

// probeFrames looks for characters that make the encoder change the wire around
// the text, as by adding quotes, and keeps those shapes too.
func (t *textSearch) probeFrames(f *field) {
	const maxFrames, maxShapes = 6, 8
	head, tail := marked(f.plain)
	pieces := slices.Concat(marks, []string{"\u00e9", "\xff", `'"`, "\n'\""})
	frames := []string{f.shapes[t.usable[0]][0].frame()}
	var inputs []Input
	for i, o := range t.probe(f, head, tail, pieces...) {
		if s := locate(o.Wire, head, tail); s != nil && len(frames) < maxFrames && !slices.Contains(frames, s[0].frame()) {
			frames = append(frames, s[0].frame())
			for _, a := range t.usable {
				inputs = append(inputs, Input{a, with(t.plain, f.index, head+pieces[i]+tail), "probe"})
			}
		}
	}
	for i, o := range t.ask(inputs...) {
		a := inputs[i].Index
		f.shapes[a] = atMost(maxShapes, append(f.shapes[a], atMost(2, locate(o.Wire, head, tail))...))
	}
}

// probePieces sees what the codec does with each character, and then with longer
// pieces: spellings of a delimiter, runs of the wire, and words.
func (t *textSearch) probePieces(f *field) {
	own := f.shapes[t.usable[0]]
	words := slices.Concat(t.Words, f.names, f.keys, commonNames, commonKeys, t.SourceWords)
	pieces, spelt := slices.Concat(atoms, unstableLengths, closers, terminators), map[string]byte{}
	for _, mark := range marks {
		if slices.ContainsFunc(own, func(s *shape) bool { return strings.Contains(s.frame(), mark) }) {
			f.delimiters = append(f.delimiters, mark)
			for _, piece := range slices.Concat(spellings()[mark[0]].styled, spellings()[mark[0]].alike) {
				pieces, spelt[piece] = append(pieces, piece), mark[0]
			}
		}
	}
	for i := range min(own[0].len()-1, 128) {
		pieces = append(pieces, own[0].run(i, i+2))
	}
	for i := range len(marks) * len(marks) {
		pieces = append(pieces, marks[i/len(marks)]+marks[i%len(marks)])
	}
	pieces = t.share(append(pieces, words...))
	slices.SortStableFunc(pieces, byLength)

	head, tail := marked(f.plain)
	outcomes := t.probe(f, head, tail, pieces...)
	for i, o := range outcomes {
		image := pieces[i]
		if _, rest, ok := strings.Cut(o.Wire, head); ok && strings.Contains(rest, tail) {
			image, _, _ = strings.Cut(rest, tail)
		}
		if c, ok := spelt[pieces[i]]; ok && o.upsets() {
			f.live[c] = append(f.live[c], pieces[i])
		}
		f.note(pieces[i], image, o)
	}
	t.noteRefused(f, head, tail, pieces, outcomes)
	words = t.share(words)
	t.noteRefused(f, "", "", words, t.probe(f, "", "", words...))
	f.given = slices.Concat(f.given, atMost(8, f.filtered))
}

// note learns from a piece that the encoder wrote as image.
func (f *format) note(piece, image string, o Outcome) {
	expected := respellBytes(piece, f.image)
	changed := isText(piece) && image != piece && !strings.EqualFold(image, expected)
	switch single := len(piece) == 1 && piece[0] < 128; {
	case o.upsets() || changed && !single && len(image) > len(expected)+2:
		if firstIn(piece, f.breakers) == "" && (image != piece || !strings.ContainsAny(piece, punctuationChars)) {
			addMinimal(&f.unstables, piece)
		}
		addMinimal(&f.breakers, piece)
	case single:
		f.blocked[piece[0]], f.images[piece[0]] = o.Verdict == Refused || image != piece, image
	case changed:
		addMinimal(&f.filtered, piece)
	}
	if image == "" {
		addMinimal(&f.dropped, piece)
	}
}

// upsets reports whether the text reached the decoder's syntax.
func (o Outcome) upsets() bool { return o.Verdict == Undecodable || o.Verdict == Unreadable }

// image returns what the encoder writes for c.
func (f *format) image(c byte) string {
	if f.blocked[c] {
		return f.images[c]
	}
	return char(c)
}

// noteRefused takes a piece for filtered if the encoder refused it, and yet takes
// as many letters.
func (t *textSearch) noteRefused(f *field, head, tail string, pieces []string, outcomes []Outcome) {
	var refused, others []string
	for i, piece := range pieces {
		if outcomes[i].Verdict == Refused && len(piece) > 1 && isText(piece) && !f.hasBlocked(piece) {
			refused, others = append(refused, piece), append(others, letters.padding(len(piece)))
		}
	}
	for i, o := range t.probe(f, head, tail, others...) {
		if o.Verdict == Carried {
			addMinimal(&f.filtered, refused[i])
		}
	}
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
