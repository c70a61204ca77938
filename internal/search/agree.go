package search

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Agree is the property that two readers that both accept a wire find the same
// authority in it. Its runner sets Outcome.Got and Outcome.Second for every wire.
type Agree struct {
	Samples []string // ordinary wires

	// Refusals says that the runner also fails a wire that only one reader accepts.
	Refusals bool
}

// Search looks for a wire on which the readers differ.
func (p Agree) Search(ctx context.Context, o Options, run Runner) (Result, error) {
	return conduct(ctx, o, run, gradeDisagreement, func(s *session) {
		if s.ordinary = special(p.Samples); s.replay() {
			return
		}
		a := &agreeSearch{session: s, Agree: p, format: s.newFormat(), read: map[string]bool{}}
		if a.probeSamples(); s.control == nil {
			s.result.Unproven = "there is no sample that both readers accept"
			return
		}
		a.probeRecords()
		if s.explore(a.generate, a.learn); len(a.read) < 2 && len(o.Words) == 0 && !p.Refusals {
			s.result.Unproven = "every wire that both readers accept has the same authority. " +
				"Give samples that differ, or the words that would change it."
		}
	})
}

// gradeDisagreement ranks it lower if one reader only lacks something that the other has.
func gradeDisagreement(f Finding) kind {
	first, second := namesIn(strings.Join(f.Got, " ")), namesIn(strings.Join(f.Second, " "))
	if all := len(unique(slices.Concat(first, second), maxEntries)); all > len(first) && all > len(second) {
		return disagreement
	}
	return emptied
}

type agreeSearch struct {
	*session
	Agree
	format  *format
	slots   []slot
	records []record
	read    map[string]bool // some of the authorities on which the readers agreed

	// nearMisses are wires with a forged part that both readers accept, and wires that one accepts.
	nearMisses [2]pool[Input]
}

// A slot is a word of a sample, at the hole of a shape, with another word that
// could stand there.
type slot struct {
	*shape
	forged *shape // with the other word
	sample int
	wrap   func(string) string // makes a wire of a changed shape
	got    []string            // what the readers find in forged, if that differs
}

// A record is a run of tokens around a slot that can be repeated, with glue
// between the copies.
type record struct {
	slot
	span
	glue string
}

// twice returns the wire with two runs in the place of the record.
func (r record) twice(first, second string) string {
	return r.wrap(r.run(0, r.from) + first + r.glue + second + r.run(r.to, r.len()))
}

// withRival returns s with rival for its other word.
func (s slot) withRival(rival string) slot {
	s.forged = newShape(s.before(), rival, s.after())
	s.forged.values = []int{s.hole}
	return s
}

// slotsOf returns a slot for each word, in each layer of a sample, and one at its start.
func (a *agreeSearch) slotsOf(sample int) (slots []slot) {
	for depth, l := range peel(a.Samples[sample]) {
		if l.wrap == nil || depth > 0 && !isText(l.text) {
			continue
		}
		a.format.keys = append(a.format.keys, namesIn(l.text)...)
		seen := map[span]bool{}
		places := slices.Concat(namePattern.FindAllStringIndex(l.text, 64), wordPattern.FindAllStringIndex(l.text, 64))
		for _, place := range append(places, []int{0, 0}) {
			if at := (span{place[0], place[1]}); !seen[at] {
				seen[at] = true
				s := newShape(l.text[:at.from], l.text[at.from:at.to], l.text[at.to:])
				head, tail := l.text[:at.from-len(s.before())], l.text[at.to+len(s.after()):]
				wrap := func(text string) string { return l.wrap(head + text + tail) }
				slots = append(slots, slot{shape: s, sample: sample, wrap: wrap})
			}
		}
	}
	return slots
}

