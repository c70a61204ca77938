package search

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Inert is the property that no text changes the structure of what a writer
// writes. Its runner writes the one text and reads the output. For a violation, it
// sets Outcome.Got to the tokens that the output gained, and Second to those it lost.
type Inert struct {
	Language string   // the reader's name
	Ordinary []string // as for [Text]
}

// InertTries is the usual budget of [Inert]. It needs fewer than [DefaultTries],
// since it has nothing to forge: output that breaks is already a finding.
const InertTries = 40_000

// An UnprovenError from the runner of [Inert] says why no pass could mean anything.
type UnprovenError string

func (e UnprovenError) Error() string { return string(e) }

// Search looks for text that does not stay text.
func (p Inert) Search(ctx context.Context, o Options, run Runner) (Result, error) {
	// No reader here counts lengths, so only the writer's own limits matter. Beyond
	// those, many escapers are slow enough to be taken for hung.
	const maxText = 4096 + 128
	allow := o.Allow
	o.Allow = func(text string) bool { return len(text) <= maxText && (allow == nil || allow(text)) }
	result, err := Text{Texts: 1, Ordinary: p.Ordinary}.Search(ctx, o, run)
	if reason, ok := errors.AsType[UnprovenError](err); ok {
		result.Unproven, err = string(reason), nil
	}
	return result, err
}

// Pass implements [Property].
func (Inert) Pass(r Result) string {
	return fmt.Sprintf("none of %d texts changed the structure: %d stayed text, %d refused by the writer, "+
		"%d that the language cannot spell", r.Tried, r.Carried, r.Refused, r.Undecodable)
}

// Describe implements [Property].
func (p Inert) Describe(f *Finding) string {
	r := rows{"free text changed the structure of the " + p.output()}
	if f.interrupts() {
		r[0] = "free text caused a " + f.crash()
	} else if f.Verdict == Unreadable {
		r[0] = "free text made the " + p.output() + " unreadable"
	}
	if r.add("text", quote(f.Parts[0])); !f.interrupts() {
		r.add("wire", quote(f.Wire))
	}
	if f.Verdict == Unreadable {
		r.add("error", printable(f.Message))
	}
	if len(f.Got) > 0 {
		r.add("adds", printable(strings.Join(f.Got, ", ")))
	}
	if len(f.Second) > 0 {
		r.add("loses", printable(strings.Join(f.Second, ", ")))
	}
	return r.finish(f)
}

func (p Inert) output() string { return strings.TrimSpace(p.Language + " output") }
