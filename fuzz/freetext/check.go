package freetext

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/internal/search"
)

// A Codec carries an authority of type A (a role, a tenant, a set of scopes)
// beside a piece of free text. It needs Authority, Encode and Decode.
type Codec[A any] struct {
	// Authority generates what a sender may ask for. Hostile text is built
	// from the differences between its values, so it should have several.
	Authority *rapid.Generator[A]

	// Encode returns the bytes that ask for authority and carry text.
	// An error is a refusal, which is safe.
	Encode func(authority A, text string) ([]byte, error)

	// EncodeTexts takes the place of Encode for a codec with several free texts.
	// It always gets as many as Texts says.
	EncodeTexts func(authority A, texts []string) ([]byte, error)
	Texts       int

	// Decode returns the authority of every request in wire that the receiver
	// would act on, even if rubbish follows. None is a refusal, which is safe.
	Decode func(wire []byte) []A

	// Ordinary generates text that the codec is meant to accept.
	// The default is a word of 3 to 12 lower-case letters.
	Ordinary *rapid.Generator[string]

	// Words mean something to the decoder but never show in an encoding, such
	// as an optional key, or a role that no sender may ask for.
	Words []string

	// Equal reports whether two authorities are the same. The default is
	// [cmp.Equal], reading unexported fields and taking nil for empty.
	Equal func(a, b A) bool

	// Widens reports whether got allows something that asked does not. Any
	// change fails the check; this makes it look for a harmful one to report.
	Widens func(asked, got A) bool

	// Tries is the budget of the search, 120,000 by default, for every two texts.
	// A long input counts as several.
	Tries int
}

// Check fails tb if some text makes the decoder find another authority than
// the one that was encoded, find more than one request, panic or hang.
//
// It also fails if a pass would prove nothing: if the codec carries less than a
// quarter of ordinary text, ignores the text or stops working part of the way
// through, or if the authority never varies and there are no Words.
//
// The text includes paths that climb out of a directory, and under -fuzz may
// be anything. Give code that acts on it a sandbox.
func Check[A any](tb testing.TB, c Codec[A], options ...Option) {
	tb.Helper()
	s := newSettings(tb, c.Tries, c.Words, options)
	switch {
	case c.Authority == nil || c.Decode == nil || c.Encode == nil && c.EncodeTexts == nil:
		tb.Fatal("freetext: the Codec needs Authority, Encode and Decode")
	case c.Encode != nil && (c.EncodeTexts != nil || c.Texts > 1), c.Encode == nil && c.Texts < 1:
		tb.Fatal("freetext: the Codec needs either Encode, or both EncodeTexts and Texts")
	case c.Encode != nil:
		c.Texts, c.EncodeTexts = 1, func(a A, texts []string) ([]byte, error) { return c.Encode(a, texts[0]) }
	}
	if c.Equal == nil {
		c.Equal = equal
	}

	// The search takes the first few that differ. A fuzzer's input picks one of the
	// draws by its first byte, so they must not depend on the seed.
	const draws, searched = 256, 32
	property := search.Text{Texts: c.Texts}
	var authorities []A
	first := int(s.Seed%(1<<20)) * draws
	for i := 0; i < draws && len(authorities) < searched; i++ {
		a := c.Authority.Example(first + i)
		if !slices.ContainsFunc(authorities, func(b A) bool { return c.Equal(a, b) }) {
			authorities = append(authorities, a)
		}
	}
	property.Ordinary = slices.Clone(s.ordinary)
	for i := 0; c.Ordinary != nil && i < 64; i++ {
		property.Ordinary = append(property.Ordinary, c.Ordinary.Example(first+i))
	}
	property.Authorities = printed(authorities)
	run := s.runner(func(in search.Input, o *search.Outcome) { c.try(authorities[in.Index], in.Parts, o) })
	s.check(tb, property, run)

	if f, ok := tb.(*testing.F); ok {
		authorities = make([]A, draws)
		for i := range authorities {
			authorities[i] = c.Authority.Example(i)
		}
		property.Authorities = printed(authorities)
		var seeds []search.Input
		ordinary := property.Ordinary[:min(len(property.Ordinary), 4)]
		for i, text := range slices.Concat(ordinary, []string{"text", "a b", `"a",b`, "a\nb=c&d"}) {
			seeds = append(seeds, search.Input{Index: i, Parts: slices.Repeat([]string{text}, c.Texts)})
		}
		s.fuzz(f, property, run, seeds)
	}
}

func (c *Codec[A]) try(asked A, texts []string, o *search.Outcome) {
	wire, err := c.EncodeTexts(asked, slices.Clone(texts))
	if err != nil {
		o.Verdict, o.Message = search.Refused, err.Error()
		return
	}
	o.Wire = string(wire)
	switch got := c.Decode(wire); {
	case len(got) == 0:
		o.Verdict = search.Undecodable
	case len(got) == 1 && c.Equal(asked, got[0]):
		o.Verdict = search.Carried
	default:
		o.Verdict, o.Got = search.Violated, printed(got)
		o.Widened = c.Widens != nil && slices.ContainsFunc(got, func(a A) bool { return c.Widens(asked, a) })
	}
}
