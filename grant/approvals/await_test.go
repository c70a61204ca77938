package approvals_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
)

func TestRepeatsJoinAndTheShownFormRunsOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		const shown = `{"order":7,"amount":12.50}`
		r.wantPending(r.ask(shown))
		a, b := r.begin(r.Context(), `{ "amount": 12.5, "order": 7 }`), r.begin(r.Context(), shown)
		r.wantStates("pending")
		start := time.Now()
		r.approve()
		r.wantResult(<-a, shown)
		r.wantResult(<-b, shown)
		if time.Since(start) != 0 {
			r.Errorf("the result took %v", time.Since(start))
		}
		for range 2 {
			r.wantError(r.ask(shown), approvals.ErrPending, false, "An identical call was started earlier")
		}
		r.wantStates("done pending")
		time.Sleep(5 * time.Minute)
		r.wantError(r.ask(shown), approvals.ErrPending, false, "An identical call was started earlier")
		r.wantRan(shown)
	})
}

func TestApprovalWaitsForItsOwnCallAndGrant(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.wantPending(r.ask(`1`))
		r.approve()
		r.wantPending(r.ask(`2`))
		asker := r.call
		r.call.Grant = r.mint()
		r.wantPending(r.ask(`1`))

		r.call, r.check = asker, func() error { return grant.ErrUnavailable }
		must.Be(t, r.ask(`1`).err, grant.ErrUnavailable)
		r.check = func() error { time.Sleep(time.Minute); return nil } // the caller leaves meanwhile
		r.wantError(r.ask(`1`), approvals.ErrPending, false, "is approved")
		r.wantStates("approved pending pending")
		r.wantRan()

		r.check = func() error { return nil }
		r.wantResult(r.ask(`1`), `1`)
	})
}

func TestACallOutlastsItsCaller(t *testing.T) {
	inBubble(t, func(r *rig) {
		stopped, held := r.takes(2*time.Minute), r.begin(r.Context(), `1`)
		time.Sleep(40 * time.Second)
		r.approve()
		r.wantError(<-held, approvals.ErrRunning, true, "is running")

		gone, hangUp := context.WithCancel(r.Context())
		held = r.begin(gone, `1`)
		hangUp()
		r.wantError(<-held, approvals.ErrRunning, true, "is running")
		must.Be(t, r.decide(owner.Deny, r.newest()), approval.ErrSpent)

		time.Sleep(30 * time.Minute)
		r.wantResult(r.ask(`1`), `1`)
		if r.wantRan(`1`); len(stopped) > 0 {
			r.Error(<-stopped)
		}
	})
}

func TestOnlyACancellationOrTheGrantsEndStopsACall(t *testing.T) {
	inBubble(t, func(r *rig) {
		stopped := r.takes(time.Hour)
		r.askApproved(`1`)
		ctx, cancel := context.WithCancelCause(r.Context())
		held := r.begin(ctx, `1`)
		cancel(approvals.ErrCancelled)
		must.Be(t, (<-held).err, approvals.ErrStarted)
		must.Be(t, <-stopped, approvals.ErrCancelled)
		synctest.Wait()

		r.askApproved(`1`) // a new request, since nobody wants the first result
		start := time.Now()
		must.Be(t, r.book.RevokeAll(r.Context()), nil)
		if err := <-stopped; time.Since(start) >= time.Second {
			r.Errorf("it was stopped after %v: %v", time.Since(start), err)
		}
		synctest.Wait()
		r.wantStates("done done")
	})
}

func TestAnAnswerIsApprovedAsTheNextStep(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.asksForInput()
		if !r.askApproved(`1`).NeedsInput || !r.ask(`1`).NeedsInput {
			r.Error("the question was not put, and put again")
		}
		question := r.newest().Digest()
		r.wantError(r.answer(`"staging"`), approvals.ErrPending, true, "your answer is waiting")
		r.approve()
		r.wantError(r.answer(`"production"`), approvals.ErrPending, true, "your answer is waiting")
		r.wantError(r.ask(`1`), approvals.ErrPending, true, "your answer is waiting") // the person is slow
		r.wantStates("done void pending")
		if shown := r.newest().Describe(); shown.Previous != question || shown.Extra != `"production"` {
			r.Errorf("the approver sees %+v", shown)
		}
		r.approve()
		r.wantError(r.answer(`"no answer"`), approvals.ErrStarted, true, "does not answer") // and voids no yes
		r.wantResult(r.ask(`1`), `1"production"`)
		r.wantRan(`1`, `1"production"`)

		r.askApproved(`1`)
		r.answer(`"production"`)
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		r.wantError(r.ask(`1`), approval.ErrDenied, true, "your answer was not passed")
	})
}

