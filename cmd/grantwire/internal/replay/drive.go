package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

const (
	// How long to wait for stray output after an answer: after every answer once
	// the adapter has printed an extra line, and after one that is rerun alone.
	watchEach    = 20 * time.Millisecond
	watchSuspect = 200 * time.Millisecond

	// An adapter that has yet to give any answer gets this many tries. So that
	// one which ignores some operation does not cost a wait for each of its
	// cases, maxHangs also holds for each operation.
	maxHangs, maxFailures = 3, 20
)

var errGaveUp = errors.New(`the adapter has answered no case of their operation; check its command, ` +
	`that it flushes each line, and that it answers {"unsupported":true} to what it lacks`)

// drive fills outcomes, with a new process after each failure. Answers carry
// no id, so what an adapter does after one answer would by default be taken for
// the next. Most of the work here is to blame the right case for it.
func drive(ctx context.Context, config Config, cases []corpus.Case, outcomes []outcome) error {
	d := driver{
		config: config, cases: cases, outcomes: outcomes,
		answered: map[corpus.Op]bool{}, hangsOf: map[corpus.Op]int{},
	}
	for next := 0; next < len(cases); {
		if d.gaveUp(cases[next].Op) {
			outcomes[next] = outcome{err: errGaveUp}
			next++
			continue
		}
		var err error
		if next, err = d.runProcess(ctx, next); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

type driver struct {
	config   Config
	cases    []corpus.Case
	outcomes []outcome

	watch           time.Duration
	answered        map[corpus.Op]bool
	hangsOf         map[corpus.Op]int
	hangs, failures int
}

func (d *driver) gaveUp(op corpus.Op) bool {
	if len(d.answered) == 0 {
		return d.hangs >= maxHangs || d.failures >= maxFailures
	}
	return !d.answered[op] && d.hangsOf[op] >= maxHangs
}

// runProcess runs cases from first for as long as one process works, and
// returns the case to go on from.
func (d *driver) runProcess(ctx context.Context, first int) (next int, err error) {
	p, err := adapter.Start(d.config.Against)
	if err != nil {
		return 0, err
	}
	defer p.Stop()
	for i := first; ; i++ {
		answer, err := d.ask(ctx, p, i)
		if d.outcomes[i] = (outcome{answer, err}); err != nil {
			d.failures++
			if errors.Is(err, adapter.ErrTimeout) {
				d.hangs++
				d.hangsOf[d.cases[i].Op]++
			} else if i > first && d.blameAlone(ctx, i-1) {
				return i, nil
			}
			return i + 1, nil
		}
		d.answered[d.cases[i].Op] = true
		last := i+1 == len(d.cases) || d.gaveUp(d.cases[i+1].Op)
		if last {
			err = p.Finish()
		} else {
			err = p.StayQuiet(d.watch)
		}
		switch {
		case err == nil && last:
			return i + 1, nil
		case err == nil:
			continue
		case errors.Is(err, adapter.ErrExtraLine) && d.watch == 0:
			// Any answer of this process may have been out of step.
			d.watch = watchEach
			return first, nil
		}
		d.outcomes[i].err = fmt.Errorf("after its answer, %w", err)
		return i + 1, nil
	}
}

func (d *driver) ask(ctx context.Context, p *adapter.Process, i int) (adapter.Answer, error) {
	answers, err := p.Ask(ctx, d.config.Timeout, adapter.Request{Op: d.cases[i].Op, In: d.cases[i].In})
	if err != nil {
		return adapter.Answer{}, err
	}
	return answers[0], nil
}

// blameAlone reports whether case i, run alone, breaks the adapter after its
// answer, and records that.
func (d *driver) blameAlone(ctx context.Context, i int) bool {
	p, err := adapter.Start(d.config.Against)
	if err != nil {
		return false
	}
	defer p.Stop()
	if _, err := d.ask(ctx, p, i); err != nil {
		return false
	}
	if err = p.StayQuiet(watchSuspect); err != nil {
		d.outcomes[i].err = fmt.Errorf("after its answer, %w", err)
	}
	return err != nil
}