// probeSamples finds the words that bear on the authority, by replacing each.
func (a *agreeSearch) probeSamples() {
	const maxSlots = 400
	inputs, f := make([]Input, len(a.Samples)), a.format
	for i, wire := range a.Samples {
		inputs[i] = Input{i, []string{wire}, "sample"}
	}
	outcomes := a.ask(inputs...)
	var slots []slot
	for i, o := range outcomes {
		if a.learn(inputs[i], o); o.Verdict == Carried {
			a.control, slots = &inputs[i], append(slots, a.slotsOf(i)...)
			f.names = append(f.names, namesIn(strings.Join(o.Got, " "))...)
		}
	}
	f.keys, f.names = unique(f.keys, 64), unique(f.names, 64)
	c := choices{path: a.Seed}
	for _, s := range spread(min(maxSlots, 1+a.affordable()/200), slots) {
		f.delimiters = append(f.delimiters, strings.Split(strings.Join(s.joints, ""), "")...)
		odd := []string{"2", "7", "true", "false", s.token(s.hole) + "x"}
		rivals := unique(slices.Concat(odd, a.Words, f.names, f.keys), 32)
		swaps := make([]Input, len(rivals))
		for i, rival := range rivals {
			swaps[i] = Input{s.sample, []string{s.wrap(s.before() + rival + s.after())}, "swap"}
		}
		var telling []slot
		for i, o := range a.ask(swaps...) {
			if a.learn(swaps[i], o); o.Verdict == Carried && !slices.Equal(o.Got, outcomes[s.sample].Got) {
				s.got = o.Got
				telling = append(telling, s.withRival(rivals[i]))
			}
		}
		if telling == nil {
			a.slots = append(a.slots, s.withRival(rivals[c.sample(len(rivals))]))
			continue
		}
		for range 3 { // such a word gets three times the tries of any other
			a.slots = append(a.slots, telling[c.sample(len(telling))])
		}
	}
	f.delimiters = unique(f.delimiters, 24)
}

// spread returns at most n of list, evenly spaced.
func spread[T any](n int, list []T) (some []T) {
	for i := range min(n, len(list)) {
		some = append(some, list[i*len(list)/min(n, len(list))])
	}
	return some
}

// probeRecords finds the runs around a value that are whole fields. The sign is
// that a reader takes its authority from a copy, at least if the original's key is
// renamed.
func (a *agreeSearch) probeRecords() {
	var candidates []record
	for i, s := range a.slots {
		if s.got == nil || i > 0 && a.slots[i-1].shape == s.shape {
			continue
		}
		for _, glue := range unique(slices.Concat([]string{""}, s.joints, []string{",", "&", "\n", ";", " "}), 32) {
			for _, r := range s.records() {
				if len(glue) <= 2 && unpaired(glue) == 0 && r.from <= s.keyOfHole() {
					candidates = append(candidates, record{s, r, glue})
				}
			}
		}
	}
	candidates = spread(a.affordable()/16, candidates)
	var inputs []Input
	for _, r := range candidates {
		original, copied := r.run(r.from, r.to), r.forged.run(r.from, r.to)
		renamed := wordPattern.ReplaceAllString(original, "${0}x")
		for _, wire := range []string{r.twice(renamed, copied), r.twice(original, copied), r.twice(copied, original)} {
			inputs = append(inputs, Input{r.sample, []string{wire}, "duplicate"})
		}
	}
	seen := map[string]bool{}
	for i, o := range a.ask(inputs...) {
		r, wire := candidates[i/3], inputs[i/3*3+1].Parts[0]
		if (slices.Equal(o.Got, r.got) || slices.Equal(o.Second, r.got)) && !seen[wire] {
			seen[wire], a.records = true, append(a.records, r)
		}
	}
	slices.SortStableFunc(a.records, func(r, q record) int { return (r.to - r.from) - (q.to - q.from) })
}

func (a *agreeSearch) learn(in Input, o Outcome) {
	if o.Verdict == Carried && len(a.read) < 2 {
		a.read[strings.Join(o.Got, "\n")] = true
	}
	switch forged := strings.HasPrefix(in.Move, "duplicate") || strings.HasPrefix(in.Move, "splice"); {
	case size(in.Parts) > 2048:
	case o.Verdict == Carried && forged:
		a.nearMisses[0].keep(in)
	case o.Verdict == Undecodable:
		a.nearMisses[1].keep(in)
	}
}

