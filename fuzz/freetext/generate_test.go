package freetext_test

import (
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

func reaches[V any](t *testing.T, g *rapid.Generator[V], what string, ok func(V) bool) {
	t.Helper()
	for seed := range 20_000 {
		if ok(g.Example(seed)) {
			return
		}
	}
	t.Errorf("never generated %s", what)
}

func TestGeneratorsReachTrouble(t *testing.T) {
	for r := range rune(0x10000) {
		if unicode.IsSpace(r) {
			reaches(t, freetext.Space(), "the space "+string(r), func(s string) bool { return s == string(r) })
		}
	}
	text := freetext.Text("control")
	reaches(t, text, "empty text", func(s string) bool { return s == "" })
	reaches(t, text, "invalid UTF-8", func(s string) bool { return !utf8.ValidString(s) })
	reaches(t, text, "a word as a field", func(s string) bool { return strings.Contains(s, " control ") })
	reaches(t, freetext.Number(), "2^63", func(s string) bool { return s == "9223372036854775808" })
	for _, edge := range []int64{math.MinInt64, -1, 65536, 9223372037, math.MaxInt64} {
		reaches(t, freetext.Int64(), "an edge", func(n int64) bool { return n == edge })
	}
	for _, size := range []int{255, 256, 257} {
		reaches(t, freetext.NearLimit(256), "each side of a limit", func(s string) bool { return len(s) == size })
	}
}

func TestGeneratorsKeepTheirPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 300).Draw(t, "limit")
		if n := len(freetext.NearLimit(limit).Draw(t, "text")); n < limit-2 || n > limit+2 {
			t.Errorf("%d bytes for a limit of %d", n, limit)
		}
		if s := freetext.InvalidUTF8().Draw(t, "bytes"); utf8.ValidString(s) {
			t.Errorf("%q is UTF-8", s)
		}
	})
}
