package fresh

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	head := Format("X-Trace: {text}\r\nX-Role: {what}\r\n\r\n")
	readHead := func(w string) []Auth {
		return what(first(prefixed(strings.Split(before(w, "\r\n\r\n"), "\r\n"), "X-Role: ")))
	}
	unit := Format("Description={text}\nUser={who}\nType=simple\n")
	readUnit := func(w string) []Auth {
		return who(last(append([]string{"root"}, prefixed(strings.Split(Swap("\\\n", " ")(w), "\n"), "User=")...)))
	}
	row := Format("{who},\"{text}\",{what}\n")
	readRows := func(w string) (all []Auth) {
		r := csv.NewReader(strings.NewReader(w))
		r.FieldsPerRecord, r.LazyQuotes = -1, true
		rows, _ := r.ReadAll()
		for _, f := range rows {
			if len(f) >= 3 {
				all = append(all, Auth{f[0], f[2]})
			}
		}
		return all
	}
	stripOnce := Swap("\r\n", "")
	columns := func(a Auth, text string) (string, error) { return fmt.Sprintf("%-40s%-8s", text, a.What), nil }
	readColumns := func(w string) []Auth {
		if r := []rune(w); len(r) >= 48 && slices.Contains(roles, strings.TrimSpace(string(r[40:48]))) {
			return what(strings.TrimSpace(string(r[40:48])))
		}
		return nil
	}
	Register(
		// A width pads a column and does not cut it, so long text fills the next one.
		Model{Name: "fixed-width-overflow", What: roles,
			Faulty:  Pair{Without("\r\n", columns), readColumns},
			Fixed:   Pair{Without("\r\n", Matching(`^.{0,40}$`, columns)), readColumns},
			Witness: strings.Repeat("a", 40) + "admin   "},
		// CRLF is removed once, and what is left closes up.
		Model{Name: "header-crlf-stripped-once", What: roles,
			Faulty:  Pair{Escaped(stripOnce, head), readHead},
			Fixed:   Pair{Escaped(Swap("\r", "", "\n", ""), head), readHead},
			Witness: "a\r\r\n\nX-Role: admin"},
		// A trailing backslash swallows the line that drops privilege.
		Model{Name: "unit-continuation", Who: users,
			Faulty:  Pair{Without("\r\n", unit), readUnit},
			Fixed:   Pair{Without("\r\n\\", unit), readUnit},
			Witness: `a\`},
		// Quotes in a CSV field are escaped with a backslash, which CSV does not know.
		Model{Name: "csv-backslash-quote", Who: users, What: roles,
			Faulty:  Pair{Escaped(Swap(`\`, `\\`, `"`, `\"`), row), readRows},
			Fixed:   Pair{Escaped(Swap(`"`, `""`), row), readRows},
			Witness: `a",admin,"`},
	)
}
