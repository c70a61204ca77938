package described_test

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/stricttools"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/strict"
)

type holder[V any] struct {
	one, optional, added V
	list                 []V
	byText, byName       map[string]V
}

// describe puts a type in every position. The limits are those of lists, maps and keys.
func describe[V any](name string, typ strict.Type[V], least, most int) []byte {
	return strict.Define(fmt.Sprintf("%s-%d-%d", name, least, most),
		strict.Required("one", func(h *holder[V]) *V { return &h.one }, typ),
		strict.Optional("__proto__", func(h *holder[V]) *V { return &h.optional }, typ),
		strict.Added("toString", func(h *holder[V]) *V { return &h.added }, typ),
		strict.Required("list", func(h *holder[V]) *[]V { return &h.list }, strict.List(least, most, typ)),
		strict.Added("map", func(h *holder[V]) *map[string]V { return &h.byText },
			strict.Map(least, most, strict.Text(least, most), typ)),
		strict.Optional("names", func(h *holder[V]) *map[string]V { return &h.byName },
			strict.Map(least, most, strict.Enum("x", "é", "z", "X"), typ)),
	).Describe()
}

func descriptions() [][]byte {
	level := strict.Parsed(strict.Text(1, 8), func(s string) (l slog.Level, err error) {
		err = l.UnmarshalText([]byte(s))
		return l, err
	}, slog.Level.String)
	unix := strict.Parsed(strict.Int[int64](0, 1<<40), func(n int64) (time.Time, error) { return time.Unix(n, 0), nil },
		time.Time.Unix)
	return [][]byte{
		strict.Empty.Describe(),
		describe("text", strict.Text(0, 12), 0, 12), describe("no-text", strict.Text(0, 0), 0, 0),
		describe("lines", strict.Lines(5, 9), 3, 5), describe("enum", strict.Enum("a", "A", `"é`), 1, 1),
		describe("int", strict.Int(-5, 5), 2, 2),
		describe("long", strict.Int[int64](math.MinInt64, math.MaxInt64), 0, 1),
		describe("exact", strict.Int[int64](1, 1<<53), 0, 0), describe("bool", strict.Bool(), 0, 40),
		describe("bytes", strict.Bytes(0, 4), 1, 4), describe("key", strict.Bytes(3, 3), 0, 0),
		describe("time", strict.Time(), 0, 3), describe("level", level, 0, 0), describe("unix", unix, 0, 0),
	}
}

func allCases(t *testing.T) (all []corpus.Case) {
	t.Helper()
	for _, text := range descriptions() {
		cases, err := described.Cases(text)
		if err != nil || !described.Is(text) {
			t.Fatalf("%s: %v", text, err)
		}
		all = append(all, cases...)
	}
	return all
}

func check(t *testing.T, against string, cases []corpus.Case) {
	t.Helper()
	config := replay.Config{Table: coreops.Table(), Against: against, Timeout: time.Minute}
	seen := map[string]bool{}
	for _, r := range must.Get(replay.Run(t.Context(), config, cases)) {
		// Our own modules must also give the class.
		if r.Status != replay.Passed || r.Got.Reject != r.Case.Reject || seen[r.Case.ID] {
			t.Errorf("%s: %s %s\n%.300q\ngot %+v", r.Case.ID, r.Status, r.Detail, r.Case.In.Text("wire"), r.Got)
		}
		seen[r.Case.ID] = true
	}
}

func TestCasesInEachLanguage(t *testing.T) {
	cases := allCases(t)
	t.Run("Go", func(t *testing.T) { check(t, "", cases) })
	t.Run("JavaScript", func(t *testing.T) { check(t, stricttools.JavaScriptAdapter(t), cases) })
	t.Run("Python", func(t *testing.T) { check(t, stricttools.PythonAdapter(t), cases) })
}

func TestMapsWithFewPossibleKeysGetTheirLimits(t *testing.T) {
	for name, typ := range map[string]strict.Type[map[string]bool]{
		"countries": strict.Map(0, 64, strict.Text(2, 2), strict.Bool()),
		"letters":   strict.Map(12, 20, strict.Text(1, 1), strict.Bool()),
		"names":     strict.Map(2, 2, strict.Enum("a", "A", "b", "c"), strict.Bool()),
	} {
		m := strict.Define(name, strict.Required("v", func(v *map[string]bool) *map[string]bool { return v }, typ))
		cases, err := described.Cases(m.Describe())
		if !slices.ContainsFunc(cases, func(c corpus.Case) bool { return strings.HasSuffix(c.ID, "/too-many") }) {
			t.Errorf("%s has no case with too many entries: %v", name, err)
			continue
		}
		check(t, "", cases)
	}
}

func TestDescriptionComesBack(t *testing.T) {
	plain := strings.NewReplacer(`,"parsed":true`, "")
	for _, text := range descriptions() {
		got := string(must.Get(described.Define(text)).Describe())
		want := string(text)
		if !strings.Contains(got, `"zero"`) { // one that the wire cannot have is lost, which changes nothing
			want = strings.NewReplacer(`,"zero":""`, "", `,"zero":"0"`, "").Replace(want)
		}
		if got, want := plain.Replace(got), plain.Replace(want); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestBadDescriptions(t *testing.T) {
	good := string(describe("int", strict.Int(0, 5), 0, 2))
	for _, c := range [][3]string{
		{"strict v1", "strict v2", "in the format"},
		{`"max_size": `, `"max_size": 1`, "was it edited"},
		{`"type":"int"`, `"type":"float"`, `"float" is unknown`},
		{`"type":"list"`, `"type":"text"`, "cannot have such parts"},
		{`"added"`, `"sometimes"`, `"sometimes" is unknown`},
		{`"key":"one"`, `"key":"LIST"`, "letter case"},
		{`"key":"one"`, `"kye":"one"`, "kye"},
	} {
		_, err := described.Cases([]byte(strings.Replace(good, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %v", c[1], err)
		}
	}
}

// Any description is refused, or yields cases that package strict passes.
func FuzzCases(f *testing.F) {
	f.Add(`{"key":"a","presence":"optional","type":"text","least":1,"most":9,"zero":""}`)
	f.Add(`{"key":"a","presence":"added","type":"int","min":"-1","max":"9","zero":"0"}`)
	f.Add(`{"key":"a","presence":"required","type":"map","most":3,"keys":{"type":"text","most":2},"of":{"type":"time"}}`)
	f.Fuzz(func(t *testing.T, fields string) {
		text := func(size int) []byte {
			return fmt.Appendf(nil, `{"format":"grantwire strict v1","name":"m","max_size":%d,"fields":[%s]}`,
				size, fields)
		}
		var size int
		_, err := described.Define(text(0))
		_, err = fmt.Sscanf(err.Error(), "the description's fields give a max_size of %d", &size)
		if err != nil || size > 1<<14 {
			return
		}
		if cases, err := described.Cases(text(size)); err == nil {
			check(t, "", cases)
		}
	})
}
