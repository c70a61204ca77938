package search

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Result is findings, the reason why the search proves nothing, or a pass.
type Result struct {
	Tried, Carried, Refused, Undecodable int

	Findings []Finding // one for each fault, the most harmful first
	Known    []string  // those of Options.Known that were met, or whose characters were left out
	Unproven string    // set only if there are no Findings

	Unread      *Finding // the shortest input that was Undecodable
	Refusal     *Finding // the shortest that was Refused with a message
	SourceWords int
	CutShort    bool // the time ran out before the tries
}

func (r *Result) count(in Input, o Outcome) {
	r.Tried++
	switch o.Verdict {
	case Carried:
		r.Carried++
	case Refused:
		if r.Refused++; o.Message != "" && (r.Refusal == nil || size(in.Parts) < size(r.Refusal.Parts)) {
			r.Refusal = &Finding{Input: in, Outcome: o}
		}
	case Undecodable:
		if r.Undecodable++; r.Unread == nil || size(in.Parts) < size(r.Unread.Parts) {
			r.Unread = &Finding{Input: in, Outcome: o}
		}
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
	if r.Findings != nil {
		reports := make([]string, len(r.Findings))
		for i := range r.Findings {
			reports[i] = p.Describe(&r.Findings[i])
		}
		return strings.Join(reports, "\n\nAlso, "), false
	} else if r.Unproven != "" {
		return "the check proves nothing: " + r.Unproven, false
	}
	lines := rows{p.Pass(r)}
	if r.Known != nil {
		lines = append(lines, "That leaves out what is marked as known: "+strings.Join(r.Known, ", ")+".")
	}
	if r.SourceWords > 0 {
		lines = append(lines, fmt.Sprintf("Words read from source code: %d.", r.SourceWords))
	} else {
		lines = append(lines, "It found no source code to read, so give any words that only the decoder knows.")
	}
	if f := r.Unread; f != nil && f.Wire == "" {
		lines = append(lines, "The shortest input that a reader refused: "+quoteAll(f.Parts))
	} else if f != nil {
		lines = append(lines, "The shortest text that could not be read back:")
		lines.add("text", quoteAll(f.Parts))
		lines.add("wire", quote(f.Wire))
	}
	if f := r.Refusal; f != nil {
		lines = append(lines, "The shortest text that was refused:")
		lines.add("text", quoteAll(f.Parts))
		lines.add("error", quote(f.Message))
	}
	return strings.Join(lines, "\n"), true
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
	if f.ID != "" {
		r.add("id", f.ID)
	}
	if f.interrupts() {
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
	switch {
	case o.Verdict == Hung:
		return "hang"
	case o.Exited:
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
