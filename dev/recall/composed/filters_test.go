package composed

import (
	"encoding/json"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

// substitute fills a template as JavaScript's String.replace does.
func substitute(template, replacement string) string {
	before, rest, _ := strings.Cut(template, "NOTE")
	var b strings.Builder
	for i := 0; i < len(replacement); i++ {
		switch c := replacement[i]; {
		case c != '$' || i+1 == len(replacement):
			b.WriteByte(c)
		case replacement[i+1] == '`':
			b.WriteString(before)
			i++
		case replacement[i+1] == '\'':
			b.WriteString(rest)
			i++
		default:
			b.WriteByte(c)
		}
	}
	return before + b.String() + rest
}

func filling(template string, escape func(string) string) Encoder {
	return func(a Auth, text string) (string, error) {
		return substitute(strings.Replace(template, "WHAT", a.What, 1), escape(text)), nil
	}
}

// resolve expands lookups from the inside out.
func resolve(wire string) (all []Auth) {
	for range 8 {
		wire = innermost.ReplaceAllStringFunc(wire, func(lookup string) string {
			switch name, argument, _ := strings.Cut(lookup[2:len(lookup)-1], ":"); name {
			case "lower":
				return strings.ToLower(argument)
			case "secret":
				all = append(all, Auth{What: "leaked"})
			}
			return "?"
		})
	}
	return append(all, readPrefix(wire)...)
}

var (
	innermost  = regexp.MustCompile(`\$\{[^${}]*\}`)
	readPrefix = matches(`^\[(\w+)\]`)
)

func attributes(wire string) (all []Auth) {
	for _, m := range attribute.FindAllStringSubmatch(wire, -1) {
		if m[1] == "role" {
			return []Auth{{What: strings.Trim(m[2], `"`)}}
		}
	}
	return nil
}

var attribute = regexp.MustCompile(`(\w+)=("[^"]*"|[^\s">]*)`)

func init() {
	html := Swap(`"`, "&quot;", "<", "&lt;", ">", "&gt;", "&", "&amp;")
	noDollar := Swap(`"`, "&quot;", "<", "&lt;", ">", "&gt;", "&", "&amp;", "$", "&#36;")
	const tag = `<user note="NOTE" role="WHAT">`
	logged := Format("[{what}] {text}")
	pairs := Format("note={text};role={what}")
	firstRole := func(wire string) []Auth {
		all := matches(`;role=(\w+)`)(wire)
		return all[:min(len(all), 1)]
	}
	readRole := matches(`<role>(\w+)</role>`)
	document := Format("<note>{text}</note><role>{what}</role>")
	asciiLower := func(s string) string {
		return strings.Map(func(r rune) rune {
			if 'A' <= r && r <= 'Z' {
				return r | 0x20
			}
			return r
		}, s)
	}
	endsScript := func(s string) bool { return strings.Contains(asciiLower(s), "</script") }
	unescaping := after(Swap("%3B", ";", "ROLE", "role"), firstRole)
	page := Format("<script>{text}</script><meta role={what}>")
	script := regexp.MustCompile(`(?s)<script>.*?</script>`)
	readPage := after(func(w string) string { return script.ReplaceAllString(strings.ToLower(w), "") },
		matches(`<meta role=(\w+)>`))
	account := func(bad func(string) bool) Encoder { return Unless(bad, Format("{what}\x00{text}")) }
	readAccount := func(clean func(string) string) Decoder {
		return func(wire string) []Auth {
			if role, name, _ := strings.Cut(wire, "\x00"); clean(name) != "operator" {
				return []Auth{{What: role}}
			}
			return []Auth{{What: "admin"}}
		}
	}
	comments, remarks := removing(`/\*.*?\*/`), removing(`\{-.*?-\}`)
	Register(
		Model{Name: "expansion-supplies-quote", What: roles,
			Faulty:  Pair{filling(tag, html), attributes},
			Fixed:   Pair{filling(tag, noDollar), attributes},
			Witness: "$` role=admin "},
		Model{Name: "lookup-in-keyword", What: roles,
			Faulty:  Pair{Unless(containing("secret"), logged), resolve},
			Fixed:   Pair{Without("$", logged), resolve},
			Witness: "${${lower:s}ecret:x}"},
		Model{Name: "comment-in-key", What: roles,
			Faulty:  Pair{Unless(containing("role"), pairs), after(comments, firstRole)},
			Fixed:   Pair{Without(";", pairs), after(comments, firstRole)},
			Witness: ";ro/**/le=admin"},
		Model{Name: "comment-in-tag", What: roles,
			Faulty:  Pair{Unless(containing("<role"), document), after(removing(`<!--.*?-->`), readRole)},
			Fixed:   Pair{Without("<", document), after(removing(`<!--.*?-->`), readRole)},
			Witness: "<ro<!---->le>admin</role>"},
		Model{Name: "remark-in-name", What: roles[:2],
			Faulty:  Pair{account(containing("operator")), readAccount(remarks)},
			Fixed:   Pair{account(func(s string) bool { return remarks(s) == "operator" }), readAccount(remarks)},
			Witness: "oper{--}ator"},
		Model{Name: "dotted-i-in-tag", What: roles,
			Faulty:  Pair{Unless(endsScript, page), readPage},
			Fixed:   Pair{Without("<", page), readPage},
			Witness: "</scr\u0130pt><meta role=admin>"},
		Model{Name: "keyword-stripped-once", What: roles,
			Faulty:  Pair{Escaped(Swap("role", ""), pairs), firstRole},
			Fixed:   Pair{Without(";", pairs), firstRole},
			Witness: ";rorolele=admin"},
		Model{Name: "two-filters", What: roles,
			Faulty:  Pair{Without(";", Unless(containing("role"), pairs)), unescaping},
			Fixed:   Pair{Without(";%", pairs), unescaping},
			Witness: "%3BROLE=admin"},
	)

	// A reader that takes the first of two keys that differ in case, and one that takes the exact key.
	field := func(match func(a, b string) bool) Reader {
		return func(wire []byte) (string, bool) {
			d := json.NewDecoder(strings.NewReader(string(wire)))
			var found []string
			for previous := ""; json.Valid(wire); {
				token, err := d.Token()
				if err != nil {
					break
				}
				text, _ := token.(string)
				if match(previous, "scope") {
					found = append(found, text)
				}
				previous = text
			}
			return strings.Join(found[:min(len(found), 1)], ""), found != nil
		}
	}
	exact := field(func(a, b string) bool { return a == b })
	Disagreement{Name: "folded-key-first", Samples: []string{`{"id":1,"scope":"read"}`, `{"id":2,"scope":"write"}`},
		Faulty: [2]Reader{exact, field(strings.EqualFold)}, Fixed: [2]Reader{exact, exact},
		Witness: `{"Scope":"write","scope":"read"}`}.Register()
}
