import Lemmas.Strict
import Spec.Http
import Spec.Seal

/-! Signed bytes, seal bindings and the parts of an HTTP request can be read back in one way. -/

namespace Strict

theorem Scalar.length_spell {t : Scalar} {item} (valid : t.valid) (h : t.allows item) :
    item.spell.length < 256 ^ 4 := by
  cases t <;> cases item <;> simp [allows] at h <;> simp [Scalar.valid, isRange] at valid <;> simp only [Item.spell]
  case text.text => have := isText_length h; omega
  case lines.text => simp [isLines] at h; omega
  case time.text => simp [Time.isDeclared] at h; omega
  case enum.text => have := isText_length (valid.2 _ h); omega
  case int.int n => have := @length_integer n (by omega); omega
  case bool.bool b => revert b; decide
  case bytes.bytes => rw [(base64_spec _).2.2, base64Length]; omega

theorem isName_length {s} (h : isName s) : s.length < 256 ^ 4 := by
  simp [isName] at h; omega

theorem Scalar.length_name (t : Scalar) : t.name.length ≤ 5 := by cases t <;> simp [name]

theorem Field.length_typeName (f : Field) : f.typeName.length < 256 ^ 4 := by
  have := f.type.length_name
  unfold typeName
  cases f.keys with
  | some k => have := k.type.length_name; simp; omega
  | none => cases f.list <;> simp <;> omega

theorem Scalar.of_name {s t : Scalar} (h : s.name = t.name) : s.zero = t.zero ∧ s.unspell = t.unspell := by
  cases s <;> cases t <;> simp [name] at h <;> exact ⟨rfl, rfl⟩

/-- The words of a type's name. -/
theorem Field.split_typeName (f : Field) : f.typeName.splitOn c!" " =
    match f.keys with
    | some k => [b!"map", b!"from", k.type.name, b!"to", f.type.name]
    | none => if f.list.isSome then [b!"list", b!"of", f.type.name] else [f.type.name] := by
  have word (t : Scalar) : c!" " ∉ t.name := by cases t <;> simp [Scalar.name]
  rw [← splitOn_join (c := c!" ") (l := match f.keys with | some _ => _ | none => _)]
  all_goals cases hk : f.keys <;> cases hl : f.list <;> simp [typeName, hk, hl, join, word]

theorem Field.of_typeName {f g : Field} (vf : f.valid) (vg : g.valid) (h : f.typeName = g.typeName) :
    f.zero = g.zero ∧ f.keys.isSome = g.keys.isSome ∧ f.type.unspell = g.type.unspell := by
  have words := congrArg (·.splitOn c!" ") h
  simp only [split_typeName] at words
  have : f.list.isSome = g.list.isSome ∧ f.keys.isSome = g.keys.isSome ∧ f.type.name = g.type.name := by
    have vf := @valid_keys f (valid := vf)
    have vg := @valid_keys g (valid := vg)
    clear h
    cases hf : f.keys <;> cases hg : g.keys <;> cases lf : f.list <;> cases lg : g.list <;> simp_all
  simp [zero, this.1, this.2.1, Scalar.of_name this.2.2]

def unspellEntries (unspell : Bytes → Option Item) : List Bytes → Option (List Item)
  | key :: value :: rest => do .entry key (← unspell value) :: (← unspellEntries unspell rest)
  | _ => some []

def unspellAll (zero : List Item) (isMap : Bool) (unspell : Bytes → Option Item) (signed : List Bytes) :=
  if signed = [] then some zero else if isMap then unspellEntries unspell signed else signed.mapM unspell

theorem unspellEntries_spec {t : Scalar} {items : List Item}
    (h : ∀ i ∈ items, .entry i.key i.value = i ∧ t.allows i.value) :
    unspellEntries t.unspell (items.flatMap fun i => [i.key, i.value.spell]) = some items := by
  induction items with
  | nil => rfl
  | cons i items ih =>
    rw [List.forall_mem_cons] at h
    simp [unspellEntries, Scalar.unspell_spell h.1.2, ih h.2, h.1.1]

