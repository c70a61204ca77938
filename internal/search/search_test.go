package search

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func sourceWordsOf(t *testing.T, source string) []string {
	path := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return SourceWords(path)
}

func TestSourceWords(t *testing.T) {
	for source, want := range map[string]string{
		`if key == "sudo" || strings.HasPrefix(arg, "--exec=") {`: "sudo --exec=",
		"Admin bool `json:\"is_admin\"`":                          "is_admin",
		`switch (op) { case 'a\x41': return fields["b"] }`:        "aA b",
		`if word in ("c", "d") or line.startswith('e'):`:          "c d e",
		"hash(`user:${a}|scope:${b}`)":                            "user: |scope:",
		`{Input: "x == \"f\"", Want: []string{"g"}}; log("h")`:    "",
		`reader := NewReaderSize(r, 1023); swap("~p", "|")`:       "1023 ~p |",
		"\x00 == \"binary\"":                                      "",
	} {
		if got := strings.Join(sourceWordsOf(t, source), " "); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestSourceWordsShareTheLimit(t *testing.T) {
	var large strings.Builder
	for i := range 5000 {
		large.WriteString(`if s == "w` + strconv.Itoa(i) + "\"\n")
	}
	paths := []string{filepath.Join(t.TempDir(), "large"), filepath.Join(t.TempDir(), "small")}
	for i, source := range []string{large.String(), `if s == "last"`} {
		if err := os.WriteFile(paths[i], []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if words := SourceWords(paths...); len(words) > 1500 || !slices.Contains(words, "last") {
		t.Errorf("%d words, ending in %q", len(words), words[len(words)-1])
	}
}

// The measure of recall is honest only if the search cannot read the answers.
func TestWitnessesAreNotRead(t *testing.T) {
	files, _ := filepath.Glob("../../dev/recall/*/*_test.go")
	witness, removed := regexp.MustCompile(`(?m)Witness: .*$`), 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		removed += len(witness.FindAll(source, -1))
		with := sourceWordsOf(t, string(source))
		without := sourceWordsOf(t, witness.ReplaceAllString(string(source), ""))
		if !slices.Equal(with, without) {
			t.Errorf("%s: a witness adds to the words:\n%q\n%q", file, with, without)
		}
	}
	if removed < 80 {
		t.Errorf("found only %d witnesses", removed)
	}
}

func FuzzSourceWords(f *testing.F) {
	f.Add("x == \"a\" || y.has(`b`, 'c') `json:\"d\"`")
	f.Fuzz(func(t *testing.T, source string) {
		if slices.Contains(sourceWordsOf(t, source), "") {
			t.Error("an empty word")
		}
	})
}

// The search must not panic, whatever the format and the ordinary text.
func TestOddFormats(t *testing.T) {
	for i, c := range [][2]string{
		{"", ""}, {"T", ""}, {"AT", "\xff"}, {"\xff\x00T\u00e9A", "a/\u00e9.b"}, {"TT=eyJhIjoiYiJ9A", "--"},
	} {
		format, plain, seed := c[0], c[1], uint64(i)
		run := func(_ context.Context, inputs []Input) (outcomes []Outcome, _ error) {
			for _, in := range inputs {
				text := strconv.Quote(strings.Join(in.Parts, "|"))
				wire := strings.NewReplacer("A", strconv.Itoa(in.Index), "T", text).Replace(format)
				if seed%2 == 0 {
					wire = strings.NewReplacer("A", strconv.Itoa(in.Index), "T", in.Parts[0]).Replace(format)
				}
				verdict := Carried
				if !slices.Contains(in.Parts, plain) && in.Parts[0] != format {
					verdict += Verdict(len(wire) % 3)
				}
				got := []string{strconv.Itoa(len(wire) % 2)}
				outcomes = append(outcomes, Outcome{Verdict: verdict, Wire: wire, Got: got})
			}
			return outcomes, nil
		}
		for _, p := range []Property{
			Text{Authorities: []string{"0", "1"}, Texts: 1 + int(seed/2%2), Ordinary: []string{plain}},
			Distinct{Fields: []string{plain, format}, Equal: func(_, _ []string) bool { return true }},
			Agree{Samples: []string{format, plain}},
		} {
			words := []string{"", "\xff", "64", "A", "${"}[:seed]
			result, err := p.Search(t.Context(), Options{Seed: seed, Tries: 4000, Words: words, SourceWords: words}, run)
			if err != nil || result.Findings != nil || result.Tried == 0 {
				t.Errorf("%T: %+v, %v", p, result, err)
			}
		}
	}
}