func TestAnIdempotencyKeyGivesTheFirstResult(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Rule.IdempotencyKey = "id"
		const first, other = `{"id":"a","text":"ls"}`, `{"id":"a","text":"rm"}`
		r.wantPending(r.ask(other))
		must.Be(t, r.ask(first).err, approvals.ErrKeyReused)
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		r.wantResult(r.askApproved(first), first)
		must.Be(t, r.ask(other).err, approvals.ErrKeyReused)
		time.Sleep(2 * time.Hour)
		r.wantResult(r.ask(first), first)

		time.Sleep(24 * time.Hour)
		for _, keyless := range []string{`{"id":null}`, `{"id":null,"a":1}`, `{"id":""}`, `{"id":"","a":1}`} {
			r.wantPending(r.ask(keyless))
		}
		time.Sleep(time.Hour)
		r.wantError(r.ask(first), approval.ErrSpent, true, "no longer kept")
		r.wantRan(first)
	})
}

func TestADeniedAnswerFreesNoKeyAndLeavesItsQuestion(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Rule.IdempotencyKey = "id"
		r.tool = func(context.Context, approvals.Call) bool { return true }
		const first, other = `{"id":"a","text":"ls"}`, `{"id":"a","text":"rm"}`
		r.askApproved(first)
		r.call.Input = []byte(`"production"`)
		r.ask(first)
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		must.Be(t, r.ask(first).err, approval.ErrDenied)

		r.call.Input = []byte(`"no answer"`)
		r.wantError(r.ask(first), approvals.ErrStarted, true, "does not answer")
		r.call.Input = nil
		must.Be(t, r.ask(other).err, approvals.ErrKeyReused)
		r.wantStates("done denied")
	})
}

func TestADenialGivesItsReasonOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		r.approve()
		no := must.Get(colleague.DenyBecause(r.Context(), r.newest(), "Ask for less."))
		must.Be(t, r.Decide(r.Context(), r.newest().Digest(), no), nil)
		r.wantError(r.ask(`1`), approval.ErrDenied, false, "has not run: a person denied the request. Their reason: Ask for less.")
		r.wantPending(r.ask(`1`))
		r.wantStates("withdrawn pending")
		r.wantRan()
	})
}

func TestRequestsAndDecisionsExpire(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		request := r.newest()
		late := must.Get(owner.Approve(r.Context(), request))
		time.Sleep(4 * time.Minute)
		r.wantError(r.ask(`1`), approval.ErrExpired, false, "has not run: the request expired")
		must.Be(t, r.Decide(r.Context(), request.Digest(), late), approval.ErrExpired)

		for wait, want := range map[time.Duration]error{5 * time.Minute: nil, 5*time.Minute + time.Second: approvals.ErrPending} {
			r.ask(fmt.Sprint(int64(wait)))
			r.approve()
			time.Sleep(wait)
			must.Be(t, r.ask(fmt.Sprint(int64(wait))).err, want)
		}

		r.Queue = r.newQueue(approvals.Config{Lifetime: 30 * 24 * time.Hour})
		r.ask(`2`)
		if ends := r.call.Grant.ExpiresAt(); !r.newest().ExpiresAt().Equal(ends) {
			r.Errorf("the request ends at %v, and its grant at %v", r.newest().ExpiresAt(), ends)
		}
		time.Sleep(20 * time.Hour)
		r.approve()
		time.Sleep(20 * time.Hour)
		r.wantResult(r.ask(`2`), `2`)
	})
}

func TestRequestsEndWithTheirGrant(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`2`)
		other := r.newest()
		r.check = func() error { return r.book.RevokeAll(r.Context()) }
		must.Be(t, r.askApproved(`1`).err, approvals.ErrVoid)
		must.Be(t, r.decide(owner.Approve, other), approvals.ErrVoid)
		r.wantStates("void void")
		r.wantRan()
	})
}

