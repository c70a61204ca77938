package terminal

import (
	"regexp"
	"unicode/utf8"
)

// maxString is how many bytes of an escape string are held.
const maxString = 64 << 10

// An escapeString is a title, a link, clipboard data or the like, which grants
// do not see. If it is never closed it swallows ordinary output, so the lines
// after its first are held until that is known.
type escapeString struct {
	opener     byte
	body       []byte
	laterLines int  // where in body the lines after the first start, or 0
	binary     bool // it may hold base64 that is wrapped over many lines
	dataLines  int  // counts the lines that were found to be part of a string

	// swallowed is set when text is dropped that may have been ordinary output.
	swallowed bool
}

var (
	binaryOSC  = regexp.MustCompile(`^(?:52|1337);`) // the clipboard, and iTerm2's images
	base64Line = regexp.MustCompile(`^[A-Za-z0-9+/=]{60,}\r*$`)
)

// collect takes a character of a string.
func (e *emulator) collect(r rune) {
	switch {
	case r == bel && e.opener == ']':
		e.closeString()
	case r == '\n' && e.laterLines == 0:
		e.binary = e.opener == 'P' || e.opener == '_' || e.opener == ']' && binaryOSC.Match(e.body)
		e.dropLine()
	case r == '\n' && e.binary && base64Line.Match(e.body[e.laterLines:]):
		e.dropLine()
	case e.laterLines > 0:
		e.binary = e.binary && r != '\n'
		if e.body = utf8.AppendRune(e.body, r); len(e.body) >= maxString {
			e.abandonString()
		}
	case len(e.body) < maxString:
		e.body = utf8.AppendRune(e.body, r)
	}
}

// dropLine forgets a line that was part of the string.
func (s *escapeString) dropLine() {
	s.body = append(s.body[:0], '\n')
	s.laterLines = len(s.body)
	s.dataLines++
}

// dropString forgets the string. Only data belongs on its later lines: with any
// other text there, what closed it may be a stray bell.
func (s *escapeString) dropString() {
	s.swallowed = s.swallowed || s.swallowing() && !s.binary
	s.body, s.laterLines = s.body[:0], 0
}

// swallowing reports whether an open string holds what may be ordinary lines.
func (s *escapeString) swallowing() bool { return s.laterLines > 0 && len(s.body) > s.laterLines }

func (e *emulator) closeString() {
	e.answerString()
	e.dropString()
	e.state = inText
}

// answerString answers the queries for colours, on which some programs wait.
func (e *emulator) answerString() {
	if e.state != inString || e.opener != ']' {
		return
	}
	switch string(e.body) {
	case "10;?":
		e.reply("\x1b]10;rgb:ffff/ffff/ffff\a")
	case "11;?":
		e.reply("\x1b]11;rgb:0000/0000/0000\a")
	}
}

// abandonString gives up on a string that was not closed. Its first line is
// taken for the string, and the rest for output that it swallowed. As on any
// terminal, that does not reach the screen. Output may have begun on the first line.
func (e *emulator) abandonString() {
	e.swallowed = e.swallowed || len(e.body) > 0
	if e.laterLines > 0 && !e.concealed {
		e.transcript.addLines(e.body[e.laterLines:], e.y, e.x)
	}
	e.dropString()
	if e.state == inString {
		e.state = inText
	}
}
