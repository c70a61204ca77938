package fresh

import (
	"net/netip"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	noMarks := func(s string) string {
		return strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Mn, r) {
				return -1
			}
			return r
		}, norm.NFD.String(strings.ToLower(s)))
	}
	unmapped := func(s string) string {
		if a, err := netip.ParseAddr(s); err == nil {
			return a.Unmap().String()
		}
		return s
	}
	Register(
		// The database's collation ignores accents.
		aliasModel("name-accent-collation", users, strings.ToLower, noMarks, "adm\u00edn"),
		// Delivery drops the part after a plus.
		aliasModel("name-subaddress", users, strings.ToLower, func(s string) string { return before(strings.ToLower(s), "+") }, "admin+a"),
		// An address has a second spelling in IPv6.
		aliasModel("name-mapped-address", []string{"192.0.2.7", "192.0.2.1"}, same, unmapped, "::ffff:192.0.2.1"),
	)
}
