package freetext

import (
	"slices"
	"testing"

	"github.com/grantwire/grantwire/internal/search"
)

// Readers are two decoders of one format, such as a gateway that checks a request
// and the server that acts on it. They need Samples, First and Second.
type Readers[A any] struct {
	// Samples are ordinary wires. Give two or more, with different authorities.
	Samples []string

	// First and Second return the authority of every request in wire that the
	// reader would act on. None is a refusal, which is safe.
	First, Second func(wire []byte) []A

	// Words, Equal and Tries are as in [Codec].
	Words []string
	Equal func(a, b A) bool
	Tries int
}

// Agree fails tb if both readers accept some wire and find different authority
// in it, or if one panics or hangs. It also fails if a pass would prove nothing: if
// the two accept no sample, or never find a second authority and there are no Words.
func Agree[A any](tb testing.TB, r Readers[A], options ...Option) {
	tb.Helper()
	if len(r.Samples) == 0 || r.First == nil || r.Second == nil {
		tb.Fatal("freetext: the Readers need Samples, First and Second")
	}
	if r.Equal == nil {
		r.Equal = equal
	}
	property := search.Agree{Samples: r.Samples}
	s := newSettings(tb, r.Tries, r.Words, options)
	property.Samples = slices.Concat(r.Samples, s.ordinary)
	run := s.runner(func(in search.Input, o *search.Outcome) {
		first, second := r.First([]byte(in.Parts[0])), r.Second([]byte(in.Parts[0]))
		switch o.Got, o.Second = printed(first), printed(second); {
		case len(first) == 0 && len(second) == 0:
			o.Verdict = search.Refused
		case len(first) == 0 || len(second) == 0:
			o.Verdict = search.Undecodable
		case slices.EqualFunc(first, second, r.Equal):
			o.Verdict = search.Carried
		default:
			o.Verdict = search.Violated
		}
	})
	s.check(tb, property, run)
	if f, ok := tb.(*testing.F); ok {
		var seeds []search.Input
		for _, wire := range property.Samples {
			seeds = append(seeds, search.Input{Parts: []string{wire}})
		}
		s.fuzz(f, property, run, seeds)
	}
}
