package shelltools

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

const maxWait = 45 * time.Second

type waitArgs struct {
	Contains  string `json:"contains,omitempty" jsonschema:"literal text of up to 512 bytes"`
	Pattern   string `json:"pattern,omitempty" jsonschema:"in place of contains, an RE2 regular expression of up to 512 bytes; ^ and $ match at each line"`
	Cursor    *int64 `json:"cursor,omitempty" jsonschema:"from an earlier result; without it, only output from now on counts"`
	TimeoutMS *int64 `json:"timeout_ms,omitempty" jsonschema:"45000 by default, and at most"`
}

type waitResult struct {
	Outcome string `json:"outcome" jsonschema:"matched, output, timeout or exited"`
	excerpt
	Skipped bool `json:"skipped,omitempty" jsonschema:"some output was gone before it could be searched"`
}

// pattern returns nil for a wait that any output ends.
func (a waitArgs) pattern() (*pattern, error) {
	switch {
	case len(a.Contains) > maxPattern:
		return nil, fmt.Errorf("contains: over %d bytes", maxPattern)
	case len(a.Pattern) > maxPattern:
		return nil, fmt.Errorf("pattern: over %d bytes", maxPattern)
	case a.Contains != "" && a.Pattern != "":
		return nil, errors.New("contains, pattern: want only one of them")
	case a.Contains != "":
		return compile(regexp.QuoteMeta(a.Contains))
	case a.Pattern != "":
		return compile(a.Pattern)
	}
	return nil, nil
}

func (a waitArgs) timeout() (time.Duration, error) {
	switch {
	case a.TimeoutMS == nil:
		return maxWait, nil
	case *a.TimeoutMS < 0:
		return 0, errors.New("timeout_ms: want 0 or more")
	}
	return time.Duration(min(*a.TimeoutMS, maxWait.Milliseconds())) * time.Millisecond, nil
}

func (t *tools) wait(ctx context.Context, g *grant.Grant, args waitArgs) (waitResult, error) {
	cursor := t.terminal.End()
	if args.Cursor != nil {
		cursor = *args.Cursor
	}
	pattern, patternErr := args.pattern()
	timeout, timeoutErr := args.timeout()
	view, err := t.terminal.View(g)
	if err := errors.Join(err, patternErr, timeoutErr); err != nil {
		return waitResult{}, err
	}
	// Even the shortest wait gets to search what is there, but no search is endless.
	searching, stop := context.WithTimeout(ctx, min(timeout+time.Second, maxWait))
	defer stop()
	waiting, stop := context.WithTimeout(ctx, timeout)
	defer stop()

	follower := view.Follow()
	defer follower.Close()
	span, err := follower.Since(cursor)
	if err != nil {
		return waitResult{}, err
	}
	s := search{pattern: pattern, follower: follower, origin: span.Start(), searched: span.Start()}
	s.skipped = pattern != nil && span.End-cursor > terminal.MaxHistory
	result := func(outcome string, span terminal.Span) (waitResult, error) {
		return waitResult{outcome, t.excerpt(view, cursor, span), s.skipped}, nil
	}
	for due := span.End; ; {
		s.span = terminal.Span{} // a queued wait must not hold on to old output
		if pattern == nil || !t.searches.do(searching, s.step) {
			s.refresh()
		}
		if waiting.Err() == nil {
			due = s.span.End // this much came in time
		}
		switch searched := s.span.To(s.searched); {
		case ctx.Err() != nil:
			return waitResult{}, ctx.Err()
		case pattern == nil && len(s.span.Text) > 0:
			return result("output", firstPage(s.span))
		case s.found:
			return result("matched", lastPage(searched))
		case searched.Closed:
			return result("exited", lastPage(searched))
		case searching.Err() != nil, waiting.Err() != nil && s.searched >= due:
			return result("timeout", lastPage(searched)) // the next wait goes on from there
		case s.searched == s.span.End:
			select {
			case <-s.span.Changed:
			case <-waiting.Done():
			}
		}
	}
}

// A search is the progress of one wait through the output.
type search struct {
	pattern  *pattern
	follower *terminal.Follower
	span     terminal.Span // the unsearched output, and a page before it

	origin, searched int64 // cursors
	found, skipped   bool
}

func (s *search) refresh() {
	s.span, _ = s.follower.Since(max(s.origin, s.searched-pageSize)) // the output has reached both
	if s.span.Start() > s.searched {
		s.searched, s.skipped = s.span.Start(), s.pattern != nil
	}
}

func (s *search) step() (end, backlog int64) {
	s.refresh()
	s.searched, s.found = s.pattern.search(s.span, s.searched)
	return s.span.End, s.span.End - s.searched
}
