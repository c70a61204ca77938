package freetext

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

// Each table starts with its plainest entry, which is where rapid shrinks to.
var (
	spaces = []string{
		" ", "\n", "\t", "\r", "\r\n", "\v", "\f",
		"\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
		"\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000",
		// Not White_Space in Unicode, but Python, Java or JavaScript split or trim on them.
		"\x1c", "\x1d", "\x1e", "\x1f", "\u180e", "\ufeff",
	}
	delimiters = []string{
		",", "|", ";", ":", "=", "&", "/", "\x00", `"`, `'`, `\`, "#", "?", ".", "-", "+", "@", "%", "*", "`",
		"{", "}", "[", "]", "(", ")", "<", ">", "--", "//", "/*", "..", "../", `..\`, `","`, `":"`, "\r\n\r\n",
	}
	escapes = []string{
		`\"`, `\\`, `\n`, `\/`, `""`, `''`, `\u0000`, `\u000a`, `\u0022`, `\ud800`, `\udc00`, `\ud83d\ude00`, `\u`, `\x0a`,
		"%00", "%0a", "%0d%0a", "%20", "%22", "%25", "%26", "%2e%2e%2f", "%s", "%!", "&amp;", "&#10;", "$1", "${x}", "{{x}}",
	}
	oddities = []string{
		"\u00e9", "e\u0301", "\U0001f600", "\U0001f469\u200d\U0001f4bb", "\U0010ffff", "\ufffd", "\uffff",
		"\x01", "\b", "\x1b[2J", "\x7f", "\u0080", "\u009b", "\u009f", // controls
		"\u00ad", "\u200b", "\u200c", "\u202e", "\u2066", "\U000e0041", // invisible, or reordering
		"\u0130", "\u0131", "\u017f", "\u212a", "\u00df", // change length or become ASCII with their case
		"\uff0c", "\uff02", "\uff0f", "\u010a", // delimiters once normalised, or cut to a byte
	}
	brokenUTF8 = []string{
		"\xff", "\x80", "\x85", "\xa0", "\xc2", "\xe2\x80", "\xf0\x9f\x98", // stray or cut short
		"\xc0\x80", "\xc0\x8a", "\xc0\xaf", "\xe0\x80\xa0", // overlong
		"\xed\xa0\x80", "\xed\xbf\xbf", "\xf4\x90\x80\x80", // surrogates, and past U+10FFFF
	}
	keywords = []string{"a", "admin", "root", "all", "true", "false", "null", "-h", "--help", "__proto__"}

	integerEdges = []int64{
		0, math.MaxInt8, math.MaxUint8, math.MaxInt16, math.MaxUint16, math.MaxInt32, math.MaxUint32,
		math.MaxInt64 / 1_000_000_000, math.MaxUint64 / 1_000_000_000, // seconds at which a time.Duration wraps
		1 << 53, math.MaxInt64 - 1,
	}
	oddNumbers = []string{
		"", "-0", "00", "01", "+1", "1.0", "1e3", "0x10", "1_000", " 1", "1 ", "NaN", "Infinity", "\u0661", "\uff11",
		"9223372036854775808", "-9223372036854775809", "18446744073709551615", "18446744073709551616", "18446744073709551617",
	}
)

// Space generates one separator that some parser takes for white space: each
// of Unicode's, CRLF, and a few that only other languages split on.
func Space() *rapid.Generator[string] { return rapid.SampledFrom(spaces) }

// Delimiter generates punctuation that ends a field, a string or a path
// element in a common format.
func Delimiter() *rapid.Generator[string] { return rapid.SampledFrom(delimiters) }

// InvalidUTF8 generates a short sequence of bytes that is not UTF-8.
func InvalidUTF8() *rapid.Generator[string] { return rapid.SampledFrom(brokenUTF8) }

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
	return rapid.OneOf(decimal, rapid.SampledFrom(oddNumbers))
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
		word, Space(), Delimiter(), Number(), rapid.SampledFrom(escapes),
		rapid.SampledFrom(oddities), rapid.StringN(1, 4, -1), InvalidUTF8(),
	)
	soup := rapid.Map(rapid.SliceOfN(piece, 0, 12), func(s []string) string { return strings.Join(s, "") })
	// Fields with one separator throughout read as a record, which soup seldom does.
	record := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(field, 1, 6).Draw(t, "fields"), separator.Draw(t, "separator"))
	})
	return rapid.OneOf(soup, record)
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
