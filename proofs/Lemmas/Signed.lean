import Lemmas.Strict
import Spec.Http
import Spec.Seal

/-! Signed bytes, seal bindings and the parts of an HTTP request can be read back in one way. -/

namespace Strict

theorem Scalar.length_spell {t : Scalar} {item} (valid : t.valid) (h : t.allows item) :
    item.spell.length < 256 ^ 4 := by
  cases t <;> cases item <;> simp [allows] at h <;> simp [Scalar.valid, isRange] at valid <;> simp only [Item.spell]
  case text.text => have := isText_length h; omega
  case enum.text => have := isText_length (valid.2 _ h); omega
  case int.int n => have := @length_integer n (by omega); omega
  case bool.bool b => revert b; decide
  case bytes.bytes => rw [(base64_spec _).2.2, base64Length]; omega

theorem isName_length {s} (h : isName s) : s.length < 256 ^ 4 := by
  simp [isName] at h; omega

theorem Field.length_typeName (f : Field) : f.typeName.length < 256 ^ 4 := by
  unfold typeName
  cases f.list <;> cases f.type <;> simp [Scalar.name]

theorem Field.of_typeName {f g : Field} (h : f.typeName = g.typeName) :
    f.zero = g.zero ∧ f.list.isSome = g.list.isSome ∧ f.type.unspell = g.type.unspell := by
  unfold typeName zero at *
  generalize f.list.isSome = a, g.list.isSome = b, f.type = s, g.type = t at *
  cases a <;> cases b <;> cases s <;> cases t <;> simp [Scalar.name] at h <;> exact ⟨rfl, rfl, rfl⟩

/-- The signed items are short enough for their prefixes, and they give the value back. -/
theorem Field.signedItems_spec {f : Field} {items} (valid : f.valid) (h : f.omits items = false → f.allows items) :
    (f.signedItems items).length < 256 ^ 4 ∧ (∀ s ∈ f.signedItems items, s.length < 256 ^ 4) ∧
    (if f.signedItems items = [] then some f.zero else (f.signedItems items).mapM f.type.unspell) = some items := by
  simp only [Field.valid, Bool.and_eq_true] at valid
  cases omitted : f.omits items
  case true => simp_all [signedItems, omits]
  replace h := h omitted
  simp only [signedItems, omitted, Bool.false_eq_true, ↓reduceIte]
  refine ⟨?_, List.forall_mem_map.2 fun item hi => Scalar.length_spell valid.1.2 (allows_item h item hi), ?_⟩
  · cases hl : f.list <;> simp [allows, hl, isRange] at h valid ⊢ <;> omega
  · rw [mapM_map_eq_some (f := Item.spell) (g := id) fun item hi => Scalar.unspell_spell (allows_item h item hi)]
    cases items <;> cases hl : f.list <;> simp_all [allows, zero]

theorem Field.signedBytes_inj {f g : Field} {a b r s} (vf : f.valid) (vg : g.valid)
    (ha : f.omits a = false → f.allows a) (hb : g.omits b = false → g.allows b)
    (h : f.signedBytes a ++ r = g.signedBytes b ++ s) : f.key = g.key ∧ f.typeName = g.typeName ∧ a = b ∧ r = s := by
  obtain ⟨countA, shortA, backA⟩ := signedItems_spec vf ha
  obtain ⟨countB, shortB, backB⟩ := signedItems_spec vg hb
  simp only [signedBytes, List.append_assoc] at h
  simp only [valid, Bool.and_eq_true] at vf vg
  obtain ⟨key, h⟩ := prefixed_inj (isName_length vf.1.1) (isName_length vg.1.1) h
  obtain ⟨type, h⟩ := prefixed_inj f.length_typeName g.length_typeName h
  obtain ⟨count, h⟩ := bigEndian_inj countA countB h
  obtain ⟨items, rest⟩ := prefixed_list_inj count shortA shortB h
  obtain ⟨zero, -, unspell⟩ := of_typeName type
  rw [items, zero, unspell, backB] at backA
  exact ⟨key, type, by simpa using backA.symm, rest⟩

