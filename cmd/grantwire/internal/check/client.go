package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/internal/adapter"
)

// A client asks one adapter, and starts it again after a crash.
type client struct {
	command string
	timeout time.Duration
	process *adapter.Process

	// works is set once the adapter has answered. Until then a crash means a bad
	// command, and not a bad input.
	works bool
}

// ask returns an answer to each request or, if one of them crashes the adapter,
// the answers before it and a message about the crash.
func (c *client) ask(ctx context.Context, requests []adapter.Request) (answers []adapter.Answer, crash string, err error) {
	answers, err = c.send(ctx, requests)
	switch {
	case err == nil:
		return answers, "", nil
	case errors.Is(err, adapter.ErrExited) && c.works:
		return c.blame(ctx, requests, answers, err)
	case errors.Is(err, adapter.ErrTimeout) && !c.works:
		return nil, "", c.errorf("%w\nCheck that it flushes each line. If it is slow to start, raise --timeout.", err)
	case len(answers) == len(requests) || ctx.Err() != nil:
		return nil, "", c.errorf("%w", err)
	}
	r := requests[len(answers)]
	in, _ := r.In.MarshalJSON() // it was sent, so it is JSON
	return nil, "", c.errorf("at %s %.300s, %w", r.Op, in, err)
}

// blame looks for the request that crashes a fresh process. Answers may have been
// lost in the adapter's buffers, so it need not be the first without one.
func (c *client) blame(ctx context.Context, requests []adapter.Request, answers []adapter.Answer, cause error) ([]adapter.Answer, string, error) {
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
		if errors.Is(err, adapter.ErrExited) && len(answer) == 0 {
			return answers, err.Error(), nil
		}
		break
	}
	return nil, "", c.errorf("no one input is the cause, but %w", cause)
}

func (c *client) send(ctx context.Context, requests []adapter.Request) (answers []adapter.Answer, err error) {
	if c.process == nil {
		if c.process, err = adapter.Start(c.command); err != nil {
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

func (c *client) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", c.command, fmt.Errorf(format, args...))
}

func (c *client) stop() {
	if c.process != nil {
		c.process.Stop()
	}
}
