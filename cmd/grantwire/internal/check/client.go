package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/search"
)

// loadTime is how long a module may take over its imports.
const loadTime = time.Minute

// A client asks one process of a program, and starts another after a crash or a hang.
type client struct {
	Program
	timeout time.Duration
	process *adapter.Process

	// works is set once the program has answered. Until then a crash means a bad
	// command, and not a bad input.
	works bool
}

// ask returns an answer to each request or, if one of them crashes or hangs the
// program, the answers before it and that failure.
func (c *client) ask(ctx context.Context, requests []adapter.Request) ([]adapter.Answer, *search.Outcome, error) {
	answers, err := c.send(ctx, requests)
	switch {
	case err == nil:
		return answers, nil, nil
	case failure(err) != nil && c.works && len(answers) < len(requests):
		return c.blame(ctx, requests, answers, err)
	case errors.Is(err, adapter.ErrTimeout) && c.Module == "":
		err = fmt.Errorf("%w\n(check that it flushes each line; if it is slow to start, raise --timeout)", err)
	case errors.Is(err, adapter.ErrExited) && c.Module == "" && !c.works:
		err = fmt.Errorf("%w\n(if it is a file of plain functions, give its name without --against)", err)
	case c.works && len(answers) < len(requests) && ctx.Err() == nil:
		r := requests[len(answers)]
		in, _ := r.In.MarshalJSON() // it was sent, so it is JSON
		err = fmt.Errorf("at %s %.300s, %w", r.Op, in, err)
	}
	return nil, nil, c.errorf("%w", err)
}

// failure returns the outcome of an error that an input may have caused, or nil.
func failure(err error) *search.Outcome {
	switch {
	case errors.Is(err, adapter.ErrExited):
		return &search.Outcome{Verdict: search.Crashed, Message: err.Error(), Exited: true}
	case errors.Is(err, adapter.ErrTimeout):
		return &search.Outcome{Verdict: search.Hung, Message: err.Error()}
	}
	return nil
}

// blame looks for the request that fails in a fresh process. Answers may have been
// lost in the program's buffers, so it need not be the first without one.
func (c *client) blame(
	ctx context.Context, requests []adapter.Request, answers []adapter.Answer, cause error,
) ([]adapter.Answer, *search.Outcome, error) {
	for len(answers) < len(requests) {
		fresh, request := c.process == nil, requests[len(answers):][:1]
		answer, err := c.send(ctx, request)
		if err == nil {
			answers = append(answers, answer...)
			continue
		}
		if !fresh {
			answer, err = c.send(ctx, request)
		}
		if o := failure(err); o != nil && len(answer) == 0 {
			return answers, o, nil
		}
		break
	}
	return nil, nil, c.errorf("no one input is the cause, but %w", cause)
}

func (c *client) send(ctx context.Context, requests []adapter.Request) (answers []adapter.Answer, err error) {
	if c.process == nil {
		if c.process, err = c.start(ctx); err != nil {
			return nil, err
		}
	}
	answers, err = c.process.Ask(ctx, c.timeout, requests...)
	c.works = c.works || len(answers) > 0
	if err == nil {
		// Answers carry no id, so one line too many puts all the rest out of step.
		err = c.process.StayQuiet(0)
	}
	if err != nil {
		c.process = nil
	}
	return answers, err
}

func (c *client) start(ctx context.Context) (*adapter.Process, error) {
	if c.Module == "" {
		return adapter.Start(c.Command)
	}
	p, err := adapter.StartModule(c.Module)
	if err != nil {
		return nil, err
	}
	if _, err := p.Ask(ctx, max(c.timeout, loadTime), adapter.Request{Op: "check.describe"}); err != nil {
		return nil, errors.New("it did not load: " + err.Error()) // no input is to blame
	}
	c.works = true
	return p, nil
}

func (c *client) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", cmp.Or(c.Module, c.Command), fmt.Errorf(format, args...))
}

func (c *client) stop() {
	if c.process != nil {
		c.process.Stop()
	}
}
