package described

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/wire"
)

// A trial is some JSON, and what the rules say of it.
type trial struct {
	name   string
	json   string
	reject corpus.Class // empty if it must be accepted
	tag    corpus.Tag
	why    string
}

type trials []trial

func (ts *trials) accept(name, json, why string) { ts.add(trial{name, json, "", corpus.Spelling, why}) }

// invalid adds JSON of the right kind, whose value is not allowed.
func (ts *trials) invalid(name, json, why string) {
	ts.add(trial{name, json, Invalid, corpus.Strictness, why})
}

func (ts *trials) malformed(name, json, why string) {
	ts.add(trial{name, json, Malformed, corpus.Strictness, why})
}

// ambiguous adds JSON that two readers could take for different values.
func (ts *trials) ambiguous(name, json string, class corpus.Class, why string) {
	ts.add(trial{name, json, class, corpus.Security, why})
}

// add drops a trial without JSON, which the declaration's limits had no room for.
func (ts *trials) add(t trial) {
	if t.json != "" {
		*ts = append(*ts, t)
	}
}

func quote(text string) string { return string(wire.AppendQuote(nil, text)) }

// trials returns values of the type. The first is an ordinary one, if the type has any.
func (t fieldType) trials() (ts trials) {
	switch t.Type {
	case "list", "map":
		return t.collectionTrials()
	case "text", "lines":
		t.textTrials(&ts)
	case "enum":
		t.enumTrials(&ts)
	case "int":
		t.intTrials(&ts)
	case "bytes":
		t.bytesTrials(&ts)
	case "time":
		timeTrials(&ts)
	case "bool":
		ts.accept("true", "true", "A boolean.")
		ts.accept("false", "false", "A boolean.")
		ts.ambiguous("string", `"false"`, Malformed, "A string is no boolean. Many languages take this for true.")
		ts.malformed("capital", "True", "JSON's words are in lower case.")
	}
	if t.Type != "int" {
		ts.malformed("number", "1", "No other type stands for the declared one.")
	}
	ts.ambiguous("null", "null", Malformed, "There is no null, which some readers take for a zero.")
	ts.malformed("array", "[]", "Nothing nests.")
	ts.malformed("object", "{}", "Nothing nests.")
	return ts
}

// holding returns a string of an allowed length that starts with json, which stands for size bytes.
func (t fieldType) holding(json string, size int) string {
	if size > t.Most {
		return ""
	}
	return `"` + json + strings.Repeat("a", max(t.Least-size, 0)) + `"`
}

func (t fieldType) textTrials(ts *trials) {
	const limits = "The limits count bytes of UTF-8, and include both ends."
	ts.accept("ordinary", t.holding("a", 1), "Ordinary text.")
	ts.accept("shortest", t.holding("", 0), limits)
	ts.accept("longest", quote(strings.Repeat("a", t.Most)), limits)
	ts.invalid("too-long", quote(strings.Repeat("a", t.Most+1)), limits)
	if t.Least > 0 {
		ts.invalid("too-short", quote(strings.Repeat("a", t.Least-1)), limits)
	}
	wide := strings.Repeat("é", t.Most/2) + strings.Repeat("a", t.Most%2)
	ts.accept("longest-in-bytes", quote(wide), limits)
	ts.invalid("too-long-in-bytes", quote(wide+"a"), limits)

	ts.accept("syntax", t.holding(`\",\"\\`, 4), "Text that looks like JSON stays text.")
	ts.accept("escapes", t.holding(`\u00E9\/`, 3), "Any valid escape stands for its character.")
	ts.accept("surrogate-pair", t.holding(`\ud83d\ude00`, 4), "A surrogate pair is one character of four bytes.")
	ts.accept("line-separator", t.holding("\u2028<", 4), "U+2028 is text. A writer escapes it, and not HTML's syntax.")
	ts.accept("kept-exactly", t.holding("\ufeffe\u0301 ", 7), "Text is neither trimmed nor normalized.")
	ts.ambiguous("lone-surrogate", t.holding(`\ud800`, 3), Malformed, "Readers keep, replace or drop a lone surrogate.")
	ts.ambiguous("invalid-utf8", t.holding("\xff", 1), Malformed, "Readers keep, replace or drop invalid UTF-8.")
	ts.malformed("encoded-surrogate", t.holding("\xed\xa0\x80", 3), "UTF-8 has no surrogates.")
	ts.malformed("bad-escape", t.holding(`\x41`, 1), "JSON has no such escape.")
	ts.malformed("bare-lf", t.holding("\n", 1), "JSON has no control character that is not escaped.")

	for _, c := range []rune{0, '\r', 0x1b, 0x7f, 0x85} {
		control := t.holding(fmt.Sprintf(`\u%04x`, c), len(string(c)))
		ts.invalid(fmt.Sprintf("control-%02x", c), control, "Text has no control character.")
	}
	add, why := ts.invalid, "Text is one line, with no tab."
	if t.Type == "lines" {
		add, why = ts.accept, "Lines may have tabs, and end in LF or CRLF."
	}
	add("lf", t.holding(`\n`, 1), why)
	add("crlf", t.holding(`\r\n`, 2), why)
	add("tab", t.holding(`\u0009`, 1), why)
}

