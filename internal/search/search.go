// Package search looks for input on which text becomes authority. It is the
// engine of package freetext and of "grantwire check", and imports only the
// standard library.
//
// A search first probes the code under test to learn its format. Then it makes
// hostile text by applying moves, one after another, to ordinary text. A move is
// a function of a stream of [choices], so one definition is both enumerated and
// sampled. All moves are in the table in moves.go, and every property uses them.
// A property only says where the text goes, and what a failure is.
//
// Inputs go to a [Runner] in batches, so that an adapter's requests can be
// pipelined. Their order depends only on the seed and on the outcomes.
package search

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"
	"unicode/utf8"
)

// DefaultTries takes about a second with a codec that takes microseconds.
const DefaultTries = 120_000

const (
	minTries   = 64 // for a pass
	batchSize  = 1024
	maxEntries = 1 << 20 // of a table that grows with the search
)

// Options apply to every property.
type Options struct {
	Seed  uint64
	Tries int // a long input counts as several; 0 for [DefaultTries]

	// Budget and Limit, if set, end the search after that long. Budget is the
	// user's choice. Limit is a default, so a search that it cuts proves too little.
	Budget, Limit time.Duration

	Unlimited bool // ignore Tries, and search until the Budget is spent

	Unicode bool                   // try only valid UTF-8
	Allow   func(text string) bool // if set, try only the texts, fields or wires that it accepts
	Known   []string               // the IDs of findings that do not fail the search

	Words       []string // from the user
	SourceWords []string // from [SourceWords]

	// Either of these takes the place of the search.
	Replay  *Input   // the only input to try
	Failure *Finding // one that a fuzzer found, to shrink and identify

	Progress func(tried int)
}

// Allows reports whether in lies within the declared domain.
func (o *Options) Allows(in Input) bool {
	return !slices.ContainsFunc(in.Parts, func(part string) bool {
		return o.Unicode && !utf8.ValidString(part) || o.Allow != nil && !o.Allow(part)
	})
}

// A session is the state of one search.
type session struct {
	Options
	findings
	run Runner

	// ctx ends the search. shrinking ends a little later, so that a finding
	// from the last moment still gets short.
	ctx, shrinking context.Context

	// control is an ordinary input that was carried. It is tried after every
	// batch, to see that the code under test still works.
	control *Input

	result   Result
	started  time.Time
	left     int // of the budget, in tries
	hashSeed maphash.Seed
	halted   bool
	err      error
}

// conduct runs search, and sums up what it found.
func conduct(ctx context.Context, o Options, run Runner, grade grader, search func(*session)) (Result, error) {
	o.Tries = cmp.Or(o.Tries, DefaultTries)
	s := &session{
		Options: o, run: run, ctx: ctx, shrinking: ctx,
		started: time.Now(), left: o.Tries, hashSeed: maphash.MakeSeed(),
	}
	if err := s.expect(o.Known, grade); err != nil {
		return Result{}, err
	}
	if limit := cmp.Or(o.Budget, o.Limit); limit > 0 {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
		s.shrinking, cancel = context.WithTimeout(ctx, limit+max(limit/10, 5*time.Second))
		defer cancel()
	}
	s.result.SourceWords = len(unique(o.SourceWords, maxEntries))
	search(s)

	r := &s.result
	if s.ctx.Err() != nil && ctx.Err() == nil {
		s.err, r.CutShort = nil, s.left > 0
	}
	switch {
	case r.CutShort && o.Budget == 0:
		r.Unproven = fmt.Sprintf("the time ran out after %d tries of about %d. "+
			"Choose a budget in time or in tries.", r.Tried, o.Tries)
	case r.Tried < minTries && (r.CutShort || s.left <= 0) && o.Replay == nil:
		r.Unproven = fmt.Sprintf("the budget allowed only %d tries", r.Tried)
	}
	if r.Findings, r.Known = s.distinct(); r.Findings != nil {
		r.Unproven = ""
	} else if r.Unread != nil && r.Unproven == "" && o.Replay == nil {
		s.shrink(r.Unread)
	}
	return *r, s.err
}

// replay deals with Options.Replay or Failure, if one is set. A property calls it
// once it knows which characters are ordinary, since a finding's ID depends on that.
func (s *session) replay() bool {
	if s.Replay != nil {
		s.ask(*s.Replay)
	} else if s.Failure != nil {
		s.examine([]Finding{*s.Failure})
	}
	return s.Replay != nil || s.Failure != nil
}

