package freetext

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/internal/search"
)

var (
	keywords = []string{"a", "admin", "root", "all", "true", "false", "null", "-h", "--help", "__proto__"}

	integerEdges = []int64{
		0, math.MaxInt8, math.MaxUint8, math.MaxInt16, math.MaxUint16, math.MaxInt32, math.MaxUint32,
		math.MaxInt64 / 1_000_000_000, math.MaxUint64 / 1_000_000_000, // seconds at which a time.Duration wraps
		1 << 53, math.MaxInt64 - 1,
	}
)

// Space generates one separator that some parser takes for white space: each
// of Unicode's, CRLF, and a few that only other languages split on.
func Space() *rapid.Generator[string] { return rapid.SampledFrom(search.Spaces) }

// Delimiter generates punctuation that ends a field, a string or a path
// element in a common format.
func Delimiter() *rapid.Generator[string] { return rapid.SampledFrom(search.Delimiters) }

// InvalidUTF8 generates a short sequence of bytes that is not UTF-8.
func InvalidUTF8() *rapid.Generator[string] { return rapid.SampledFrom(search.BrokenUTF8) }

// Int64 generates integers of either sign, half of them within one of a value
// at which an integer type, a float64 or a time.Duration of seconds gives out.
func Int64() *rapid.Generator[int64] {
	edges := []int64{}
	for _, n := range integerEdges {
		edges = append(edges, n, n+1, n-1)
	}
	for _, n := range edges {
		edges = append(edges, -n)
	}
	return rapid.OneOf(rapid.SampledFrom(append(edges, math.MinInt64)), rapid.Int64())
}

// Number generates [Int64] in decimal, numbers just past 64 bits, and
// spellings that only a lax parser takes, such as "+1", "01" and "1e3".
func Number() *rapid.Generator[string] {
	decimal := rapid.Map(Int64(), func(n int64) string { return strconv.FormatInt(n, 10) })
	return rapid.OneOf(decimal, rapid.SampledFrom(search.OddNumbers))
}

// Text generates short hostile text, which may be empty or not UTF-8. It mixes
// white space, delimiters, quotes, escapes, control and invisible characters,
// numbers and the given words, which should be those that mean something to
// the decoder: its verbs, keys and scopes.
func Text(words ...string) *rapid.Generator[string] {
	word := rapid.SampledFrom(slices.Concat(words, keywords))
	field := rapid.OneOf(word, word, Number())
	separator := rapid.OneOf(Space(), Delimiter())
	piece := rapid.OneOf(
		word, Space(), Delimiter(), Number(), rapid.SampledFrom(search.Escapes),
		rapid.SampledFrom(search.Oddities), rapid.StringN(1, 4, -1), InvalidUTF8(),
	)
	tokens := rapid.Map(rapid.SliceOfN(piece, 0, 12), func(s []string) string { return strings.Join(s, "") })
	// Fields with one separator throughout read as a record, which random tokens seldom do.
	record := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(field, 1, 6).Draw(t, "fields"), separator.Draw(t, "separator"))
	})
	return rapid.OneOf(tokens, record)
}

// NearLimit generates [Text] that is padded in front, or cut, to a length
// within two bytes of limit. Some padding is of characters that take several
// bytes, or that grow when they are escaped.
func NearLimit(limit int, words ...string) *rapid.Generator[string] {
	text := Text(words...)
	filler := rapid.SampledFrom([]string{"a", " ", `"`, `\`, "<", "\u00e9", "\u2028", "\U0001f600"})
	excess := rapid.SampledFrom([]int{0, 1, -1, 2, -2})
	return rapid.Custom(func(t *rapid.T) string {
		size := max(limit+excess.Draw(t, "excess"), 0)
		s := text.Draw(t, "text")
		s = s[:min(len(s), size)]
		return padding(filler.Draw(t, "filler"), size-len(s)) + s
	})
}

// padding returns exactly size bytes, without cutting a copy of filler in two.
func padding(filler string, size int) string {
	size = max(size, 0)
	return strings.Repeat("a", size%len(filler)) + strings.Repeat(filler, size/len(filler))
}
