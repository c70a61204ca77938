import Lemmas.Json
import Spec.Strict

/-! Decoding undoes encoding, and an encoding is within the decoder's size limit. -/

namespace Strict
open Json

/-! ## Items -/

theorem Scalar.unspell_spell {t : Scalar} {item} (h : t.allows item) : t.unspell item.spell = some item := by
  cases t <;> cases item <;> simp_all [allows, unspell, Item.spell, integer?_integer, base64_spec]
  case bool.bool b => revert b; decide

def Scalar.json (t : Scalar) (item : Item) : Json := if t.quoted then .string item.spell else .word item.spell

theorem Scalar.read_json {t : Scalar} {item} (h : t.allows item) : t.read (t.json item) = some item := by
  cases hq : t.quoted <;> simp [read, json, hq, string?, word?, unspell_spell h]

theorem Scalar.reads {t : Scalar} {item} (h : t.allows item) (depth) :
    Reads (readValue (depth + 1)) (t.write item) (t.json item) := by
  cases t <;> cases item <;>
    simp_all [allows, write, json, quoted, Item.spell, reads_string, reads_lines, reads_bool, reads_integer]

theorem Scalar.length_write {t : Scalar} {item} (valid : t.valid) (h : t.allows item) :
    (t.write item).length + 1 ≤ t.maxSize := by
  cases t <;> cases item <;> simp [allows] at h <;> simp [write, quoted, Item.spell, maxSize]
  case text.text s => have := isText_length h; have := length_quote_any s; omega
  case lines.text s => have := length_quoteLines s; simp [isLines] at h; omega
  case time.text s => have := length_quote_any s; simp [Time.isDeclared] at h; omega
  case enum.text names s =>
    have := List.le_max?_getD_of_mem (k := 0) (List.mem_map_of_mem (f := (·.length)) h)
    have := length_quote_any s
    omega
  case int.int n => simp [Scalar.valid] at valid; have := @length_integer n (by omega); omega
  case bool.bool b => revert b; decide
  case bytes.bytes s => have := length_quote_base64 s; simp only [base64Length] at *; omega

/-! ## Fields -/

theorem Field.allows_item {f : Field} {items} (h : f.allows items) (hk : f.keys = none) :
    ∀ item ∈ items, f.type.allows item := by
  simp_all [allows]

theorem Field.allows_entries {f : Field} {items k} (h : f.allows items) (hk : f.keys = some k) :
    (∀ i ∈ items, .entry i.key i.value = i ∧ k.type.allows (.text i.key) ∧ f.type.allows i.value) ∧
    items.Pairwise (·.key ≤ ·.key) ∧ (items.map (·.key)).Nodup := by
  simp only [allows, hk, Keys.allows, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true] at h
  obtain ⟨-, ⟨each, ordered⟩, distinct⟩ := h
  refine ⟨fun i hi => ⟨(each i hi).1.1.symm, (each i hi).1.2, (each i hi).2⟩, ordered, ?_⟩
  simp only [List.Nodup, List.pairwise_map] at distinct ⊢
  exact distinct.imp (mt (congrArg k.fold))

theorem Field.single {f : Field} {items} (h : f.allows items) (hk : f.keys = none) (hl : f.list = none) :
    ∃ item, items = [item] ∧ f.type.allows item := by
  obtain ⟨item, rfl⟩ := List.length_eq_one_iff.1 (show items.length = 1 by simp [allows, hl] at h; omega)
  exact ⟨item, rfl, allows_item h hk item (by simp)⟩

def Field.json (f : Field) (items : List Item) : Json :=
  if f.keys.isSome then .object (items.map fun i => (i.key, f.type.json i.value))
  else if f.list.isSome then .array (items.map f.type.json)
  else f.type.json (items.headD f.type.zero)

