package unambiguous

import (
	"errors"
	"testing"
	"unicode"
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
