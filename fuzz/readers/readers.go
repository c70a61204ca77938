// Package readers parses the languages that programs write free text into, for
// freetext.Inert and "grantwire check inert". A reader only parses. It never runs
// what it reads.
//
// A reader turns a writer's output into tokens. The check first writes some
// ordinary words, and the tokens that differ between them are the text's own. A
// finding is a text that changes the kinds of the tokens, changes a token that is
// not its own, or makes the output unreadable.
//
// The value of the text's own token is never compared, so a writer may escape,
// fold, shorten or replace text as it likes. Unreadable output is excused where the
// language cannot spell the text at all, and for text that is not UTF-8.
package readers

import (
	"errors"
	"strings"

	"github.com/grantwire/grantwire/internal/inert"
)

// A Token is one piece of what a reader found. Its fields are:
//
//	Kind     string  // what it is, such as "word"; text must never change this
//	Value    string  // what it holds
//	Parts    []Token // what is nested in it, such as the value of a key
//	Optional bool
//
// An optional token may vanish if the text is its value or that of one of its
// parts, since writers leave out what is empty. If it has parts and the text is its
// value, it may also move among its neighbours, since writers sort their keys.
type Token = inert.Token

// A Reader parses one language. To bring your own, set at least Read:
//
//	Name     string                               // for reports
//	Read     func(output string) ([]Token, error) // an error is unreadable output
//	CanSpell func(text string) bool               // false excuses unreadable output
//	Words    []string                             // syntax for the search to try
type Reader = inert.Reader

// All returns the readers of this package.
func All() []Reader {
	return []Reader{
		Shell, SQLPostgres, SQLMySQL, SQLSQLite, HTML, XML, JSON, YAML,
		URL, Headers, CSV, Spreadsheet, Logfmt, Path, Terminal,
	}
}

var (
	errNUL      = errors.New("a NUL byte")
	errUnclosed = errors.New("a quote is not closed")
)

func hasNoNUL(text string) bool { return !strings.Contains(text, "\x00") }

// pair returns a named value, such as an attribute or a header.
func pair(kind, name string, value ...Token) Token {
	return Token{Kind: kind, Value: name, Parts: value, Optional: true}
}

func leaf(kind, value string) Token { return Token{Kind: kind, Value: value} }

// appendText joins text to the text before it, as a reader sees no seam.
func appendText(tokens []Token, text string) []Token {
	if n := len(tokens); n > 0 && tokens[n-1].Kind == "text" {
		tokens[n-1].Value += text
		return tokens
	}
	return append(tokens, Token{Kind: "text", Value: text, Optional: true})
}

// span returns the length of the prefix of s whose bytes are all in the class.
func span(s string, class func(byte) bool) int {
	n := 0
	for n < len(s) && class(s[n]) {
		n++
	}
	return n
}

// until returns the length of s before the first of the characters.
func until(s, chars string) int {
	if n := strings.IndexAny(s, chars); n >= 0 {
		return n
	}
	return len(s)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isName is true of the bytes of an identifier in SQL and JavaScript.
func isName(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

// escaping is the set of ways in which a quoted string can hold its own quote.
type escaping uint8

const (
	doubling escaping = 1 << iota
	backslash
)

// quoted returns the length of the string that s starts with, with both its quotes.
func quoted(s string, how escaping) (int, error) {
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && how&backslash != 0:
			i++
		case s[i] != s[0]:
		case how&doubling != 0 && i+1 < len(s) && s[i+1] == s[0]:
			i++
		default:
			return i + 1, nil
		}
	}
	return 0, errUnclosed
}

// cutLine ends a line at LF, CRLF or a bare CR, as some reader of each format does.
func cutLine(s string) (line, rest string) {
	n := until(s, "\r\n")
	return s[:n], strings.TrimPrefix(strings.TrimPrefix(s[n:], "\r"), "\n")
}
