package search

import (
	"context"
	"slices"
	"sync"
)

// An Input is one try.
type Input struct {
	// Index picks the authority for [Text], and the sample that the wire was
	// made from for [Agree].
	Index int

	// Parts are the texts, the fields, or the one wire. A finding of [Distinct]
	// has two lists of fields, end to end.
	Parts []string

	Move string // the moves that made it
}

// A Verdict is what became of an input.
type Verdict uint8

// The verdicts. For [Agree], Refused means by both readers and Undecodable by one.
// From Unreadable on they are findings, each worse than the one before.
const (
	NotRun      Verdict = iota
	Carried             // the property held
	Refused             // by the encoder
	Undecodable         // encoded, but the decoder found no request
	Unreadable          // written, but not in the reader's language
	Hung
	Crashed
	Violated
)

// An Outcome is a verdict, with the evidence for a report.
type Outcome struct {
	Verdict Verdict
	Wire    string
	Got     []string // printed authorities; [Text] needs them only when Violated
	Second  []string // those of the second reader
	Message string   // of a refusal, a hang or a crash
	Widened bool
	Exited  bool   // the crash was of an adapter, and not a panic
	Site    string // where it crashed, if that is known
}

// Failed reports whether the outcome is a finding.
func (o Outcome) Failed() bool { return o.Verdict >= Unreadable }

// A Runner gives an outcome for each input, in order. It may stop after one that
// crashed or hung, and is then asked for the rest again. An error ends the search.
type Runner func(context.Context, []Input) ([]Outcome, error)

// Parallel shares each batch among runners. It gives what one of them alone would.
// A small batch goes to the first few only.
func Parallel(runners ...Runner) Runner {
	const minShare = 32
	return func(ctx context.Context, inputs []Input) (outcomes []Outcome, _ error) {
		shares := slices.Collect(slices.Chunk(inputs, max(minShare, (len(inputs)+len(runners)-1)/len(runners))))
		results, errs := make([][]Outcome, len(shares)), make([]error, len(shares))
		var wg sync.WaitGroup
		for i, share := range shares {
			wg.Go(func() { results[i], errs[i] = runners[i](ctx, share) })
		}
		wg.Wait()
		for i, got := range results {
			outcomes = append(outcomes, got...)
			if errs[i] != nil || len(got) < len(shares[i]) || got[len(got)-1].interrupts() {
				return outcomes, errs[i]
			}
		}
		return outcomes, nil
	}
}

// interrupts reports whether a runner may stop after o.
func (o Outcome) interrupts() bool { return o.Verdict == Hung || o.Verdict == Crashed }
