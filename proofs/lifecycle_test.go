package proofs_test

import (
	"encoding/hex"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/approval/lifecycle"
)

func TestLifeCycle(t *testing.T) {
	const deadline, grace = 1000, 300
	own, other := lifecycle.Digest{1}, lifecycle.Digest{2}
	kinds := rapid.SampledFrom([]lifecycle.Kind{
		lifecycle.Approve, lifecycle.Start, lifecycle.Approve, lifecycle.Finish,
		lifecycle.Tick, lifecycle.Deny, lifecycle.Invalidate,
	})
	times := rapid.SampledFrom([]int64{
		0, 900, 0, 900, deadline, deadline, deadline + 1, 900 + grace, deadline + grace + 1,
	})
	digests := rapid.SampledFrom([]lifecycle.Digest{own, own, own, other})
	approvers := rapid.SampledFrom([]lifecycle.Approver{"a", "b", "c"})

	lean, reached := startLean(t), map[lifecycle.State]bool{}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			quorum := rapid.IntRange(0, 3).Draw(t, "quorum")
			life := lifecycle.New(own, quorum, deadline, grace)
			var events, steps []object
			for range rapid.IntRange(4, 12).Draw(t, "events") {
				e := lifecycle.Event{
					Kind: kinds.Draw(t, "kind"), At: times.Draw(t, "at"),
					Digest: digests.Draw(t, "digest"), By: approvers.Draw(t, "by"),
				}
				next, ok := life.Next(e)
				life, reached[next.State] = next, true
				yes := append([]lifecycle.Approver{}, life.Yes...)
				events = append(events,
					object{"kind": e.Kind, "at": e.At, "digest": hex.EncodeToString(e.Digest[:]), "by": e.By})
				steps = append(steps, object{"state": life.State, "ok": ok, "deadline": life.Deadline, "yes": yes})
			}
			in := object{
				"digest": hex.EncodeToString(own[:]), "quorum": int64(quorum), "events": events,
				"deadline": int64(deadline), "grace": int64(grace),
			}
			if ours, theirs := (object{"steps": steps}), lean("lifecycle.run", in); ours.String() != theirs.String() {
				t.Fatalf("%s: %v\n  Go: %v\nLean: %v", disagree, in, ours, theirs)
			}
		}
	})
	if len(reached) != 8 {
		t.Errorf("the events reached only %v", reached)
	}
}
