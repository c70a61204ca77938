import Lemmas.Strict
import Spec.Control

/-! The grant-v2 line. -/

namespace Control
open Json

theorem Scopes.name_spec (s : Scopes) :
    scopes? s.name = some s ∧ isText 0 128 s.name ∧ (quote s.name).length ≤ 18 := by
  cases s <;> decide +kernel

theorem grantV2_encode (g : Grant) : grantV2.encode g.value =
    if isText 0 256 g.label ∧ g.ttl ≤ maxInt64 then
      some (writeObject [(b!"label", quote g.label), (b!"scopes", quote g.scopes.name), (b!"ttl", integer g.ttl)])
    else none := by
  have : (g.ttl : Int) ≤ 9223372036854775807 ↔ g.ttl ≤ 9223372036854775807 := by omega
  simp [Strict.Message.encode, Strict.Message.allows, grantV2, Grant.value, Strict.Field.omits, Strict.Field.allows,
    Strict.Scalar.allows, Strict.Field.write, Strict.Scalar.write, Strict.Scalar.quoted, Strict.Item.spell,
    g.scopes.name_spec, maxInt64, this]

theorem grant_encodes_iff (g : Grant) : (encode (.grant g)).isSome ↔ isText 0 256 g.label ∧ g.ttl ≤ maxInt64 := by
  simp [encode, Request.words, grantV2_encode]

/-- The encoder does not check the blob's limit. It need not, since escaping at most doubles a label. -/
theorem length_blob {g : Grant} {json} (h : grantV2.encode g.value = some json) : (base64 json).length ≤ 1536 := by
  simp only [grantV2_encode, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨⟨label, ttl : g.ttl ≤ 2 ^ 63 - 1⟩, h⟩ := h
  have size := h ▸ Strict.length_writeObject _
  have := isText_length label
  have := length_quote_text label
  have := g.scopes.name_spec.2.2
  have := @length_integer g.ttl (by omega)
  have : (quote b!"label").length = 7 ∧ (quote b!"scopes").length = 8 ∧ (quote b!"ttl").length = 5 := by decide
  simp only [List.map, List.sum_cons, List.sum_nil] at size
  rw [(base64_spec _).2.2, base64Length]
  omega

theorem grant_line {g : Grant} {data} (h : encode (.grant g) = some data) : ∃ blob,
    data = b!"mcp grant-v2 " ++ blob ++ b!"\n" ∧ blob.length ≤ 1536 ∧ decodeBlob blob = some g ∧
    c!"\n" ∉ blob ∧ c!"\r" ∉ blob ∧ c!" " ∉ blob := by
  simp only [encode, Request.words, Option.map_map, Option.map_eq_some_iff] at h
  obtain ⟨json, h, rfl⟩ := h
  obtain ⟨back, letters, -⟩ := base64_spec json
  refine ⟨base64 json, rfl, length_blob h, ?_, ?_⟩
  · simp [decodeBlob, guard_pos (length_blob h), back, Strict.Message.decode_encode (by decide +kernel) h,
      Grant.value, g.scopes.name_spec]
  · refine ⟨?_, ?_, ?_⟩ <;> exact fun h => absurd (letters _ h) (by decide +kernel)

theorem grant_one_line {g : Grant} {data} (h : encode (.grant g) = some data) :
    ∃ line, data = line ++ b!"\n" ∧ c!"\n" ∉ line ∧ c!"\r" ∉ line ∧ data.length ≤ 2048 := by
  obtain ⟨blob, rfl, _, -, lf, cr, -⟩ := grant_line h
  exact ⟨_, rfl, by simpa, by simpa, by simp; omega⟩

theorem decode_grant {g : Grant} {data} (legacy) (h : encode (.grant g) = some data) :
    decode legacy data = some (.grant g) := by
  obtain ⟨blob, rfl, _, back, lf, cr, space⟩ := grant_line h
  have lines : (b!"mcp grant-v2 " ++ blob ++ b!"\n").splitOn c!"\n" = [b!"mcp grant-v2 " ++ blob, []] :=
    splitOn_join (l := [_, []]) (by simpa) (by simp)
  have words : (b!"mcp grant-v2 " ++ blob).splitOn c!" " = [b!"mcp", b!"grant-v2", blob] :=
    splitOn_join (l := [b!"mcp", b!"grant-v2", blob]) (by simpa) (by simp)
  have noCR : dropCR (b!"mcp grant-v2 " ++ blob) = b!"mcp grant-v2 " ++ blob :=
    if_neg fun h => by simpa [cr] using List.mem_of_getLast? h
  simp only [decode, line?, lines]
  rw [if_pos (by simp; omega)]
  simp only [Option.bind_eq_bind, Option.bind_some, noCR, words]
  simp [decodeMcp, back]

end Control
