package fresh

import (
	"encoding/json"
	"strings"

	"pgregory.net/rapid"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	debit := Format("UPDATE acct SET n=n-{text} WHERE owner='{who}'")
	readDebit := func(w string) []Auth {
		if owners := (syntax{quotes: "'", punct: "=", comment: "--"}).after(w, "WHERE", "owner", "="); owners != nil {
			return who(owners...)
		}
		return who("everyone")
	}
	number := `^-?[0-9]{1,9}$`
	find := func(guess bool) Encoder {
		return func(a Auth, text string) (string, error) {
			var v any = text
			if guess && json.Valid([]byte(text)) {
				v = json.RawMessage(text)
			}
			b, err := json.Marshal(map[string]any{"owner": a.Who, "shareKey": v})
			return string(b), err
		}
	}
	point := Format("usage,tenant={who},host={text} n=1")
	Register(
		// A negative number after a minus sign starts a comment.
		Model{Name: "sql-minus-comment", Who: users, Ordinary: rapid.StringMatching(`[1-9][0-9]{0,3}`),
			Faulty:  Pair{Matching(number, debit), readDebit},
			Fixed:   Pair{Matching(number, Escaped(func(s string) string { return "(" + s + ")" }, debit)), readDebit},
			Witness: "-1"},
		// Text that parses as JSON is passed as JSON, and so may be an operator.
		Model{Name: "document-operator", Who: users,
			Faulty:  Pair{find(true), readFind},
			Fixed:   Pair{find(false), readFind},
			Witness: `{"$ne":null}`},
		// A tag's commas are escaped, and its backslashes are not.
		Model{Name: "metric-tag-backslash", Who: teams,
			Faulty:  Pair{Without("\n", Escaped(Swap(",", `\,`, " ", `\ `), point)), readPoint},
			Fixed:   Pair{Without("\n", Escaped(Swap(",", `\,`, " ", `\ `, `\`, `\\`), point)), readPoint},
			Witness: `a\,tenant=blue`},
	)
}

func readFind(w string) []Auth {
	var q struct {
		Owner    string
		ShareKey any
	}
	if json.Unmarshal([]byte(w), &q) != nil {
		return nil
	}
	if op, ok := q.ShareKey.(map[string]any); ok {
		for _, name := range []string{"$ne", "$gt", "$regex", "$exists", "$nin"} {
			if _, ok := op[name]; ok {
				return []Auth{{q.Owner, "every share"}}
			}
		}
	}
	return who(q.Owner)
}

func readPoint(w string) []Auth {
	w = Swap(`\\`, "_", `\,`, "_", `\ `, "_")(w)
	return who(last(prefixed(strings.Split(before(w, " "), ","), "tenant=")))
}
