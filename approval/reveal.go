package approval

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/grantwire/grantwire/internal/wire"
)

// A revealer escapes what could pass for something else, and notes what it saw.
type revealer struct {
	scriptOf map[rune]string
	shown    map[string]bool // scripts of the letters beyond ASCII that are not escaped
	mixed    bool
}

// token matches an escape, a word, or another character beyond ASCII.
var token = regexp.MustCompile(`\\u....|\\.|[\pL\pM]+|[^\x00-\x7e]`)

// distinctSymbols look like nothing in ASCII, and like no part of the frame.
const distinctSymbols = "€£¥©®°±§«»¿¡。、「」"

// reveal returns JSON that means the same. Beyond ASCII it leaves only emoji, a few
// symbols, and words that are in one script and in their usual Unicode form.
func (v *revealer) reveal(json string) string {
	if isASCII(json) {
		return json
	}
	return token.ReplaceAllStringFunc(json, func(s string) string {
		first, _ := utf8.DecodeRuneInString(s)
		isEmoji := 0x1f300 <= first && first <= 0x1faff && unicode.Is(unicode.So, first)
		if isASCII(s) || isEmoji || strings.ContainsRune(distinctSymbols, first) || unicode.IsLetter(first) && v.isPlainWord(s) {
			return s
		}
		var out []byte
		for _, unit := range utf16.Encode([]rune(s)) {
			if unit <= '~' {
				out = append(out, byte(unit)) //nolint:gosec // ASCII
			} else {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		return string(out)
	})
}

func isASCII(s string) bool { return !strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) }

func (v *revealer) isPlainWord(word string) bool {
	const maxMarks = 3 // more can spill over the rows around them
	all, beyondASCII, marks := map[string]bool{}, map[string]bool{}, 0
	for _, r := range word {
		if marks++; unicode.IsLetter(r) {
			marks = 0
		}
		if marks > maxMarks || !wire.IsVisible(r) {
			return false
		}
		script := v.script(r)
		if all[script] = true; r > '~' {
			beyondASCII[script] = true
		}
	}
	// East Asian text mixes its own scripts and Latin, with no spaces between.
	if delete(all, eastAsian); len(all) > 1 {
		v.mixed = true
		return false
	}
	if all["Common"] || all["Inherited"] || !norm.NFKC.IsNormalString(word) {
		return false
	}
	if v.shown == nil {
		v.shown = map[string]bool{}
	}
	maps.Copy(v.shown, beyondASCII)
	return true
}

const eastAsian = "East Asian"

func (v *revealer) script(r rune) string {
	if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) || r == 'ー' {
		return eastAsian
	}
	if v.scriptOf == nil {
		v.scriptOf = map[rune]string{}
	}
	if v.scriptOf[r] == "" {
		for name, table := range unicode.Scripts {
			if unicode.Is(table, r) {
				v.scriptOf[r] = name
			}
		}
	}
	return v.scriptOf[r]
}

func (v *revealer) notes() (notes []string) {
	if v.mixed {
		notes = append(notes, "A word has mixed scripts. Its letters beyond ASCII are shown as escapes.")
	}
	if v.shown != nil {
		notes = append(notes, "There are letters beyond ASCII: "+strings.Join(slices.Sorted(maps.Keys(v.shown)), ", ")+".")
	}
	return notes
}
