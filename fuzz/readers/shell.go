package readers

import (
	"reflect"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Shell reads a script as bash does. A word is one token however it is quoted, and
// may not vanish. Every expansion is structure, globs, braces and tildes included. A
// leading dash is not. A string that a command parses again, as "sh -c" and ssh do,
// is only a word.
var Shell = Reader{
	Name: "shell", Read: readShell, CanSpell: hasNoNUL,
	Words: []string{
		"$(a)", "`a`", "$a", "${a}", "$((1))", "<(a)", "{a,b}", "{1..2}", "[a]", "$'", `'\''`, "\\\n", "a=b",
	},
}

func readShell(output string) ([]Token, error) {
	if !hasNoNUL(output) {
		return nil, errNUL
	}
	// To bash these are letters. The parser takes CR for a space, and wants UTF-8.
	output = strings.ReplaceAll(strings.ToValidUTF8(output, "\ufffd"), "\r", "\u240d")
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(output), "")
	if err != nil {
		return nil, err
	}
	return shellTokens(file), nil
}

// shellTokens returns a token for each node below parent.
func shellTokens(parent syntax.Node) (tokens []Token) {
	syntax.Walk(parent, func(node syntax.Node) bool {
		if node != nil && node != parent {
			tokens = append(tokens, shellToken(parent, node))
		}
		return node == parent
	})
	return tokens
}

func shellToken(parent, node syntax.Node) Token {
	var kind string
	switch n := node.(type) {
	case *syntax.Word:
		if redirect, ok := parent.(*syntax.Redirect); ok && redirect.Hdoc == n {
			return shellWord(n, hereDocument)
		}
		return shellWord(n, argument)
	case *syntax.Lit:
		return leaf("name", n.Value)
	case *syntax.Comment:
		return Token{Kind: "comment", Value: n.Text, Optional: true}
	case *syntax.Assign:
		if n.Name != nil && n.Index == nil && n.Array == nil {
			value := leaf("word", "")
			if n.Value != nil {
				value = shellWord(n.Value, assigned)
			}
			return Token{Kind: "assignment", Value: n.Name.Value, Parts: []Token{value}}
		}
		kind = "assignment"
	case *syntax.Stmt:
		if kind = "statement"; n.Background {
			kind = "background statement"
		}
		if n.Negated {
			kind = "negated " + kind
		}
	case *syntax.CallExpr:
		kind = "command"
	case *syntax.BinaryCmd:
		kind = n.Op.String()
	case *syntax.Redirect:
		kind = "redirection " + n.Op.String()
	case *syntax.ParamExp:
		kind = "variable"
	case *syntax.CmdSubst:
		kind = "command substitution"
	default:
		kind = reflect.TypeOf(node).Elem().Name()
	}
	return Token{Kind: kind, Parts: shellTokens(node)}
}

// A wordUse decides which unquoted characters expand.
type wordUse uint8

const (
	argument     wordUse = iota // tildes, globs and braces
	assigned                    // tildes
	hereDocument                // none
)

// shellWord has a part for each expansion.
func shellWord(w *syntax.Word, use wordUse) Token {
	word := Token{Kind: "word"}
	var value, bare strings.Builder
	var add func(parts []syntax.WordPart, inQuotes bool)
	add = func(parts []syntax.WordPart, inQuotes bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				if use != hereDocument && p.Pos() == w.Pos() && strings.HasPrefix(p.Value, "~") {
					word.Parts = append(word.Parts, Token{Kind: "tilde expansion"})
				}
				if value.WriteString(p.Value); !inQuotes {
					bare.WriteString(withoutEscapes(p.Value))
				}
			case *syntax.SglQuoted:
				value.WriteString(p.Value)
			case *syntax.DblQuoted:
				add(p.Parts, true)
			default:
				word.Parts = append(word.Parts, shellToken(w, p))
			}
		}
	}
	add(w.Parts, use != argument)
	word.Value = value.String()

	unquoted := bare.String()
	if strings.ContainsAny(unquoted, "*?") || between(unquoted, "[", "]") != "" {
		word.Parts = append(word.Parts, Token{Kind: "glob"})
	}
	if list := between(unquoted, "{", "}"); strings.Contains(list, ",") || strings.Contains(list, "..") {
		word.Parts = append(word.Parts, Token{Kind: "brace expansion"})
	}
	return word
}

// withoutEscapes puts a letter in the place of each backslash and what it escapes.
func withoutEscapes(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		if b.WriteString(before); !found {
			return b.String()
		}
		b.WriteByte('x')
		s = after[min(1, len(after)):]
	}
}

// between returns what stands between the first opening and the last closing mark.
func between(s, opening, closing string) string {
	_, s, _ = strings.Cut(s, opening)
	return s[:max(0, strings.LastIndex(s, closing))]
}
