import Spec.Bytes

@[simp] theorem guard_eq_some {p : Prop} [Decidable p] {u : Unit} : (guard p : Option Unit) = some u ↔ p := by
  by_cases h : p <;> simp [guard, h]

theorem guard_pos {p : Prop} [Decidable p] (h : p) : (guard p : Option Unit) = some () := by simpa

/-! ## Lists -/

theorem mapM_map_eq_some {α β γ} {l : List α} {f : α → β} {g : α → γ} {read : β → Option γ}
    (h : ∀ x ∈ l, read (f x) = some (g x)) : (l.map f).mapM read = some (l.map g) := by
  induction l <;> simp_all [-List.mapM_map]

theorem sum_map_le {α} {l : List α} {f g : α → Nat} (h : ∀ x ∈ l, f x ≤ g x) :
    (l.map f).sum ≤ (l.map g).sum := by
  induction l <;> grind

theorem le_sum_map {α} {l : List α} (f : α → Nat) {x} (h : x ∈ l) : f x ≤ (l.map f).sum := by
  induction l <;> grind

theorem span_append {α} {p : α → Bool} {s rest : List α} (hs : ∀ c ∈ s, p c) (hr : ∀ c ∈ rest.head?, p c = false) :
    (s ++ rest).takeWhile p = s ∧ (s ++ rest).dropWhile p = rest := by
  rw [List.takeWhile_append_of_pos hs, List.dropWhile_append_of_pos hs]
  cases rest <;> simp_all

theorem join_eq_intercalate (c : UInt8) (l : List Bytes) : join c l = [c].intercalate l := by
  fun_induction join c l with
  | case1 | case2 => simp
  | case3 a l h ih => cases l <;> simp_all

theorem join_splitOn (c : UInt8) (s : Bytes) : join c (s.splitOn c) = s := by
  rw [join_eq_intercalate, List.intercalate_splitOn]

theorem splitOn_join {c : UInt8} {l : List Bytes} (h : ∀ s ∈ l, c ∉ s) (hl : l ≠ []) : (join c l).splitOn c = l := by
  rw [join_eq_intercalate, List.splitOn_intercalate c h hl]

theorem length_join_le (c : UInt8) (l : List Bytes) : (join c l).length ≤ (l.map (·.length + 1)).sum := by
  fun_induction join c l <;> grind

/-! ## Text -/

theorem eq_of_chars? {s cs} (h : chars? s = some cs) : s = cs.flatMap String.utf8EncodeChar := by
  obtain ⟨a, ha, rfl⟩ := Option.map_eq_some_iff.1 h
  have := ByteArray.utf8Encode_get_utf8Decode? (b := s.toByteArray) (h := by simp [ha])
  simpa [ha, List.utf8Encode] using (congrArg (·.data.toList) this).symm

theorem isText_length {least most s} (h : isText least most s) : least ≤ s.length ∧ s.length ≤ most := by
  grind [isText]

theorem isText_byte {least most s} (h : isText least most s) : ∀ c ∈ s, 0x20 ≤ c := by
  simp only [isText, Bool.and_eq_true, Option.any_eq_true, List.all_eq_true] at h
  obtain ⟨_, cs, hcs, h⟩ := h
  intro c hc
  obtain ⟨char, hchar, hc⟩ := List.mem_flatMap.1 (eq_of_chars? hcs ▸ hc)
  have : 0x20 ≤ char.val.toNat := by have := h _ hchar; simp [isControl] at this; exact this.1
  unfold String.utf8EncodeChar at hc
  generalize char.val.toNat = n at *
  have le (n : Nat) (h : 0x20 ≤ n % 256) : 0x20 ≤ UInt8.ofNat n := by simpa [UInt8.le_iff_toNat_le]
  simp only at hc
  repeat' split at hc
  all_goals
    simp only [List.mem_cons, List.not_mem_nil, or_false] at hc
    rcases hc with rfl | rfl | rfl | rfl <;> exact le _ (by omega)

/-! ## Numbers -/

def digit (n : Nat) : UInt8 := n.digitChar.toNat.toUInt8

theorem decimal_eq (n : Nat) : decimal n = if n < 10 then [digit n] else decimal (n / 10) ++ [digit (n % 10)] := by
  rw [decimal, Nat.toDigits_eq_if (by decide)]
  split <;> simp [decimal, digit]

theorem digit_spec : ∀ n < 10, isDigit (digit n) ∧ (digit n).toNat - 48 = n ∧ (digit n = 48 → n = 0) := by decide

