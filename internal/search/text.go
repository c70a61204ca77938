package search

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Text is the property that no free text changes the authority that is decoded.
// Its runner encodes the authority at Input.Index with the texts, and decodes.
type Text struct {
	Authorities []string // as they print; no two the same
	Texts       int
	Ordinary    []string // text that the codec should carry; by default lower-case words
	Widens      bool     // the runner sets Outcome.Widened
}

// Search looks for texts that alter authority.
func (p Text) Search(ctx context.Context, o Options, run Runner) (Result, error) {
	return conduct(ctx, o, run, func(s *session) {
		s.wantWidened = p.Widens
		s.left *= int64(p.Texts+1) / 2 // else probes would use up the budget of many texts
		t := &textSearch{session: s, Text: p}
		if !t.probeOrdinary() {
			return
		}
		t.probeFields()
		s.learn = t.learn
		t.sweepFields()
		t.explore(
			move{36, t.compose("splice", (*field).forge)},
			move{7, t.compose("name", (*field).name)},
			move{4, t.compose("form", (*field).form)},
			move{5, t.compose("path", (*field).path)},
			move{8, t.compose("grammar", (*field).grammar)},
			move{6, t.compose("record", func(f *field) string { return f.place(f.record(f.other, f.key(), f.setting())) })},
			move{4, t.compose("words", func(f *field) string { return f.place(f.phrase()) })},
			move{6, t.compose("soup", func(f *field) string { return f.place(f.soup()) })},
			move{16, t.compose("pad", (*field).pad)},
			move{8, t.compose("drift", (*field).drift)},
			move{14, t.mutate},
			move{int64(min(p.Texts-1, 1)) * 30, t.pair},
		)
		if !t.textMatters && len(t.seen) > 0 {
			s.result.Warning = "No text changed the wire or was refused. Check that the encoder uses it."
		}
		if len(p.Authorities) < 2 && len(o.Words) == 0 {
			s.result.Unproven = "the authority never varies and there are no words, so the search has nothing to forge. " +
				"Give several authorities, or the words that would change this one."
		}
	})
}

type textSearch struct {
	*session
	Text
	plain  []string // texts that are carried
	usable []int    // the authorities that carry them
	fields []*field

	wires       []string // of plain text, by authority
	textMatters bool     // some text gave another wire, or none

	filtered pool // refused or changed by the encoder, though it blocks none of their characters
	broken   pool // upset the decoder
	repaired pool // have what upsets the decoder, and yet were read
}

// A field is one of the free texts.
type field struct {
	*mutator
	index  int
	shapes [][]*shape // by authority
	values [][]string // by authority
	mine   []string   // the values of the authority that is asked for
	edges  []edge
	opaque bool // the text does not show in the wire

	// For the input that is being made: a shape of the authority that is asked
	// for, and one of the authority to forge.
	own, other *shape
}

// aim picks a field and two authorities for the next input, and returns the one
// to ask for.
func (t *textSearch) aim() (f *field, asked int) {
	f, asked = choose(t.dice, t.fields), choose(t.dice, t.usable)
	other := choose(t.dice, t.usable)
	for i := 0; i < 3 && other == asked; i++ {
		other = choose(t.dice, t.usable)
	}
	for _, f := range t.fields {
		f.own, f.other = f.shapes[asked][0], choose(t.dice, f.shapes[other])
		f.mine, f.names = f.values[asked], f.values[other]
	}
	return f, asked
}

// compose makes a move of a way to write one field.
func (t *textSearch) compose(name string, write func(*field) string) func() []Input {
	return func() []Input {
		f, asked := t.aim()
		text, move := write(f), name
		if name != "pad" && name != "drift" { // they count on their exact length
			text, move = f.dress(text, name)
		}
		return []Input{{asked, with(t.plain, f.index, text), move}}
	}
}

// dress disguises most texts that the encoder would block, and some others.
func (f *field) dress(text, move string) (_, _ string) {
	n := f.few(2)
	if f.hasBlocked(text) && f.oneIn(2) {
		text, move = f.respell(text), move+", respell"
		n = f.few(1)
	}
	return f.disguise(text, move, n)
}

// place puts s alone, or in or beside ordinary text, which may have a form that
// the encoder checks.
func (f *field) place(s string) string {
	switch cuts := tokenize(f.plain); f.IntN(10) {
	case 0, 1, 2:
		return s
	case 3:
		return s + f.plain
	case 4, 5:
		return f.plain + s + f.plain
	case 6, 7:
		from, to := choose(f.dice, cuts), choose(f.dice, cuts)
		return f.plain[:max(from, min(1, len(f.plain)))] + s + f.plain[to:]
	}
	return f.plain + s
}

func (f *field) forge() string {
	if f.oneIn(10) {
		return f.value() + f.splice(f.other)
	}
	return f.place(f.splice(f.other))
}

