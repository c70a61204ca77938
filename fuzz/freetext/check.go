package freetext

import (
	"flag"
	"fmt"
	"hash/fnv"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// A Codec carries an authority of type A (a role, a tenant, a set of scopes)
// beside a piece of free text. The first three fields are required.
type Codec[A any] struct {
	// Authority generates what a sender may ask for. Hostile text is built
	// from the differences between its values, so it should have several.
	Authority *rapid.Generator[A]

	// Encode returns the bytes that ask for authority and carry text.
	// An error is a refusal, which is safe.
	Encode func(authority A, text string) ([]byte, error)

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
}

const (
	textsPerRound = 120
	extraRounds   = 30 // after a finding, in search of a clearer one
)

// Check fails tb if some text makes the decoder find another authority than
// the one that was encoded, find more than one request, or panic. It reports
// the shortest such text that it can reach. It also fails a codec that carries
// less than a quarter of ordinary text, since refusing everything proves nothing.
//
// The search is the same on every run, and writes no files. The flag
// -rapid.checks sets its number of rounds (100, of 120 texts or more), and
// -rapid.seed picks another search.
//
// Given a [*testing.F], Check runs that search and then calls Fuzz. So a plain
// "go test" is as strong as with a [*testing.T], and "go test -fuzz" carries on
// under the guidance of coverage.
//
// The text includes paths that climb out of a directory, and under -fuzz may
// be anything. Give code that acts on it a sandbox.
func Check[A any](tb testing.TB, c Codec[A]) {
	tb.Helper()
	if c.Authority == nil || c.Encode == nil || c.Decode == nil {
		tb.Fatal("freetext: the Codec needs Authority, Encode and Decode")
	}
	if c.Ordinary == nil {
		c.Ordinary = rapid.StringMatching(`[a-z]{3,12}`)
	}
	if c.Equal == nil {
		c.Equal = func(a, b A) bool { return cmp.Equal(a, b, byValue...) }
	}
	// A fuzzing worker runs the target afresh, after its parent has searched.
	if flagValue("test.fuzzworker") != "true" {
		c.search(tb)
	}
	if f, ok := tb.(*testing.F); ok {
		c.fuzz(f)
	}
}

func (c *Codec[A]) search(tb testing.TB) {
	tb.Helper()
	rounds, _ := strconv.Atoi(flagValue("rapid.checks"))
	rounds = max(rounds, 20) // fewer would make the share of refusals a matter of luck
	seed := flagValue("rapid.seed")

	var (
		best           *trial[A]
		refusal        trial[A]
		carried, tried int
	)
	for i := 0; i < rounds; i++ {
		r := c.newRound(hash(fmt.Appendf(nil, "%s/%d", seed, i)))
		if t := r.try(r.ordinary); t.carried {
			carried++
		} else {
			refusal = t
		}
		r.attack(textsPerRound)
		tried += r.tried
		if r.finding == nil {
			continue
		}
		if best == nil || r.finding.widens && !best.widens {
			rounds = min(rounds, i+extraRounds)
		}
		// Shrinking long text is slow, so it is kept for a finding that may win.
		if best == nil || len(r.finding.text) < 256 || r.finding.clearerThan(best) {
			if t := c.shrink(*r.finding); t.clearerThan(best) {
				best = &t
			}
		}
	}
	switch {
	case best != nil && (seed != "0" || rounds > 100):
		tb.Fatalf("%s\nTo repeat this search, pass -rapid.seed=%s -rapid.checks=%d.", best.report(), seed, rounds)
	case best != nil:
		tb.Fatal(best.report())
	case carried*4 < rounds:
		tb.Fatalf("freetext: the codec refuses nearly everything: it carried %d of %d ordinary texts. "+
			"If its text has a form of its own, set Codec.Ordinary. One refusal:\n%s", carried, rounds, refusal.details())
	}
	tb.Logf("freetext: none of %d texts altered authority", tried)
}

// fuzz gives the fuzzer the text itself to mutate, so that coverage can lead it
// to bytes that only the decoder knows. An input costs one trip through the
// codec and draws nothing: the fuzzer would take the coverage of our generators
// for the codec's, and spend its time on that.
func (c *Codec[A]) fuzz(f *testing.F) {
	f.Helper()
	var authorities [256]A
	for i := range authorities {
		authorities[i] = c.Authority.Example(i)
	}
	for i := range byte(8) {
		r := c.newRound(hash([]byte{i}))
		f.Add(i, r.ordinary)
		f.Add(i, r.splice())
	}
	f.Fuzz(func(t *testing.T, authority byte, text string) {
		if result := c.run(authorities[authority], text); result.faulty {
			t.Fatal(c.shrink(result).report())
		}
	})
}

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

func hash(b []byte) uint64 {
	h := fnv.New64a()
	h.Write(b)
	return h.Sum64()
}
