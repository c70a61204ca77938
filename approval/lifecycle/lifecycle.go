// Package lifecycle is the life of a request for approval, as a pure function:
//
//	pending → approved → running → done
//	   ↓          ↓
//	 denied, withdrawn, expired or void
//
// It has no clock, lock or storage. The queue in grant/approvals applies it to
// requests in memory and in SQL, and proofs/Spec/Lifecycle.lean mirrors it.
package lifecycle

import "slices"

// A State is where a request is in its life.
type State string

// The states. A request in one of the last five stays there.
const (
	Pending   State = "pending"   // it waits for approvers
	Approved  State = "approved"  // it waits for a caller
	Running   State = "running"   // its approval is spent
	Done      State = "done"      // it has stopped running, with or without success
	Denied    State = "denied"    // an approver said no
	Withdrawn State = "withdrawn" // an approver said no after the yes, and before the start
	Expired   State = "expired"   // its deadline passed before the start
	Void      State = "void"      // its grant ended, or what it was asked under changed
)

// Waiting reports whether the request has not started, and still could.
func (s State) Waiting() bool { return s == Pending || s == Approved }

// Started reports whether the request's call may have had an effect.
func (s State) Started() bool { return s == Running || s == Done }

// Open reports whether the state can still change.
func (s State) Open() bool { return s.Waiting() || s == Running }

// A Digest is the bytes of an approval.Digest, which covers all that was shown of a request.
type Digest [32]byte

// An Approver is the public key of someone who may decide. An approval.Approver signs with it.
type Approver string

// A Life is all that decides what can happen to one request.
type Life struct {
	State    State
	Digest   Digest
	Quorum   int        // how many approvers must say yes
	Deadline int64      // the last second in which it can wait
	Grace    int64      // the seconds that a yes lasts at least, so that a late one is not lost
	Yes      []Approver // each one once
}

// New returns the life of a request that was just asked.
func New(digest Digest, quorum int, deadline, grace int64) Life {
	return Life{State: Pending, Digest: digest, Quorum: quorum, Deadline: deadline, Grace: grace}
}

// A Kind is what happened.
type Kind string

// The kinds of event.
const (
	Tick       Kind = "tick"       // time passed
	Approve    Kind = "approve"    // By signed a yes to Digest
	Deny       Kind = "deny"       // By signed a no to Digest
	Invalidate Kind = "invalidate" // the grant ended, or the tool or its rule changed
	Start      Kind = "start"      // a caller waits, and the call with Digest is about to run
	Finish     Kind = "finish"     // the call stopped
)

// An Event is something that happened to a request.
type Event struct {
	Kind   Kind
	At     int64 // in seconds since 1970
	Digest Digest
	By     Approver
}

// Next returns the life after e, and whether e took effect. A call may run only
// once a Start has taken effect, and the new life is stored.
func (l Life) Next(e Event) (_ Life, ok bool) {
	if l.State.Waiting() && e.At > l.Deadline {
		l.State = Expired
		return l, false
	}
	same := e.Digest == l.Digest
	switch {
	case e.Kind == Approve && same && l.State == Pending && !slices.Contains(l.Yes, e.By):
		l.Yes = append(slices.Clip(l.Yes), e.By)
		if len(l.Yes) >= l.Quorum {
			l.State = Approved
			l.Deadline = max(l.Deadline, e.At+l.Grace)
		}
	case e.Kind == Deny && same && l.State == Pending:
		l.State = Denied
	case e.Kind == Deny && same && l.State == Approved:
		l.State = Withdrawn
	case e.Kind == Invalidate && l.State.Waiting():
		l.State = Void
	case e.Kind == Start && same && l.State == Approved:
		l.State = Running
	case e.Kind == Finish && l.State == Running:
		l.State = Done
	default:
		return l, false
	}
	return l, true
}
