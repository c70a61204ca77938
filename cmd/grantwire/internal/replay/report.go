package replay

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
)

// A Report has a result for each case, in the order in which they ran.
type Report []Result

type totals struct {
	Passed      int `json:"passed"`
	Failed      int `json:"failed"`
	Known       int `json:"known_failures"`
	Unsupported int `json:"unsupported"`
}

func (r Report) totals() (t totals) {
	for _, result := range r {
		switch result.Status {
		case Passed:
			t.Passed++
		case KnownFailure:
			t.Known++
		case Unsupported:
			t.Unsupported++
		default:
			t.Failed++
		}
	}
	return t
}

// Err says why the run failed. One in which nothing passed proves nothing.
func (r Report) Err() error {
	switch t := r.totals(); {
	case len(r) == 0:
		return errors.New("no case ran")
	case t.Failed > 0:
		return fmt.Errorf("%d of %d cases failed", t.Failed, len(r))
	case t.Unsupported == len(r):
		return errors.New("no case ran: all are unsupported")
	case t.Passed == 0:
		return errors.New("no case passed")
	}
	return nil
}

// ranked puts failures first: wrong acceptances at the top, then by tag.
func (r Report) ranked() Report {
	return slices.SortedStableFunc(slices.Values(r), func(a, b Result) int {
		if !a.Status.Failed() && !b.Status.Failed() {
			return 0
		}
		return cmp.Or(
			rank(failures, a.Status)-rank(failures, b.Status),
			rank(corpus.Tags, a.Case.Tag)-rank(corpus.Tags, b.Case.Tag),
		)
	})
}

func rank[T comparable](order []T, value T) int {
	if i := slices.Index(order, value); i >= 0 {
		return i
	}
	return len(order)
}

// WriteText writes each failure in full, then the totals. Verbose adds a line
// for every other case.
func (r Report) WriteText(w io.Writer, verbose bool) error {
	var b bytes.Buffer
	var unsupported []string
	byTag := map[corpus.Tag]int{}
	notRun := 0
	for _, result := range r.ranked() {
		c := result.Case
		if result.Status == Unsupported && !slices.Contains(unsupported, string(c.Op)) {
			unsupported = append(unsupported, string(c.Op))
		}
		switch {
		case result.Status == NotRun:
			notRun++
		case result.Status.Failed():
			byTag[c.Tag]++
			fmt.Fprintf(&b, "FAIL %s\n%s\n", cli.Escape(result.title()), result.explain())
		case verbose:
			fmt.Fprintf(&b, "%s: %s\n", cli.Escape(result.title()), cli.Escape(c.Why))
		}
	}
	if notRun > 0 {
		fmt.Fprintf(&b, "FAIL %d cases were not run: %s\n", notRun, errGaveUp)
	}
	if unsupported != nil {
		fmt.Fprintf(&b, "unsupported, in whole or in part: %s\n", cli.Escape(strings.Join(unsupported, ", ")))
	}
	t := r.totals()
	fmt.Fprintf(&b, "%d passed, %d failed", t.Passed, t.Failed)
	var tags []string
	for _, tag := range corpus.Tags {
		if byTag[tag] > 0 {
			tags = append(tags, fmt.Sprintf("%d %s", byTag[tag], tag))
		}
	}
	if tags != nil {
		fmt.Fprintf(&b, " (%s)", strings.Join(tags, ", "))
	}
	if t.Known > 0 {
		fmt.Fprintf(&b, ", %d known to fail", t.Known)
	}
	if t.Unsupported > 0 {
		fmt.Fprintf(&b, ", %d unsupported", t.Unsupported)
	}
	_, err := fmt.Fprintln(w, &b)
	return err
}

func (r Result) title() string {
	if r.Case.Tag == "" {
		return fmt.Sprintf("%s %s", r.Status, r.Case.ID)
	}
	return fmt.Sprintf("%s %s [%s]", r.Status, r.Case.ID, r.Case.Tag)
}

// WriteJSON writes the totals and every result, failures first.
func (r Report) WriteJSON(w io.Writer) error {
	type entry struct {
		ID     string          `json:"id"`
		Op     corpus.Op       `json:"op"`
		Tag    corpus.Tag      `json:"tag,omitempty"`
		Status Status          `json:"status"`
		Why    string          `json:"why"`
		In     corpus.Values   `json:"in,omitzero"`
		Want   *adapter.Answer `json:"want,omitzero"`
		Got    *adapter.Answer `json:"got,omitzero"`
		Detail string          `json:"detail,omitempty"`
	}
	var entries []entry
	for _, result := range r.ranked() {
		c := result.Case
		e := entry{ID: c.ID, Op: c.Op, Tag: c.Tag, Status: result.Status, Why: c.Why, Detail: result.Detail}
		if result.Status != Passed && result.Status != Unsupported {
			e.In, e.Want, e.Got = c.In, result.Want, result.Got
		}
		entries = append(entries, e)
	}
	return cli.PrintJSON(w, struct {
		OK bool `json:"ok"`
		totals
		Cases []entry `json:"cases"`
	}{r.Err() == nil, r.totals(), entries})
}

// WriteJUnit writes the report as JUnit XML. Unsupported cases and known
// failures are skipped tests.
func (r Report) WriteJUnit(w io.Writer) error {
	type note struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testcase struct {
		Class   string `xml:"classname,attr"`
		Name    string `xml:"name,attr"`
		Failure *note  `xml:"failure"`
		Skipped *note  `xml:"skipped"`
	}
	t := r.totals()
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testcase `xml:"testcase"`
	}{Name: "corpus", Tests: len(r), Failures: t.Failed, Skipped: t.Known + t.Unsupported}
	for _, result := range r {
		c := testcase{Class: cli.Escape(string(result.Case.Op)), Name: cli.Escape(result.Case.ID)}
		if result.Status.Failed() {
			c.Failure = &note{cli.Escape(result.title()), result.explain()}
		} else if result.Status != Passed {
			c.Skipped = &note{Message: string(result.Status)}
		}
		suite.Cases = append(suite.Cases, c)
	}
	// A dashboard that reads this file alone must not show an empty run as green.
	if err := r.Err(); err != nil && t.Failed == 0 {
		suite.Tests, suite.Failures = suite.Tests+1, 1
		failure := &note{Message: err.Error()}
		suite.Cases = append(suite.Cases, testcase{Class: "replay", Name: "some case passes", Failure: failure})
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}
