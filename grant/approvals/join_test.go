package approvals_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
)

func (r *rig) asksForInput() {
	r.tool = func(_ context.Context, call approvals.Call) bool { return call.Input == nil }
}

// answer makes the call `1` with an input.
func (r *rig) answer(input string) outcome {
	r.call.Input = []byte(input)
	defer func() { r.call.Input = nil }()
	return r.ask(`1`)
}

func (r *rig) wantRepeats(arguments string, want lifecycle.State) {
	r.Helper()
	call := r.call
	call.Arguments = []byte(arguments)
	if got, err := r.Repeats(call); got != want || err != nil {
		r.Errorf("%s repeats a request that is %q, want %q: %v", arguments, got, want, err)
	}
}

func TestWhatRunsIsSpelledAsItWasShown(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.asksForInput()
		r.ask(`1.0`)
		r.approve()
		r.wantResult(r.ask(`1`), `1.0`)
		r.answer(`{"a":1,"b":2}`)
		r.wantError(r.answer(`{"b":2,"a":1}`), approvals.ErrPending, true, "your answer is waiting")
		r.approve()
		r.wantResult(r.answer(`{"b":2.0,"a":1}`), `1{"a":1,"b":2}`)
		r.wantStates("done done")
	})
}

func TestRepeatsTellsOfARequestAndOpensNone(t *testing.T) {
	inBubble(t, func(r *rig) {
		const call = `{"id":1}`
		r.call.Rule.IdempotencyKey = "id"
		r.takes(time.Minute)
		r.wantRepeats(call, "")
		r.ask(call)
		r.wantRepeats(call, lifecycle.Pending)
		r.wantRepeats(`{"id":1,"other":1}`, "")
		r.wantRepeats(`{`, "")
		r.askApproved(call)
		r.wantRepeats(call, lifecycle.Running)
		r.ask(call)
		r.wantRepeats(call, lifecycle.Done)
		r.wantStates("done")
	})
}

func TestAnEndWaitsAnHourForItsRepeat(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"a result": func(r *rig) { r.takes(hold + time.Second); r.askApproved(`1`); time.Sleep(time.Second) },
		"a question": func(r *rig) {
			r.asksForInput()
			r.askApproved(`1`)
		},
		"a denial": func(r *rig) { r.ask(`1`); must.Be(r, r.decide(owner.Deny, r.newest()), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				end(r)
				time.Sleep(time.Hour - time.Second)
				r.wantRepeats(`1`, r.stateOf(r.newest()))
				time.Sleep(time.Second)
				r.wantRepeats(`1`, "")
			})
		})
	}
}

func TestOnlyAResultIsKeptForAnIdempotencyKey(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Rule.IdempotencyKey = "id"
		r.ask(`{"id":1}`)
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		r.wantError(r.ask(`{"id":1}`), approval.ErrDenied, false, "denied the request.")
		r.wantPending(r.ask(`{"id":1}`))

		r.wantResult(r.askApproved(`{"a":1}`), `{"a":1}`) // it has no key
		r.wantPending(r.ask(`{"a":1}`))
	})
}

func TestAnAnswerBelongsToAQuestionThatItsCallerGot(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.tool = func(context.Context, approvals.Call) bool { time.Sleep(time.Minute); return true }
		r.askApproved(`1`)
		time.Sleep(time.Minute)
		r.wantError(r.answer(`"early"`), approvals.ErrStarted, true, "has started without it")
		r.wantResult(r.ask(`1`), `1`)

		r.tool = func(context.Context, approvals.Call) bool { return false }
		r.answer(`"here"`)
		if shown := r.newest().Describe(); shown.Question != `"Where?"` {
			r.Errorf("the approver sees %+v", shown)
		}
		r.approve()
		r.wantResult(r.ask(`1`), `1"here"`)
		r.wantError(r.answer(`"here"`), approvals.ErrPending, false, "An identical call was started")
		if shown := r.newest().Describe(); shown.Previous != (approval.Digest{}) {
			r.Errorf("the approver sees a step: %+v", shown)
		}
	})
}

func TestNobodyIsAskedAboutAnAnswerThatCannotRun(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.asksForInput()
		r.askApproved(`1`)
		r.check = func() error { return errors.New("it has stopped") }
		r.wantError(r.answer(`"here"`), approvals.ErrVoid, true, "This answer was dropped: it has stopped.")
		r.wantStates("done")
		r.wantRepeats(`1`, "")

		r.check = func() error { return nil }
		r.askApproved(`1`)
		time.Sleep(25 * time.Hour)
		r.ask(`2`) // an idle queue in memory deletes nothing
		time.Sleep(time.Hour)
		r.wantError(r.answer(`"here"`), approvals.ErrVoid, true, "question is no longer kept")
	})
}

