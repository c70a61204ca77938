// Package replay runs corpus cases on our codecs or on another implementation's
// adapter, and reports the results.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

// A Status classifies a result.
type Status string

// The statuses.
const (
	WronglyAccepted Status = "wrongly-accepted"
	WrongOutput     Status = "wrong-output"
	WronglyRefused  Status = "wrongly-refused"
	WrongClass      Status = "wrong-class"
	Broken          Status = "broken" // a crash, a hang, a bad answer, or a case that is not a valid request
	TargetFails     Status = "fuzz-target-fails"
	Unjudged        Status = "unjudged" // a failure file whose target could not be run
	Missing         Status = "missing"
	NotRun          Status = "not-run"
	NoLongerFails   Status = "no-longer-fails"
	KnownFailure    Status = "known-failure"
	Unsupported     Status = "unsupported"
	Passed          Status = "passed"
)

// failures are in the order of the report.
var failures = []Status{
	WronglyAccepted, WrongOutput, WronglyRefused, WrongClass,
	Broken, TargetFails, Unjudged, Missing, NoLongerFails, NotRun,
}

// Failed reports whether s fails the run.
func (s Status) Failed() bool { return slices.Contains(failures, s) }

// A Result is the outcome of one case.
type Result struct {
	Case   corpus.Case
	Status Status
	Want   *adapter.Answer // nil for a failure file
	Got    *adapter.Answer // nil if there was no answer
	Detail string          // may hold an adapter's raw bytes
}

// Config says how to run cases.
type Config struct {
	// Table is our implementation. It also judges another's encoders.
	Table adapter.Table

	// Against, if set, is the shell command of an adapter to run instead.
	Against string
	Timeout time.Duration // for each of its answers

	Known    []string    // ids of cases that are expected to fail
	Required []corpus.Op // operations that may not be unsupported
}

// Run runs the cases in order. It returns an error only if the run could not finish.
func Run(ctx context.Context, config Config, cases []corpus.Case) (Report, error) {
	outcomes := make([]outcome, len(cases))
	if config.Against == "" {
		for i, c := range cases {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			outcomes[i].answer, outcomes[i].err = Answer(config.Table, c)
		}
	} else if err := drive(ctx, config, cases, outcomes); err != nil {
		return nil, err
	}
	report := make(Report, len(cases))
	for i, c := range cases {
		report[i] = config.Adjust(judge(config, c, outcomes[i]))
	}
	return report, nil
}

// Adjust applies the required operations and the known failures to a result.
func (config Config) Adjust(r Result) Result {
	if r.Status == Unsupported && slices.Contains(config.Required, r.Case.Op) {
		r.Status, r.Detail = Missing, "the operation is required"
	}
	switch known := slices.Contains(config.Known, r.Case.ID); {
	case known && r.Status == Passed:
		r.Status, r.Detail = NoLongerFails, "it passes now: take it off the list of known failures"
	case known && r.Status.Failed() && r.Status != NotRun:
		r.Status = KnownFailure
	}
	return r
}

// An outcome is an answer, or the error that took its place.
type outcome struct {
	answer adapter.Answer
	err    error
}

// Answer runs a case in this process. A panic comes back as the error.
func Answer(table adapter.Table, c corpus.Case) (_ adapter.Answer, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return table.Answer(adapter.Request{Op: c.Op, In: c.In}), nil
}

func judge(config Config, c corpus.Case, o outcome) Result {
	got, external := o.answer, config.Against != ""
	r := Result{Case: c, Status: Passed, Want: &adapter.Answer{Out: c.Want, Reject: c.Reject}, Got: &got}
	switch {
	case errors.Is(o.err, errGaveUp):
		r.Status, r.Got, r.Detail = NotRun, nil, o.err.Error()
	case o.err != nil:
		r.Status, r.Got, r.Detail = Broken, nil, o.err.Error()
	case got.BadRequest:
		r.Status, r.Detail = Broken, "the case's inputs do not fit its operation"
	case got.Unsupported:
		r.Status = Unsupported
	case c.Reject != "" && got.Reject == "":
		r.Status = WronglyAccepted
	case c.Reject == "" && got.Reject != "":
		r.Status = WronglyRefused
	case c.Reject != got.Reject && !external:
		r.Status = WrongClass
	case c.Reject == "":
		sides := adapter.Comparison{Want: c.Want, Got: got.Out}
		if judge := config.Table.Operations[c.Op].Judge; judge != nil {
			sides = judge(c, got.Out, external)
		}
		if sides.Accepted {
			r.Status = WronglyAccepted
		} else if !sides.Want.Equal(sides.Got) {
			r.Status = WrongOutput
		}
		r.Want.Out, got.Out = sides.Want, sides.Got
	}
	return r
}

// ParseKnown reads a list of known failures: an id a line, and comments from #.
func ParseKnown(text []byte) []string {
	var ids []string
	for _, line := range corpus.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if id := strings.TrimSpace(line); id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}
