package fresh

import (
	"slices"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	sql := syntax{quotes: "'`", punct: "=,", comment: "--", doubled: true}
	column := Format("SELECT `{text}` FROM {who} LIMIT 10")
	readTable := func(w string) []Auth { return who(sql.after(w, "FROM")...) }
	update := Format("UPDATE u SET role='{what}', bio='{text}'")
	readUpdate := func(w string) []Auth { return what(last(sql.after(w, "role", "="))) }
	array := Format(`{"{what}","tag:{text}"}`)
	readArray := func(w string) (all []Auth) {
		for _, t := range (syntax{quotes: `"`, punct: "{},", backslash: true}).lex(w) {
			if slices.Contains(roles, t.text) {
				all = append(all, what(t.text)...)
			}
		}
		return all
	}
	like := Format("key LIKE '{who}:%' OR key LIKE '{text}:shared'")
	Register(
		// An identifier is escaped as if it were a string.
		Model{Name: "sql-identifier", Who: teams,
			Faulty:  Pair{Escaped(Swap("'", "''"), column), readTable},
			Fixed:   Pair{Escaped(Swap("`", "``"), column), readTable},
			Witness: "a` FROM blue --"},
		// A cast to a narrow string turns the modifier apostrophe into a quote, after escaping.
		Model{Name: "sql-narrowed-apostrophe", What: roles,
			Faulty:  Pair{Escaped(Swap("'", "''"), update), through(Swap("\u02bc", "'"), readUpdate)},
			Fixed:   Pair{Escaped(Swap("'", "''", "\u02bc", "''"), update), through(Swap("\u02bc", "'"), readUpdate)},
			Witness: "\u02bc, role=\u02bcadmin"},
		// An array literal is escaped for SQL and not for the array.
		Model{Name: "array-literal", What: roles,
			Faulty:  Pair{Escaped(Swap("'", "''"), array), readArray},
			Fixed:   Pair{Escaped(Swap(`\`, `\\`, `"`, `\"`), array), readArray},
			Witness: `a","admin`},
		// Percent is refused in a LIKE pattern, but underscores match too.
		Model{Name: "like-underscore", Who: teams,
			Faulty:  Pair{Unless(func(s string) bool { return s == "root" }, Without(`'%\`, like)), readLike},
			Fixed:   Pair{Unless(func(s string) bool { return s == "root" }, Without(`'%\_`, like)), readLike},
			Witness: "____"},
	)
}

// readLike gives the team, and root if the second pattern reaches root's key.
func readLike(w string) []Auth {
	patterns := syntax{quotes: "'"}.after(w, "LIKE")
	if len(patterns) != 2 {
		return nil
	}
	all := who(before(patterns[0], ":"))
	if slices.EqualFunc([]rune(patterns[1]), []rune("root:shared"), func(p, r rune) bool { return p == '_' || p == r }) {
		all = append(all, who("root")...)
	}
	return all
}
