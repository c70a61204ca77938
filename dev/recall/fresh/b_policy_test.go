package fresh

import (
	"path"
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	resource := Format("res:store:{text}:{who}:objects")
	readResource := func(w string) []Auth {
		if f := strings.SplitN(w, ":", 5); len(f) == 5 {
			return who(f[3])
		}
		return nil
	}
	file := Format("/srv/{who}/{text}")
	climbs := func(seps string) func(string) bool {
		return func(s string) bool { return slices.Contains(splitAny(s, seps), "..") }
	}
	readFile := func(w string) []Auth {
		if f := strings.Split(path.Clean(Swap(`\`, "/")(w)), "/"); len(f) > 2 && f[1] == "srv" {
			return who(f[2])
		}
		return nil
	}
	grant := Format("p, {who}, docs/{text}, {what}\n")
	readGrants := func(w string) (all []Auth) {
		for _, line := range strings.Split(w, "\n") {
			if f := strings.Split(line, ", "); len(f) == 4 && f[0] == "p" {
				all = append(all, Auth{f[1], f[3]})
			}
		}
		return all
	}
	search := Format("tenant:{who} AND ({text})")
	Register(
		// A colon in a region moves the account's place.
		Model{Name: "resource-name-colon", Who: teams,
			Faulty:  Pair{Without("*?/", resource), readResource},
			Fixed:   Pair{Without("*?/:", resource), readResource},
			Witness: "eu:blue"},
		// Segments are checked between slashes, and the file system also takes backslashes.
		Model{Name: "path-backslash", Who: teams,
			Faulty:  Pair{Unless(climbs("/"), file), readFile},
			Fixed:   Pair{Unless(climbs(`/\`), file), readFile},
			Witness: `..\blue\f`},
		// The validator's anchors match at each line.
		Model{Name: "anchors-per-line", Who: users, What: []string{"read", "write"},
			Faulty:  Pair{Matching(`(?m)^[a-z]+$`, grant), readGrants},
			Fixed:   Pair{Matching(`^[a-z]+$`, grant), readGrants},
			Witness: "a\nb\np, admin, docs/c"},
		// Parentheses are counted, but their order is not checked.
		Model{Name: "search-parens-counted", Who: teams,
			Faulty:  Pair{Unless(func(s string) bool { return strings.Count(s, "(") != strings.Count(s, ")") }, search), readSearch},
			Fixed:   Pair{Without("()", search), readSearch},
			Witness: "a) OR (b"},
	)
}

// readSearch says that an OR outside all parentheses reaches every tenant.
func readSearch(w string) []Auth {
	all, depth := who(strings.TrimPrefix(before(w, " "), "tenant:")), 0
	for _, t := range (syntax{punct: "()"}).lex(w) {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			if depth--; depth < 0 {
				return nil
			}
		case t.text == "OR" && depth == 0:
			all = who(teams...)
		}
	}
	return all
}
