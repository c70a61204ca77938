package approval

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/grantwire/grantwire/internal/wire"
)

// An escaper escapes what could pass for something else, and notes what it saw.
type escaper struct {
	shown []string // scripts of the letters beyond ASCII that are not escaped
	mixed bool
}

// distinctSymbols look like nothing in ASCII, and like no part of the frame.
const distinctSymbols = "€£¥©®°±§«»¿¡。、「」"

// escape returns JSON that means the same. Beyond ASCII it leaves only emoji, a few
// symbols, and words in one script that cannot pass for others.
func (e *escaper) escape(json string) string {
	if isASCII(json) {
		return json
	}
	out := make([]byte, 0, len(json))
	for json != "" {
		s := json[:tokenSize(json)]
		json = json[len(s):]
		first, _ := utf8.DecodeRuneInString(s)
		isEmoji := 0x1f300 <= first && first <= 0x1faff && unicode.Is(unicode.So, first) && isDistinct(first)
		isSymbol := isEmoji || strings.ContainsRune(distinctSymbols, first)
		if isASCII(s) || isSymbol || unicode.IsLetter(first) && e.isPlainWord(s) {
			out = append(out, s...)
		} else {
			out = wire.AppendASCII(out, s)
		}
	}
	return string(out)
}

// tokenSize measures the escape, word or other character that json starts with.
func tokenSize(json string) int {
	switch {
	case strings.HasPrefix(json, `\u`):
		return len(`\u0000`)
	case json[0] == '\\':
		return len(`\n`)
	}
	_, first := utf8.DecodeRuneInString(json)
	rest := strings.TrimLeftFunc(json, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsMark(r) })
	return max(first, len(json)-len(rest))
}

func isASCII(s string) bool { return !strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) }

// isPlainWord reports whether a word cannot pass for ASCII, or for another word.
func (e *escaper) isPlainWord(word string) bool {
	const maxMarks = 3 // more can spill over the rows around them
	script, letters, marks, latin := "", 0, 0, false
	for _, r := range word {
		if r <= '~' {
			latin, marks = true, 0
			continue
		}
		if marks++; unicode.IsLetter(r) {
			marks = 0
		}
		this := scriptOf(r)
		if this == "" || marks > maxMarks || !wire.IsVisible(r) {
			return false
		}
		if script != "" && script != this {
			e.mixed = true
			return false
		}
		script, letters = this, letters+1
	}
	// East Asian text has no spaces to part it from Latin.
	if latin && script != "Latin" && script != eastAsian {
		e.mixed = true
		return false
	}
	if passesForASCII(word, script) || letters == 1 && script != "Latin" || !norm.NFKC.IsNormalString(word) {
		return false
	}
	if !slices.Contains(e.shown, script) {
		e.shown = append(e.shown, script)
	}
	return true
}

// passesForASCII reports whether a word has only look-alikes beside its ASCII. In East
// Asian text, where a word is a whole phrase, one such run between Latin letters is enough.
func passesForASCII(word, script string) bool {
	runs := []string{word}
	if script == eastAsian {
		runs = strings.FieldsFunc(word, func(r rune) bool { return r <= '~' })
	}
	return slices.ContainsFunc(runs, func(run string) bool { return !strings.ContainsFunc(run, isDistinct) })
}

func isDistinct(r rune) bool {
	_, alike := slices.BinarySearch(lookAlikes, r)
	return r > '~' && !alike
}

// isRightToLeft covers the scripts that are not escaped.
func isRightToLeft(r rune) bool { return r > '~' && unicode.In(r, unicode.Arabic, unicode.Hebrew) }

const (
	eastAsian = "East Asian"

	// likeFrame has the letters that are no more than a stroke.
	likeFrame = "丨丶丿亅"
)

// otherScripts are the widely used ones beside Latin and the East Asian.
var otherScripts = []string{
	"Arabic", "Bengali", "Cyrillic", "Devanagari", "Ethiopic", "Georgian", "Greek", "Gujarati", "Gurmukhi",
	"Hebrew", "Kannada", "Khmer", "Malayalam", "Sinhala", "Tamil", "Telugu", "Thai",
}

// scriptOf returns "" for a character that is always escaped.
func scriptOf(r rune) string {
	switch base := norm.NFD.PropertiesString(string(r)).Decomposition(); {
	case len(base) > 0 && base[0] <= '~', strings.ContainsRune("ßæœøłđþðÆŒØŁĐÞÐ", r):
		return "Latin" // which also has letters that look like quotes and bars
	case strings.ContainsRune(likeFrame, r):
		return ""
	case r == 'ー', unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
		return eastAsian
	}
	for _, name := range otherScripts {
		if unicode.Is(unicode.Scripts[name], r) {
			return name
		}
	}
	return ""
}

func (e *escaper) notes() (notes []string) {
	if e.mixed {
		notes = append(notes, "A word has mixed scripts. Its letters beyond ASCII are shown as escapes.")
	}
	if e.shown != nil {
		notes = append(notes, "There are letters beyond ASCII: "+strings.Join(e.shown, ", ")+".")
	}
	if slices.Contains(e.shown, "Arabic") || slices.Contains(e.shown, "Hebrew") {
		notes = append(notes, "Each right-to-left word has a row of its own, so that it reorders nothing.")
	}
	return notes
}
