import Lemmas.Bytes
import Spec.Envelope

theorem Envelope.eq_line_of_parse {s e} (h : parse s = some e) : s = e.line := by
  unfold parse at h
  split at h
  case h_2 => contradiction
  rename_i fields
  simp only [Option.bind_eq_bind, Option.bind_eq_some_iff, guard_eq_some, hexField?, Option.filter_eq_some_iff,
    pure, Option.some.injEq] at h
  obtain ⟨_, ⟨rfl, -⟩, _, ⟨address, -⟩, _, ⟨time, -⟩, _, ⟨nonce, -⟩, _, ⟨hash, -⟩, rfl⟩ := h
  rw [line, ← eq_of_hex? address, ← eq_of_decimal? time, ← eq_of_hex? nonce, ← eq_of_hex? hash, ← fields, join_splitOn]
