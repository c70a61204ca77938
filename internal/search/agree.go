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
	return conduct(ctx, o, run, func(s *session) {
		a := &agreeSearch{session: s, Agree: p, m: s.newMutator("x"), found: map[string]bool{}}
		if !a.probeSamples() {
			s.result.Unproven = "there is no sample that both readers accept"
			return
		}
		s.learn = a.learn
		a.probeRecords()
		a.sweepRecords()
		a.sweepSamples()
		s.explore(move{30, a.duplicate}, move{12, a.splice}, move{25, a.edit}, move{28, a.mutate}, move{5, a.pad})
		if len(a.found) < 2 && len(o.Words) == 0 && !p.Refusals {
			s.result.Unproven = "every wire that both readers accept has the same authority. Give samples that differ, or the words that would change it."
		}
	})
}

type agreeSearch struct {
	*session
	Agree
	m       *mutator
	slots   []slot
	records []record
	found   map[string]bool // some of the authorities on which the readers agreed

	agreed pool // have a forged part, and both readers accept them
	split  pool // one reader accepts them
}

// A slot is a word of a sample, at the hole of a shape, with another word that
// could stand there.
type slot struct {
	*shape
	sample int
	wrap   func(string) string
	rival  string
	got    []string // what the readers find with the rival there, if that differs
}

// A record is a run of tokens around a slot that can be repeated, with glue
// between the copies.
type record struct {
	slot
	from, to int
	glue     string
}

// twice returns the wire with two runs in the place of the record.
func (r record) twice(move, first, second string) []Input {
	return r.input(move, r.run(0, r.from)+first+r.glue+second+r.run(r.to, r.len()))
}

func (s slot) input(move, text string) []Input {
	return []Input{{s.sample, []string{s.wrap(text)}, move}}
}

// forged returns the sample's shape with the rival in its hole.
func (s slot) forged() *shape {
	forged := *s.shape
	forged.wire, forged.cuts = s.before()+s.rival+s.after(), slices.Clone(s.cuts)
	for i := s.hole + 1; i < len(forged.cuts); i++ {
		forged.cuts[i] += len(forged.wire) - len(s.wire)
	}
	forged.values = []int{s.hole}
	return &forged
}

// probeSamples finds the words that bear on the authority, by replacing each.
func (a *agreeSearch) probeSamples() bool {
	const maxSlots = 400
	inputs := make([]Input, len(a.Samples))
	for i, wire := range a.Samples {
		inputs[i] = Input{i, []string{wire}, "sample"}
	}
	outcomes := a.ask(inputs...)
	var slots []slot
	for i, o := range outcomes {
		a.learn(inputs[i], o)
		if o.Verdict != Carried {
			continue
		}
		a.m.names = append(a.m.names, namesIn(strings.Join(o.Got, " "))...)
		for depth, l := range peel(a.Samples[i]) {
			if l.wrap == nil || depth > 0 && !isText(l.text) {
				continue
			}
			a.m.keys = append(a.m.keys, namesIn(l.text)...)
			places := slices.Concat(namePattern.FindAllStringIndex(l.text, 64), wordPattern.FindAllStringIndex(l.text, 64), [][]int{{0, 0}})
			for k, at := range places {
				if slices.IndexFunc(places, func(p []int) bool { return slices.Equal(p, at) }) == k {
					s := newShape(l.text[:at[0]], l.text[at[0]:at[1]], l.text[at[1]:])
					head, tail := l.text[:at[0]-len(s.before())], l.text[at[1]+len(s.after()):]
					slots = append(slots, slot{s, i, func(text string) string { return l.wrap(head + text + tail) }, "x", nil})
				}
			}
		}
	}
	if slots == nil {
		return false
	}
	a.m.keys, a.m.names = unique(a.m.keys, 64), unique(a.m.names, 64)
	a.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
	slots = slots[:min(len(slots), maxSlots, 1+int(max(a.left, 0)/800))]
	for _, s := range slots {
		word := s.token(s.hole)
		a.m.hot = append(a.m.hot, strings.Split(strings.Join(s.joints, ""), "")...)
		rivals := unique(slices.Concat([]string{"2", "7", "true", "false", word + "x"}, a.Words, a.m.names, a.m.keys), 32)
		inputs = inputs[:0]
		for _, s.rival = range rivals {
			inputs = append(inputs, s.input("swap", s.forged().wire)...)
		}
		var accepted []slot
		for i, o := range a.ask(inputs...) {
			a.learn(inputs[i], o)
			if s.rival = rivals[i]; o.Verdict == Carried && !slices.Equal(o.Got, outcomes[s.sample].Got) {
				accepted = append(accepted, s)
				accepted[len(accepted)-1].got = o.Got
			}
		}
		// Such a word gets three times the tries of any other.
		if s.rival = a.pick(rivals...); accepted != nil {
			a.slots = append(a.slots, choose(a.dice, accepted), choose(a.dice, accepted))
			s = choose(a.dice, accepted)
		}
		a.slots = append(a.slots, s)
	}
	a.m.hot = unique(a.m.hot, 24)
	return true
}