func (t fieldType) enumTrials(ts *trials) {
	first := t.Names[0]
	ts.accept("first", quote(first), "A declared name.")
	ts.accept("last", quote(t.Names[len(t.Names)-1]), "A declared name.")
	for _, other := range [][2]string{
		{"upper-case", strings.ToUpper(first)}, {"space", first + " "}, {"empty", ""}, {"inherited", "constructor"},
	} {
		if !slices.Contains(t.Names, other[1]) {
			ts.invalid(other[0], quote(other[1]), "Only the declared names are taken, exactly as they are spelled.")
		}
	}
}

func (t fieldType) intTrials(ts *trials) {
	const limits = "The range includes both ends, and no integer is rounded or wrapped."
	plus := func(n int64, more *big.Int) string { return more.Add(more, big.NewInt(n)).String() }
	most := strconv.FormatInt(t.Max, 10)
	ts.accept("highest", most, limits)
	ts.accept("lowest", strconv.FormatInt(t.Min, 10), limits)
	if t.Min < t.Max {
		ts.accept("below-highest", strconv.FormatInt(t.Max-1, 10), limits)
	}
	ts.ambiguous("too-high", plus(t.Max, big.NewInt(1)), Invalid, limits)
	ts.ambiguous("too-low", plus(t.Min, big.NewInt(-1)), Invalid, limits)
	ts.ambiguous("wraps", plus(t.Max, new(big.Int).Lsh(big.NewInt(1), 64)), Invalid, limits)
	ts.invalid("fraction", most+".0", "An integer has no fraction.")
	ts.invalid("exponent", most+"e0", "An integer has no exponent.")
	ts.invalid("minus-zero", "-0", "Zero has one spelling.")
	ts.malformed("leading-zero", "01", "JSON has no leading zero.")
	ts.malformed("plus", "+1", "JSON has no plus sign.")
	ts.malformed("nan", "NaN", "JSON has no NaN.")
	ts.malformed("string", quote(most), "A string is no number.")
	ts.malformed("boolean", "true", "A boolean is no number.")
}

func (t fieldType) bytesTrials(ts *trials) {
	const limits = "The limits count the bytes themselves, and include both ends."
	ones := func(n int) string { return wire.URL.Encode(slices.Repeat([]byte{0xff}, n)) }
	n := min(max(t.Least, 1), t.Most)
	ts.accept("ordinary", quote(ones(n)), "Bytes are in unpadded base64url.")
	ts.accept("shortest", quote(ones(t.Least)), limits)
	ts.accept("longest", quote(ones(t.Most)), limits)
	ts.invalid("too-long", quote(ones(t.Most+1)), limits)
	if t.Least > 0 {
		ts.invalid("too-short", quote(ones(t.Least-1)), limits)
	}
	if n == 0 {
		return
	}
	ts.invalid("other-alphabet", quote("/"+ones(n)[1:]), "Only the URL alphabet is taken.")
	ts.invalid("line-break", quote("\n"+ones(n)), "Base64 has no white space.")
	if n%3 != 0 {
		ts.invalid("padding", quote(ones(n)+strings.Repeat("=", 3-n%3)), "There is no padding.")
		ts.invalid("unused-bits", quote(strings.Repeat("_", len(ones(n)))), "Unused bits are zero.")
	}
}

func timeTrials(ts *trials) {
	const spelling = "A time has one spelling: in UTC, with three digits of a fraction."
	const calendar = "A time is a real one in the years 1 to 9999, with no leap second."
	ts.accept("ordinary", `"2028-02-29T03:04:05.678Z"`, spelling)
	ts.accept("whole-second", `"1970-01-01T00:00:00.000Z"`, spelling)
	ts.accept("earliest", `"0001-01-01T00:00:00.000Z"`, calendar)
	ts.accept("latest", `"9999-12-31T23:59:59.999Z"`, calendar)
	ts.invalid("no-fraction", `"2028-02-29T03:04:05Z"`, spelling)
	ts.invalid("microseconds", `"2028-02-29T03:04:05.678000Z"`, spelling)
	ts.invalid("offset", `"2028-02-29T03:04:05.678+00:00"`, spelling)
	ts.invalid("lower-case", `"2028-02-29t03:04:05.678z"`, spelling)
	ts.invalid("other-digits", `"2028-02-29T03:04:05.67٨Z"`, spelling)
	ts.ambiguous("no-zone", `"2028-02-29T03:04:05.678"`, Invalid, "Readers would each take their own zone.")
	ts.invalid("year-zero", `"0000-12-31T00:00:00.000Z"`, calendar)
	ts.invalid("no-such-day", `"2100-02-29T00:00:00.000Z"`, calendar)
	ts.invalid("hour-24", `"2028-02-28T24:00:00.000Z"`, calendar)
	ts.invalid("leap-second", `"2016-12-31T23:59:60.000Z"`, calendar)
}
