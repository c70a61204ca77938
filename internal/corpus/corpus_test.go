package corpus_test

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/internal/corpus"
)

func TestBuiltinNeverComesBackEmpty(t *testing.T) {
	if cases, err := corpus.Builtin("control.decod"); err == nil {
		t.Errorf("got %d cases and no error", len(cases))
	}
}

func TestLoadSkipsWhatIsHidden(t *testing.T) {
	junk := &fstest.MapFile{Data: []byte("junk")}
	cases, err := corpus.Load(fstest.MapFS{
		"a/cases.jsonl":   {Data: []byte(`{"id":"a","op":"o","in":{},"want":{}}`)},
		"a/._cases.jsonl": junk,
		".venv/log.jsonl": junk,
	})
	if err != nil || len(cases) != 1 {
		t.Errorf("got %d cases, %v", len(cases), err)
	}
}

func TestLines(t *testing.T) {
	if got := corpus.Lines([]byte("a\r b \r\n\nc")); !slices.Equal(got, []string{"a", "b", "", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestParseRefuses(t *testing.T) {
	const good = `{"id":"a","op":"o","in":{},"want":{}}`
	for _, text := range []string{
		good + good,
		good + "\n" + good,
		`{"id":"a","op":"o","want":{}}`,
		`{"id":"a","op":"o","in":{},"want":{},"reject":"c"}`,
		`{"id":"a","op":"o","in":{},"want":null}`,
		`{"id":"a","op":"o","in":{},"want":{},"tag":"urgent"}`,
		`{"id":"a","op":"o","in":{},"want":{},"tags":"security"}`,
		`{"id":"a","op":"o","in":{"x":"\ud800"},"want":{}}`,
		"{\"id\":\"a\",\"op\":\"o\",\"in\":{\"x\":\"\xe9\"},\"want\":{}}",
	} {
		if _, err := corpus.Parse("f", []byte(text)); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func FuzzCaseKeepsItsBytes(f *testing.F) {
	f.Add("\xff\n\u2028")
	f.Add(`{"id":"a","op":"o","in":{},"want":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = corpus.Parse("f", []byte(text))
		c := corpus.Case{ID: "a", Op: "o", In: corpus.Values{}, Want: corpus.Values{}}
		c.In.SetText("x", text)
		line, _ := json.Marshal(c)
		if cases, err := corpus.Parse("f", line); err != nil || len(cases) != 1 || cases[0].In.Text("x") != text {
			t.Errorf("%s came back as %v, %v", line, cases, err)
		}
	})
}