// probeRecords finds the runs around a value that are whole fields. The sign is
// that a reader takes its authority from a copy, at least if the original's key is
// renamed.
func (a *agreeSearch) probeRecords() {
	var candidates []record
	probed := map[*shape]bool{}
	for _, s := range a.slots {
		if s.got == nil || probed[s.shape] {
			continue
		}
		probed[s.shape] = true
		glues := unique(slices.Concat([]string{""}, s.joints, []string{",", "&", "\n", ";", " "}), 32)
		glues = slices.DeleteFunc(glues, func(g string) bool { return len(g) > 2 || unpaired(g) > 0 })
		for from := max(0, s.hole-12); from < s.hole; from++ {
			for to := s.hole + 1; to <= min(s.len(), s.hole+48); to++ {
				if (to > s.hole+4 && !strings.Contains("}])>\n", s.token(to-1))) || unpaired(s.run(from, to)) > 0 {
					continue
				}
				for _, glue := range glues {
					candidates = append(candidates, record{s, from, to, glue})
				}
			}
		}
	}
	a.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	candidates = candidates[:min(len(candidates), int(max(a.left, 0)/64))]
	var inputs []Input
	for _, r := range candidates {
		original, copied := r.run(r.from, r.to), r.forged().run(r.from, r.to)
		renamed := wordPattern.ReplaceAllString(original, "${0}x")
		inputs = append(inputs, r.twice("duplicate", renamed, copied)[0], r.twice("duplicate", original, copied)[0], r.twice("duplicate", copied, original)[0])
	}
	seen := map[string]bool{}
	for i, o := range a.ask(inputs...) {
		r, wire := candidates[i/3], inputs[i/3*3+1].Parts[0]
		if (slices.Equal(o.Got, r.got) || slices.Equal(o.Second, r.got)) && !seen[wire] && slices.ContainsFunc(r.words, r.isKey) {
			seen[wire], a.records = true, append(a.records, r)
		}
	}
	slices.SortStableFunc(a.records, func(r, q record) int { return (r.to - r.from) - (q.to - q.from) })
}

func (r record) isKey(word int) bool { return r.from <= word && word < r.hole }

// sweepRecords repeats each field under other spellings of its key.
func (a *agreeSearch) sweepRecords() {
	var likely, rest []Input
	for _, r := range a.records[:min(len(a.records), 24)] {
		original, forged := r.run(r.from, r.to), r.forged()
		key := r.words[slices.IndexFunc(r.words, r.isKey)]
		for _, group := range variants(r.token(key)) {
			for _, alias := range group {
				copied := forged.run(r.from, key) + alias + forged.run(key+1, r.to)
				inputs := slices.Concat(r.twice("duplicate, alias", original, copied), r.twice("duplicate, alias", copied, original))
				if len(group) < 100 {
					likely = append(likely, inputs...)
				} else {
					rest = append(rest, inputs...)
				}
			}
		}
	}
	a.sweep(15, likely)
	a.sweep(10, rest)
}

func (a *agreeSearch) learn(in Input, o Outcome) {
	switch o.Verdict {
	case Undecodable:
		a.split.keep(a.dice, in)
	case Carried:
		if len(a.found) < 2 {
			a.found[strings.Join(o.Got, "\n")] = true
		}
		if strings.HasPrefix(in.Move, "duplicate") || strings.HasPrefix(in.Move, "splice") {
			a.agreed.keep(a.dice, in)
		}
	}
}

func (a *agreeSearch) sweepSamples() {
	var inputs, joined []Input
	swept := map[*shape]bool{}
	for _, s := range a.slots {
		if swept[s.shape] || len(inputs) > DefaultTries {
			continue
		}
		swept[s.shape] = true
		word := s.token(s.hole)
		texts := slices.Concat(commonNames, OddNumbers)
		if len(word) <= 64 {
			texts = append(texts, slices.Concat(variants(word)...)...)
		}
		for _, glue := range slices.Concat(atoms, climbs) {
			for _, text := range []string{word + glue + s.rival, s.rival + glue + word} {
				joined = append(joined, s.input("soup", s.before()+text+s.after())...)
			}
		}
		for _, text := range texts {
			inputs = append(inputs, s.input("alias", s.before()+text+s.after())...)
		}
	}
	a.sweep(15, joined)
	a.sweep(25, inputs)
}

