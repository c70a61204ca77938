package fresh

import (
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	Register(
		// A file's default stream is the file.
		aliasModel("name-data-stream", []string{"bob.cfg", "admin.cfg"}, same, func(s string) string { return strings.TrimSuffix(s, "::$DATA") }, "admin.cfg::$DATA"),
		// Full case folding makes one letter two.
		aliasModel("name-sharp-s", []string{"bob", "jess", "boss"}, strings.ToLower, func(s string) string { return Swap("\u00df", "ss")(strings.ToLower(s)) }, "bo\u00df"),
		// The directory drops a domain written before the name.
		aliasModel("name-domain-qualified", users, same, func(s string) string { return s[strings.LastIndex(s, `\`)+1:] }, `corp\admin`),
		// An index treats runs of dots, dashes and underscores as one dash.
		aliasModel("name-separator-runs", []string{"red-tools", "core-auth"}, strings.ToLower, func(s string) string { return strings.Join(splitAny(strings.ToLower(s), "._-"), "-") }, "core_auth"),
	)
}