func TestAChangeVoidsARequest(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		r.approve()
		r.call.Definition = []byte("2")
		r.wantPending(r.ask(`1`))
		r.approve()
		r.call.Rule.Quorum = 2
		r.wantPending(r.ask(`1`))
		r.call.Rule.Quorum, r.check = 1, func() error { return errors.New("the path is now a link") }
		r.wantError(r.askApproved(`1`), approvals.ErrVoid, false, "has not run: the path is now a link")
		r.wantStates("void void void void")
		r.wantRan()
	})
}

func TestEachGrantHasEightPending(t *testing.T) {
	inBubble(t, func(r *rig) {
		var held []chan outcome
		for i := range 9 {
			held = append(held, r.begin(r.Context(), fmt.Sprint(i)))
		}
		must.Be(t, (<-held[8]).err, approvals.ErrFull)
		r.wantPending(r.ask(`7`))
		r.approve()
		r.wantPending(r.ask(`8`))
		must.Be(t, r.ask(`{"a":1,"A":2}`).err, approval.ErrMalformed)
		r.call.Grant = r.mint()
		r.wantPending(r.ask(`9`))
	})
}

func TestAYesLastsNoLongerThanAShortLifetime(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.Queue = r.newQueue(approvals.Config{Lifetime: time.Minute})
		for wait, want := range map[time.Duration]error{time.Minute: nil, 61 * time.Second: approvals.ErrPending} {
			r.ask(fmt.Sprint(int64(wait)))
			r.approve()
			time.Sleep(wait)
			must.Be(t, r.ask(fmt.Sprint(int64(wait))).err, want)
		}
	})
}

// The agent may never have got the first result.
func TestTheRetryOfACallThatRanIsNotToldOtherwise(t *testing.T) {
	for class, end := range map[error]func(*rig){
		approvals.ErrPending: func(*rig) {},
		approval.ErrDenied:   func(r *rig) { must.Be(r.T, r.decide(owner.Deny, r.newest()), nil) },
		approval.ErrExpired:  func(*rig) {},
		approvals.ErrVoid:    func(r *rig) { r.check = func() error { return errors.New("no") }; r.approve() },
	} {
		inBubble(t, func(r *rig) {
			if errors.Is(class, approval.ErrExpired) {
				r.Queue = r.newQueue(approvals.Config{Lifetime: time.Second})
			}
			r.wantResult(r.askApproved(`1`), `1`)
			held := r.begin(r.Context(), `1`)
			end(r)
			got := <-held
			r.wantError(got, class, false, "An identical call was started")
			if strings.Contains(got.err.Error(), "not run") {
				r.Error(got.err)
			}
		})
	}
}

// Or one agent could page the approvers without end, and push all else out of the store.
func TestOtherAnswersOpenNoMoreRequests(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.call.Input = []byte(`"first"`)
		r.wantError(r.ask(`1`), approvals.ErrPending, true, "your answer is waiting")
		for i := range 3 {
			r.call.Input = fmt.Append(nil, i)
			r.wantError(r.ask(`1`), approvals.ErrPending, true, "This answer was dropped")
		}
		r.wantStates("pending")
	})
}

func TestAnEndWaitsForItsCallerForTheWholeLifetime(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.Queue = r.newQueue(approvals.Config{Lifetime: 12 * time.Hour})
		r.takes(time.Minute)
		r.askApproved(`1`)
		r.ask(`2`)
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		time.Sleep(11 * time.Hour)
		r.wantResult(r.ask(`1`), `1`)
		must.Be(t, r.ask(`2`).err, approval.ErrDenied)
	})
}

// A client signs in again by itself, so its agent may never learn that the grant changed.
func TestASubjectIsToldOfItsCallUnderAnEarlierGrant(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.signIn("sam")
		r.askApproved(`1`)
		r.ask(`2`)
		must.Be(t, r.book.RevokeAll(r.Context()), nil)
		time.Sleep(time.Second)
		r.signIn("eve")
		r.wantError(r.ask(`1`), approvals.ErrPending, false, "has not run")
		r.signIn("sam")
		r.wantError(r.ask(`1`), approvals.ErrPending, false, "An identical call was started earlier")
		r.wantError(r.ask(`2`), approvals.ErrPending, false, "has not run")

		for range 2 { // minted bearers have no subject in common
			r.call.Grant = r.mint()
			r.wantError(r.ask(`3`), approvals.ErrPending, false, "has not run")
			r.askApproved(`3`)
		}
	})
}