func TestAnAnswerThatCannotBeCheckedYetIsKept(t *testing.T) {
	for _, check := range []func() error{
		func() error { return grant.ErrUnavailable },
		func() error { time.Sleep(time.Minute); return context.DeadlineExceeded },
	} {
		inBubble(t, func(r *rig) {
			r.asksForInput()
			r.askApproved(`1`)
			r.check = check
			r.wantError(r.answer(`"here"`), approvals.ErrPending, true, "your answer is waiting")
		})
	}
}

func TestAnAnswerOverTheLimitSaysThatItsToolStarted(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.asksForInput()
		r.askApproved(`1`)
		var held []chan outcome
		for i := range 8 {
			held = append(held, r.begin(r.Context(), fmt.Sprint(i+2)))
		}
		r.wantError(r.answer(`"here"`), approvals.ErrFull, true, "was not put to an approver")
		r.wantError(r.ask(`0`), approvals.ErrFull, false, "was not put to an approver")
		for _, each := range held {
			<-each
		}
	})
}

func TestACancellationEndsOnlyWhatRuns(t *testing.T) {
	inBubble(t, func(r *rig) {
		cancelled := func() outcome {
			ctx, cancel := context.WithCancelCause(r.Context())
			held := r.begin(ctx, `1`)
			cancel(approvals.ErrCancelled)
			return <-held
		}
		first, second, _ := r.replicas()
		r.wantPending(cancelled())
		stopped := make(chan time.Time, 1)
		r.tool = func(ctx context.Context, _ approvals.Call) bool { <-ctx.Done(); stopped <- time.Now(); return true }
		r.askApproved(`1`)

		r.Queue = second
		start := time.Now()
		r.wantError(cancelled(), approvals.ErrRunning, true, "is running")
		if took := (<-stopped).Sub(start); took > 50*time.Millisecond {
			r.Errorf("the other replica stopped it after %v", took)
		}
		synctest.Wait()
		r.Queue = first
		r.wantRepeats(`1`, "") // not even its question is wanted
	})
}

func TestAPendingAnswerIsNotReplaced(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.asksForInput()
		r.askApproved(`1`)
		r.wantError(r.answer(`{"a":1,"A":2}`), approval.ErrMalformed, true, "was not put to an approver")
		r.answer(`"here"`)
		r.wantError(r.answer(`"there"`), approvals.ErrPending, true, "This answer was dropped")
		r.wantStates("done pending")
	})
}

func TestARepeatJoinsACallHoweverLongItRuns(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.takes(3 * time.Hour)
		r.begin(r.Context(), `1`)
		r.approve()
		synctest.Wait()
		r.wantRepeats(`1`, lifecycle.Running)
		time.Sleep(2 * time.Hour)
		r.wantError(r.ask(`1`), approvals.ErrRunning, true, "is running")
		time.Sleep(time.Hour)

		gone, hangUp := context.WithCancel(r.Context())
		hangUp()
		<-r.begin(gone, `1`) // who has left collects nothing
		r.wantResult(r.ask(`1`), `1`)
	})
}

func TestAnIdempotencyKeyStartsItsToolOnceThoughNoAnswerComes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Rule.IdempotencyKey = "id"
		r.asksForInput()
		r.askApproved(`{"id":1}`)
		time.Sleep(2 * time.Hour)
		r.wantRepeats(`{"id":1}`, lifecycle.Done)
		r.wantRepeats(`{"id":1,"other":1}`, "")
		r.wantError(r.ask(`{"id":1}`), approvals.ErrKeyReused, true, "with a new idempotency key")
		r.wantPending(r.ask(`{"id":2}`))
	})
}

func TestAQuestionOfACancelledCallIsNotItsResult(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Rule.IdempotencyKey = "id"
		r.tool = func(ctx context.Context, _ approvals.Call) bool { <-ctx.Done(); return true }
		r.askApproved(`{"id":1}`)
		ctx, cancel := context.WithCancelCause(r.Context())
		held := r.begin(ctx, `{"id":1}`)
		cancel(approvals.ErrCancelled)
		<-held
		time.Sleep(time.Second)
		r.wantError(r.ask(`{"id":1}`), approvals.ErrKeyReused, true, "with a new idempotency key")
	})
}

func TestAToolHasStartedThoughItsFirstStepNeededNoApproval(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.wantError(r.answer(`"here"`), approvals.ErrPending, true, "your answer is waiting")
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		r.wantError(r.ask(`1`), approval.ErrDenied, true, "may have had an effect")
	})
}

func TestACancelledCallerOpensNoRequest(t *testing.T) {
	inBubble(t, func(r *rig) {
		ctx, cancel := context.WithCancelCause(r.Context())
		cancel(approvals.ErrCancelled)
		r.wantError(<-r.begin(ctx, `1`), approvals.ErrCancelled, false, "was cancelled")
		r.wantResult(r.askApproved(`1`), `1`)
		r.wantError(<-r.begin(ctx, `1`), approvals.ErrCancelled, true, "was cancelled")
		r.wantStates("done")
	})
}
