package approvals_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
)

// replicas gives two queues on one store. The first can be cut off from it.
func (r *rig) replicas() (first, second *approvals.Queue, link *flakyStore) {
	link = &flakyStore{Store: approvals.NewMemoryStore()}
	first, second = r.newQueue(approvals.Config{Store: link}), r.newQueue(approvals.Config{Store: link.Store})
	r.Queue = first
	return first, second, link
}

func TestADecisionReachesAnotherReplica(t *testing.T) {
	inBubble(t, func(r *rig) {
		first, second, _ := r.replicas()
		for _, thinking := range []time.Duration{0, 10 * time.Second, time.Second} {
			r.Queue = first
			held := r.begin(r.Context(), `1`)
			time.Sleep(thinking)
			r.Queue = second
			r.approve()
			start := time.Now()
			if r.wantResult(<-held, `1`); time.Since(start) > 50*time.Millisecond {
				r.Errorf("it took %v", time.Since(start))
			}
			time.Sleep(time.Minute) // with nobody waiting
		}
	})
}

func TestAWithdrawalRacesCallersOnTwoReplicas(t *testing.T) {
	inBubble(t, func(r *rig) {
		first, second, _ := r.replicas()
		r.call.Rule.IdempotencyKey = "id"
		var want []string
		for i := range 100 {
			call := r.call
			call.Arguments = fmt.Appendf(nil, `{"id":%d}`, i)
			r.ask(string(call.Arguments))
			r.approve()
			request := r.newest()
			no := must.Get(owner.Deny(r.Context(), request))

			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			var all sync.WaitGroup
			for j, queue := range []*approvals.Queue{first, second, first, second} {
				if j == i%4 {
					all.Go(func() { _ = second.Decide(ctx, request.Digest(), no) })
				}
				all.Go(func() { _, _ = queue.Await(ctx, call, r) })
			}
			all.Wait()
			cancel()
			if r.stateOf(request) != lifecycle.Withdrawn {
				want = append(want, string(call.Arguments))
			}
			time.Sleep(5 * time.Minute)
		}
		r.wantRan(want...)
	})
}

func TestACallWhoseReplicaStopsIsNeverRunAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, second, link := r.replicas()
		r.takes(5 * time.Minute)
		r.call.Rule.IdempotencyKey = "id"
		const call = `{"id":1}`
		r.askApproved(call)
		r.Queue = second
		r.wantError(r.ask(call), approvals.ErrRunning, true, "is running")
		link.down.Store(true)
		r.wantError(r.ask(call), approval.ErrSpent, true, "It may have run")

		time.Sleep(5 * time.Minute) // it was only cut off, and its result is not lost
		link.down.Store(false)
		time.Sleep(time.Second)
		r.wantResult(r.ask(call), call)
		r.wantRan(call)
	})
}

func TestNothingRunsUnlessTheStartIsStored(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, _, link := r.replicas()
		r.ask(`1`)
		r.approve()
		link.down.Store(true)
		must.Be(t, r.ask(`1`).err, grant.ErrUnavailable)
		must.Be(t, r.decide(owner.Deny, r.newest()), envelope.ErrUnavailable)
		r.wantRan()
		link.down.Store(false)
		r.wantResult(r.ask(`1`), `1`)
	})
}

func TestTheStoresWordApprovesNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, _, store := r.replicas()
		r.ask(`1`)
		row := must.Get(store.Get(r.Context(), approvals.NameOf(r.newest().Digest())))
		row.Version++
		row.Progress = bytes.Replace(row.Progress, []byte("pending"), []byte("approved"), 1)
		must.Be(t, store.Replace(r.Context(), row), nil)
		must.Be(t, r.ask(`1`).err, approvals.ErrVoid)

		r.ask(`2`)
		r.approve()
		r.Queue = r.newQueue(approvals.Config{Store: store, Approvers: []envelope.PublicKey{colleague.PublicKey()}})
		must.Be(t, r.ask(`2`).err, approvals.ErrVoid) // its approver's key was removed
		r.wantRan()
	})
}

