package controlproto

import (
	"strings"
	"testing"

	"github.com/grantwire/grantwire/internal/wire"
)

func TestShortCutAgreesWithTheLongWay(t *testing.T) {
	compare := func(object string) (taken bool) {
		blob := wire.URL.Encode([]byte(object))
		got, taken := usualGrant([]byte("mcp grant-v2 " + blob))
		if want, err := parseBlob([]byte(blob)); taken && (err != nil || got != want.grant) {
			t.Errorf("%q: got %+v, want %+v, %v", object, got, want.grant, err)
		}
		return taken
	}
	for _, object := range []string{
		`{"label":"My Agent~","scopes":"observe","ttl":900}`,
		`{"label":"","scopes":"control","ttl":0}`,
		`{"label":"x","scopes":"controlInterrupt","ttl":9223372036854775807}`,
		`{"label":"` + strings.Repeat("x", 153) + `","scopes":"observe","ttl":1}`,
	} {
		if !compare(object) {
			t.Errorf("%s takes the long way", object)
		}
		for i := range len(object) + 1 {
			compare(object[:i])
			rest := object[min(i+1, len(object)):]
			compare(object[:i] + rest)
			for c := range 256 {
				compare(object[:i] + string([]byte{byte(c)}) + object[i:])
				compare(object[:i] + string([]byte{byte(c)}) + rest)
			}
		}
	}
	compare(`{"label":"` + strings.Repeat("x", maxLabel+1) + `","scopes":"observe","ttl":1}`)
}
