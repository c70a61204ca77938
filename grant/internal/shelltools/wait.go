package shelltools

import (
	"context"
	"errors"
	"time"
)

const longestWait = 45 * time.Second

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
		if end, found := pattern.search(searching, span, searched); found {
			return waitResult{"matched", t.excerpt(span.First(end).Last(page))}, nil
		}
		if searching.Err() != nil { // leave the next wait what was not searched
			span = span.First(int(max(searched-span.Start(), 0)))
		}
		switch searched = span.End; {
		case ctx.Err() != nil:
			return waitResult{}, ctx.Err()
		case span.Closed:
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
