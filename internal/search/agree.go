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
	return conduct(ctx, o, run, p.grader(), func(s *session) {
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

// grader ranks a disagreement by what each reader has that the other lacks: a name
// that tells the samples apart, something else, or nothing.
func (p Agree) grader() grader {
	telling := nameSet(p.Samples...)
	for name := range telling {
		telling[name] = slices.ContainsFunc(p.Samples, func(s string) bool { return !strings.Contains(s, name) })
	}
	gain := func(got, other []string) kind { return gained(got, nameSet(other...), telling) }
	return func(f Finding) kind { return min(gain(f.Got, f.Second), gain(f.Second, f.Got), disagreement) }
}

type agreeSearch struct {
	*session
	Agree
	format  *format
	words   []slot
	records []slot          // whole fields, of which a copy is read
	read    map[string]bool // some of the authorities on which the readers agreed
}

// A slot is a part of a sample, at the hole of a shape, with another that could stand there.
type slot struct {
	*shape
	forged *shape // with the other part
	sample int
	wrap   func(string) string // makes a wire of a changed shape
	got    []string            // what the readers find in forged, if that differs
	glue   string              // what joins two copies of a record
}

// wire returns the sample with text in the slot.
func (s slot) wire(text string) string { return s.wrap(s.before() + text + s.after()) }

func (s slot) withRival(rival string) slot {
	s.forged = newShape(s.before(), rival, s.after())
	s.forged.values = []int{s.hole}
	return s
}

// widened returns the slot for a run of tokens around that of s.
func (s slot) widened(r span) slot {
	rival := s.forged.run(r.from, r.to)
	s.shape = newShape(s.run(0, r.from), s.run(r.from, r.to), s.run(r.to, s.len()))
	return s.withRival(rival)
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
			swaps[i] = Input{s.sample, []string{s.wire(rival)}, "swap"}
		}
		var telling []slot
		for i, o := range a.ask(swaps...) {
			if a.learn(swaps[i], o); o.Verdict == Carried && !slices.Equal(o.Got, outcomes[s.sample].Got) {
				s.got = o.Got
				telling = append(telling, s.withRival(rivals[i]))
			}
		}
		if telling == nil {
			a.words = append(a.words, s.withRival(rivals[c.sample(len(rivals))]))
			continue
		}
		for range 3 { // such a word gets three times the tries of any other
			a.words = append(a.words, telling[c.sample(len(telling))])
		}
	}
	f.delimiters = unique(f.delimiters, 24)
	f.findRelevant()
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
	type candidate struct {
		slot
		span
	}
	var candidates []candidate
	for i, s := range a.words {
		if s.got == nil || i > 0 && a.words[i-1].shape == s.shape {
			continue
		}
		for _, r := range s.records() {
			for _, s.glue = range unique(slices.Concat([]string{"", ",", "&", "\n", ";", " "}, s.joints), 32) {
				if len(s.glue) <= 2 && unpaired(s.glue) == 0 && r.from <= s.keyOfHole() {
					candidates = append(candidates, candidate{s, r})
				}
			}
		}
	}
	candidates = spread(a.affordable()/16, candidates)
	var inputs []Input
	for _, c := range candidates {
		original, copied := c.run(c.from, c.to), c.forged.run(c.from, c.to)
		renamed := wordPattern.ReplaceAllString(original, "${0}x")
		for _, two := range [][2]string{{original, copied}, {copied, original}, {renamed, copied}} {
			wire := c.wrap(c.run(0, c.from) + two[0] + c.glue + two[1] + c.run(c.to, c.len()))
			inputs = append(inputs, Input{c.sample, []string{wire}, "duplicate"})
		}
	}
	seen := map[string]bool{}
	for i, o := range a.ask(inputs...) {
		c, wire := candidates[i/3], inputs[i/3*3].Parts[0]
		if (slices.Equal(o.Got, c.got) || slices.Equal(o.Second, c.got)) && !seen[wire] {
			seen[wire], a.records = true, append(a.records, c.widened(c.span))
		}
	}
	slices.SortStableFunc(a.records, func(r, q slot) int { return byLength(r.token(r.hole), q.token(q.hole)) })
}

func (a *agreeSearch) learn(_ Input, o Outcome) {
	if o.Verdict == Carried && len(a.read) < 2 {
		a.read[strings.Join(o.Got, "\n")] = true
	}
}

// generate treats a word of a sample as free text that is not escaped. Or it
// rewrites a few tokens, or a field and its copy, between which readers must choose.
func (a *agreeSearch) generate(g *generator) []Input {
	way := g.weighted(11, 2, 10)
	s := choose(&g.choices, a.words)
	if way == 2 && a.records != nil && g.sample(4) > 0 {
		s = a.records[g.few(g.sample(len(a.records)))]
	} else if way > 0 {
		s = s.widened(s.records()[g.few(len(s.records())-1)])
		s.glue = g.prefer(a.format.delimiters, separators)
	}
	text, rival := s.token(s.hole), s.forged.token(s.forged.hole)
	g.target = target{a.format, text, s.shape, s.forged, []string{text}, []string{rival}}
	switch way {
	case 0:
		text = g.text()
	case 1:
		text = g.rewrite(text, 1+g.few(2))
	case 2:
		g.applied = append(g.applied, "duplicate")
		copies := [2]string{text, rival}
		first, changed := g.sample(2), &copies[g.sample(2)]
		switch g.weighted(10, 5, 2, 1, 2) {
		case 0: // under another spelling of its key
			key := choose(&g.choices, atMost(1+g.sample(2), wordsOf(*changed)))
			*changed = (*changed)[:key.from] + g.apply("alias", (*generator).alias, (*changed)[key.from:key.to]) +
				(*changed)[key.to:]
		case 1:
			*changed = g.rewrite(*changed, g.below(3))
		case 2:
			s.glue = g.pick(g.respell(s.glue), s.glue+g.atom(), g.atom()+s.glue)
		case 3: // beyond the length, or the number of fields, that a reader takes
			if n := choose(&g.choices, bufferSizes) + 1; !g.short {
				piece := g.pick(" ", "a", "x"+s.glue, text+s.glue+" ")
				s.glue += padding(piece, n*(1+g.few(8))%longestText) + g.maybe(2, s.glue)
			}
		case 4: // in a comment or a string, for one of the readers
			pair := choose(&g.choices, enclosures)
			*changed = pair[0] + *changed + pair[1]
		}
		text = copies[first] + s.glue + copies[1-first]
	}
	return []Input{g.input(s.sample, s.wire(text))}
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
