package unambiguous

import (
	"errors"
	"math"
	"runtime"
	"testing"
	"unicode"
	"weak"
)

func TestFoldJoinsEveryCase(t *testing.T) {
	for c := range rune(0x20000) {
		for _, other := range []rune{unicode.SimpleFold(c), unicode.ToUpper(c), unicode.ToLower(c)} {
			if other != c && string(Fold([]byte(string(c)))) != string(Fold([]byte(string(other)))) {
				t.Errorf("%U and %U fold apart", c, other)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for data, want := range map[string]error{
		`[{"a":{"A":1}},{"a":[]}]`: nil, `{"e":1,"é":2}`: nil, ` 1 `: nil,
		`{"a":{"b":1},"A":2}`: ErrKeys, `[[{"a":1,"\u0061":2}]]`: ErrKeys, `{"ß":1,"SS":2}`: ErrKeys,
		``: ErrSyntax, `1 2`: ErrSyntax, `[1`: ErrSyntax, `{"a"`: ErrSyntax, `[1,]`: ErrSyntax, `"\ud800"`: ErrSyntax,
	} {
		if err := Check([]byte(data)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", data, err, want)
		}
	}
}

func TestObjectStopsAtABadKey(t *testing.T) {
	for _, data := range []string{`{1:2}`, `{"\ud800":2}`, `{"a`} {
		err := Decode([]byte(data), func(d *Decoder) error {
			return d.Object(func(key []byte) error {
				t.Errorf("%s gave the key %q", data, key)
				return d.Check()
			})
		})
		if !errors.Is(err, ErrSyntax) {
			t.Errorf("%s: got %v", data, err)
		}
	}
}

// A body may hold secrets, or megabytes. The pool's decoders outlive one collection.
func TestPoolKeepsNoInput(t *testing.T) {
	data := []byte(`{"key":"longer than what the allocator packs together"}`)
	input := weak.Make(&data[0])
	for range 2 { // with a new decoder, and with a used one
		if err := Check(data); err != nil {
			t.Fatal(err)
		}
	}
	if runtime.GC(); input.Value() != nil {
		t.Error("the input is still reachable")
	}
}

func TestUsualKeysAreCheap(t *testing.T) {
	for key, most := range map[string]float64{"max_depth-2": 0, "maxDepth": 1} {
		data := []byte(`{"` + key + `":1}`)
		least := math.Inf(1) // since the pool may drop a decoder
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { _ = Check(data) }))
		}
		if least > most {
			t.Errorf("%s takes %v allocations, want at most %v", key, least, most)
		}
	}
}