theorem isDigit_spec : ∀ c, isDigit c →
    digit (c.toNat - 48) = c ∧ c.toNat - 48 < 10 ∧ (c ≠ 48 → 0 < c.toNat - 48) := by decide +kernel

theorem decimal_spec (n : Nat) : decimal n ≠ [] ∧ (∀ c ∈ decimal n, isDigit c) ∧
    digitsValue (decimal n) = n ∧ ((decimal n).head? = some 48 → n = 0) := by
  induction n using Nat.strongRecOn with | _ n ih
  rw [decimal_eq]
  split
  · simpa [digitsValue] using digit_spec n ‹_›
  · obtain ⟨h₁, h₂, h₃, h₄⟩ := ih (n / 10) (by omega)
    have := digit_spec (n % 10) (by omega)
    refine ⟨by simp, by grind, by simp_all [digitsValue]; omega, ?_⟩
    obtain ⟨c, s, h⟩ := List.exists_cons_of_ne_nil h₁
    rw [h] at h₄ ⊢
    exact fun zero => by have := h₄ zero; omega

theorem decimal?_decimal (n : Nat) : decimal? (decimal n) = some n := by
  obtain ⟨h₁, h₂, h₃, h₄⟩ := decimal_spec n
  rw [decimal?, if_neg fun h => h.2 (h₄ h.1 ▸ rfl), digits?, if_pos ⟨h₁, by simpa⟩, h₃]

theorem decimal_foldl (s : Bytes) (hs : ∀ c ∈ s, isDigit c) (n : Nat) (hn : 0 < n) :
    decimal (s.foldl (fun n c => 10 * n + (c.toNat - 48)) n) = decimal n ++ s := by
  induction s generalizing n with
  | nil => simp
  | cons c s ih =>
    obtain ⟨h₁, h₂, _⟩ := isDigit_spec c (hs c (by simp))
    rw [List.foldl_cons, ih (by grind) _ (by omega), decimal_eq, if_neg (by omega),
      show (10 * n + (c.toNat - 48)) / 10 = n by omega, show (10 * n + (c.toNat - 48)) % 10 = c.toNat - 48 by omega]
    simp [h₁]

theorem eq_of_decimal? {s n} (h : decimal? s = some n) : s = decimal n := by
  simp only [decimal?, digits?, Option.ite_none_left_eq_some, Option.ite_none_right_eq_some,
    Option.some.injEq, List.all_eq_true] at h
  obtain ⟨zero, ⟨nonempty, digits⟩, rfl⟩ := h
  obtain _ | ⟨c, s⟩ := s
  · contradiction
  by_cases hc : c = 48
  · obtain rfl : s = [] := by simpa [hc] using zero
    subst hc; rfl
  · obtain ⟨h₁, h₂, h₃⟩ := isDigit_spec c (digits c (by simp))
    rw [digitsValue, List.foldl_cons, decimal_foldl s (by grind) _ (by grind), decimal_eq]
    simp [h₁, h₂]

theorem decimal_cons (n : Nat) : ∃ c s, decimal n = c :: s ∧ c ≠ c!"-" := by
  obtain ⟨h₁, h₂, _⟩ := decimal_spec n
  obtain ⟨c, s, h⟩ := List.exists_cons_of_ne_nil h₁
  exact ⟨c, s, h, fun hc => absurd (hc ▸ h₂ c (by simp [h])) (by decide)⟩

theorem integer?_integer (n : Int) : integer? (integer n) = some n := by
  unfold integer
  split
  · simp [integer?, decimal?_decimal]; omega
  · obtain ⟨c, s, h, hc⟩ := decimal_cons n.natAbs
    rw [integer?, decimal?_decimal]
    · simp; omega
    · simp [h, hc]

theorem length_integer {n : Int} (h : n.natAbs ≤ 2 ^ 63) : (integer n).length ≤ 20 := by
  have := (Nat.length_toDigits_le_iff (b := 10) (n := n.natAbs) (k := 19) (by decide) (by decide)).2 (by omega)
  unfold integer
  split <;> simp [decimal] <;> omega

/-! ## Hex -/

theorem hexDigit?_spec : ∀ c, ∀ n ∈ hexDigit? c, n < 16 ∧ hexDigit n = c := by decide +kernel

