package readers

import (
	"errors"
	"slices"
	"strings"
)

var errScriptLine = errors.New("a line break in a script's string or regular expression")

// readScript splits JavaScript into strings, comments and code.
func readScript(s string) (tokens []Token, err error) {
	previous := Token{Kind: ";"}
	for {
		if s = strings.TrimLeft(s, " \t\n\r\f\v\u2028\u2029"); s == "" {
			return tokens, nil
		}
		kind, n, err := nextInScript(s, previous)
		if err != nil {
			return nil, err
		}
		t := leaf(kind, s[:n])
		if s[0] == '`' {
			t.Parts = slices.Repeat([]Token{{Kind: "substitution"}}, strings.Count(withoutEscapes(t.Value), "${"))
		}
		if tokens, s = append(tokens, t), s[n:]; kind != "comment" {
			previous = t
		}
	}
}

func nextInScript(s string, previous Token) (kind string, n int, err error) {
	switch c := s[0]; {
	case c == '`':
		n, err = quoted(s, backslash)
		return "string", n, err
	case c == '"', c == '\'':
		n, err = quoted(s, backslash)
		if strings.ContainsAny(withoutEscapes(strings.ReplaceAll(s[:n], "\r\n", "\n")), "\r\n") {
			err = errScriptLine
		}
		return "string", n, err
	case strings.HasPrefix(s, "//"), strings.HasPrefix(s, "<!--"):
		return "comment", until(s, "\r\n\u2028\u2029"), nil
	case strings.HasPrefix(s, "/*"):
		n, err = enclosed(s, 2, "*/", errComment)
		return "comment", n, err
	case c == '/' && !endsOperand(previous):
		n, err = regularExpression(s[:until(s, "\r\n\u2028\u2029")])
		return "regular expression", n, err
	case isName(c):
		return "code", span(s, isName), nil
	}
	return s[:1], 1, nil
}

// endsOperand reports whether a slash after t divides.
func endsOperand(t Token) bool {
	return t.Kind == "code" && t.Value != "return" || t.Kind == "string" || t.Kind == ")" || t.Kind == "]"
}

func regularExpression(line string) (int, error) {
	inClass := false
	for i := 1; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			i++
		case c == '[', c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			return i + 1, nil
		}
	}
	return 0, errScriptLine
}
