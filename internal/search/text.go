package search

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Text is the property that no free text changes the authority that is decoded.
// Its runner encodes the authority at Input.Index with the texts, and decodes.
// With no Authorities, Index is 0 and the runner alone says what a violation is.
type Text struct {
	Authorities []string // as they print; no two the same
	Texts       int
	Ordinary    []string // text that the codec should carry; by default lower-case words
}

// Search looks for texts that alter authority.
func (p Text) Search(ctx context.Context, o Options, run Runner) (Result, error) {
	return conduct(ctx, o, run, p.grader(), func(s *session) {
		if s.ordinary = special(p.Ordinary); s.replay() {
			return
		}
		s.left *= (p.Texts + 1) / 2 // else probes would use up the budget of many texts
		s.Tries = s.left
		t := &textSearch{session: s, Text: p, authorities: p.Authorities}
		if p.Authorities == nil {
			t.authorities = []string{""}
		}
		if !t.probeOrdinary() {
			return
		}
		t.probeFields()
		s.explore(t.generate, t.learn)
		if s.result.Unproven == "" {
			s.result.Unproven = t.unproven()
		}
	})
}

// grader ranks a violation by what the decoded authority gained.
func (p Text) grader() grader {
	anyHas := nameSet(p.Authorities...)
	return func(f Finding) kind {
		switch {
		case f.Widened:
			return widened
		case p.Authorities == nil && len(f.Got) == 0:
			return emptied
		case p.Authorities == nil:
			return altered
		}
		k := gained(f.Got, nameSet(p.Authorities[f.Index]), anyHas)
		if len(f.Got) > 1 {
			return max(k, altered)
		}
		return k
	}
}

// gained says whether got has a name that is not in had, and if so whether it means something.
func gained(got []string, had, meaningful map[string]bool) kind {
	k := emptied
	for _, name := range namesIn(strings.Join(got, " ")) {
		if !had[name] && meaningful[name] {
			return forged
		} else if !had[name] {
			k = altered
		}
	}
	return k
}

func nameSet(authorities ...string) map[string]bool {
	set := map[string]bool{}
	for _, a := range authorities {
		for _, name := range namesIn(a) {
			set[name] = true
		}
	}
	return set
}

type textSearch struct {
	*session
	Text
	authorities []string // at least one
	plain       []string // texts that are carried
	wires       []string // of those texts, by authority
	usable      []int    // the authorities that carry them
	fields      []*field
	wiresVary   bool // the same input gave another wire, as with a nonce
}

// A field is one of the free texts.
type field struct {
	*format
	plain  string
	index  int
	shapes [][]*shape // by authority
	values [][]string // by authority
	opaque bool       // the text does not show in the wire

	// Signs that the encoder uses the text: some text gave another wire; and one
	// that a nonce cannot explain, such as a refusal or a much longer wire.
	changesWire, used bool
}

func (t *textSearch) generate(g *generator) []Input {
	// Only a few authorities are forged, since it takes time to study a wire.
	asked, other := t.usable[g.sample(len(t.usable))], t.usable[g.sample(min(len(t.usable), 8))]
	if other == asked {
		asked = t.usable[(slices.Index(t.usable, asked)+1)%len(t.usable)]
	}
	aim := func(f *field) target {
		forged := f.shapes[other][g.sample(len(f.shapes[other]))]
		return target{f.format, f.plain, f.shapes[asked][0], forged, f.values[asked], f.values[other]}
	}
	f := choose(&g.choices, t.fields)
	g.target = aim(f)
	if len(t.fields) == 1 || !g.oneIn(3) {
		text := g.text()
		return []Input{g.input(asked, with(t.plain, f.index, text)...)}
	}
	next := t.fields[(f.index+1+g.below(len(t.fields)-1))%len(t.fields)]
	first, second := g.pair(aim(next))
	return []Input{g.input(asked, with(with(t.plain, f.index, first), next.index, second)...)}
}