theorem rows_inj {a b : List (Field × List Item)}
    (ha : ∀ r ∈ a, r.1.valid ∧ (r.1.omits r.2 = false → r.1.allows r.2))
    (hb : ∀ r ∈ b, r.1.valid ∧ (r.1.omits r.2 = false → r.1.allows r.2))
    (h : (a.flatMap fun r => r.1.signedBytes r.2) = b.flatMap fun r => r.1.signedBytes r.2) :
    (a.map fun r => (r.1.key, r.1.typeName)) = (b.map fun r => (r.1.key, r.1.typeName)) ∧ a.map (·.2) = b.map (·.2) := by
  induction a generalizing b <;> cases b
  case nil.nil => simp
  case nil.cons | cons.nil => simp [Field.signedBytes, prefixed, bigEndian] at h
  case cons.cons ih _ _ =>
    rw [List.forall_mem_cons] at ha hb
    obtain ⟨key, type, items, rest⟩ := Field.signedBytes_inj ha.1.1 hb.1.1 ha.1.2 hb.1.2 h
    simp [key, type, items, ih ha.2 hb.2 rest]

theorem Message.signedBytes_inj {m₁ m₂ : Message} {v₁ v₂ bytes} (valid₁ : m₁.valid) (valid₂ : m₂.valid)
    (h₁ : m₁.signedBytes v₁ = some bytes) (h₂ : m₂.signedBytes v₂ = some bytes) :
    m₁.identity = m₂.identity ∧ v₁ = v₂ := by
  simp only [signedBytes, Option.ite_none_right_eq_some, Option.some.injEq, List.append_assoc] at h₁ h₂
  obtain ⟨a, zipA, fieldsA, valuesA, allowedA⟩ := rows h₁.1
  obtain ⟨b, zipB, fieldsB, valuesB, allowedB⟩ := rows h₂.1
  have short {m : Message} (valid : m.valid) := @isName_length m.name (by simp_all only [Message.valid, Bool.and_eq_true])
  obtain ⟨name, h⟩ := prefixed_inj (short valid₁) (short valid₂) (List.append_cancel_left (h₁.2.trans h₂.2.symm))
  rw [zipA, zipB] at h
  have := rows_inj
    (fun r hr => ⟨valid_field valid₁ _ (fieldsA ▸ List.mem_map_of_mem hr), allowedA r hr⟩)
    (fun r hr => ⟨valid_field valid₂ _ (fieldsB ▸ List.mem_map_of_mem hr), allowedB r hr⟩) h
  simpa [identity, name, fieldsA, fieldsB, valuesA, valuesB, Function.comp_def] using this

end Strict

namespace Seal

theorem part_spec {s} (h : isText 1 256 s) : 0 ∉ s ∧ s ≠ [] ∧ s.length < 256 ^ 2 := by
  have := isText_length h
  exact ⟨fun zero => absurd (isText_byte h 0 zero) (by decide), by grind, by omega⟩

theorem infoV3_inj {a b : List Bytes} {r s} (ha : ∀ x ∈ a, isText 1 256 x) (hb : ∀ x ∈ b, isText 1 256 x)
    (length : a.length = b.length) (h : infoV3 a ++ r = infoV3 b ++ s) : a = b := by
  simp only [infoV3, List.append_assoc, List.append_cancel_left_eq, List.cons_append, List.cons.injEq] at h
  exact (prefixed_list_inj length (fun x hx => (part_spec (ha x hx)).2.2) (fun x hx => (part_spec (hb x hx)).2.2)
    (by simpa [length] using h)).1