theorem eq_of_hex? {s b} (h : hex? s = some b) : s = hex b := by
  fun_induction hex? s generalizing b with
  | case1 => cases h; rfl
  | case2 => contradiction
  | case3 high low s ih =>
    simp only [Option.bind_eq_bind, Option.bind_eq_some_iff, Option.some.injEq] at h
    obtain ⟨x, hx, y, hy, b, hb, rfl⟩ := h
    obtain ⟨_, rfl⟩ := hexDigit?_spec _ _ hx
    obtain ⟨_, rfl⟩ := hexDigit?_spec _ _ hy
    have : (16 * x + y).toUInt8.toNat = 16 * x + y := UInt8.toNat_ofNat_of_lt' (show _ < 256 by omega)
    rw [hex, List.flatMap_cons, this, ih hb, show (16 * x + y) / 16 = x by omega, show (16 * x + y) % 16 = y by omega]
    rfl

/-! ## Base64 -/

theorem sextets_spec (l : List Nat) (h : ∀ n ∈ l, n < 256) :
    octets? (sextets l) = some l ∧ (∀ n ∈ sextets l, n < 64) ∧ (sextets l).length = base64Length l.length := by
  fun_induction sextets l <;> simp_all [octets?, base64Length] <;> omega

theorem base64Alphabet_spec : ∀ n < 64, base64Alphabet.idxOf? (base64Alphabet.getD n 0) = some n ∧
    base64Alphabet.getD n 0 ∈ base64Alphabet := by decide +kernel

theorem base64_spec (s : Bytes) : base64? (base64 s) = some s ∧ (∀ c ∈ base64 s, c ∈ base64Alphabet) ∧
    (base64 s).length = base64Length s.length := by
  obtain ⟨h₁, h₂, h₃⟩ := sextets_spec (s.map (·.toNat)) (by simpa using fun c _ => c.toNat_lt)
  refine ⟨?_, ?_, by simpa [base64] using h₃⟩
  · rw [base64?, base64, mapM_map_eq_some (g := id) fun n hn => (base64Alphabet_spec n (h₂ n hn)).1]
    simp [h₁, Function.comp_def]
  · exact List.forall_mem_map.2 fun n hn => (base64Alphabet_spec n (h₂ n hn)).2

/-! ## Length prefixes

Each of these lemmas says that bytes which start with an encoding can be read back in one way. -/

theorem length_bigEndian (w n : Nat) : (bigEndian w n).length = w := by
  induction w generalizing n <;> simp_all [bigEndian]

theorem bigEndianValue_bigEndian {w n : Nat} (h : n < 256 ^ w) : bigEndianValue (bigEndian w n) = n := by
  induction w generalizing n with
  | zero => simp_all [bigEndian, bigEndianValue]
  | succ w ih =>
    have := @ih (n / 256) (by omega)
    simp_all [bigEndian, bigEndianValue]; omega

theorem bigEndian_inj {w a b : Nat} {r s : Bytes} (ha : a < 256 ^ w) (hb : b < 256 ^ w)
    (h : bigEndian w a ++ r = bigEndian w b ++ s) : a = b ∧ r = s := by
  obtain ⟨h, rest⟩ := List.append_inj h (by simp [length_bigEndian])
  exact ⟨by rw [← bigEndianValue_bigEndian ha, h, bigEndianValue_bigEndian hb], rest⟩

theorem prefixed_inj {w : Nat} {a b r s : Bytes} (ha : a.length < 256 ^ w) (hb : b.length < 256 ^ w)
    (h : prefixed w a ++ r = prefixed w b ++ s) : a = b ∧ r = s := by
  simp only [prefixed, List.append_assoc] at h
  obtain ⟨length, h⟩ := bigEndian_inj ha hb h
  exact List.append_inj h length

theorem prefixed_list_inj {w : Nat} {a b : List Bytes} {r s : Bytes} (length : a.length = b.length)
    (ha : ∀ x ∈ a, x.length < 256 ^ w) (hb : ∀ x ∈ b, x.length < 256 ^ w)
    (h : a.flatMap (prefixed w) ++ r = b.flatMap (prefixed w) ++ s) : a = b ∧ r = s := by
  induction a generalizing b with
  | nil => cases b <;> simp_all
  | cons x a ih =>
    obtain _ | ⟨y, b⟩ := b
    · contradiction
    simp only [List.flatMap_cons, List.append_assoc, List.forall_mem_cons] at h ha hb
    obtain ⟨rfl, rest⟩ := prefixed_inj ha.1 hb.1 h
    simpa using ih (by simpa using length) ha.2 hb.2 rest
