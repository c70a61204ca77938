package freetext

import (
	"slices"
	"testing"

	"github.com/grantwire/grantwire/internal/inert"
	"github.com/grantwire/grantwire/internal/search"
)

// A Writer returns the whole output, with the text in its place. An error is a
// refusal, which is safe.
type Writer interface {
	func(text string) string | func(text string) (string, error) | func(text string) ([]byte, error)
}

// Inert fails tb if some text does not stay text in what write returns: if it
// changes the structure that the reader finds, changes another part of the output,
// or makes it unreadable. It also fails if write panics or hangs, refuses nearly
// everything, or ignores the text. The output is only parsed, never run.
//
// The reader is one of [github.com/grantwire/grantwire/fuzz/readers], or your own.
func Inert[W Writer](tb testing.TB, reader inert.Reader, write W, options ...Option) {
	tb.Helper()
	if reader.Read == nil || write == nil {
		tb.Fatal("freetext: Inert needs a reader with a Read function, and a writer")
	}
	s := newSettings(tb, search.InertTries, slices.Clone(reader.Words), options)
	property := search.Inert{Language: reader.Name, Ordinary: s.ordinary}
	run := inert.Runner(reader, s.ordinary, s.runner(func(in search.Input, o *search.Outcome) {
		if wire, err := call(write, in.Parts[0]); err != nil {
			o.Verdict, o.Message = search.Refused, err.Error()
		} else {
			o.Verdict, o.Wire = search.Carried, wire
		}
	}))
	s.check(tb, property, run)

	if f, ok := tb.(*testing.F); ok {
		var seeds []search.Input
		for _, text := range slices.Concat(s.ordinary, []string{"text", "a b", `"a",b`, "a\nb=c&d"}, reader.Words) {
			seeds = append(seeds, search.Input{Parts: []string{text}})
		}
		s.fuzz(f, property, run, seeds)
	}
}

// Ordinary gives [Inert] examples of text that the writer accepts, for one that
// refuses plain words. They should differ wherever the text can, so give at least two.
func Ordinary(texts ...string) Option {
	return func(s *settings) { s.ordinary = append(s.ordinary, texts...) }
}

func call[W Writer](write W, text string) (string, error) {
	switch write := any(write).(type) {
	case func(string) (string, error):
		return write(text)
	case func(string) ([]byte, error):
		wire, err := write(text)
		return string(wire), err
	}
	return any(write).(func(string) string)(text), nil
}
