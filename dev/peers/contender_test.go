package peers

import (
	"slices"
	"testing"
	"time"
)

// A contender does one operation for each call of the function that it sets up,
// and reports whether the result was right.
type contender struct {
	name  string
	setUp func() func() bool
}

func runEach(b *testing.B, contenders []contender) {
	for _, c := range contenders {
		b.Run(c.name, func(b *testing.B) {
			op := c.setUp()
			b.ReportAllocs()
			for b.Loop() {
				if !op() {
					b.Fatal("wrong result")
				}
			}
		})
	}
}

// BenchmarkInterleaved gives the contenders turns of a few milliseconds, so
// that a change in the machine's speed hits them alike. It reports each one's
// median time as a multiple of the first one's in the same round.
func BenchmarkInterleaved(b *testing.B) {
	for _, race := range []struct {
		name       string
		contenders []contender
	}{
		{"Verify", verifiers}, {"GrantDecode", grantDecoders}, {"EnvelopeParse", envelopeParsers},
		{"Strict", strictDecoders(anOrder)}, {"StrictLong", strictDecoders(aLongOrder)},
		{"Seal", sealers}, {"Open", openers}, {"MemoryStore", memoryStores},
	} {
		b.Run(race.name, func(b *testing.B) { interleave(b, race.contenders) })
	}
}

func interleave(b *testing.B, contenders []contender) {
	turns := make([]func() float64, len(contenders))
	for i, c := range contenders {
		op, n := c.setUp(), 1
		turns[i] = func() float64 {
			start := time.Now()
			for range n {
				if !op() {
					b.Fatalf("%s: wrong result", c.name)
				}
			}
			return float64(time.Since(start)) / float64(n)
		}
		for turns[i]()*float64(n) < float64(5*time.Millisecond) {
			n *= 2
		}
	}
	ratios := make([][]float64, len(contenders))
	for b.Loop() {
		first := turns[0]()
		for i := 1; i < len(turns); i++ {
			ratios[i] = append(ratios[i], turns[i]()/first)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i := 1; i < len(turns); i++ {
		slices.Sort(ratios[i])
		b.ReportMetric(ratios[i][len(ratios[i])/2], contenders[i].name+"/"+contenders[0].name)
	}
}