/-- The signed items are short enough for their prefixes, and they give the value back. -/
theorem Field.signedItems_spec {f : Field} {items} (valid : f.valid) (h : f.omits items = false → f.allows items) :
    (f.signedItems items).length < 256 ^ 4 ∧ (∀ s ∈ f.signedItems items, s.length < 256 ^ 4) ∧
    unspellAll f.zero f.keys.isSome f.type.unspell (f.signedItems items) = some items := by
  cases omitted : f.omits items
  case true => simp_all [signedItems, omits, unspellAll]
  replace h := h omitted
  have type : f.type.valid := by simp_all [Field.valid]
  have count : items.length ≤ 2 ^ 28 := by
    cases hl : f.list <;> simp [allows, Field.valid, hl, isRange] at h valid <;> omega
  have empty : items = [] → f.zero = [] := by
    cases hl : f.list <;> simp [allows, zero, hl] at h ⊢; grind
  cases hk : f.keys <;> simp only [signedItems, unspellAll, omitted, hk, Option.isSome, Bool.false_eq_true, ↓reduceIte]
  case none =>
    have each := allows_item h hk
    refine ⟨by simp; omega, List.forall_mem_map.2 fun item hi => Scalar.length_spell type (each item hi), ?_⟩
    rw [mapM_map_eq_some (f := Item.spell) (g := id) fun item hi => Scalar.unspell_spell (each item hi)]
    cases items <;> simp [empty]
  case some k =>
    have each := (allows_entries h hk).1
    have keys := (valid_keys valid hk).1
    simp only [Keys.valid, Bool.and_eq_true] at keys
    refine ⟨by simp [List.map_const']; omega, List.forall_mem_flatMap.2 fun i hi => ?_, ?_⟩
    · simpa [Item.spell] using
        And.intro (Scalar.length_spell keys.1 (each i hi).2.1) (Scalar.length_spell type (each i hi).2.2)
    · rw [unspellEntries_spec fun i hi => ⟨(each i hi).1, (each i hi).2.2⟩]
      cases items <;> simp [empty]

theorem Field.signedBytes_inj {f g : Field} {a b r s} (vf : f.valid) (vg : g.valid)
    (ha : f.omits a = false → f.allows a) (hb : g.omits b = false → g.allows b)
    (h : f.signedBytes a ++ r = g.signedBytes b ++ s) : f.key = g.key ∧ f.typeName = g.typeName ∧ a = b ∧ r = s := by
  obtain ⟨countA, shortA, backA⟩ := signedItems_spec vf ha
  obtain ⟨countB, shortB, backB⟩ := signedItems_spec vg hb
  simp only [signedBytes, List.append_assoc] at h
  have short {f : Field} (valid : f.valid) := @isName_length f.key (by simp_all only [Field.valid, Bool.and_eq_true])
  obtain ⟨key, h⟩ := prefixed_inj (short vf) (short vg) h
  obtain ⟨type, h⟩ := prefixed_inj f.length_typeName g.length_typeName h
  obtain ⟨count, h⟩ := bigEndian_inj countA countB h
  obtain ⟨items, rest⟩ := prefixed_list_inj count shortA shortB h
  obtain ⟨zero, isMap, unspell⟩ := of_typeName vf vg type
  rw [items, zero, isMap, unspell, backB] at backA
  exact ⟨key, type, by simpa using backA.symm, rest⟩

theorem rows_inj {a b : List (Field × List Item)}
    (ha : ∀ r ∈ a, r.1.valid ∧ (r.1.omits r.2 = false → r.1.allows r.2))
    (hb : ∀ r ∈ b, r.1.valid ∧ (r.1.omits r.2 = false → r.1.allows r.2))
    (h : (a.flatMap fun r => r.1.signedBytes r.2) = b.flatMap fun r => r.1.signedBytes r.2) :
    (a.map fun r => (r.1.key, r.1.typeName, r.2)) = b.map fun r => (r.1.key, r.1.typeName, r.2) := by
  induction a generalizing b <;> cases b
  case nil.nil => simp
  case nil.cons | cons.nil => simp [Field.signedBytes, prefixed, bigEndian] at h
  case cons.cons ih _ _ =>
    rw [List.forall_mem_cons] at ha hb
    obtain ⟨key, type, items, rest⟩ := Field.signedBytes_inj ha.1.1 hb.1.1 ha.1.2 hb.1.2 h
    simp [key, type, items, ih ha.2 hb.2 rest]

theorem Message.signedFields_spec {m : Message} {v} (valid : m.valid) (h : m.allows v) :
    ∀ r ∈ m.signedFields v, r.1.valid ∧ (r.1.omits r.2 = false → r.1.allows r.2) := by
  obtain ⟨rows, zip, fields, -, allowed⟩ := rows h
  intro r hr
  have hr : r ∈ rows := zip ▸ (List.mem_filter.1 hr).1
  exact ⟨valid_field valid _ (fields ▸ List.mem_map_of_mem hr), allowed r hr⟩

theorem Message.signedBytes_inj {m₁ m₂ : Message} {v₁ v₂ bytes} (valid₁ : m₁.valid) (valid₂ : m₂.valid)
    (h₁ : m₁.signedBytes v₁ = some bytes) (h₂ : m₂.signedBytes v₂ = some bytes) :
    m₁.meaning v₁ = m₂.meaning v₂ := by
  simp only [signedBytes, Option.ite_none_right_eq_some, Option.some.injEq, List.append_assoc] at h₁ h₂
  have short {m : Message} (valid : m.valid) := @isName_length m.name (by simp_all only [Message.valid, Bool.and_eq_true])
  obtain ⟨name, h⟩ := prefixed_inj (short valid₁) (short valid₂) (List.append_cancel_left (h₁.2.trans h₂.2.symm))
  exact Prod.ext name (rows_inj (signedFields_spec valid₁ h₁.1) (signedFields_spec valid₂ h₂.1) h)

/-- A value can be read back from its meaning. -/
theorem Message.of_meaning {m : Message} {v bytes} (valid : m.valid) (h : m.signedBytes v = some bytes) :
    (m.fields.map fun f => ((m.meaning v).2.lookup f.key).elim f.zero (·.2)) = v := by
  obtain ⟨rows, zip, fields, values, -⟩ := rows (Option.ite_none_right_eq_some.1 h).1
  simp only [meaning, signedFields]
  rw [zip, fields, List.map_map]
  refine (List.map_congr_left fun r hr => ?_).trans values.symm
  simp only [Function.comp]
  rw [lookup_filter (fun r => (r.1.typeName, r.2)) _ (distinct_keys valid fields) hr]
  split <;> simp_all [Field.omits]

theorem Message.signedBytes_added {name before after f a b} (added : f.presence = .added)
    (length : before.length = a.length) :
    signedBytes ⟨name, before ++ f :: after⟩ (a ++ f.zero :: b) = signedBytes ⟨name, before ++ after⟩ (a ++ b) := by
  have omitted : f.omits f.zero := by simp [Field.omits, added]
  have allowed : allows ⟨name, before ++ f :: after⟩ (a ++ f.zero :: b) = allows ⟨name, before ++ after⟩ (a ++ b) := by
    simp [allows, List.zip_append length, omitted, length]
  rw [signedBytes, signedBytes, allowed]
  simp [signedFields, List.zip_append length, added, omitted]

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
