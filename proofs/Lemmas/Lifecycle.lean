import Spec.Lifecycle

namespace Lifecycle

theorem Life.after_append (l : Life) (a b : List Event) : l.after (a ++ b) = (l.after a).after b :=
  List.foldl_append

theorem Life.of_start {l : Life} {e : Event} (start : e.kind = .start) (h : (l.next e).2) :
    l.state = .approved ∧ e.digest = l.digest ∧ e.time ≤ l.deadline ∧ (l.next e).1.state = .running := by
  cases hs : l.state <;> simp only [Life.next, Life.apply, State.waiting, start, hs] at h ⊢ <;> grind

theorem Life.waiting_of_next {l : Life} {e : Event} (h : (l.next e).1.state.waiting) : l.state.waiting := by
  cases hs : l.state <;> cases hk : e.kind <;> simp_all [Life.next, Life.apply, State.waiting]

theorem Life.waiting_of_after {l : Life} {events : List Event} (h : (l.after events).state.waiting) :
    l.state.waiting := by
  induction events generalizing l with
  | nil => exact h
  | cons e rest ih => exact waiting_of_next (ih h)

/-- What holds of a request that still waits after the events `seen`. -/
structure Waits (d : Bytes) (q : Nat) (t : Int) (g : Nat) (seen : List Event) (l : Life) : Prop where
  digest : l.digest = d
  quorum : l.quorum = q
  grace : l.grace = g
  deadline : l.deadline ≤ t + g
  pending : l.state = .pending → l.deadline = t
  approved : l.state = .approved → 0 < l.yes.length ∧ q ≤ l.yes.length
  distinct : l.yes.Nodup
  signed : ∀ k ∈ l.yes, ∃ y ∈ seen, y.kind = .approve ∧ y.approver = k ∧ y.digest = d ∧ y.time ≤ t
  harmless : ∀ x ∈ seen, x.kind ≠ .invalidate ∧ ¬(x.kind = .deny ∧ x.digest = d) ∧ x.time ≤ t + g

theorem Waits.next {d q t g seen l e} (w : Waits d q t g seen l) (h : (l.next e).1.state.waiting) :
    Waits d q t g (seen ++ [e]) (l.next e).1 := by
  have ⟨_, _, _, _, _, _, _, _, _⟩ := w
  have waiting := Life.waiting_of_next h
  have timely : ¬l.deadline < e.time := fun late => by
    simp only [Life.next, waiting, late, and_self, if_true] at h
    simp [State.waiting] at h
  simp only [Life.next, timely, and_false, if_false] at h ⊢
  rcases waiting with hs | hs <;> cases hk : e.kind <;>
    simp only [Life.apply, hs, hk, State.waiting] at h ⊢ <;>
    (repeat' split) <;> constructor <;> grind

theorem Waits.after {d q t g seen l} (events : List Event) (w : Waits d q t g seen l)
    (h : (l.after events).state.waiting) : Waits d q t g (seen ++ events) (l.after events) := by
  induction events generalizing l seen with
  | nil => simpa [Life.after] using w
  | cons e rest ih =>
    have step := w.next (e := e) (Life.waiting_of_after (events := rest) h)
    simpa [Life.after] using ih step h

theorem waits_of_runs {d q t g before e} (h : (asked d q t g).runs before e) :
    Waits d q t g before ((asked d q t g).after before) :=
  have first : Waits d q t g [] (asked d q t g) := by constructor <;> simp [asked] <;> omega
  first.after before (.inr (Life.of_start h.1 h.2).1)

theorem signed_of_runs {d q t g before e} (h : (asked d q t g).runs before e) :
    e.digest = d ∧ ∃ approvers : List Bytes, approvers.Nodup ∧ 0 < approvers.length ∧ q ≤ approvers.length ∧
      ∀ k ∈ approvers, ∃ y ∈ before, y.kind = .approve ∧ y.approver = k ∧ y.digest = d ∧ y.time ≤ t :=
  have w := waits_of_runs h
  have ⟨approved, same, _⟩ := Life.of_start h.1 h.2
  ⟨same.trans w.digest, _, w.distinct, (w.approved approved).1, (w.approved approved).2, w.signed⟩

theorem timely_of_runs {d q t g before e} (h : (asked d q t g).runs before e) :
    ∀ x ∈ e :: before, x.time ≤ t + g :=
  have w := waits_of_runs h
  List.forall_mem_cons.2 ⟨Int.le_trans (Life.of_start h.1 h.2).2.2.1 w.deadline, fun x hx => (w.harmless x hx).2.2⟩

theorem Life.not_runs_again {l : Life} {before e between f} (h : l.runs before e) :
    ¬l.runs (before ++ e :: between) f := fun again => by
  have waiting : (l.after (before ++ e :: between)).state.waiting := .inr (of_start again.1 again.2).1
  rw [after_append] at waiting
  have := waiting_of_after (l := ((l.after before).next e).1) waiting
  simp [(of_start h.1 h.2).2.2.2, State.waiting] at this

end Lifecycle
