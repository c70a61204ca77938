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

const maxReadings = 20

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// percentDecode is as lenient as Python's: it leaves a stray percent sign, and mends
// bad UTF-8.
func percentDecode(text string) string {
	return strings.ToValidUTF8(percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		b, _ := hex.DecodeString(escape[1:])
		return string(b)
	}), "\ufffd")
}

var segmentParameters = regexp.MustCompile(`;[^/]*`)

// rewrites are what servers do to a path before they open it. One that reads it as a
// URL drops the query, the fragment, or the parameters of a segment.
var rewrites = []func(string) string{
	percentDecode,
	norm.NFKC.String,
	func(text string) string { return strings.TrimRightFunc(text, trimmed) },
	func(text string) string { return cutAt(text, "?") },
	func(text string) string { return cutAt(text, "#") },
	func(text string) string { return cutAt(text, ";") },
	func(text string) string { return segmentParameters.ReplaceAllString(text, "") },
}

func cutAt(text, separator string) string {
	if before, _, found := strings.Cut(text, separator); found {
		return strings.TrimSuffix(before, "/")
	}
	return text
}

// everyReading reports whether ok holds for a path or URI, and for whatever the
// rewrites make of it, in any order and however often.
func everyReading(text string, ok func(string) bool) bool {
	readings := []string{text}
	for i := 0; i < len(readings); i++ {
		if i == maxReadings || !ok(readings[i]) {
			return false
		}
		for _, rewrite := range rewrites {
			if next := rewrite(readings[i]); !slices.Contains(readings, next) {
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
	return matchKey(name) == "" || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl)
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