// name passes the text off as a name that the decoder knows, or as a list of them.
func (f *field) name() string {
	switch name := f.pick(f.value(), f.value(), f.key()); f.IntN(7) {
	case 6: // it starts or ends like the name that is allowed
		glue, mine := f.pick("", f.glue(f.other), f.pick(marks...)), f.pick(f.mine...)
		return f.pick(mine+glue+name, name+glue+mine, f.place(mine+glue+name))
	case 0:
		return f.place(name)
	case 1:
		glue := f.glue(f.other)
		return f.place(glue + strings.Join(f.names[:f.IntN(len(f.names)+1)], glue) + f.pick("", glue))
	case 2:
		return f.place(f.glue(f.other) + name + f.pick("", f.glue(f.other), f.glue(f.other)+f.value()))
	case 3:
		return f.place(f.pick("", f.glue(f.other)) + f.variant(name))
	default:
		return f.variant(name)
	}
}

// form keeps the punctuation of ordinary text, and puts a key and a value, or a
// splice, in the place of its words.
func (f *field) form() string {
	words := wordPattern.FindAllStringIndex(f.plain, 16)
	if len(words) < 2 {
		return f.forge()
	}
	i, value := f.IntN(len(words)), f.value()
	text := f.plain[:words[i][0]] + f.pick(value, value, f.variant(value), f.splice(f.other)) + f.plain[words[i][1]:]
	if key := f.key(); i > 0 && f.oneIn(2) {
		text = text[:words[i-1][0]] + f.pick(key, f.variant(key)) + text[words[i-1][1]:]
	}
	return text
}