func (s *session) stopped() bool { return s.halted || s.err != nil || s.ctx.Err() != nil }

// affordable returns how many more tries the budget and the time allow.
func (s *session) affordable() int {
	if s.Budget == 0 {
		return max(s.left, 0)
	}
	spent := max(time.Since(s.started), time.Millisecond)
	return max(0, min(s.left, int(float64(s.result.Tried)*float64(s.Budget-spent)/float64(spent))))
}

func size(parts []string) (n int) {
	for _, part := range parts {
		n += len(part)
	}
	return n
}

func cost(in Input) int { return 1 + size(in.Parts)/512 }

// ask runs inputs now, even past the budget, since the search cannot go on without
// its probes. It returns an outcome for each: NotRun for one that it left out.
func (s *session) ask(inputs ...Input) []Outcome {
	outcomes := make([]Outcome, len(inputs))
	for next := 0; next < len(inputs) && !s.stopped(); {
		// Batches start small, so that a timeout loses little of a slow runner's work.
		room := min(batchSize, 8+s.result.Tried/4, len(inputs)-next)
		batch, places := make([]Input, 0, room), make([]int, 0, room)
		for ; next < len(inputs) && len(batch) < room; next++ {
			if in := inputs[next]; s.Replay != nil || s.Allows(in) && !s.avoids(in) {
				batch, places = append(batch, in), append(places, next)
			}
		}
		if len(batch) == 0 {
			break
		}
		var got []Outcome
		if got, s.err = s.run(s.ctx, batch); len(got) < len(batch) {
			next = places[len(got)]
		}
		var failed []Finding
		for i, o := range got {
			outcomes[places[i]] = o
			s.left -= cost(batch[i])
			if s.result.count(batch[i], o); o.Failed() {
				failed = append(failed, Finding{Input: batch[i], Outcome: o})
			}
		}
		if s.examine(failed); s.Progress != nil {
			s.Progress(s.result.Tried)
		}
	}
	return outcomes
}

// explore spends the rest of the budget on what generate makes of each stream of
// choices, and shows learn every outcome.
func (s *session) explore(generate func(*generator) []Input, learn func(Input, Outcome)) {
	var (
		g       generator
		seen    = map[uint64]struct{}{}
		skipped int
		excess  int // what long inputs have cost beyond their quarter of the budget
	)
	for turn := uint64(0); (s.left > 0 || s.Unlimited) && !s.stopped(); {
		batch := make([]Input, 0, batchSize)
		for planned, most := 0, max(min(s.left, batchSize), 16); planned < most; turn++ {
			g = generator{choices: choices{turn: turn, path: s.Seed}, short: excess > 0, applied: g.applied[:0]}
			for _, in := range generate(&g) {
				key := s.key(in)
				if _, tried := seen[key]; tried || !s.Allows(in) {
					// These cost a little, so that a search that runs out of new inputs ends.
					if skipped++; skipped%8 == 0 {
						s.left--
						planned++
					}
					continue
				}
				seen[key], batch = struct{}{}, append(batch, in)
				planned += cost(in)
				excess = max(excess+3*(cost(in)-1)-1, -batchSize)
			}
		}
		for i, o := range s.ask(batch...) {
			learn(batch[i], o)
		}
		learn(*s.control, s.checkControl())
		if len(seen) >= maxEntries {
			clear(seen)
		}
	}
}

// checkControl ends the search if ordinary input is no longer carried.
func (s *session) checkControl() Outcome {
	o := s.ask(*s.control)[0]
	if o.Verdict != Carried && o.Verdict != NotRun {
		s.halted = true
		s.result.Unproven = fmt.Sprintf("the code under test stopped working: within %d tries, "+
			"it no longer accepted the ordinary input that it had accepted at first", s.result.Tried)
	}
	return o
}

func (s *session) key(in Input) uint64 {
	key := uint64(in.Index) //nolint:gosec // a hash
	for _, part := range in.Parts {
		key = mix(key ^ maphash.String(s.hashSeed, part))
	}
	return key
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

// atMost returns the first n of list.
func atMost[T any](n int, list []T) []T { return list[:min(len(list), n)] }
