import Lemmas.Bytes
import Spec.Json

/-! The reader reads back what the writer wrote. -/

namespace Json

/-! ## Strings -/

theorem escapeByte_cases : ∀ c : UInt8,
    (escapeByte c = [c] ∧ c ≠ c!"\"" ∧ c ≠ c!"\\" ∧ ¬c < 0x20) ∨ c = c!"\"" ∨ c = c!"\\" ∨
    (escapeByte c = b!"\\u00" ++ hex [c] ∧ codeUnit? (b!"00" ++ hex [c]) = some c.toNat ∧
      c.toNat < 0x20 ∧ codePoint c.toNat = [c]) := by decide +kernel

theorem readEscape_unit {w x y z n} (h : codeUnit? [w, x, y, z] = some n) (hn : n < 0xD800) (s) :
    readEscape (c!"u" :: w :: x :: y :: z :: s) = some (codePoint n, s) := by
  simp [readEscape, h, show ¬n / 1024 = 54 by omega]

theorem unescape_escapeByte (c f fuel s) :
    unescape (f :: fuel) (escapeByte c ++ s) = (unescape fuel s).bind fun r => some (c :: r.1, r.2) := by
  rcases escapeByte_cases c with ⟨h, _, _, _⟩ | rfl | rfl | ⟨h, unit, _, point⟩
  · simp only [List.cons_append, unescape, ↓reduceIte, *]; rfl
  · simp [escapeByte, unescape, readEscape, shortEscapes]
  · simp [escapeByte, unescape, readEscape, shortEscapes, List.lookup]
  · have := readEscape_unit unit (by omega) s
    simp_all [unescape, hex]

theorem escapeInLines_cases : ∀ c : UInt8,
    escapeInLines c = escapeByte c ∨ c = c!"\t" ∨ c = c!"\n" ∨ c = c!"\r" := by decide +kernel

theorem unescape_escapeInLines (c f fuel s) :
    unescape (f :: fuel) (escapeInLines c ++ s) = (unescape fuel s).bind fun r => some (c :: r.1, r.2) := by
  rcases escapeInLines_cases c with h | rfl | rfl | rfl
  · rw [h, unescape_escapeByte]
  all_goals simp [escapeInLines, unescape, readEscape, shortEscapes, List.lookup]

theorem length_escapes : ∀ c : UInt8, (0 < (escapeByte c).length ∧ (escapeByte c).length ≤ 6) ∧
    0 < (escapeInLines c).length ∧ (escapeInLines c).length ≤ 6 := by decide +kernel

theorem unescape_escape {byte : UInt8 → Bytes} (nonempty : ∀ c, 0 < (byte c).length)
    (step : ∀ c f fuel s, unescape (f :: fuel) (byte c ++ s) = (unescape fuel s).bind fun r => some (c :: r.1, r.2))
    (s rest fuel : Bytes) (h : (escape byte s).length < fuel.length) :
    unescape fuel (escape byte s ++ c!"\"" :: rest) = some (s, rest) := by
  fun_induction escape byte s generalizing fuel <;> obtain _ | ⟨f, fuel⟩ := fuel <;> try contradiction
  case case1 => simp [unescape]
  case case2 ih =>
    simp [unescape, readEscape_unit (show codeUnit? b!"2028" = some 0x2028 by decide), ih fuel (by grind),
      show codePoint 0x2028 = [0xE2, 0x80, 0xA8] by decide]
  case case3 ih =>
    simp [unescape, readEscape_unit (show codeUnit? b!"2029" = some 0x2029 by decide), ih fuel (by grind),
      show codePoint 0x2029 = [0xE2, 0x80, 0xA9] by decide]
  case case4 c _ _ _ ih =>
    have := nonempty c
    simp [step, ih fuel (by simp at h; omega)]

theorem readString_quote (s rest : Bytes) : readString (quote s ++ rest) = some (s, rest) := by
  simp [readString, quote, expect, skipSpace, unescape_escape (length_escapes · |>.1.1) unescape_escapeByte]

theorem readString_quoteLines (s rest : Bytes) : readString (quoteLines s ++ rest) = some (s, rest) := by
  simp [readString, quoteLines, expect, skipSpace, unescape_escape (length_escapes · |>.2.1) unescape_escapeInLines]

