package readers

import (
	"errors"
	"strings"
)

// These read SQL as each server does under its default settings. A string is one
// token however it is quoted, and so is a name. The wildcards of LIKE are only text.
var (
	// SQLPostgres takes a backslash for an escape only in an E'…' string.
	SQLPostgres = sqlReader("sql-postgres", postgres)

	// SQLMySQL, also for MariaDB, takes a backslash for an escape, and "…" for a string.
	SQLMySQL = sqlReader("sql-mysql", mysql)

	// SQLSQLite never takes a backslash for an escape.
	SQLSQLite = sqlReader("sql-sqlite", sqlite)
)

type dialect uint8

const (
	postgres dialect = iota
	mysql
	sqlite
)

var errComment = errors.New("a comment is not closed")

func sqlReader(name string, d dialect) Reader {
	return Reader{
		Name: name, Read: d.read, CanSpell: hasNoNUL,
		Words: []string{`\'`, "''", "--", "/*", "*/", "$$", "$1", "?", ":a", "E'"},
	}
}

func (d dialect) read(s string) (tokens []Token, err error) {
	if d != mysql && !hasNoNUL(s) {
		return nil, errNUL
	}
	for {
		if s = strings.TrimLeft(s, " \t\n\r\f"); s == "" {
			return tokens, nil
		}
		kind, n, err := d.next(s)
		if err != nil {
			return nil, err
		}
		tokens, s = append(tokens, Token{Kind: kind, Value: s[:n], Optional: kind == "comment"}), s[n:]
	}
}

// next returns the kind and the length of the token that s starts with.
func (d dialect) next(s string) (kind string, n int, err error) {
	switch c := s[0]; {
	case d == mysql && (c == '\'' || c == '"'):
		n, err = quoted(s, doubling|backslash)
		return "string", n, err
	case c == '\'':
		n, err = quoted(s, doubling)
		return "string", n, err
	case d == postgres && c|0x20 == 'e' && strings.HasPrefix(s[1:], "'"):
		n, err = quoted(s[1:], doubling|backslash)
		return "string", 1 + n, err
	case d == postgres && dollarQuote(s) != "":
		quote := dollarQuote(s)
		n, err = enclosed(s, len(quote), quote, errUnclosed)
		return "string", n, err

	case c == '"', c == '`' && d != postgres:
		n, err = quoted(s, doubling)
		return "name", n, err
	case c == '[' && d == sqlite:
		n, err = enclosed(s, 1, "]", errUnclosed)
		return "name", n, err

	case d == postgres && strings.HasPrefix(s, "--"):
		return "comment", until(s, "\r\n"), nil
	case d == mysql && c == '#', strings.HasPrefix(s, "--") && (d == sqlite || len(s) == 2 || s[2] <= ' '):
		return "comment", until(s, "\n"), nil
	case strings.HasPrefix(s, "/*"):
		return d.blockComment(s)

	case isDigit(c):
		return "number", span(s, func(c byte) bool { return isName(c) || c == '.' }), nil
	case isName(c) && (c != '$' || d == mysql):
		return "name", span(s, isName), nil
	}
	return s[:1], 1, nil
}

// dollarQuote returns the $tag$ that s starts with, if any.
func dollarQuote(s string) string {
	n := 1 + span(s[1:], func(c byte) bool { return isName(c) && c != '$' })
	if s[0] != '$' || n == len(s) || s[n] != '$' || isDigit(s[1]) {
		return ""
	}
	return s[:n+1]
}

// enclosed returns the length of s up to the end of the first closing mark from start on.
func enclosed(s string, start int, closing string, unclosed error) (int, error) {
	n := strings.Index(s[start:], closing)
	if n < 0 {
		return 0, unclosed
	}
	return start + n + len(closing), nil
}

func (d dialect) blockComment(s string) (kind string, n int, err error) {
	if d == postgres {
		return nestedComment(s)
	}
	n, err = enclosed(s, 2, "*/", errComment)
	switch {
	case d == sqlite && err != nil:
		return "comment", len(s), nil
	case d == mysql && (strings.HasPrefix(s, "/*!") || strings.HasPrefix(s, "/*M!")):
		return "executable comment", n, err
	}
	return "comment", n, err
}

func nestedComment(s string) (kind string, n int, err error) {
	for depth := 0; n < len(s); {
		switch {
		case strings.HasPrefix(s[n:], "/*"):
			depth, n = depth+1, n+2
		case strings.HasPrefix(s[n:], "*/"):
			if depth, n = depth-1, n+2; depth == 0 {
				return "comment", n, nil
			}
		default:
			n++
		}
	}
	return "", 0, errComment
}
