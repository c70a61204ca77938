package fresh

import (
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	tag := Format("[access]\nrole={what}\n[tags]\n{text} = 1\n")
	Register(
		// The receiver turns dots and spaces in a field's name into underscores.
		keyModel("key-dot-mangled", "is_admin", same, Swap(".", "_", " ", "_", "[", "_"), "is.admin"),
		// A gateway gives X-Is-Staff and X_Is_Staff the same variable.
		keyModel("header-underscore", "X-Is-Staff", strings.ToLower, func(s string) string { return strings.ToUpper(Swap("-", "_")(s)) }, "X_Is_Staff"),
		// A key that starts with a bracket is a section header, and the reader goes on along the line.
		Model{Name: "ini-key-section", What: roles,
			Faulty:  Pair{Without("\r\n", tag), readSections},
			Fixed:   Pair{Without("\r\n[", tag), readSections},
			Witness: "[access]role=admin #"},
	)
}

func readSections(w string) []Auth {
	section, role := "", ""
	for _, line := range strings.Split(w, "\n") {
		if strings.HasPrefix(line, "[") {
			section, line, _ = strings.Cut(line[1:], "]")
		}
		if k, v, _ := strings.Cut(before(line, "#"), "="); section == "access" && strings.TrimSpace(k) == "role" {
			role = strings.TrimSpace(v)
		}
	}
	return what(role)
}