/-- `k` is 6 for any bytes, 2 for text, and 1 for base64. -/
theorem length_escape {byte : UInt8 → Bytes} {s : Bytes} (k : Nat)
    (h : ∀ c ∈ s, (byte c).length ≤ k ∧ (c = 0xE2 → 2 ≤ k)) : (escape byte s).length ≤ k * s.length := by
  fun_induction escape byte s
  case case1 => simp
  all_goals
    rename_i ih
    have := ih fun c hc => h c (by simp [hc])
    have := h _ List.mem_cons_self
    simp [Nat.mul_add] at this ⊢; omega

theorem length_quote {s : Bytes} (k : Nat) (h : ∀ c ∈ s, (escapeByte c).length ≤ k ∧ (c = 0xE2 → 2 ≤ k)) :
    (quote s).length ≤ k * s.length + 2 := by
  simpa [quote] using length_escape k h

theorem length_quote_any (s : Bytes) : (quote s).length ≤ 6 * s.length + 2 :=
  length_quote 6 fun c _ => ⟨(length_escapes c).1.2, by simp⟩

theorem length_quoteLines (s : Bytes) : (quoteLines s).length ≤ 6 * s.length + 2 := by
  simpa [quoteLines] using length_escape (s := s) 6 fun c _ => ⟨(length_escapes c).2.2, by simp⟩

theorem length_quote_text {least most s} (h : isText least most s) : (quote s).length ≤ 2 * s.length + 2 :=
  length_quote 2 fun c hc => by have := isText_byte h c hc; grind [escapeByte]

theorem length_quote_base64 (s : Bytes) : (quote (base64 s)).length ≤ base64Length s.length + 2 := by
  have plain : ∀ c ∈ base64Alphabet, (escapeByte c).length ≤ 1 ∧ (c = 0xE2 → 2 ≤ 1) := by decide +kernel
  simpa [(base64_spec s).2.2] using length_quote 1 fun c hc => plain c ((base64_spec s).2.1 c hc)

/-! ## Values -/

/-- `read` takes `text` for `x`, unless what follows would lengthen a word. -/
def Reads {α} (read : Reader α) (text : Bytes) (x : α) : Prop :=
  ∀ rest, (∀ c ∈ rest.head?, inWord c = false) → read (text ++ rest) = some (x, rest)

theorem reads_string (depth s) : Reads (readValue (depth + 1)) (quote s) (string s) := by
  intro rest _
  rw [readValue, readString_quote]
  simp [quote, expect, skipSpace]

theorem reads_lines (depth s) : Reads (readValue (depth + 1)) (quoteLines s) (string s) := by
  intro rest _
  rw [readValue, readString_quoteLines]
  simp [quoteLines, expect, skipSpace]

theorem reads_word (depth) {s} (h : isWord s) (hs : ∀ c ∈ s, inWord c) : Reads (readValue (depth + 1)) s (word s) := by
  intro rest hr
  obtain ⟨take, drop⟩ := span_append hs hr
  obtain _ | ⟨c, s⟩ := s
  · contradiction
  have other : ∀ c, inWord c → b!" \t\r\n".contains c = false ∧ c ≠ c!"[" ∧ c ≠ c!"{" ∧ c ≠ c!"\"" := by
    decide +kernel
  obtain ⟨space, array, object, string⟩ := other c (hs c (by simp))
  have skip : skipSpace (c :: s ++ rest) = c :: s ++ rest := by
    rw [skipSpace, List.cons_append, List.dropWhile_cons, space]; rfl
  simp only [readValue, readWord, readString, expect, skip, take, drop]
  simp [h, array, object, string]

theorem reads_bool (depth b) : Reads (readValue (depth + 1)) (writeBool b) (word (writeBool b)) := by
  cases b <;> exact reads_word depth (by decide) (by decide)