/-- What cutting a v2 binding at each NUL gives. -/
theorem Binding.split_v2 {b : Binding} {bytes} (h : b.bytes .v2 = some bytes) :
    match b with
    | .team s r q => bytes.splitOn 0 = [s, r, b!"mcp-team:" ++ q] ∧ s ≠ []
    | .vault s a => bytes.splitOn 0 = [s, a] ∧ s ≠ []
    | .declared .. => ∃ rest, bytes.splitOn 0 = [] :: rest := by
  cases b <;> simp only [Binding.bytes, ifParts, Option.ite_none_right_eq_some, Option.some.injEq] at h
  case declared =>
    obtain ⟨_, _, rfl⟩ := Option.map_eq_some_iff.1 h.2
    simp [List.splitOn_cons_eq_if_modifyHead]
  all_goals
    obtain ⟨parts, rfl⟩ := h
    have := fun s hs => part_spec (List.all_eq_true.1 parts s hs)
    exact ⟨splitOn_join (by simp_all) (by simp), by simp_all⟩

theorem Binding.bytes_inj {b₁ b₂ : Binding} {version bytes}
    (h₁ : b₁.bytes version = some bytes) (h₂ : b₂.bytes version = some bytes) : b₁.Same b₂ := by
  cases version
  case v2 =>
    have s₁ := split_v2 h₁
    have s₂ := split_v2 h₂
    cases b₁ <;> cases b₂ <;> simp only [Same] at s₁ s₂ ⊢
    case declared.declared =>
      simp only [Binding.bytes, Option.ite_none_right_eq_some, Option.map_eq_some_iff] at h₁ h₂
      obtain ⟨valid₁, x, h₁, rfl⟩ := h₁
      exact Strict.Message.signedBytes_inj valid₁ h₂.1 h₁ (by simpa using h₂.2)
    case team.team => simpa using s₁.1.symm.trans s₂.1
    all_goals clear h₁ h₂; grind
  case v3 =>
    cases b₁ <;> cases b₂ <;>
      simp only [Binding.bytes, ifParts, Option.ite_none_right_eq_some, Option.some.injEq, List.all_eq_true,
        Option.map_eq_some_iff] at h₁ h₂
    case declared.declared =>
      obtain ⟨valid₁, x, h₁, rfl⟩ := h₁
      exact Strict.Message.signedBytes_inj valid₁ h₂.1 h₁ (by simpa using h₂.2)
    case team.team | vault.vault =>
      simpa [Same] using infoV3_inj (r := []) h₁.1 h₂.1 rfl (by rw [h₁.2, h₂.2])
    -- The rest differ in the byte that counts the parts.
    all_goals
      first | obtain ⟨-, _, -, rfl⟩ := h₁ | obtain ⟨-, rfl⟩ := h₁
      simp [infoV3] at h₂

end Seal

namespace Http

theorem isReserved_suffix (a : Bytes) : isReserved (a ++ b!"..http1") := by
  induction a <;> simp_all [isReserved]

theorem Request.signed_inj {r₁ r₂ : Request} {out} (fits₁ : r₁.fits) (fits₂ : r₂.fits)
    (h₁ : r₁.signed = some out) (h₂ : r₂.signed = some out) : r₁ = r₂ := by
  obtain ⟨a₁, route₁, body₁⟩ := r₁
  obtain ⟨a₂, route₂, body₂⟩ := r₂
  have := isReserved_suffix a₁
  have := isReserved_suffix a₂
  cases route₁ <;> cases route₂ <;>
    simp only [signed, Option.bind_eq_bind, Option.bind_eq_some_iff, guard_eq_some, exists_const, pure,
      Option.some.injEq] at h₁ h₂
  case some.some x y =>
    obtain ⟨audience, h⟩ := Prod.mk.inj (h₁.2.2.trans h₂.2.2.symm)
    obtain ⟨parts, body⟩ := prefixed_list_inj (a := x.parts) (b := y.parts) rfl
      (by simpa [fits] using fits₁) (by simpa [fits] using fits₂) h
    cases x; cases y
    simp_all [Route.parts]
  all_goals grind

end Http
