package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/internal/corpus"
)

const (
	// How long an adapter is watched after an answer: each one once it has been
	// caught out, and a single one that is suspected.
	watchEach    = 20 * time.Millisecond
	watchSuspect = 200 * time.Millisecond

	// An adapter that has yet to give any answer gets this many tries. So that
	// one which ignores some operation does not cost a wait for each of its
	// cases, maxHangs also holds for each operation.
	maxHangs, maxBreaks = 3, 20
)

var errGaveUp = errors.New(`the adapter has answered no case of their operation; check its command, that it flushes each line, and that it answers {"unsupported":true} to what it lacks`)

// drive fills outcomes, with a new process after each breakdown. Answers carry
// no id, so what an adapter does after one answer would by default be taken for
// the next. Most of the work here is to blame the right case for it.
func drive(ctx context.Context, config Config, cases []corpus.Case, outcomes []outcome) error {
	d := driver{config: config, cases: cases, outcomes: outcomes, answered: map[corpus.Op]bool{}, hangsOf: map[corpus.Op]int{}}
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

	watch         time.Duration
	answered      map[corpus.Op]bool
	hangsOf       map[corpus.Op]int
	hangs, breaks int
}

func (d *driver) gaveUp(op corpus.Op) bool {
	if len(d.answered) == 0 {
		return d.hangs >= maxHangs || d.breaks >= maxBreaks
	}
	return !d.answered[op] && d.hangsOf[op] >= maxHangs
}

// runProcess runs cases from first for as long as one process stays sound, and
// returns the case to go on from.
func (d *driver) runProcess(ctx context.Context, first int) (next int, err error) {
	p, err := start(d.config.Against)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	for i := first; ; i++ {
		answer, err := p.ask(ctx, d.cases[i], d.config.Timeout)
		if d.outcomes[i] = (outcome{answer, err}); err != nil {
			p.stop()
			d.breaks++
			if errors.Is(err, errHang) {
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
			err = p.finish()
		} else {
			err = p.stayQuiet(d.watch)
		}
		switch {
		case err == nil && last:
			return i + 1, nil
		case err == nil:
			continue
		case errors.Is(err, errSurplus) && d.watch == 0:
			// Any answer of this process may have been out of step.
			d.watch = watchEach
			return first, nil
		}
		d.outcomes[i].err = fmt.Errorf("after its answer, %w", err)
		return i + 1, nil
	}
}

// blameAlone reports whether case i, run alone, breaks the adapter after its
// answer, and records that.
func (d *driver) blameAlone(ctx context.Context, i int) bool {
	p, err := start(d.config.Against)
	if err != nil {
		return false
	}
	defer p.stop()
	if _, err := p.ask(ctx, d.cases[i], d.config.Timeout); err != nil {
		return false
	}
	if err = p.stayQuiet(watchSuspect); err != nil {
		d.outcomes[i].err = fmt.Errorf("after its answer, %w", err)
	}
	return err != nil
}
