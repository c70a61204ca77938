package fuzz

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
)

var (
	// A joiner may stand only between two letters or symbols beyond Latin, and
	// a selector only after a symbol or inside a keycap.
	joined   = regexp.MustCompile(`([^\x00-\x{5ff}\x{200c}\x{200d}])[\x{200c}\x{200d}]([^\x00-\x{5ff}\x{200c}\x{200d}\x{fe0e}\x{fe0f}])`)
	selected = regexp.MustCompile(`([©®]|[^\x00-\x{1fff}\x{200c}\x{200d}\x{fe0e}\x{fe0f}])[\x{fe0e}\x{fe0f}]|([#*0-9])[\x{fe0e}\x{fe0f}]\x{20e3}`)
	readable = regexp.MustCompile(`^[ -\[\]-~\p{Latin}\p{Han}]*$`)
)

// checkShown checks that displayed text hides nothing and loses nothing.
func checkShown(t rapid.TB, s string) {
	shown := controlproto.Text(s).String()
	back, err := strconv.Unquote(`"` + strings.ReplaceAll(shown, `"`, `\"`) + `"`)
	if err != nil || back != s || !utf8.ValidString(shown) {
		t.Fatalf("%+q is shown as %+q, which reads back as %+q: %v", s, shown, back, err)
	}
	bare := selected.ReplaceAllString(shown, "$1$2")
	for range 2 { // matches overlap in a chain
		bare = joined.ReplaceAllString(bare, "$1$2")
	}
	for _, r := range bare {
		if r == '\u2800' || r != ' ' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Z,
			unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector, unicode.Noncharacter_Code_Point) {
			t.Fatalf("%+q is shown as %+q, with %U unescaped", s, shown, r)
		}
	}
	if readable.MatchString(s) {
		same(t, "plain text", shown, s)
	}
}

func FuzzText(f *testing.F) {
	for _, in := range inputs(f, "grant.encode") {
		f.Add(in.Text("label"))
	}
	f.Add("\x1b]0;\u202e👩\u200d❤\ufe0f\u200d👨 1\ufe0f\u20e3 می\u200cروم")
	f.Fuzz(func(t *testing.T, s string) { checkShown(t, s) })
}

func TestText(t *testing.T) {
	shaping := rapid.StringOf(rapid.RuneFrom([]rune("a1\u200d\u200c\ufe0f\ufe0e\u20e3❤👩م©\u202e\u2800\u3164\ufe00\U000e0041\x1b")))
	property(t, 20, func(t *rapid.T) { checkShown(t, rapid.OneOf(shaping, trouble, rapid.String()).Draw(t, "text")) })
}
