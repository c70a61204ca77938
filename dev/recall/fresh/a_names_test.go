package fresh

import (
	"strconv"
	"strings"
	"unicode"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	visible := func(s string) string {
		return strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return r
		}, s)
	}
	byNumber := func(s string) string {
		if n, err := strconv.Atoi(s); err == nil && n >= 0 && n < 3 {
			return []string{"admin", "bob", "carol"}[n]
		}
		return s
	}
	Register(
		// Format characters do not count when a name is looked up.
		aliasModel("name-ignorable", users, same, visible, "ad\u200cmin"),
		// A host name with a final dot is the same host.
		aliasModel("name-final-dot", hosts, strings.ToLower, func(s string) string { return strings.TrimSuffix(strings.ToLower(s), ".") }, "corp.test."),
		// A name made of digits is taken for an account's number.
		aliasModel("name-is-number", users, same, byNumber, "0"),
	)
}
