package fresh

import (
	"path"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	join := func(a Auth, text string) (string, error) {
		if path.IsAbs(text) {
			return text, nil
		}
		return "/srv/" + a.Who + "/" + text, nil
	}
	climbs := func(s string) bool { return strings.Contains(s, "..") }
	readPath := func(w string) []Auth {
		if f := strings.Split(path.Clean(w), "/"); len(f) > 2 && f[1] == "srv" {
			return who(f[2])
		}
		return nil
	}
	spf := Format("v=spf1 a:{text}.mail.test {what}all")
	readSPF := func(w string) []Auth {
		for _, term := range strings.Split(w, " ") {
			if q, ok := strings.CutSuffix(term, "all"); ok && len(q) <= 1 && strings.Contains("+-~?", q) {
				return what(first(splitAny(q+" +", " ")))
			}
		}
		return nil
	}
	rule := Format(`allow if { input.team == "{who}"; input.doc == "{text}" }`)
	slot := regexp.MustCompile(`\$\$\{|\$\{[^}]*\}`)
	readRule := func(w string) []Auth {
		x := syntax{quotes: `"`, punct: ";", backslash: true}
		all := who(x.after(w, "input.team", "==")...)
		for _, m := range slot.FindAllString(first(x.after(w, "input.doc", "==")), -1) {
			if strings.HasPrefix(m, "${input.") {
				all = append(all, Auth{What: "any document"})
			}
		}
		return all
	}
	quote := Swap(`\`, `\\`, `"`, `\"`)
	Register(
		// Joining an absolute path drops the root.
		Model{Name: "path-absolute-join", Who: teams,
			Faulty:  Pair{Unless(climbs, join), readPath},
			Fixed:   Pair{Unless(climbs, Unless(path.IsAbs, join)), readPath},
			Witness: "/srv/blue/f"},
		// The validator has no end anchor, so terms can follow a label.
		Model{Name: "spf-unanchored-label", What: []string{"-", "~"},
			Faulty:  Pair{Matching(`^[a-z0-9]+`, spf), readSPF},
			Fixed:   Pair{Matching(`^[a-z0-9]+$`, spf), readSPF},
			Witness: "a +all a:b"},
		// A string is quoted soundly, and the language interpolates inside strings.
		Model{Name: "policy-interpolation", Who: teams,
			Faulty:  Pair{Escaped(quote, rule), readRule},
			Fixed:   Pair{Escaped(quote, Escaped(Swap("${", "$ {"), rule)), readRule},
			Witness: "${input.doc}"},
	)
}
