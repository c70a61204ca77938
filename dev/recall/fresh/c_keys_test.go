package fresh

import (
	"net/url"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	unescaped := func(s string) string {
		if u, err := url.QueryUnescape(s); err == nil {
			return u
		}
		return s
	}
	Register(
		// The receiver matches an attribute by its local name.
		keyModel("key-namespace-prefix", "approved", same, func(s string) string { return s[strings.LastIndex(s, ":")+1:] }, "x:approved"),
		// The receiver keeps the first 16 bytes of a key.
		keyModel("key-significant-prefix", "may_manage_users", same, func(s string) string { return s[:min(len(s), 16)] }, "may_manage_users2"),
		// A key is checked before its escapes are decoded.
		keyModel("key-percent-spelling", "owner", same, unescaped, "%6fwner"),
	)
}