// path climbs out of a directory, and goes down into another.
func (f *field) path() string {
	slash := f.pick("/", "/", "/", "/", `\`, "//")
	up := f.pick("..", "..", "..", "..", "..", "..;", ".. ", "...", "....", "."+f.from(f.dropped, ignorables)+".", "%2e%2e", ".%2e", "") + slash
	down := f.value()
	switch s := f.other; f.IntN(6) {
	case 0: // a sibling whose name starts with that of the text's own directory
		if word := choose(f.dice, f.own.values); f.own.values != nil {
			down = f.own.token(word) + f.pick("x", "-x", "2", "-"+down)
		}
	case 1, 2:
		down = strings.Trim(s.run(max(0, s.hole-f.IntN(12)), s.hole), "/")
	case 3:
		down += slash + f.value()
	}
	return f.pick("", "", "", slash, "."+slash, "x"+slash, f.plain+slash) + strings.Repeat(up, 1+f.few(4)) +
		down + f.pick(slash+f.plain, slash+f.plain, slash+f.plain, "", slash, f.other.after()+f.pick(terminators...))
}

func (f *field) grammar() string {
	s := f.other
	text := f.fill(f.pick(f.pick(grammars...), f.pick(grammars...), f.pick(records...)))
	switch f.IntN(6) {
	case 0:
		text = s.run(s.hole+1, min(s.hole+2+f.few(2), s.len())) + text
	case 1:
		text = f.glue(s) + text
	case 2:
		text = f.from(f.breakers, closers) + text
	}
	switch f.IntN(6) {
	case 0:
		text += f.pick(terminators...)
	case 1:
		text += f.glue(s) + f.reopen(s, max(0, s.hole-f.few(6)))
	}
	return f.place(text)
}

// pair makes two fields work together: one opens something that the other closes.
func (t *textSearch) pair() []Input {
	f, asked := t.aim()
	g := t.fields[(f.index+1+t.IntN(len(t.fields)-1))%len(t.fields)]
	first, second, move := "", "", "pair"
	switch t.IntN(8) {
	case 0, 1, 2: // the first swallows its own closing delimiter
		first = f.pick("", f.plain) + f.pick(f.from(f.breakers, f.hot), f.pick(shields...), f.pick(terminators...), f.atom(), f.splice(f.other))
		second, move = g.dress(g.pick("", "", g.pick(closers...))+g.splice(choose(t.dice, []*shape{f.other, g.other})), move)
	case 3: // each half is harmless alone
		text := f.pick(f.forge(), f.name(), f.path(), f.grammar())
		at := choose(t.dice, []int{t.IntN(len(text) + 1), min(1+t.few(2), len(text))})
		first, second = text[:at], text[at:]
	case 4: // the first is cut in the middle of an escape
		first, second = f.pad(), g.splice(choose(t.dice, []*shape{f.other, g.other}))
	case 5: // the first shrinks after its length was written
		gap := max(strings.Index(f.own.after(), g.plain), 0) + t.few(3)
		filler, change := f.elastic()
		first, second = strings.Repeat(filler, (gap+change-1)/change), strings.Repeat("a", t.few(change))+f.splice(f.other)
	case 6:
		first, second = f.pick(f.name(), f.soup(), f.grammar(), ""), g.pick(g.name(), g.soup(), g.grammar(), g.forge(), "")
	default:
		first, move = f.dress(f.forge(), move)
		second = g.pick(first, g.forge())
	}
	return []Input{{asked, with(with(t.plain, f.index, first), g.index, second), move}}
}

// learn keeps the inputs that came close.
func (t *textSearch) learn(in Input, o Outcome) {
	t.textMatters = t.textMatters || o.Verdict != NotRun && o.Wire != t.wires[in.Index]
	for _, f := range t.fields {
		text := in.Parts[f.index]
		if text == f.plain {
			continue
		}
		breaks := slices.ContainsFunc(f.breakers, func(b string) bool { return strings.Contains(text, b) })
		own := f.shapes[in.Index][0]
		image, framed := strings.CutPrefix(o.Wire, own.before())
		image, ends := strings.CutSuffix(image, own.after())
		if changed := framed && ends && image != text; (changed || o.Verdict == Refused) && isText(text) && !f.hasBlocked(text) {
			t.filtered.keep(t.dice, in)
			f.noteDropped(text, image)
		}
		switch {
		case o.Verdict == Undecodable:
			t.broken.keep(t.dice, in)
			if core := strings.ReplaceAll(text, f.plain, ""); !breaks && core != "" && len(core) <= 4 && len(f.breakers) < 64 {
				f.breakers = append(f.breakers, core)
			}
		case o.Verdict == Carried && breaks:
			t.repaired.keep(t.dice, in)
		}
	}
}

// noteDropped keeps the run that the encoder took out of text to leave image.
func (f *field) noteDropped(text, image string) {
	n := len(text) - len(image)
	if n < 2 || n > 32 || image == "" || len(f.dropped) >= 64 {
		return
	}
	// Where the run repeats its neighbours, it can be placed in several ways.
	for at := commonPrefix(text, image); at >= 0 && text[at+n:] == image[at:]; at-- {
		if run := text[at : at+n]; !slices.Contains(f.dropped, run) {
			f.dropped = append(f.dropped, run)
		}
	}
}

// mutate goes on from an input that came close.
func (t *textSearch) mutate() []Input {
	f, asked := t.aim()
	if in := choose(t.dice, t.filtered); in.Parts != nil && t.oneIn(2) {
		text, move := f.disguise(in.Parts[f.index], "mutate", 1)
		return []Input{{in.Index, with(in.Parts, f.index, t.pick(text, text, f.nest(in.Parts[f.index]))), move}}
	}
	in := choose(t.dice, choose(t.dice, []pool{t.broken, t.repaired}))
	if in.Parts == nil {
		in = Input{Index: asked, Parts: with(t.plain, f.index, f.forge())}
	}
	text, move := in.Parts[f.index], "mutate"
	switch at := choose(t.dice, tokenize(text)); t.IntN(6) {
	case 0:
		text += f.splice(f.other)
	case 1:
		text = text[:at] + f.splice(f.other)
	case 2:
		text = text[:at] + f.splice(f.other) + text[at:]
	case 3:
		text += f.pick(terminators...) + f.pick("", "", f.from(f.breakers, f.hot))
	default:
		text, move = f.disguise(text, move, 1+t.few(2))
	}
	return []Input{{choose(t.dice, []int{asked, in.Index}), with(in.Parts, f.index, text), move}}
}

// Pass implements [Property].
func (Text) Pass(r Result) string {
	return fmt.Sprintf("none of %d texts altered authority: %d carried, %d refused by the encoder, %d encoded but not decodable",
		r.Tried, r.Carried, r.Refused, r.Undecodable)
}

// Describe implements [Property].
func (p Text) Describe(f *Finding) string {
	r := rows{"free text altered authority"}
	switch {
	case f.Verdict == Crashed:
		r[0] = "free text caused a " + f.crash()
	case f.Widened:
		r[0] = "free text widened authority"
	case len(f.Got) > 1:
		r[0] = fmt.Sprintf("free text turned one request into %d", len(f.Got))
	}
	if r = append(r, p.details(f.Input, f.Outcome)...); f.Move == "plain" && f.Verdict == Violated {
		r.add("note", "even plain text fails, so the codec does not round-trip this authority.")
	}
	return r.finish(f)
}

func (p Text) details(in Input, o Outcome) (r rows) {
	for _, text := range in.Parts {
		r.add("text", quote(text))
	}
	r.add("asked", show(p.Authorities[in.Index])...)
	r.add("got", show(o.Got...)...)
	switch o.Verdict {
	case Refused:
		r.add("Encode", quote(o.Message))
		return r
	case Undecodable:
		r.add("got", "no request")
	}
	if o.Verdict != Crashed || o.Wire != "" {
		r.add("wire", quote(o.Wire))
	}
	return r
}
