// Package search looks for input on which text becomes authority. It is the
// engine of package freetext and of "grantwire check", and imports only the
// standard library.
//
// Each of [Text], [Distinct] and [Agree] works in three stages. It probes the
// code under test to learn its format, sweeps through the small cases in order,
// and spends the rest of its budget on random moves that build on what it has
// learned. docs/kit.md names the moves.
//
// Inputs go to a [Runner] in batches, so that an adapter's requests can be
// pipelined. The order of inputs depends only on the seed and on the outcomes.
package search

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"time"
	"unicode/utf8"
)

// DefaultTries takes about a second with a codec that takes microseconds.
const DefaultTries = 120_000

const (
	minTries   = 64 // for a pass
	batchSize  = 512
	maxEntries = 1 << 20 // of a table that grows with the search
)

// An Input is one try.
type Input struct {
	// Index picks the authority for [Text], and the sample that the wire was
	// made from for [Agree].
	Index int

	// Parts are the texts, the fields, or the one wire. A finding of [Distinct]
	// has two lists of fields, end to end.
	Parts []string

	Move string // what made it
}

// A Verdict is what became of an input.
type Verdict uint8

// The verdicts. For [Agree], Refused means by both readers and Undecodable by one.
const (
	NotRun      Verdict = iota
	Carried             // the property held
	Refused             // by the encoder
	Undecodable         // encoded, but the decoder found no request
	Violated
	Crashed
)

// An Outcome is a verdict, with the evidence for a report.
type Outcome struct {
	Verdict Verdict
	Wire    string
	Got     []string // printed authorities; [Text] needs them only when Violated
	Second  []string // those of the second reader
	Message string   // of a refusal or a crash
	Widened bool
	Exited  bool // the crash was of an adapter, and not a panic
}

// Failed reports whether the outcome is a finding.
func (o Outcome) Failed() bool { return o.Verdict >= Violated }

// A Runner gives an outcome for each input, in order. It may stop after one that
// crashed. An error ends the search.
type Runner func(context.Context, []Input) ([]Outcome, error)

// Options apply to every property.
type Options struct {
	Seed    uint64
	Tries   int           // the budget, in which a long input counts as several; 0 for [DefaultTries]
	Timeout time.Duration // if set, also ends the search

	// Unlimited carries on with random moves after the budget, until Timeout.
	Unlimited bool

	Unicode bool // try only valid UTF-8

	Words       []string // from the user
	SourceWords []string // from [SourceWords]

	// Replay, if set, is the only input to try.
	Replay *Input

	Progress func(tried int)
}

// A Finding is an input that fails.
type Finding struct {
	Input
	Outcome
	Unrepeatable bool // it passed when it was run again alone
}

// A session is the state of one search.
type session struct {
	Options
	dice
	ctx context.Context
	run Runner

	// learn, if set, sees the outcome of every input that goes through add.
	learn func(Input, Outcome)

	// wantWidened keeps the search going for a while after a finding, for a
	// harmful or a shorter one.
	wantWidened bool

	result   Result
	left     int64 // of the budget, in quarters of a try
	queue    []Input
	seen     map[uint64]struct{}
	hashSeed maphash.Seed
	err      error
}

// conduct runs search, then shrinks and repeats what it found.
func conduct(ctx context.Context, o Options, run Runner, search func(*session)) (Result, error) {
	s := &session{
		Options: o, ctx: ctx, run: run,
		dice: dice{rand.New(rand.NewPCG(o.Seed, 0))}, //nolint:gosec // a search must repeat
		left: 4 * int64(cmp.Or(o.Tries, DefaultTries)),
		seen: map[uint64]struct{}{}, hashSeed: maphash.MakeSeed(),
	}
	if o.Replay != nil {
		s.ask(*o.Replay)
		return s.result, s.err
	}
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	s.result.SourceWords = len(unique(o.SourceWords, maxEntries))
	search(s)
	if s.ctx.Err() != nil && ctx.Err() == nil {
		s.err, s.result.CutShort = nil, s.left > 0
	}
	if s.result.Tried < minTries && (s.result.CutShort || s.left <= 0) {
		s.result.Unproven = fmt.Sprintf("the budget allowed only %d tries", s.result.Tried)
	}
	if s.result.Finding != nil && s.err == nil {
		s.result.Unproven = ""
		s.err = s.result.Finding.Shrink(ctx, run)
	}
	return s.result, s.err
}

func (s *session) stopped() bool {
	f := s.result.Finding
	return s.err != nil || f != nil && (!s.wantWidened || f.Verdict == Crashed)
}

func (s *session) done() bool { return s.left <= 0 && !s.Unlimited || s.stopped() }

func size(parts []string) (n int) {
	for _, part := range parts {
		n += len(part)
	}
	return n
}

func cost(in Input) int64 { return 4 * int64(1+size(in.Parts)/256) }

func (s *session) allowed(in Input) bool {
	return !s.Unicode || !slices.ContainsFunc(in.Parts, func(part string) bool { return !utf8.ValidString(part) })
}