theorem reads_integer (depth n) : Reads (readValue (depth + 1)) (integer n) (word (integer n)) := by
  have digits := (decimal_spec n.natAbs).2.1
  have span := span_append (rest := []) digits (by simp)
  have sign : skipSign b!"-" (integer n) = decimal n.natAbs := by
    obtain ⟨c, s, h, hc⟩ := decimal_cons n.natAbs
    unfold integer
    split <;> simp [skipSign, h, hc]
  rw [List.append_nil] at span
  apply reads_word
  · simp [isWord, isNumber, sign, span.1, span.2, decimal?_decimal, isExponent]
  · have (c) (hc : c ∈ decimal n.natAbs) : inWord c := by simp [inWord, isAlphanumeric, digits c hc]
    unfold integer
    split
    · exact List.forall_mem_cons.2 ⟨by decide, this⟩
    · exact this

theorem readSome_join {α β} {read : Reader β} {close} (hc : close = c!"]" ∨ close = c!"}")
    {text : α → Bytes} {value : α → β} (x : α) (l : List α) (h : ∀ y ∈ x :: l, Reads read (text y) (value y))
    (rest fuel : Bytes) (hf : (join c!"," ((x :: l).map text)).length < fuel.length) :
    readSome read close fuel (join c!"," ((x :: l).map text) ++ close :: rest) = some ((x :: l).map value, rest) := by
  induction l generalizing x fuel <;> obtain _ | ⟨f, fuel⟩ := fuel <;> try contradiction
  case nil.cons =>
    have := h x (by simp) (close :: rest) (by rcases hc with rfl | rfl <;> simp <;> decide)
    rcases hc with rfl | rfl <;> simp [join, readSome, this, expect, skipSpace]
  case cons.cons y l ih =>
    have first r := h x (by simp) (c!"," :: r) (by simp; decide)
    have others := ih y (by grind) fuel (by simp [join] at hf ⊢; omega)
    rw [List.map_cons] at others
    rcases hc with rfl | rfl <;> simp [join, readSome, first, expect, skipSpace, others]

theorem readMany_join {α β} {read : Reader β} {close} (hc : close = c!"]" ∨ close = c!"}")
    (stops : ∀ rest, read (close :: rest) = none) {text : α → Bytes} {value : α → β} {l : List α}
    (h : ∀ x ∈ l, Reads read (text x) (value x)) (rest : Bytes) :
    readMany read close (join c!"," (l.map text) ++ close :: rest) = some (l.map value, rest) := by
  cases l with
  | nil => rcases hc with rfl | rfl <;> simp [readMany, join, readSome, stops, expect, skipSpace]
  | cons x l => rw [readMany, readSome_join hc x l h _ _ (by simp)]; rfl

theorem reads_array {α depth} {text : α → Bytes} {value : α → Json} {l : List α}
    (h : ∀ x ∈ l, Reads (readValue (depth + 1)) (text x) (value x)) :
    Reads (readValue (depth + 2)) (writeArray (l.map text)) (array (l.map value)) := by
  intro rest _
  have := readMany_join (.inl rfl) (fun _ => rfl) h rest
  rw [readValue]
  simp [writeArray, expect, skipSpace, this]

theorem reads_object {α depth} {key text : α → Bytes} {value : α → Json} {l : List α}
    (h : ∀ x ∈ l, Reads (readValue depth) (text x) (value x)) :
    Reads (readValue (depth + 1)) (writeObject (l.map fun x => (key x, text x)))
      (object (l.map fun x => (key x, value x))) := by
  intro rest _
  have members (x) (hx : x ∈ l) :
      Reads (readMember (readValue depth)) (quote (key x) ++ c!":" :: text x) (key x, value x) := by
    intro rest hr
    simp [readMember, readString_quote, expect, skipSpace, h x hx rest hr]
  have := readMany_join (.inr rfl) (fun _ => rfl) members rest
  rw [readValue]
  simp [writeObject, expect, skipSpace, Function.comp_def, this]

theorem parse_object {α} {key text : α → Bytes} {value : α → Json} {l : List α}
    (h : ∀ x ∈ l, Reads (readValue 9999) (text x) (value x)) :
    parse (writeObject (l.map fun x => (key x, text x))) = some (object (l.map fun x => (key x, value x))) := by
  have := reads_object (key := key) h [] (by simp)
  rw [List.append_nil] at this
  rw [parse, this]
  rfl

end Json