theorem Field.read_json {f : Field} {items} (h : f.allows items) : f.read (some (f.json items)) = some items := by
  suffices f.readItems (f.json items) = some items by simp [read, this, h]
  cases hk : f.keys with
  | some k =>
    obtain ⟨each, ordered, distinct⟩ := allows_entries h hk
    have entries := mapM_map_eq_some (l := items) (f := fun i => (i.key, f.type.json i.value)) (g := id)
      (read := fun m => (f.type.read m.2).map (Item.entry m.1))
      fun i hi => by simp [Scalar.read_json (each i hi).2.2, (each i hi).1]
    simp [readItems, json, hk, members?, Function.comp_def, distinct, -List.mapM_map, entries]
    exact List.mergeSort_of_pairwise (by simpa using ordered)
  | none =>
    cases hl : f.list with
    | none =>
      obtain ⟨item, rfl, allowed⟩ := single h hk hl
      simp [readItems, json, hk, hl, Scalar.read_json allowed]
    | some _ =>
      have := mapM_map_eq_some (f := f.type.json) (g := id) fun item hi => Scalar.read_json (allows_item h hk item hi)
      simp [readItems, json, hk, hl, items?, -List.mapM_map, this]

theorem Field.reads {f : Field} {items} (h : f.allows items) (depth) :
    Reads (readValue (depth + 2)) (f.write items) (f.json items) := by
  cases hk : f.keys with
  | some k =>
    simpa [write, json, hk] using
      reads_object (key := Item.key) fun i hi => Scalar.reads ((allows_entries h hk).1 i hi).2.2 depth
  | none =>
    cases hl : f.list with
    | none =>
      obtain ⟨item, rfl, allowed⟩ := single h hk hl
      simpa [write, json, hk, hl] using Scalar.reads allowed (depth + 1)
    | some _ =>
      simpa [write, json, hk, hl] using reads_array fun item hi => Scalar.reads (allows_item h hk item hi) depth

theorem length_writeObject (members : List (Bytes × Bytes)) :
    (writeObject members).length ≤ 2 + (members.map fun m => (quote m.1).length + m.2.length + 2).sum := by
  have := length_join_le c!"," (members.map fun m => quote m.1 ++ c!":" :: m.2)
  simp [writeObject, Function.comp_def, Nat.add_assoc] at *; omega

theorem Keys.length_quote {k : Keys} {key} (valid : k.valid) (h : k.type.allows (.text key)) :
    (quote key).length + 1 ≤ k.type.maxSize := by
  simp only [Keys.valid, Bool.and_eq_true] at valid
  have := Scalar.length_write valid.1 h
  cases ht : k.type <;> simp_all [Scalar.write, Scalar.quoted, Item.spell]

theorem Field.valid_keys {f : Field} {k} (valid : f.valid) (hk : f.keys = some k) :
    k.valid ∧ ∃ range, f.list = some range := by
  simp_all [Field.valid, Option.isSome_iff_exists]

