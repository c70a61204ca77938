package controlproto

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/grantwire/grantwire/internal/wire"
)

// An UnknownCommandError is one whole line of text whose verb is none of ours,
// and may be the host's own. It matches [ErrUnknownCommand].
type UnknownCommandError struct{ line hidden }

// Fields returns the line cut at its spaces. No field is empty.
func (e *UnknownCommandError) Fields() []string { return strings.Split(e.line.reveal(), " ") }

// Error returns the text that peers match on, and nothing of the line.
func (e *UnknownCommandError) Error() string {
	if e.Fields()[0] == "mcp" {
		return unknownMCPCommand
	}
	return ErrUnknownCommand.Error()
}

func (e *UnknownCommandError) Unwrap() error { return ErrUnknownCommand }

// errUnknown hands a line to the host only if no parser could take it for one of
// our verbs, whatever that parser does with white space, letter case or quotes.
func errUnknown(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	isMCP := lettersOf(verb) == "mcp"
	name := verb
	if isMCP {
		second, _, _ := strings.Cut(rest, " ")
		name += second
	}
	if !isWord(name) {
		return errForm("a verb of visible ASCII characters")
	}
	err := handOver(line)
	misspelt := isMCP && verb != "mcp"
	for known := range builtIn {
		misspelt = misspelt || lettersOf(known) == lettersOf(name)
	}
	if misspelt && errors.Is(err, ErrUnknownCommand) {
		return misspeltError(err.Error())
	}
	return err
}

// A misspeltError reads like an UnknownCommandError, but hands nothing over.
type misspeltError string

func (e misspeltError) Error() string { return string(e) }
func (misspeltError) Unwrap() error   { return ErrUnknownCommand }

func handOver(line string) error {
	if err := wire.CheckText(line, 1, maxLine); err != nil {
		return fmt.Errorf("%w: the line %w", ErrMalformed, err)
	}
	return &UnknownCommandError{hide(line)}
}

// isGrantLine reports whether a line asks for a grant, which is never the host's
// to parse.
func isGrantLine(line string) bool {
	return startsWithWords(line, "mcp grant") || startsWithWords(line, "mcp grant-v2")
}

func startsWithWords[T string | []byte](line T, words string) bool {
	n := len(words)
	return len(line) >= n && string(line[:n]) == words && (len(line) == n || strings.IndexByte(" \r\n", line[n]) >= 0)
}

func lettersOf(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
}

// isWord reports whether s is all visible ASCII.
func isWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
