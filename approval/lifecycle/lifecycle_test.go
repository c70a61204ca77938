package lifecycle_test

import (
	"testing"

	. "github.com/grantwire/grantwire/approval/lifecycle"
)

func TestEveryTransition(t *testing.T) {
	moves := map[State]map[Kind]State{
		Pending:  {Approve: Approved, Deny: Denied, Invalidate: Void},
		Approved: {Deny: Withdrawn, Invalidate: Void, Start: Running},
		Running:  {Finish: Done},
	}
	for _, from := range []State{Pending, Approved, Running, Done, Denied, Withdrawn, Expired, Void} {
		if _, open := moves[from]; from.Open() != open || from.Started() != (from == Running || from == Done) {
			t.Errorf("%s: Open is %t, and Started %t", from, from.Open(), from.Started())
		}
		for _, kind := range []Kind{Tick, Approve, Deny, Invalidate, Start, Finish} {
			check := func(e Event, want State, wantOK bool) {
				t.Helper()
				life := Life{State: from, Digest: Digest{1}, Quorum: 1, Deadline: 10}
				if got, ok := life.Next(e); got.State != want || ok != wantOK {
					t.Errorf("%s, then %v: got %s and %t, want %s and %t", from, e, got.State, ok, want, wantOK)
				}
			}
			to, moved := moves[from][kind]
			if !moved {
				to = from
			}
			check(Event{Kind: kind, At: 10, Digest: Digest{1}}, to, moved)
			if from == Pending || from == Approved {
				check(Event{Kind: kind, At: 11, Digest: Digest{1}}, Expired, false)
			} else {
				check(Event{Kind: kind, At: 11, Digest: Digest{1}}, to, moved)
			}
			if kind == Approve || kind == Deny || kind == Start {
				check(Event{Kind: kind, At: 10, Digest: Digest{2}}, from, false)
			}
		}
	}
}

func TestQuorumCountsEachApproverOnce(t *testing.T) {
	life := New(Digest{}, 2, 100, 30)
	for _, step := range []struct {
		by       Approver
		want     State
		deadline int64
	}{{"a", Pending, 100}, {"a", Pending, 100}, {"b", Approved, 120}} {
		life, _ = life.Next(Event{Kind: Approve, At: 90, By: step.by})
		if life.State != step.want || life.Deadline != step.deadline {
			t.Errorf("after %v: %v", step, life)
		}
	}
	if long, _ := New(Digest{}, 1, 1000, 30).Next(Event{Kind: Approve}); long.Deadline != 1000 {
		t.Errorf("a yes moved the deadline to %d", long.Deadline)
	}
}