// pair makes texts for two fields that work together.
func (g *generator) pair(next target) (first, second string) {
	g.applied = append(g.applied, "two texts")
	way := g.weighted(2, 5, 2, 1, 1, 2)
	switch way {
	case 0: // the first opens what the second closes
		pair := choose(&g.choices, enclosures)
		if mark := g.pick(marks...); g.oneIn(2) {
			pair = choose(&g.choices, [][2]string{{mark, mark}, {g.pick(terminators...), g.pick(closers...)}})
		}
		return g.plain + pair[0], pair[1] + g.pick("", next.plain)
	case 1: // the first swallows its own closing delimiter
		first = g.pick(g.plain, "") + g.prefer(g.breakers, g.delimiters, escapeCharacters, terminators)
	case 2: // each half is harmless alone
		text := g.blockedAttack(g.plain)
		at := min(len(text), strings.Index(text, g.filteredIn(text))+1+g.few(len(text)))
		return text[:at], text[at:]
	case 3: // the first is cut in the middle of an escape
		first = g.apply("pad", (*generator).pad, g.plain)
	case 4: // the first shrinks after its length was written
		gap := max(strings.Index(g.own.after(), next.plain), 0) + g.few(3)
		piece, change := g.unstable()
		return strings.Repeat(piece, (gap+change-1)/change), letters.padding(g.few(change)) + g.forgery()
	case 5:
		first = g.text()
		g.target, g.exact = next, false
		return first, g.pick(first, g.text(), g.text(), "")
	}
	// The second goes on as if outside its quotes.
	if g.exact = false; g.oneIn(2) {
		g.target = next
	}
	g.simplest = g.oneIn(2)
	second = g.maybe(3, closers...) + strings.TrimLeft(g.forgery(), g.pick("\"'`", "\"'`", ""))
	g.simplest = false
	return first, g.evade(g.rewrite(second, g.weighted(3, 1)))
}

// learn looks for signs that the encoder uses each text.
func (t *textSearch) learn(in Input, o Outcome) {
	plain, changed := t.wires[in.Index], 0
	var f *field
	for i, text := range in.Parts {
		if text != t.plain[i] {
			f, changed = t.fields[i], changed+1
		}
	}
	switch {
	case o.Verdict == NotRun:
	case changed == 0:
		t.wiresVary = t.wiresVary || o.Wire != plain
	case changed == 1:
		f.changesWire = f.changesWire || o.Wire != plain
		f.used = f.used || o.Verdict != Carried || len(o.Wire) > len(plain)+64
	}
}

// unproven says why a pass would prove nothing, or returns "".
func (t *textSearch) unproven() string {
	for _, f := range t.fields {
		if f.used || f.changesWire && (!f.opaque || !t.wiresVary) || t.stopped() {
			continue
		}
		if len(t.fields) > 1 {
			return fmt.Sprintf("text %d of %d never changed the output and was never refused. "+
				"Check that the encoder uses it.", f.index+1, len(t.fields))
		}
		return "no text changed the output or was refused. Check that the encoder uses it."
	}
	if len(t.Authorities) == 1 && len(t.Words) == 0 {
		return "the authority never varies and there are no words, so the search has nothing to forge. " +
			"Give several authorities, or the words that would change this one."
	}
	return ""
}

// Pass implements [Property].
func (Text) Pass(r Result) string {
	return fmt.Sprintf("none of %d texts altered authority: %d carried, %d refused by the encoder, "+
		"%d encoded but not decodable", r.Tried, r.Carried, r.Refused, r.Undecodable)
}

// Describe implements [Property].
func (p Text) Describe(f *Finding) string {
	r := rows{"free text altered authority"}
	switch {
	case f.interrupts():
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
	if p.Authorities != nil {
		r.add("asked", show(p.Authorities[in.Index])...)
	}
	r.add("got", show(o.Got...)...)
	switch o.Verdict {
	case Refused:
		r.add("error", quote(o.Message))
		return r
	case Undecodable:
		r.add("got", "no request")
	}
	if !o.interrupts() || o.Wire != "" {
		r.add("wire", quote(o.Wire))
	}
	return r
}