// ask runs inputs now, even past the budget, since the search cannot go on
// without its probes. It returns an outcome for each; NotRun once it has stopped.
func (s *session) ask(inputs ...Input) []Outcome {
	outcomes := make([]Outcome, len(inputs))
	batch, places := make([]Input, 0, len(inputs)), make([]int, 0, len(inputs))
	for i, in := range inputs {
		if s.allowed(in) {
			batch, places = append(batch, in), append(places, i)
		}
	}
	for len(batch) > 0 && !s.stopped() {
		// Batches start small, so that a timeout loses little of a slow runner's work.
		n := min(len(batch), batchSize, 8+s.result.Tried/4)
		var got []Outcome
		got, s.err = s.run(s.ctx, batch[:n])
		for i, o := range got {
			outcomes[places[i]] = o
			s.record(batch[i], o)
		}
		if batch, places = batch[n:], places[n:]; s.Progress != nil {
			s.Progress(s.result.Tried)
		}
	}
	return outcomes
}

func (s *session) record(in Input, o Outcome) {
	s.left -= cost(in)
	if s.result.count(o.Verdict); !o.Failed() {
		return
	}
	if s.result.Finding == nil {
		s.left = min(s.left, DefaultTries) // a quarter of a usual search
	}
	if f := (&Finding{Input: in, Outcome: o}); f.clearerThan(s.result.Finding) {
		s.result.Finding = f
	}
}

func (s *session) key(in Input) uint64 {
	key := uint64(in.Index) //nolint:gosec // a hash
	for _, part := range in.Parts {
		key = maphash.Comparable(s.hashSeed, [2]uint64{key, maphash.String(s.hashSeed, part)})
	}
	return key
}

// add queues an input, unless it has been tried.
func (s *session) add(in Input) {
	if s.done() {
		return
	}
	key := s.key(in)
	if _, tried := s.seen[key]; tried || !s.allowed(in) {
		s.left-- // so that a search that runs out of new inputs ends
		return
	}
	if len(s.seen) == maxEntries {
		clear(s.seen)
	}
	s.seen[key] = struct{}{}
	if s.queue = append(s.queue, in); len(s.queue) == batchSize {
		s.flush()
	}
}

func (s *session) flush() {
	batch := s.queue
	s.queue = make([]Input, 0, batchSize)
	for i, o := range s.ask(batch...) {
		if s.learn != nil {
			s.learn(batch[i], o)
		}
	}
}

// sweep tries a list of small cases. If they would take more than the given
// percentage of the budget that is left, it tries a random part of them.
func (s *session) sweep(percent int64, inputs []Input) {
	listed := map[uint64]bool{}
	inputs = slices.DeleteFunc(inputs, func(in Input) bool {
		key := s.key(in)
		_, tried := s.seen[key]
		tried, listed[key] = tried || listed[key], true
		return tried || !s.allowed(in)
	})
	if most := max(s.left, 0) / 400 * percent; int64(len(inputs)) > most {
		s.Shuffle(len(inputs), func(i, j int) { inputs[i], inputs[j] = inputs[j], inputs[i] })
		inputs = inputs[:most]
	}
	for _, in := range inputs {
		s.add(in)
	}
	s.flush()
}

// A move makes random inputs of one kind.
type move struct {
	share int64 // of the budget, relative to the other moves
	make  func() []Input
}

// explore spends the rest of the budget. A move that makes long inputs makes
// fewer of them, and does not starve the others.
func (s *session) explore(moves ...move) {
	credit := make([]int64, len(moves))
	for !s.done() && s.ctx.Err() == nil {
		for i, m := range moves {
			for credit[i] += 4 * m.share; credit[i] > 0; {
				for _, in := range m.make() {
					credit[i] -= cost(in)
					s.add(in)
				}
			}
		}
	}
	s.flush()
}

// dice make the random choices.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// few returns a number from 0 to most, small more often than large.
func (d dice) few(most int) int { return d.IntN(1 + d.IntN(most+1)) }

func (d dice) pick(from ...string) string { return choose(d, from) }

// choose returns the zero value if there is nothing to choose.
func choose[T any](d dice, from []T) (chosen T) {
	if len(from) > 0 {
		chosen = from[d.IntN(len(from))]
	}
	return chosen
}

// A pool keeps a bounded sample of inputs that are worth changing further.
type pool []Input

func (p *pool) keep(d dice, in Input) {
	switch {
	case size(in.Parts) > 1024:
	case len(*p) < 256:
		*p = append(*p, in)
	default:
		(*p)[d.IntN(len(*p))] = in
	}
}

// with returns a copy of parts with one of them replaced.
func with(parts []string, i int, part string) []string {
	parts = slices.Clone(parts)
	parts[i] = part
	return parts
}

// unique keeps the first of each string, and at most limit of them.
func unique(list []string, limit int) (kept []string) {
	seen := map[string]bool{}
	for _, s := range list {
		if !seen[s] && len(kept) < limit {
			seen[s], kept = true, append(kept, s)
		}
	}
	return kept
}
