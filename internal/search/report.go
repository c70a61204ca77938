package search

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Result is a finding, the reason why the search proves nothing, or a pass.
type Result struct {
	Tried, Carried, Refused, Undecodable int

	SourceWords int
	CutShort    bool   // the timeout came before the end of the tries
	Warning     string // about a pass
	Finding     *Finding
	Unproven    string
}

func (r *Result) count(v Verdict) {
	r.Tried++
	switch v {
	case Carried:
		r.Carried++
	case Refused:
		r.Refused++
	case Undecodable:
		r.Undecodable++
	}
}

// A Property is one of [Text], [Distinct] and [Agree].
type Property interface {
	Search(context.Context, Options, Runner) (Result, error)

	// Pass says what was tried, and Describe what was found. Both are safe to
	// print on a terminal.
	Pass(Result) string
	Describe(*Finding) string
}

// Report says what the search showed, and whether that is a pass.
func (r Result) Report(p Property) (report string, ok bool) {
	switch {
	case r.Finding != nil:
		return p.Describe(r.Finding), false
	case r.Unproven != "":
		return "the check proves nothing: " + r.Unproven, false
	}
	report = fmt.Sprintf("%s\nIt read %d words from source code.", p.Pass(r), r.SourceWords)
	if r.SourceWords == 0 {
		report = p.Pass(r) + "\nIt found no source code to read, so give any words that only the decoder knows."
	}
	return strings.TrimSpace(report + "\n" + r.Warning), true
}

// rows builds the lines of a report.
type rows []string

func (r *rows) add(name string, values ...string) {
	for _, value := range values {
		*r = append(*r, fmt.Sprintf("%-6s %s", name+":", value))
	}
}

func (r rows) finish(f *Finding) string {
	if f.Move != "" {
		r.add("move", f.Move)
	}
	if f.Verdict == Crashed {
		lines := strings.Split(strings.TrimSpace(f.Message), "\n")
		for i, line := range lines {
			lines[i] = printable(strings.ReplaceAll(line, "\t", "    "))
		}
		r.add(f.crash(), strings.Join(lines, "\n"))
	}
	if f.Unrepeatable {
		r = append(r, "It did not fail when run again, so the code keeps state or is not deterministic.")
	}
	return strings.Join(r, "\n")
}

func (o Outcome) crash() string {
	if o.Exited {
		return "crash"
	}
	return "panic"
}

// printable quotes s if a terminal would act on some of it or hide it.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// show prints authorities, which hostile text may have reached, one to a line.
func show(authorities ...string) (lines []string) {
	for _, a := range authorities {
		if a == "" || a != strings.TrimSpace(a) {
			a = strconv.Quote(a)
		}
		lines = append(lines, printable(a))
	}
	return lines
}

// quote writes s as a Go expression, with padding as a call of strings.Repeat.
// It escapes all but ASCII, since findings often hinge on look-alikes.
func quote(s string) string {
	const longRun = 32
	var terms []string
	done := 0
	for i := 0; i < len(s); {
		_, width := utf8.DecodeRuneInString(s[i:])
		char, n := s[i:i+width], 1
		for strings.HasPrefix(s[i+n*width:], char) {
			n++
		}
		if n >= longRun {
			if done < i {
				terms = append(terms, strconv.QuoteToASCII(s[done:i]))
			}
			terms = append(terms, fmt.Sprintf("strings.Repeat(%+q, %d)", char, n))
			done = i + n*width
		}
		i += n * width
	}
	if done < len(s) || s == "" {
		terms = append(terms, strconv.QuoteToASCII(s[done:]))
	}
	return strings.Join(terms, " + ")
}

func quoteAll(parts []string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = quote(part)
	}
	return strings.Join(quoted, ", ")
}