// generate applies moves to one part of a sample: a word, a field and its copy, or
// a few tokens. Or it goes on from a wire that came close.
func (a *agreeSearch) generate(g *generator) []Input {
	way := g.weighted(8, 3, 7, 2, 4)
	s := choose(&g.choices, a.slots)
	r := record{slot: s}
	if way == 2 && a.records != nil && g.sample(3) > 0 {
		r = a.records[g.sample(1+g.sample(len(a.records)))]
	}
	s = r.slot
	word, rival := s.token(s.hole), s.forged.token(s.hole)
	g.target = target{a.format, word, s.shape, s.forged, []string{word}, []string{rival}}

	var wire string
	switch near := a.nearMisses[g.sample(3)/2].items; {
	case way == 0:
		wire = s.wrap(s.before() + g.text() + s.after())
	case way == 1: // both words, of which each reader may take another
		g.applied = append(g.applied, "two values")
		glue := g.prefer(atoms, climbs, []string{g.tokens()})
		text := g.pick(word+glue+rival, rival+glue+word, g.alias(word), g.alias(rival))
		wire = s.wrap(s.before() + text + s.after())
	case way == 2:
		wire = a.duplicated(g, r)
	case way == 3 || near == nil:
		from, to := max(0, s.hole-g.few(4)), min(s.len(), s.hole+1+g.few(4))
		wire = s.wrap(s.run(0, from) + g.rewrite(s.run(from, to), 1+g.few(1)) + s.run(to, s.len()))
	default:
		in := near[g.sample(len(near))]
		g.applied, wire, s.sample = append(g.applied, "near miss"), in.Parts[0], in.Index
		from, to := g.span(wire)
		wire = wire[:from] + g.rewrite(wire[from:to], 1+g.few(1)) + wire[to:]
	}
	return []Input{g.input(s.sample, wire)}
}

// duplicated repeats a field with another value, so that the readers must choose.
// A record that no probe has found is guessed.
func (a *agreeSearch) duplicated(g *generator, r record) string {
	g.applied = append(g.applied, "duplicate")
	if r.to == 0 {
		r.span, r.glue = g.record(), g.pick("", g.glue(), g.pick(g.delimiters...), g.pick(separators...))
	}
	copies := [2]string{r.run(r.from, r.to), r.forged.run(r.from, r.to)}
	changed := &copies[g.sample(2)]
	switch g.weighted(8, 4, 2, 2, 1, 1) {
	case 0: // under another spelling of its key
		g.applied = append(g.applied, "alias")
		key := choose(&g.choices, atMost(1+g.sample(2), wordsOf(*changed)))
		*changed = (*changed)[:key.from] + g.alias((*changed)[key.from:key.to]) + (*changed)[key.to:]
	case 1:
		*changed = g.rewrite(*changed, g.below(3))
	case 2:
		r.glue = g.pick(g.respell(r.glue), r.glue+g.atom(), g.atom()+r.glue)
	case 3: // far from the original
		at := g.below(r.len() + 1)
		return r.wrap(r.run(0, at) + g.pick(r.glue+copies[1], copies[1]+r.glue) + r.run(at, r.len()))
	case 4: // beyond the length that a reader takes
		if n := choose(&g.choices, commonLimits); !g.short || n <= 512 {
			filler := padding(g.pick("a", " ", " ", "0", "\n"), n+1)
			r.glue = g.pick(filler+r.glue, r.glue+filler, r.glue+filler+r.glue)
		}
	case 5: // or beyond the number of fields
		if n := min(choose(&g.choices, commonLimits)+1, 1100); !g.short {
			r.glue += strings.Repeat(g.pick(copies[0][:min(len(copies[0]), 64)], "x", "")+r.glue, n)
		}
	}
	first := g.sample(2)
	return r.twice(copies[first], copies[1-first])
}

// Pass implements [Property].
func (Agree) Pass(r Result) string {
	return fmt.Sprintf("the readers agreed on all of %d wires: %d accepted by both, %d by one, %d by neither",
		r.Tried, r.Carried, r.Undecodable, r.Refused)
}

// Describe implements [Property].
func (Agree) Describe(f *Finding) string {
	r := rows{"two readers found different authority in one wire"}
	r.add("wire", quote(f.Parts[0]))
	if f.interrupts() {
		r[0] = "a wire caused a " + f.crash()
	}
	r.add("first", show(f.Got...)...)
	r.add("second", show(f.Second...)...)
	if f.Verdict == Violated && (len(f.Got) == 0 || len(f.Second) == 0) {
		r[0] = "one reader accepted a wire that the other refused"
	}
	return r.finish(f)
}