func TestDrainFinishesWhatRunsAndStartsNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		first, second, _ := r.replicas()
		r.takes(2 * time.Minute)
		r.askApproved(`1`)
		soon, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		must.Be(t, first.Drain(soon), context.DeadlineExceeded)
		must.Be(t, r.askApproved(`2`).err, approvals.ErrPending)
		must.Be(t, first.Drain(r.Context()), nil)
		r.wantStates("done approved")
		r.Queue = second
		r.wantResult(r.ask(`1`), `1`)
	})
}

func TestOldRecordsAreDeletedOnlyIfThatIsSet(t *testing.T) {
	for keep, want := range map[time.Duration]string{0: "done expired", 24 * time.Hour: ""} {
		inBubble(t, func(r *rig) {
			r.Queue = r.newQueue(approvals.Config{Store: approvals.NewMemoryStore(), KeepRecords: keep})
			r.askApproved(`1`)
			r.ask(`2`)
			time.Sleep(23 * time.Hour)
			r.wantStates("done expired")
			time.Sleep(2 * time.Hour)
			synctest.Wait()
			r.wantStates(want)
		})
	}
}

func TestAResultOutlastsAnOutage(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, second, link := r.replicas()
		r.takes(2 * time.Minute)
		r.askApproved(`1`)
		r.Queue = second
		link.down.Store(true)
		r.wantError(r.ask(`1`), approval.ErrSpent, true, "It may have run")
		link.down.Store(false)
		time.Sleep(2 * time.Minute)
		r.wantResult(r.ask(`1`), `1`)
		r.wantStates("done")
	})
}

// A slowStore takes a second over each change, as a database does under another's lock.
type slowStore struct{ approvals.Store }

func (s slowStore) Replace(ctx context.Context, row approvals.Row) error {
	time.Sleep(time.Second)
	return s.Store.Replace(ctx, row)
}

func TestARevocationOvertakesASlowStart(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.Queue = r.newQueue(approvals.Config{Store: slowStore{approvals.NewMemoryStore()}})
		r.ask(`1`)
		r.approve()
		held := r.begin(r.Context(), `1`)
		must.Be(t, r.book.RevokeAll(r.Context()), nil)
		r.wantError(<-held, approval.ErrSpent, true, "no longer kept")
		r.wantRan()
	})
}

func TestARequestOutlivesTheSessionThatAskedIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		store := approvals.NewMemoryStore()
		r.Queue = r.newQueue(approvals.Config{Store: store, Session: controlproto.NewSessionID()})
		r.ask(`1`)
		r.approve()
		r.Queue = r.newQueue(approvals.Config{Store: store, Session: controlproto.NewSessionID()})
		r.wantResult(r.ask(`1`), `1`)
	})
}

func TestAnIdleReplicaEndsTheRequestsOfOneThatStopped(t *testing.T) {
	inBubble(t, func(r *rig) {
		store := approvals.NewMemoryStore()
		r.Queue = r.newQueue(approvals.Config{Store: store, Lifetime: 2 * time.Hour})
		for i := range 130 { // over a page
			r.ask(fmt.Sprint(i))
			r.approve()
		}
		must.Be(t, r.Drain(r.Context()), nil)
		openRows := func() int {
			time.Sleep(3 * time.Hour)
			return len(must.Get(store.List(r.Context(), approvals.Filter{Open: true, Limit: 1})))
		}
		if openRows() == 0 {
			r.Error("a queue that was drained still uses its store")
		}
		idle := r.newQueue(approvals.Config{Store: store})
		if openRows() > 0 {
			r.Error("an expired request is still open")
		}
		must.Be(t, idle.Drain(r.Context()), nil)
	})
}

func TestACallerThatLeavesIsToldOfAStartElsewhere(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, second, _ := r.replicas()
		r.takes(time.Second)
		ctx, leave := context.WithCancel(r.Context())
		held := r.begin(ctx, `1`)
		r.Queue = second
		other := r.begin(r.Context(), `1`)
		r.approve()
		synctest.Wait()
		leave() // before its replica has polled
		r.wantError(<-held, approvals.ErrRunning, true, "is running")
		r.wantResult(<-other, `1`)
	})
}
