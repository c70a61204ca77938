import Spec.Bytes

/-!
# The life of a request for approval

This mirrors package `approval/lifecycle`. An `approve` or a `deny` stands for a decision whose
signature was checked, and a digest for all that was shown of a call.
-/

namespace Lifecycle

inductive State where
  | pending | approved | running | done | denied | withdrawn | expired | void
  deriving DecidableEq

def State.waiting (s : State) : Prop := s = .pending ∨ s = .approved

instance : DecidablePred State.waiting := fun _ => inferInstanceAs (Decidable (_ ∨ _))

/-- `invalidate` is the end of the grant, or a change of the tool or its rule. -/
inductive Kind where
  | tick | approve | deny | invalidate | start | finish
  deriving DecidableEq

structure Event where
  kind : Kind
  time : Int
  digest : Bytes := []
  approver : Bytes := []

structure Life where
  digest : Bytes
  quorum : Nat
  deadline : Int
  /-- A yes can be spent for this many seconds at least. -/
  grace : Nat
  state : State := .pending
  yes : List Bytes := []

/-- The life after an event that is in time, or `none` if the event has no effect. -/
def Life.apply (l : Life) (e : Event) : Option Life :=
  match e.kind, l.state with
  | .approve, .pending =>
    if e.digest ≠ l.digest ∨ e.approver ∈ l.yes then none
    else if l.yes.length + 1 < l.quorum then some { l with yes := l.yes ++ [e.approver] }
    else some { l with yes := l.yes ++ [e.approver], state := .approved, deadline := max l.deadline (e.time + l.grace) }
  | .deny, .pending => if e.digest = l.digest then some { l with state := .denied } else none
  | .deny, .approved => if e.digest = l.digest then some { l with state := .withdrawn } else none
  | .invalidate, .pending | .invalidate, .approved => some { l with state := .void }
  | .start, .approved => if e.digest = l.digest then some { l with state := .running } else none
  | .finish, .running => some { l with state := .done }
  | _, _ => none

/-- The life after an event, and whether the event took effect. -/
def Life.next (l : Life) (e : Event) : Life × Bool :=
  if l.state.waiting ∧ l.deadline < e.time then ({ l with state := .expired }, false)
  else ((l.apply e).getD l, (l.apply e).isSome)

def Life.after (l : Life) (events : List Event) : Life := events.foldl (fun l e => (l.next e).1) l

/-- A request that was just asked. -/
def asked (digest : Bytes) (quorum : Nat) (deadline : Int) (grace : Nat) : Life := { digest, quorum, deadline, grace }

/-- After the events `before`, the event `e` runs the call that has `e.digest`. -/
def Life.runs (l : Life) (before : List Event) (e : Event) : Prop :=
  e.kind = .start ∧ ((l.after before).next e).2

end Lifecycle