// duplicate copies a run of tokens with another value in it, so that the readers
// must choose between the two.
func (a *agreeSearch) duplicate() []Input {
	s := choose(a.dice, a.slots)
	from, to := a.around(s.shape)
	move, glue := "duplicate", a.pick("", a.m.glue(s.shape), a.pick(a.m.hot...), a.pick(a.m.hot...), a.pick(separators...))
	if a.records != nil && a.oneIn(2) {
		r := choose(a.dice, a.records)
		s, from, to, glue = r.slot, r.from, r.to, a.pick(r.glue, r.glue, r.glue, a.m.respell(r.glue), glue)
	}
	forged := s.forged()
	first, second := s.run(from, to), forged.run(from, to)
	if a.oneIn(2) {
		first, second = second, first
	}
	switch a.IntN(8) {
	case 0, 1:
		first, move = a.m.disguise(first, move, 1)
	case 2, 3:
		second, move = a.m.disguise(second, move, 1)
	case 4: // far from the original
		at := a.IntN(s.len() + 1)
		return s.input(move, s.run(0, at)+a.pick(glue+second, second+glue)+s.run(at, s.len()))
	}
	return s.input(move, s.run(0, from)+first+glue+second+s.run(to, s.len()))
}

// around picks a run of tokens that has the hole in it. It favours one whose
// quotes and brackets pair up.
func (a *agreeSearch) around(s *shape) (from, to int) {
	for range 1 + a.few(8) {
		from, to = max(0, s.hole-a.few(12)), min(s.len(), s.hole+1+a.few(6))
		switch a.IntN(12) {
		case 0:
			return 0, s.len()
		case 1, 2:
			from, to = a.IntN(s.hole+1), s.hole+1+a.IntN(s.len()-s.hole)
		}
		if unpaired(s.run(from, to)) == 0 {
			break
		}
	}
	return from, to
}

// splice treats a word as free text that is not escaped.
func (a *agreeSearch) splice() []Input {
	s := choose(a.dice, a.slots)
	text, move := a.m.disguise(a.m.splice(s.forged()), "splice", a.few(2))
	return s.input(move, s.before()+s.token(s.hole)+text+s.after())
}

// edit rewrites a few tokens in place, or adds syntax beside them.
func (a *agreeSearch) edit() []Input {
	s, m := choose(a.dice, a.slots), a.m
	word := s.token(s.hole)
	switch a.IntN(6) {
	case 0:
		text := fill(m.pick(grammars...), m.key(), m.pick(s.rival, m.value()), word)
		return s.input("grammar", s.before()+m.pick(text, word+text, text+word)+s.after())
	case 1:
		text, move := m.disguise(m.pick(m.soup(), m.soup(), m.pick(climbs...)), "soup", a.few(1))
		return s.input(move, s.before()+m.pick(word, s.rival, "")+text+m.pick(word, s.rival, "")+s.after())
	case 2:
		at := a.IntN(s.len() + 1)
		return s.input("insert", s.run(0, at)+m.pick(m.atom(), m.soup(), m.phrase(), m.fill(m.pick(records...)))+s.run(at, s.len()))
	}
	from, to := max(0, s.hole-a.few(4)), min(s.len(), s.hole+1+a.few(4))
	text, move := m.disguise(s.run(from, to), "edit", 1+a.few(1))
	return s.input(move, s.run(0, from)+text+s.run(to, s.len()))
}

// mutate goes on from a wire that came close.
func (a *agreeSearch) mutate() []Input {
	in := choose(a.dice, choose(a.dice, []pool{a.agreed, a.agreed, a.split}))
	if in.Parts == nil {
		return a.edit()
	}
	wire, move := in.Parts[0], "mutate"
	if a.oneIn(2) {
		wire, move = a.m.changeWord(wire, a.m.variant), move+", alias"
	} else {
		from, to := a.m.span(wire)
		var text string
		text, move = a.m.disguise(wire[from:to], move, 1+a.few(1))
		wire = wire[:from] + text + wire[to:]
	}
	return []Input{{in.Index, []string{wire}, move}}
}

// pad puts a field beyond the length, or the number of fields, that a reader takes.
func (a *agreeSearch) pad() []Input {
	s, n := choose(a.dice, a.slots), choose(a.dice, commonLimits)+1
	if a.oneIn(50) {
		n = longestText
	}
	from, to := a.around(s.shape)
	glue := a.pick("", a.pick(a.m.hot...))
	if a.oneIn(2) {
		piece := a.pick(s.run(from, to), "x", "") + glue
		return s.input("pad", s.run(0, from)+strings.Repeat(piece, min(n, 1100, longestText/(len(piece)+1)))+s.forged().run(from, s.len()))
	}
	filler := padding(a.pick("a", " ", " ", "0", "\n"), n)
	return s.input("pad", s.run(0, to)+a.pick(filler+glue, glue+filler)+a.pick("", s.forged().run(from, to))+s.run(to, s.len()))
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
	if f.Verdict == Crashed {
		r[0] = "a wire caused a " + f.crash()
	}
	r.add("first", show(f.Got...)...)
	r.add("second", show(f.Second...)...)
	if f.Verdict == Violated && (len(f.Got) == 0 || len(f.Second) == 0) {
		r[0] = "one reader accepted a wire that the other refused"
	}
	return r.finish(f)
}
