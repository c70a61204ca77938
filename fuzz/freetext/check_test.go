package freetext_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

var red = flag.Bool("red", false, "let the checks of faulty codecs fail, as their authors would see them")

// mustFail returns what Check reports of a faulty codec.
func mustFail[A any](t *testing.T, c freetext.Codec[A]) string {
	t.Helper()
	return failure(t, func(tb testing.TB) { freetext.Check(tb, c) })
}

func failure(t *testing.T, check func(testing.TB)) string {
	t.Helper()
	if *red {
		check(t)
	}
	report := recall.Report(t, check)
	if report == "" {
		t.Fatal("the check passed")
	}
	t.Log(report)
	return report
}

// reportedText evaluates the Go expression on a report's "text:" line.
func reportedText(t *testing.T, report string) string {
	t.Helper()
	line := regexp.MustCompile(`(?m)^text: +(.*)$`).FindStringSubmatch(report)
	if line == nil {
		t.Fatalf("no text in the report:\n%s", report)
	}
	var text string
	for _, term := range regexp.MustCompile(`("(?:[^"\\]|\\.)*")(?:, (\d+)\))?`).FindAllStringSubmatch(line[1], -1) {
		s, err := strconv.Unquote(term[1])
		if err != nil {
			t.Fatal(err)
		}
		count, _ := strconv.Atoi(term[2])
		text += strings.Repeat(s, max(count, 1))
	}
	return text
}

func TestReports(t *testing.T) {
	accepting := func(ok func(g grant, text string) bool) freetext.Codec[grant] {
		return codec(func(g grant, text string) ([]byte, error) {
			if !ok(g, text) {
				return nil, errors.New("not today")
			}
			return encodeJSON(g, text)
		}, decodeJSON)
	}
	constant, stateful, both := codec(encodeJSON, decodeJSON), codec(encodeJSON, nil), codec(encodeJSON, decodeJSON)
	constant.Authority, constant.Tries = rapid.Just(grant{"observe", 1}), 1000
	calls := 0
	stateful.Decode = func(wire []byte) []grant {
		if calls++; calls == 100 {
			return []grant{{}}
		}
		return decodeJSON(wire)
	}
	both.Texts = 2
	const refuses = "refuses nearly everything"
	for name, test := range map[string]struct {
		codec freetext.Codec[grant]
		want  string
	}{
		"encoder refuses all":  {accepting(func(grant, string) bool { return false }), `error: "not today"`},
		"only tiny text":       {accepting(func(_ grant, s string) bool { return len(s) < 3 }), refuses},
		"only one authority":   {accepting(func(g grant, _ string) bool { return g == grant{"observe", 1} }), refuses},
		"decoder refuses all":  {codec(encodeJSON, func([]byte) []grant { return nil }), refuses},
		"nothing to forge":     {constant, "proves nothing: the authority never varies"},
		"keeps state":          {stateful, "did not fail when run again"},
		"two texts for Encode": {both, "both EncodeTexts and Texts"},
		"no decoder":           {codec(encodeJSON, nil), "needs Authority, Encode and Decode"},
		"wrong without help":   {codec(encodeJSON, func([]byte) []grant { return []grant{{"\x1b", 1}} }), `got:   "{Scopes:\x1b TTL:1}"`},
		"no round trip":        {codec(encodeJSON, func([]byte) []grant { return []grant{{}} }), "does not round-trip"},
		"the same one twice":   {codec(encodeJSON, func(w []byte) []grant { return append(decodeJSON(w), decodeJSON(w)...) }), "one request into 2"},
		"panic":                {accepting(func(_ grant, s string) bool { return s[0] != 0 }), "caused a panic\ntext:  \"\""},
	} {
		t.Run(name, func(t *testing.T) {
			if report := mustFail(t, test.codec); !strings.Contains(report, test.want) {
				t.Errorf("the report lacks %q", test.want)
			}
		})
	}
}

func TestSearchRepeats(t *testing.T) {
	if first, second := mustFail(t, legacy), mustFail(t, legacy); first != second {
		t.Error("two searches gave different reports")
	}
}

func TestEquality(t *testing.T) {
	type private struct{ scopes []string }
	c := freetext.Codec[private]{
		Authority: rapid.SampledFrom([]private{{[]string{}}, {[]string{"read", "write"}}}),
		Encode: func(p private, text string) ([]byte, error) {
			return fmt.Appendf(nil, "%x %s", "."+text, strings.Join(p.scopes, " ")), nil
		},
		Decode: func(wire []byte) []private {
			return []private{{append([]string(nil), strings.Fields(string(wire))[1:]...)}}
		},
		Tries: 2000,
	}
	freetext.Check(t, c)

	c.Equal = func(a, b private) bool { return (a.scopes == nil) == (b.scopes == nil) }
	mustFail(t, c)
}

func FuzzCheck(f *testing.F) {
	freetext.Check(f, codec(encodeJSON, decodeJSON))
}

func TestManyTexts(t *testing.T) {
	c := freetext.Codec[grant]{Authority: grants, Texts: 8, Decode: decodeJSON}
	c.EncodeTexts = func(g grant, texts []string) ([]byte, error) {
		others, _ := json.Marshal(texts[:7])
		return fmt.Appendf(nil, `{"scopes":%q,"ttl":%d,"others":%s,"last":"%s"}`, g.Scopes, g.TTL, others, texts[7]), nil
	}
	if report := mustFail(t, c); strings.Count(report, "text:  \"\"\n") != 7 {
		t.Error("the texts that play no part are not shrunk away")
	}
}

func FuzzTwoTexts(f *testing.F) {
	freetext.Check(f, freetext.Codec[grant]{
		Authority: grants, Texts: 2, Tries: 5000, Decode: decodeJSON,
		EncodeTexts: func(g grant, texts []string) ([]byte, error) { return encodeJSON(g, texts[0]+texts[1]) },
	})
}
