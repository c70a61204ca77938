package fresh

import (
	"html"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	sheet := Format("{what}\n{text}")
	readSheet := func(w string) []Auth {
		kind, cell, _ := strings.Cut(w, "\n")
		if len(cell) > 1 && strings.ContainsAny(cell[:1], "=+-@") && strings.Contains(cell, "(") {
			return what(kind, "formula")
		}
		return what(kind)
	}
	table := Format("| {who} | {text} | {what} |")
	readTable := func(w string) []Auth {
		if f := strings.Split(w, "|"); len(f) > 4 {
			return []Auth{{strings.TrimSpace(f[1]), strings.TrimSpace(f[3])}}
		}
		return nil
	}
	Register(
		// Only an equals sign is taken for the start of a formula.
		Model{Name: "sheet-formula", What: []string{"text", "note"},
			Faulty:  Pair{Matching(`^[^=]`, sheet), readSheet},
			Fixed:   Pair{Matching(`^[^=+@-]`, sheet), readSheet},
			Witness: "@SUM(1)"},
		// A bar adds a cell to a review table, and cells past the header are not shown.
		Model{Name: "table-extra-cell", Who: users, What: []string{"admin", "viewer"},
			Faulty:  Pair{Without("\r\n", Escaped(html.EscapeString, table)), readTable},
			Fixed:   Pair{Without("\r\n", Escaped(Swap("|", "&#124;", "<", "&lt;", "&", "&amp;"), table)), readTable},
			Witness: "a | viewer"},
	)
}
