package approval

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/internal/wire"
)

// The frame's characters are escaped wherever else they occur.
const (
	gutter  = "│ "
	wrapped = "↩"
)

// String returns the display of the whole request, which is safe for a terminal.
func (r Request) String() string { return r.Display(0) }

// Display is String with no line wider than this many columns, or any width for 0.
// Text is shown as JSON, in which each \n also ends a line. Characters that could
// hide, or pass for others, are shown as escapes. A number that is not what it
// seems gets a note.
func (r Request) Display(columns int) string {
	d, text := display{width: math.MaxInt}, r.Describe()
	if columns > 0 {
		d.width = max(columns, 40) - 3 // the gutter and the mark
	}
	d.WriteString("┌─ Request for approval\n")
	d.line("digest     " + r.Digest().String())
	d.line("expires    " + r.ExpiresAt().Format(time.RFC3339))
	d.text("session    ", text.Session)
	d.text("grant      ", text.Grant)
	d.text("role       ", text.Role)
	d.WriteString("├─ The call\n")
	d.text("name       ", text.Name)
	d.json("arguments  ", text.Arguments)
	if text.Extra != "" {
		d.json("extra      ", text.Extra)
	}
	label := d.reveal(string(wire.AppendQuote(nil, text.Label)))
	if notes := append(d.notes(), d.numberNotes...); len(notes) > 0 {
		d.WriteString("├─ Take care\n")
		for _, note := range notes {
			d.line(note)
		}
	}
	d.WriteString("├─ Label, unverified\n")
	d.line(label)
	d.WriteString("└─\n")
	return d.String()
}

type display struct {
	strings.Builder
	revealer
	width       int
	numberNotes []string
}

func (d *display) text(heading, text string) {
	d.line(heading + d.reveal(string(wire.AppendQuote(nil, text))))
}

// json gives each member and element of a value in its one form a line.
func (d *display) json(heading, value string) {
	const maxIndent = 8
	value = d.reveal(value)
	prefix, start, depth, quoted := heading, 0, 0, false
	breakAt := func(i int) {
		d.line(prefix + value[start:i])
		if prefix, start = strings.Repeat("  ", min(depth, maxIndent)), i; quoted {
			prefix += "  ┊"
		}
	}
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			if i++; value[i] == 'n' {
				breakAt(i + 1)
			}
		case quoted || c == '"':
			quoted = quoted != (c == '"')
		case strings.HasPrefix(value[i:], "{}"), strings.HasPrefix(value[i:], "[]"):
			i++
		case c == '{' || c == '[':
			depth++
			breakAt(i + 1)
		case c == '}' || c == ']':
			depth--
			breakAt(i)
		case c == ',':
			breakAt(i + 1)
		case c == '-' || '0' <= c && c <= '9':
			number := value[i : len(value)-len(strings.TrimLeft(value[i:], "+-.0123456789eE"))]
			if note := numberNote(number); note != "" {
				d.numberNotes = append(d.numberNotes, note)
			}
			i += len(number) - 1
		}
	}
	breakAt(len(value))
}

// line wraps text itself, so that every row of the terminal starts with the gutter.
func (d *display) line(text string) {
	for {
		end := d.fit(text)
		d.WriteString(gutter + text[:end])
		if text = text[end:]; text == "" {
			break
		}
		d.WriteString(wrapped + "\n")
	}
	d.WriteString("\n")
}

// fit returns how much of text fills a row, in whole words if that fills half.
//
// A right-to-left word shares its row only with the spaces after it. Some terminals
// would reverse the words and numbers beside it, and mirror the signs; others would
// not, and few obey the characters that isolate it.
func (d *display) fit(text string) int {
	first, _ := utf8.DecodeRuneInString(text)
	used, wordEnd, rightToLeft := 0, 0, isRightToLeft(first)
	for i, r := range text {
		if r != ' ' && (isRightToLeft(r) != rightToLeft || rightToLeft && wordEnd > 0) {
			return i
		}
		if used++; r >= firstWide {
			used++
		}
		if used > d.width {
			if wordEnd > i/2 {
				return wordEnd
			}
			return i
		}
		if r == ' ' {
			wordEnd = i + 1
		}
	}
	return len(text)
}

// No character before this one takes two columns.
const firstWide = 0x1100
