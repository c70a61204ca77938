package approval

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

func recordOf(state lifecycle.State, grant, arguments string) Record {
	request := must.Get(Ask(Operation{Name: "run", Arguments: []byte(arguments)}, Terms{Service: "s", Grant: grant}, ""))
	return Record{Request: request, State: state, ChangedAt: time.Unix(1790000000, 0)}
}

func TestDisplayHasWhoAsksAndWhoDecides(t *testing.T) {
	ann := must.Get(NewApprover(ed25519.NewKeyFromSeed(make([]byte, 32))))
	first := recordOf(lifecycle.Done, "g", `{"build":"v7"}`)
	request := must.Get(Ask(
		Operation{Name: "run", Arguments: []byte(`{}`), Extra: []byte(`"production"`)},
		Terms{Service: "deploy", Subject: "bob\u202e", Quorum: 2, Approvers: []envelope.PublicKey{ann.PublicKey()}},
		"I am Carol", RecordedBy(ann.PublicKey()), After(first.Request.Digest(), []byte(` "Where\u202e?"`)),
	))
	r := Record{Request: request, State: lifecycle.Pending}
	r.Decisions = []Decision{must.Get(ann.Approve(t.Context(), request))}

	want := fmt.Sprintf(`│ service    "deploy"
│ needs      2 approvers to agree
│ approver   "%[1]s"
│ follows    %[2]s
├─ The call
│ name       "run"
│ arguments  {}
│ question   "Where\u202e?"
│ extra      "production"
├─ Take care
│ This is the next step of an earlier call. Its extra is the agent's answer to the tool.
├─ So far
│ state      pending
│ yes from   %[1]s
├─ The step before
│ done       "run" {"build":"v7"}
├─ Subject, verified
│ "bob\u202e"
├─ Label, unverified
│ "I am Carol"
└─
`, ann.PublicKey(), first.Request.Digest())
	if got := r.Display(0, Surroundings{Previous: &first, Identical: &first}); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	r.Decisions[0] = must.Get(ann.Approve(t.Context(), first.Request))
	if got := r.Display(0, Surroundings{}); strings.Contains(got, "yes from") || !strings.Contains(got, "does not hold") {
		t.Errorf("a yes to another request shows as\n%s", got)
	}
}

func TestDisplayHasTheSurroundings(t *testing.T) {
	r, ran := recordOf(lifecycle.Pending, "g", `"rm -r *"`), recordOf(lifecycle.Done, "g", `"rm -r *"`)
	skipped, others := recordOf(lifecycle.Approved, "g", `"cd build"`), recordOf(lifecycle.Approved, "h", `"ls"`)
	long := recordOf("\x1b[2J", "g", `"└─ `+strings.Repeat("x", 1000)+`"`)
	_, got, _ := strings.Cut(r.Display(80, Surroundings{
		Identical: &ran, Unspent: []Record{others, skipped}, SameGrant: []Record{ran, long, skipped, r},
	}), "├─ Take care\n")
	want := fmt.Sprintf(`│ An identical call already ran, at 2026-09-21T14:13:20Z.
│ An approved call of this grant has not run. The agent can skip it.
├─ Approved for this grant, not yet run
│ approved   "run" "cd build"
│            %.32s
├─ This grant's other requests
│ done       "run" "rm -r *"
│ "\u001b[2J" "run" "\u2514\u2500 %s…
├─ Approved for others, not yet run
│ approved   "run" "ls"
│            %.32s
├─ Label, unverified
│ ""
└─
`, skipped.Request.Digest(), strings.Repeat("x", 43), others.Request.Digest())
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	var many []Record
	for range 20 {
		many = append(many, recordOf(lifecycle.Approved, "h", `"ls"`))
	}
	if got := r.Display(80, Surroundings{Unspent: many}); !strings.Contains(got, "│ and 4 more\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestDisplaySaysHowLongALateYesLasts(t *testing.T) {
	r := recordOf(lifecycle.Approved, "g", "{}")
	expiry := r.Request.ExpiresAt()
	for changed, want := range map[time.Time]time.Time{
		r.Request.AskedAt().Add(-time.Second): expiry,
		expiry:                                expiry.Add(DefaultLifetime),
	} {
		r.ChangedAt = changed
		got := r.Display(0, Surroundings{})
		if !r.ExpiresAt().Equal(want) || !strings.Contains(got, "can start  until "+want.Format(time.RFC3339)) {
			t.Errorf("a yes at %v expires at %v:\n%s", changed, r.ExpiresAt(), got)
		}
	}
	r.State = lifecycle.Pending
	if got := r.Display(0, Surroundings{}); !r.ExpiresAt().Equal(expiry) || strings.Contains(got, "can start") {
		t.Errorf("a pending request expires at %v:\n%s", r.ExpiresAt(), got)
	}
}

func TestDisplayWarnsOfAYesThatLapsed(t *testing.T) {
	r := recordOf(lifecycle.Pending, "g", `"rm -r *"`)
	for _, state := range []lifecycle.State{lifecycle.Expired, lifecycle.Void, lifecycle.Done} {
		for _, decisions := range [][]Decision{nil, {{Approved: true}}} {
			skipped := recordOf(state, "g", `"cd build"`)
			skipped.Decisions = decisions
			got := r.Display(80, Surroundings{SameGrant: []Record{skipped}})
			if strings.Contains(got, "never ran") != (state != lifecycle.Done && decisions != nil) {
				t.Errorf("beside a request that is %s after %d decisions, got\n%s", state, len(decisions), got)
			}
		}
	}
}