theorem Field.length_write {f : Field} {items} (valid : f.valid) (h : f.allows items) :
    (f.write items).length ≤ f.maxSize := by
  have type : f.type.valid := by simp_all [Field.valid]
  cases hk : f.keys with
  | some k =>
    obtain ⟨keys, range, hl⟩ := valid_keys valid hk
    have each (i) (hi : i ∈ items) :
        (quote i.key).length + (f.type.write i.value).length + 2 ≤ k.type.maxSize + f.type.maxSize := by
      obtain ⟨-, key, value⟩ := (allows_entries h hk).1 i hi
      have := Keys.length_quote keys key
      have := Scalar.length_write type value
      omega
    have object := length_writeObject (items.map fun i => (i.key, f.type.write i.value))
    have sum := sum_map_le each
    have := Nat.mul_le_mul_right (k.type.maxSize + f.type.maxSize)
      (show items.length ≤ range.2 by simp [allows, hl] at h; omega)
    simp [write, maxSize, hk, hl, Function.comp_def, List.map_const'] at object sum ⊢; omega
  | none =>
    have each (item) (hi : item ∈ items) := Scalar.length_write type (allows_item h hk item hi)
    cases hl : f.list with
    | none =>
      obtain ⟨item, rfl, _⟩ := single h hk hl
      simp [write, maxSize, hk, hl] at each ⊢; omega
    | some range =>
      have := length_join_le c!"," (items.map f.type.write)
      have := sum_map_le each
      have := Nat.mul_le_mul_right f.type.maxSize (show items.length ≤ range.2 by simp_all [allows])
      simp_all [write, maxSize, writeArray, Function.comp_def, List.map_const']; omega

/-! ## Messages -/

theorem Message.valid_field {m : Message} (valid : m.valid) : ∀ f ∈ m.fields, f.valid := by
  simp_all [Message.valid]

/-- An allowed value, as a list of fields with their items. -/
theorem Message.rows {m : Message} {v} (h : m.allows v) : ∃ rows : List (Field × List Item),
    m.fields.zip v = rows ∧ m.fields = rows.map (·.1) ∧ v = rows.map (·.2) ∧
    ∀ r ∈ rows, r.1.omits r.2 = false → r.1.allows r.2 := by
  simp only [allows, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true] at h
  exact ⟨_, rfl, (List.map_fst_zip (by omega)).symm, (List.map_snd_zip (by omega)).symm,
    fun r hr kept => by simpa [kept] using h.2 r hr⟩

theorem present {rows : List (Field × List Item)} (allowed : ∀ r ∈ rows, r.1.omits r.2 = false → r.1.allows r.2)
    {r} (hr : r ∈ rows.filter fun r => !r.1.omits r.2) : r.1.allows r.2 :=
  allowed r (List.mem_filter.1 hr).1 (by simpa using (List.mem_filter.1 hr).2)

theorem sum_filter_le {α} (l : List α) (p : α → Bool) (f : α → Nat) : ((l.filter p).map f).sum ≤ (l.map f).sum := by
  induction l <;> grind

theorem Message.length_encode {m : Message} {v data} (valid : m.valid) (h : m.encode v = some data) :
    data.length ≤ m.maxSize := by
  simp only [encode, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨allowed, rfl⟩ := h
  obtain ⟨rows, zip, fields, -, allowed⟩ := rows allowed
  apply Nat.le_trans (length_writeObject _)
  rw [maxSize, zip, fields, List.map_map, List.map_map]
  refine Nat.add_le_add (by decide) (Nat.le_trans (sum_map_le fun r hr => ?_) (sum_filter_le ..))
  have := Field.length_write (valid_field valid r.1 (fields ▸ List.mem_map_of_mem (List.mem_filter.1 hr).1))
    (present allowed hr)
  have := length_quote_any r.1.key
  simp only [Function.comp]; omega

theorem lookup_filter {α β} {key : α → Bytes} (value : α → β) (p : α → Bool) {l : List α}
    (distinct : (l.map key).Nodup) {x} (hx : x ∈ l) :
    ((l.filter p).map fun x => (key x, value x)).lookup (key x) = if p x then some (value x) else none := by
  induction l with
  | nil => contradiction
  | cons y l ih =>
    have absent : key x ∉ l.map key → ((l.filter p).map fun x => (key x, value x)).lookup (key x) = none := by
      simp only [List.lookup_eq_none_iff]; grind
    grind

theorem Message.distinct_keys {m : Message} {rows : List (Field × List Item)} (valid : m.valid)
    (fields : m.fields = rows.map (·.1)) : (rows.map (·.1.key)).Nodup := by
  have : (m.fields.map (toLower ·.key)).Nodup := by
    simp only [Message.valid, Bool.and_eq_true, decide_eq_true_eq] at valid
    exact valid.1.2
  simp only [fields, List.Nodup, List.pairwise_map] at this ⊢
  exact this.imp (mt (congrArg toLower))

theorem Message.decode_encode {m : Message} {v data} (valid : m.valid) (h : m.encode v = some data) :
    m.decode data = some v := by
  rw [decode, guard_pos (length_encode valid h)]
  simp only [encode, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨allowed, rfl⟩ := h
  obtain ⟨rows, zip, fields, values, allowed⟩ := rows allowed
  have distinct := distinct_keys valid fields
  rw [zip, parse_object (value := fun r => r.1.json r.2) fun r hr => Field.reads (present allowed hr) _]
  simp only [Option.bind_eq_bind, Option.bind_some, members?, List.map_map]
  rw [if_pos (by exact distinct.sublist (List.filter_sublist.map _)), Option.bind_some, fields, values,
    guard_pos ?known, Option.bind_some]
  case known =>
    simp only [List.all_map, List.any_map, List.all_eq_true]
    exact fun r hr => List.any_eq_true.2 ⟨r, (List.mem_filter.1 hr).1, by simp⟩
  refine mapM_map_eq_some fun r hr => ?_
  rw [lookup_filter (fun r => r.1.json r.2) _ distinct hr]
  cases omitted : r.1.omits r.2
  · exact Field.read_json (allowed r hr omitted)
  · simp_all [Field.read, Field.omits]

end Strict
