package replay

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
)

// explain gives the reason, the input, and wanted beside got, safe to print.
func (r Result) explain() string {
	rows := Rows("why", cli.Escape(r.Case.Why)) + Rows("in", Readable(r.Case.In)...)
	if r.Want != nil {
		rows += Rows("want", ReadableAnswer(*r.Want)...)
	}
	if r.Got != nil {
		rows += Rows("got", ReadableAnswer(*r.Got)...)
	}
	var detail []string
	for line := range strings.Lines(r.Detail) {
		detail = append(detail, EscapeLine(line))
	}
	return rows + Rows("note", detail...)
}

// EscapeLine makes a line of a program's output safe to print, and keeps its
// indentation.
func EscapeLine(line string) string {
	return cli.Escape(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
}

// Rows indents lines behind one heading.
func Rows(heading string, lines ...string) string {
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&b, "  %-5s %s\n", heading, line)
		heading = ""
	}
	return b.String()
}

// ReadableAnswer is [Readable] for an answer.
func ReadableAnswer(a adapter.Answer) []string {
	switch {
	case a.Unsupported:
		return []string{"unsupported"}
	case a.Reject != "" && a.Message != "":
		return []string{shorten(cli.Escape(fmt.Sprintf("refused as %s (%s)", a.Reject, a.Message)))}
	case a.Reject != "":
		return []string{shorten(cli.Escape("refused as " + string(a.Reject)))}
	}
	return append([]string{"accepted"}, Readable(a.Out)...)
}

var encodedField = regexp.MustCompile(`^(?:mcp grant-v2|rotate) ([\w-]+)`)

// Readable returns a line or more for each value: escaped, shortened, and with
// the base64 of a control line decoded.
func Readable(values corpus.Values) []string {
	var lines []string
	add := func(name, value string) { lines = append(lines, cli.Escape(name)+": "+shorten(value)) }
	quote := func(text string) string { return `"` + controlproto.Text(text).String() + `"` }
	for _, name := range values.Names() {
		if objects, _ := corpus.Get[[]corpus.Values](values, name); len(objects) > 0 {
			for i, object := range objects {
				members := strings.Join(Readable(object), ", ")
				lines = append(lines, fmt.Sprintf("%s %d: %s", cli.Escape(name), i+1, members))
			}
			continue
		}
		text, err := values.Lookup(strings.TrimSuffix(name, "_hex"))
		if err != nil || name == "seed_hex" || name == "private_key_hex" {
			add(name, cli.Escape(string(values[name])))
			continue
		}
		add(name, quote(text))
		if match := encodedField.FindStringSubmatch(text); match != nil {
			decoded, _ := base64.RawURLEncoding.DecodeString(match[1]) // as far as it goes
			add("  decoded", controlproto.Text(decoded).String())
		}
	}
	return lines
}

// shorten counts a long run of one character, then cuts the middle out of text
// that is still too long.
func shorten(text string) string {
	const longRun, keep = 24, 200
	var short []rune
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		rest := strings.TrimLeft(text, text[:size])
		if run := text[:len(text)-len(rest)]; len(run)/size >= longRun {
			short = append(short, []rune(fmt.Sprintf("«%d × '%c'»", len(run)/size, r))...)
		} else {
			short = append(short, []rune(run)...)
		}
		text = rest
	}
	if cut := len(short) - 2*keep; cut > longRun {
		return fmt.Sprintf("%s«%d more»%s", string(short[:keep]), cut, string(short[keep+cut:]))
	}
	return string(short)
}
