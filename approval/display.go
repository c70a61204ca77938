package approval

import (
	"fmt"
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
	d := newDisplay(columns)
	d.request(r)
	return d.end(r, "")
}

type display struct {
	strings.Builder
	escaper
	width    int
	warnings []string
	numbers  int // that got a note
}

func newDisplay(columns int) *display {
	if columns <= 0 {
		return &display{width: math.MaxInt}
	}
	return &display{width: max(columns, 40) - 3} // the gutter and the mark
}

func (d *display) request(r Request) {
	text := r.Describe()
	d.WriteString("┌─ Request for approval\n")
	d.line("digest     " + r.Digest().String())
	d.line("expires    " + r.ExpiresAt().Format(time.RFC3339))
	d.text("service    ", text.Service)
	d.text("session    ", text.Session)
	d.text("grant      ", text.Grant)
	d.text("role       ", text.Role)
	if text.Quorum > 1 {
		d.line(fmt.Sprintf("needs      %d approvers to agree", text.Quorum))
	}
	for _, key := range text.Approvers {
		d.text("approver   ", key)
	}
	if text.Previous != (Digest{}) {
		d.line("follows    " + text.Previous.String())
		d.warn("This is the next step of an earlier call. Its extra is the agent's answer to the tool.")
	}
	d.WriteString("├─ The call\n")
	d.text("name       ", text.Name)
	d.json("arguments  ", text.Arguments)
	if text.Question != "" {
		d.json("question   ", text.Question)
	}
	if text.Extra != "" {
		d.json("extra      ", text.Extra)
	}
}

// end adds the notes, any further sections and who asks, and returns the display.
func (d *display) end(r Request, sections string) string {
	text := r.Describe()
	subject, label := d.quote(text.Subject), d.quote(text.Label)
	d.section("Take care", append(d.warnings, d.notes()...)...)
	d.WriteString(sections)
	if text.Subject != "" {
		d.section("Subject, verified", subject)
	}
	d.section("Label, unverified", label)
	d.WriteString("└─\n")
	return d.String()
}

func (d *display) warn(note string) { d.warnings = append(d.warnings, note) }

// section writes nothing if there are no lines.
func (d *display) section(title string, lines ...string) {
	if len(lines) > 0 {
		d.WriteString("├─ " + title + "\n")
	}
	for _, line := range lines {
		d.line(line)
	}
}

func (d *display) quote(text string) string { return d.escape(string(wire.AppendQuote(nil, text))) }

// text writes nothing for empty text.
func (d *display) text(heading, text string) {
	if text != "" {
		d.line(heading + d.quote(text))
	}
}

// json gives each member and element of a value in its one form a line.
func (d *display) json(heading, value string) {
	const maxIndent = 8
	value = d.escape(value)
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
			d.number(number)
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
