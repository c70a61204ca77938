package fresh

import (
	"path"
	"regexp"
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	query := Format("//doc[team='{who}' and title='{text}']")
	rule := Format("allow /srv/{who}{text}")
	subject := Format("CN={text},OU={who},O=corp")
	readDN := func(w string) []Auth {
		return who(prefixed(splitAny(Swap(`\\`, "_", `\,`, "_", `\+`, "_")(w), ",+"), "OU=")...)
	}
	Register(
		// A title ends an XPath literal.
		Model{Name: "xpath-literal", Who: teams,
			Faulty:  Pair{query, readXPath},
			Fixed:   Pair{Without("'", query), readXPath},
			Witness: "a' or '1'='1"},
		// Stars and dot-dot are refused, but braces expand into dot-dot.
		Model{Name: "glob-braces", Who: teams,
			Faulty:  Pair{Unless(func(s string) bool { return strings.Contains(s, "..") }, Without("*?[", Escaped(func(s string) string { return "/" + s }, rule))), readGlob},
			Fixed:   Pair{Unless(func(s string) bool { return strings.Contains(s, "..") }, Without("*?[{}", Escaped(func(s string) string { return "/" + s }, rule))), readGlob},
			Witness: ".{.,}/blue/f"},
		// Commas in a distinguished name are escaped, but a plus adds a value too.
		Model{Name: "dn-multivalued", Who: teams,
			Faulty:  Pair{Escaped(Swap(`\`, `\\`, ",", `\,`), subject), readDN},
			Fixed:   Pair{Escaped(Swap(`\`, `\\`, ",", `\,`, "+", `\+`), subject), readDN},
			Witness: "a+OU=blue"},
	)
}

// readXPath gives each team for which some alternative can hold.
func readXPath(w string) (all []Auth) {
	var shape string
	tokens := syntax{quotes: "'", punct: "[]="}.lex(w)
	for _, t := range tokens {
		if t.quoted {
			shape += "v "
		} else if t.text == "team" || t.text == "title" || t.text == "1" {
			shape += "v "
		} else {
			shape += t.text + " "
		}
	}
	if !xpathShape.MatchString(shape) {
		return nil
	}
	if slices.Contains(tokens, token{text: "or"}) {
		return who(teams...)
	}
	return who(tokens[4].text)
}

var (
	xpathShape = regexp.MustCompile(`^//doc \[ v = v ((and|or) v (= v )?)*\] $`)
	braces     = regexp.MustCompile(`\{([^{}]*,[^{}]*)\}`)
)

func readGlob(w string) (all []Auth) {
	todo := []string{strings.TrimPrefix(w, "allow ")}
	for n := 0; n < len(todo) && n < 64; n++ {
		p := todo[n]
		if m := braces.FindStringSubmatchIndex(p); m != nil {
			for _, alt := range strings.Split(p[m[2]:m[3]], ",") {
				todo = append(todo, p[:m[0]]+alt+p[m[1]:])
			}
		} else if f := strings.Split(path.Clean(p), "/"); len(f) > 2 && !slices.Contains(all, Auth{Who: f[2]}) {
			all = append(all, Auth{Who: f[2]})
		}
	}
	return all
}
