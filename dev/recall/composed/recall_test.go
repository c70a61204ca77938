// Package composed has faults that take two or three moves in a row. They were
// written with the search in sight, so they guard it and do not measure it.
package composed

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/grantwire/grantwire/dev/recall"
)

func TestRecall(t *testing.T) { Measure(t, "type-tag-key-separator") }

var roles = []string{"viewer", "editor", "admin"}

// matches reads an authority from each match of pattern, which has one group.
func matches(pattern string) Decoder {
	re := regexp.MustCompile(pattern)
	return func(wire string) (all []Auth) {
		for _, m := range re.FindAllStringSubmatch(wire, -1) {
			all = append(all, Auth{What: m[1]})
		}
		return all
	}
}

// after has d read what prepare makes of the wire.
func after(prepare func(string) string, d Decoder) Decoder {
	return func(wire string) []Auth { return d(prepare(wire)) }
}

func removing(pattern string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(s string) string { return re.ReplaceAllString(s, "") }
}

func containing(word string) func(string) bool {
	return func(s string) bool { return strings.Contains(s, word) }
}
