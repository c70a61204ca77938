package fresh

import (
	"encoding/hex"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	odbc := Format("Database={who};Pwd={{text}};Encrypt=yes")
	field := regexp.MustCompile(`^(\w+)=(\{(?:[^}]|\}\})*\}|[^;{][^;]*)(?:;|$)`)
	readODBC := func(w string) []Auth {
		db := ""
		for w != "" {
			m := field.FindStringSubmatch(w)
			if m == nil {
				return nil
			}
			if m[1] == "Database" {
				db = m[2]
			}
			w = w[len(m[0]):]
		}
		return who(db)
	}
	row := Format("{who}\t{text}\t{what}\n")
	readRow := func(w string) []Auth {
		if f := strings.Split(before(w, "\n"), "\t"); len(f) >= 3 {
			return []Auth{{f[0], f[2]}}
		}
		return nil
	}
	graph := Format("SET n.role = '{what}', n.bio = '{text}'")
	code := regexp.MustCompile(`\\u00[0-7][0-9a-fA-F]`)
	readGraph := func(w string) []Auth {
		w = code.ReplaceAllStringFunc(w, func(s string) string { b, _ := hex.DecodeString(s[4:]); return string(b) })
		return what(last(syntax{quotes: "'", punct: "=,", doubled: true}.after(w, "n.role", "=")))
	}
	Register(
		// A password is wrapped in braces, and its own are not doubled.
		Model{Name: "odbc-brace", Who: teams,
			Faulty:  Pair{odbc, readODBC},
			Fixed:   Pair{Escaped(Swap("}", "}}"), odbc), readODBC},
			Witness: "a};Database=blue;App={b"},
		// A bulk load escapes line breaks and forgets tabs.
		Model{Name: "bulk-load-tab", Who: users, What: roles,
			Faulty:  Pair{Escaped(Swap(`\`, `\\`, "\n", `\n`), row), readRow},
			Fixed:   Pair{Escaped(Swap(`\`, `\\`, "\n", `\n`, "\t", `\t`), row), readRow},
			Witness: "a\tadmin"},
		// Unicode escapes are expanded before the query is parsed.
		Model{Name: "query-unicode-escape", What: roles,
			Faulty:  Pair{Escaped(Swap("'", "''"), graph), readGraph},
			Fixed:   Pair{Escaped(Swap("'", "''", `\`, `\u005c`), graph), readGraph},
			Witness: `\u0027, n.role = \u0027admin`},
	)
}
