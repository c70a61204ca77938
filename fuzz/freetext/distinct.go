package freetext

import (
	"slices"
	"testing"

	"github.com/grantwire/grantwire/internal/search"
)

// A Joiner makes bytes that stand for a list of fields: the input of a signature,
// a cache key, or a prompt that a person approves. It needs Fields and Join.
type Joiner struct {
	// Fields is one ordinary list. Join always gets a list of this length.
	Fields []string

	// Join must give the same bytes for the same fields. They may be a hash or a
	// MAC, though the search learns more from the bytes that go into one.
	// An error is a refusal, which is safe.
	Join func(fields []string) ([]byte, error)

	// Equal reports whether two different lists are meant to give the same bytes,
	// such as a host's name in either case. By default none are.
	Equal func(a, b []string) bool

	// Words are labels or delimiters that Join writes and its result hides.
	Words []string

	// Tries is as in [Codec].
	Tries int
}

// Distinct fails tb if two different lists of fields give the same bytes, or if
// Join panics or hangs. It also fails if a pass would prove nothing: if Join refuses
// Fields or all else, or is not deterministic.
func Distinct(tb testing.TB, j Joiner, options ...Option) {
	tb.Helper()
	if len(j.Fields) == 0 || j.Join == nil {
		tb.Fatal("freetext: the Joiner needs Fields and Join")
	}
	property := search.Distinct{Fields: j.Fields, Equal: j.Equal}
	s := newSettings(tb, j.Tries, j.Words, options)
	if s.ordinary != nil {
		tb.Fatal("freetext: Distinct takes its ordinary text from Fields, and not from Ordinary")
	}
	run := s.runner(func(in search.Input, o *search.Outcome) {
		if wire, err := j.Join(slices.Clone(in.Parts)); err != nil {
			o.Verdict, o.Message = search.Refused, err.Error()
		} else {
			o.Verdict, o.Wire = search.Carried, string(wire)
		}
	})
	s.check(tb, property, run)
	if f, ok := tb.(*testing.F); ok {
		seeds := []search.Input{{Parts: slices.Concat(j.Fields, j.Fields)}, {Parts: make([]string, 2*len(j.Fields))}}
		s.fuzz(f, property, run, seeds)
	}
}
