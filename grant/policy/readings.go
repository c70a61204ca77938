package policy

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const maxReadings = 16

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// percentDecode is as lenient as Python's: it leaves a stray percent sign, and mends
// bad UTF-8.
func percentDecode(text string) string {
	return strings.ToValidUTF8(percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		b, _ := hex.DecodeString(escape[1:])
		return string(b)
	}), "\ufffd")
}

// everyReading reports whether ok holds for a path or URI, and for whatever servers
// make of it by decoding and normalising, in any order and however often.
func everyReading(text string, ok func(string) bool) bool {
	readings := []string{text}
	for i := 0; i < len(readings); i++ {
		if i == maxReadings || !ok(readings[i]) {
			return false
		}
		for _, next := range []string{percentDecode(readings[i]), norm.NFKC.String(readings[i])} {
			if !slices.Contains(readings, next) {
				readings = append(readings, next)
			}
		}
	}
	return true
}

// trimmed reports whether servers cut c from the end of a path.
func trimmed(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\"'\ufeff", c) }

// unclean reports whether some reader takes a name for "", "." or "..", or for more
// than one name.
func unclean(name string) bool {
	return matchKey(name) == "" || strings.ContainsFunc(name, func(c rune) bool { return c == '\\' || unicode.IsControl(c) })
}

// matchKey is the same for two names that some server or file system confuses.
func matchKey(name string) string {
	name = strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Cf, c) { // HFS+ ignores these
			return -1
		}
		return unicode.ToUpper(c)
	}, norm.NFKD.String(name))
	name = norm.NFKD.String(cases.Fold().String(name))
	return strings.TrimFunc(name, func(c rune) bool { return c == '.' || trimmed(c) })
}
