package shelltools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/grantwire/grantwire/grant/internal/terminal"
)

const (
	longestWait = 45 * time.Second
	maxPattern  = 512  // bytes
	maxProgram  = 1024 // instructions, which bound the work for each character

	// overlap is how much old text is searched again with the new, and so the
	// longest match that is sure to be found.
	overlap = 4 << 10
)

type waitArgs struct {
	Pattern   string `json:"pattern,omitempty" jsonschema:"an RE2 regular expression of up to 512 bytes; ^ and $ match at each line"`
	Cursor    *int64 `json:"cursor,omitempty" jsonschema:"from an earlier result; without it, only output from now on counts"`
	TimeoutMS *int64 `json:"timeout_ms,omitempty" jsonschema:"45000 by default, and at most"`
}

type waitResult struct {
	Outcome string `json:"outcome" jsonschema:"matched, output, timeout or exited"`
	excerpt
}

func (t *tools) wait(ctx context.Context, args waitArgs) (waitResult, error) {
	output, timeout := t.terminal.Output(), longestWait
	cursor := output.End()
	if args.Cursor != nil {
		cursor = *args.Cursor
	}
	if args.TimeoutMS != nil {
		if *args.TimeoutMS < 0 {
			return waitResult{}, errors.New("timeout_ms: want 0 or more")
		}
		timeout = time.Duration(min(*args.TimeoutMS, longestWait.Milliseconds())) * time.Millisecond
	}
	pattern, err := compile(args.Pattern)
	if err != nil {
		return waitResult{}, err
	}
	// Even the shortest wait gets to search what is there, but no search is endless.
	searching, stop := context.WithTimeout(ctx, min(timeout+time.Second, longestWait))
	defer stop()
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()

	for searched := cursor; ; {
		span, err := output.Since(cursor)
		if err != nil {
			return waitResult{}, err
		}
		if pattern == nil && len(span.Text) > 0 {
			return waitResult{"output", t.excerpt(span.First(page))}, nil
		}
		if end, found := search(searching, pattern, span, searched); found {
			return waitResult{"matched", t.excerpt(span.First(end).Last(page))}, nil
		}
		switch searched = span.End; {
		case ctx.Err() != nil:
			return waitResult{}, ctx.Err()
		case span.Closed && searching.Err() == nil:
			return waitResult{"exited", t.excerpt(span.Last(page))}, nil
		case waiting.Err() != nil:
			return waitResult{"timeout", t.excerpt(span.Last(page))}, nil
		}
		select {
		case <-span.Changed:
		case <-waiting.Done():
		}
	}
}

// compile returns nil for no pattern. The expression takes one character before
// the match, so that ^ and \b stay right where a search resumes.
func compile(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("pattern: over %d bytes", maxPattern)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl&^syntax.OneLine)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("pattern: %s; want RE2, with a backslash before a literal symbol", bad.Code)
	}
	if err != nil {
		return nil, err
	}
	if weight(tree) > maxProgram {
		return nil, errors.New("pattern: too complex; use smaller repeat counts")
	}
	return regexp.Compile(`(?s:.)(?:` + tree.String() + `)`)
}

// weight estimates a program's size without paying to build it. The parser has
// bounded the product of nested counts.
func weight(tree *syntax.Regexp) int {
	n := 1
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += weight(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}

// search returns where in span the first match ends, given that there was none
// before the cursor searched.
func search(ctx context.Context, pattern *regexp.Regexp, span terminal.Span, searched int64) (end int, found bool) {
	if pattern == nil {
		return 0, false
	}
	window := span.Last(int(min(span.End-searched+overlap, int64(len(span.Text)))))
	skipped := len(span.Text) - len(window.Text)
	text := &runes{ctx: ctx, Reader: bytes.NewReader(window.Text), lead: skipped == 0}
	if text.lead {
		skipped--
	}
	match := pattern.FindReaderIndex(text)
	if match == nil || text.cut {
		return 0, false
	}
	return skipped + match[1], true
}

// runes lets a search be cancelled.
type runes struct {
	*bytes.Reader
	ctx  context.Context
	lead bool // give a newline first
	cut  bool
}

func (r *runes) ReadRune() (rune, int, error) {
	if r.lead {
		r.lead = false
		return '\n', 1, nil
	}
	if r.cut = r.ctx.Err() != nil; r.cut {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
