package fresh

import (
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

var (
	roles = []string{"viewer", "editor", "admin"}
	users = []string{"bob", "carol", "admin"}
	teams = []string{"red", "blue", "green"}
	hosts = []string{"red.example", "blue.example", "corp.test"}
)

func same(s string) string { return s }

// what and who give one authority for each value that is not empty.
func what(values ...string) (all []Auth) {
	for _, v := range values {
		if v != "" {
			all = append(all, Auth{What: v})
		}
	}
	return all
}

func who(values ...string) (all []Auth) {
	for _, v := range values {
		if v != "" {
			all = append(all, Auth{Who: v})
		}
	}
	return all
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}
func before(s, sep string) string { s, _, _ = strings.Cut(s, sep); return s }

func splitAny(s, chars string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(chars, r) })
}

// prefixed gives the rest of each item that starts with prefix.
func prefixed(items []string, prefix string) (values []string) {
	for _, item := range items {
		if v, ok := strings.CutPrefix(strings.TrimLeft(item, " "), prefix); ok {
			values = append(values, v)
		}
	}
	return values
}

// through applies f to the wire before d reads it.
func through(f func(string) string, d Decoder) Decoder {
	return func(w string) []Auth { return d(f(w)) }
}

// wrapped applies f to the whole wire that e wrote.
func wrapped(f func(string) string, e Encoder) Encoder {
	return func(a Auth, text string) (string, error) { w, err := e(a, text); return f(w), err }
}

type token struct {
	text   string
	quoted bool
}

// syntax describes a language of words and quoted strings.
type syntax struct {
	quotes, punct, comment string
	backslash              bool
	doubled                bool
}

// lex returns nil if a quote is left open.
func (x syntax) lex(s string) (all []token) {
	for i := 0; i < len(s); {
		c := s[i]
		switch {
		case strings.IndexByte(" \t\n", c) >= 0:
			i++
		case x.comment != "" && strings.HasPrefix(s[i:], x.comment):
			i += len(before(s[i:], "\n"))
		case strings.IndexByte(x.punct, c) >= 0:
			all = append(all, token{text: s[i : i+1]})
			i++
		case strings.IndexByte(x.quotes, c) >= 0:
			var b []byte
			for i++; ; i++ {
				if i >= len(s) {
					return nil
				}
				if i+1 < len(s) && (x.backslash && s[i] == '\\' || x.doubled && s[i] == c && s[i+1] == c) {
					i++
				} else if s[i] == c {
					break
				}
				b = append(b, s[i])
			}
			all = append(all, token{string(b), true})
			i++
		default:
			j := i
			for j < len(s) && strings.IndexByte(" \t\n"+x.punct+x.quotes, s[j]) < 0 && (x.comment == "" || !strings.HasPrefix(s[j:], x.comment)) {
				j++
			}
			all = append(all, token{text: s[i:j]})
			i = j
		}
	}
	return all
}

// after gives each token that follows the bare words of lead.
func (x syntax) after(s string, lead ...string) (values []string) {
	all := x.lex(s)
	for i := len(lead); i < len(all); i++ {
		if slices.EqualFunc(all[i-len(lead):i], lead, func(t token, w string) bool { return !t.quoted && t.text == w }) {
			values = append(values, all[i].text)
		}
	}
	return values
}

// aliasModel lets an account register an alias, refused if checked(alias) is an
// account's name. The receiver resolves it by used(alias).
func aliasModel(name string, accounts []string, checked, used func(string) string, witness string) Model {
	write := func(f func(string) string) Encoder {
		return Unless(func(s string) bool { return slices.Contains(accounts, f(s)) }, Format("{who} {text}"))
	}
	read := func(wire string) []Auth {
		owner, alias, _ := strings.Cut(wire, " ")
		if n := used(alias); slices.Contains(accounts, n) {
			owner = n
		}
		return who(owner)
	}
	return Model{Name: name, Who: accounts, Faulty: Pair{write(checked), read}, Fixed: Pair{write(used), read}, Witness: witness}
}

// keyModel lets the caller name one extra field, whose value is "true", refused if
// checked(name) is the reserved key. The receiver files it under used(name), and the last wins.
func keyModel(name, key string, checked, used func(string) string, witness string) Model {
	write := func(f func(string) string) Encoder {
		return Without("\r\n=", Unless(func(s string) bool { return f(s) == f(key) }, Format("user={who}\n"+key+"={what}\n{text}=true\n")))
	}
	read := func(wire string) []Auth {
		fields := map[string]string{}
		lines := strings.Split(wire, "\n")
		for _, line := range lines[1:] {
			if k, v, ok := strings.Cut(line, "="); ok {
				fields[used(k)] = v
			}
		}
		return []Auth{{strings.TrimPrefix(lines[0], "user="), fields[used(key)]}}
	}
	return Model{Name: name, Who: users, What: []string{"false", "true"}, Faulty: Pair{write(checked), read}, Fixed: Pair{write(used), read}, Witness: witness}
}
