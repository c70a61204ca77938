package freetext_test

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

var red = flag.Bool("red", false, "let the checks of faulty codecs fail, as their authors would see them")

// recorder keeps a failure that the test expects.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func (r *recorder) Fatal(args ...any) {
	r.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

// mustFail returns what Check reports of a faulty codec.
func mustFail[A any](t *testing.T, c freetext.Codec[A]) string {
	t.Helper()
	if *red {
		freetext.Check(t, c)
	}
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		freetext.Check(r, c)
	}()
	<-done
	if r.failure == "" {
		t.Fatal("Check passed a faulty codec")
	}
	t.Log(r.failure)
	return r.failure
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
	const refuses = "refuses nearly everything"
	for name, test := range map[string]struct {
		codec freetext.Codec[grant]
		want  string
	}{
		"encoder refuses all": {accepting(func(grant, string) bool { return false }), `Encode: "not today"`},
		"only tiny text":      {accepting(func(_ grant, s string) bool { return len(s) < 3 }), refuses},
		"only one authority":  {accepting(func(g grant, _ string) bool { return g == grant{"observe", 1} }), refuses},
		"decoder refuses all": {codec(encodeJSON, func([]byte) []grant { return nil }), refuses},
		"no decoder":          {codec(encodeJSON, nil), "needs Authority, Encode and Decode"},
		"wrong without help":  {codec(encodeJSON, func([]byte) []grant { return []grant{{"\x1b", 1}} }), `got:   "{Scopes:\x1b TTL:1}"`},
		"the same one twice":  {codec(encodeJSON, func(w []byte) []grant { return append(decodeJSON(w), decodeJSON(w)...) }), "one request into 2"},
		"panic":               {accepting(func(_ grant, s string) bool { return s[0] != 0 }), "caused a panic\ntext:  \"\""},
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
		Encode:    func(p private, _ string) ([]byte, error) { return []byte(strings.Join(p.scopes, " ")), nil },
		Decode: func(wire []byte) []private {
			return []private{{append([]string(nil), strings.Fields(string(wire))...)}}
		},
	}
	freetext.Check(t, c)

	c.Equal = func(a, b private) bool { return (a.scopes == nil) == (b.scopes == nil) }
	mustFail(t, c)
}

func FuzzCheck(f *testing.F) {
	freetext.Check(f, codec(encodeJSON, decodeJSON))
}
