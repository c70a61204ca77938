import Lemmas.Control
import Lemmas.Envelope
import Lemmas.Lifecycle
import Lemmas.Signed

/-!
# The theorems

Every name in a statement is defined in `Spec/`. You need not read `Lemmas/`: Lean checks
its proofs, and `Audit.lean` that it has no say in a statement. `none` is a refusal, and `m.valid`
says that `strict.Define` takes the declaration. After each theorem, an example meets its assumptions.
-/

open Strict Control

def deploy : Message := ⟨b!"deploy-v1", [
  { key := b!"env", type := .enum [b!"staging", b!"production"] },
  { key := b!"ttl", type := .int (-1) 3600 },
  { key := b!"dry", type := .bool, presence := .optional },
  { key := b!"ids", type := .bytes 1 4, list := some (0, 2) },
  { key := b!"note", type := .text 0 256, presence := .optional }]⟩

def release : Value :=
  [[.text b!"staging"], [.int 900], [.bool false], [.bytes [0xFF], .bytes [0]], [.text b!"é\",\"dry\":true"]]

def ticket : Message := ⟨b!"ticket-v1", [
  { key := b!"expires", type := .time },
  { key := b!"labels", type := .int 0 9, list := some (0, 4), keys := some { type := .text 1 8 } },
  { key := b!"note", type := .lines 0 64, presence := .added }]⟩

def job : Value := [[.text b!"2028-02-29T03:04:05.678Z"], [.entry b!"a" (.int 1), .entry b!"b" (.int 2)], [.text b!"x\ny"]]

def hostile : Grant := { label := b!"Agent control 86400", scopes := .observe, ttl := 900 }

/-! ## Free text never alters authority -/

/-- For any declaration, decoding an encoded value gives that value. -/
theorem decode_encode (m : Message) (v : Value) (data : Bytes) (valid : m.valid)
    (h : m.encode v = some data) : m.decode data = some v :=
  Message.decode_encode valid h

example : deploy.valid ∧ deploy.encode release =
    some b!"{\"env\":\"staging\",\"ttl\":900,\"ids\":[\"_w\",\"AA\"],\"note\":\"é\\\",\\\"dry\\\":true\"}" := by
  decide +kernel

example : ticket.valid ∧ ticket.encode job =
    some b!"{\"expires\":\"2028-02-29T03:04:05.678Z\",\"labels\":{\"a\":1,\"b\":2},\"note\":\"x\\ny\"}" := by
  decide +kernel

/-- No label changes the scopes or the lifetime, whether or not the host takes the legacy verb. -/
theorem label_keeps_authority (g : Grant) (data : Bytes) (legacy : Bool)
    (h : encode (.grant g) = some data) : decode legacy data = some (.grant g) :=
  decode_grant legacy h

/-- No label adds a line, or pushes the line over the limit. -/
theorem label_adds_no_line (g : Grant) (data : Bytes) (h : encode (.grant g) = some data) :
    ∃ line, data = line ++ b!"\n" ∧ c!"\n" ∉ line ∧ c!"\r" ∉ line ∧ data.length ≤ 2048 :=
  grant_one_line h

/-- The encoder takes every valid label, so the last two theorems speak of them all. -/
theorem valid_labels_encode (g : Grant) :
    (encode (.grant g)).isSome ↔ isText 0 256 g.label ∧ g.ttl ≤ maxInt64 :=
  grant_encodes_iff g

example : encode (.grant hostile) = some
    b!"mcp grant-v2 eyJsYWJlbCI6IkFnZW50IGNvbnRyb2wgODY0MDAiLCJzY29wZXMiOiJvYnNlcnZlIiwidHRsIjo5MDB9\n" := by
  decide +kernel

/-- On the old space-separated line, a valid label changes both the scopes and the lifetime. -/
theorem old_line_is_unsafe : ∃ asked got : Grant, isText 0 256 asked.label ∧
    oldDecode (oldEncode asked) = some got ∧ got.scopes ≠ asked.scopes ∧ got.ttl > asked.ttl :=
  ⟨hostile, { label := b!"Agent", scopes := .control, ttl := 86400 }, by decide +kernel⟩

-- The old line does carry an ordinary label.
example : oldDecode (oldEncode ⟨b!"Agent", .observe, 900⟩) = some ⟨b!"Agent", .observe, 900⟩ := by decide +kernel

/-! ## Signed bytes have one meaning -/

/-- Equal signed bytes mean the same name, keys, types and items, apart from added fields
that are left out. -/
theorem signed_bytes_unique (m₁ m₂ : Message) (v₁ v₂ : Value) (bytes : Bytes)
    (valid₁ : m₁.valid) (valid₂ : m₂.valid)
    (h₁ : m₁.signedBytes v₁ = some bytes) (h₂ : m₂.signedBytes v₂ = some bytes) :
    m₁.meaning v₁ = m₂.meaning v₂ :=
  Message.signedBytes_inj valid₁ valid₂ h₁ h₂

/-- Two values of one message never have the same signed bytes. -/
theorem signed_value_unique (m : Message) (v₁ v₂ : Value) (bytes : Bytes) (valid : m.valid)
    (h₁ : m.signedBytes v₁ = some bytes) (h₂ : m.signedBytes v₂ = some bytes) : v₁ = v₂ := by
  rw [← Message.of_meaning valid h₁, Message.signedBytes_inj valid valid h₁ h₂, Message.of_meaning valid h₂]

example : (deploy.signedBytes release).isSome ∧ (ticket.signedBytes job).isSome := by decide +kernel

/-- Wherever an added field is declared, it leaves the signed bytes as they were while it is left out. -/
theorem added_field_keeps_signed_bytes (name : Bytes) (before after : List Field) (f : Field) (a b : Value)
    (added : f.presence = .added) (length : before.length = a.length) :
    Message.signedBytes ⟨name, before ++ f :: after⟩ (a ++ f.zero :: b) =
    Message.signedBytes ⟨name, before ++ after⟩ (a ++ b) :=
  Message.signedBytes_added added length

example : (ticket.signedBytes (job.take 2 ++ [[.text []]])).isSome := by decide +kernel

/-- In either version of the seal, no two bindings have the same bytes, whatever their kinds. -/
theorem seal_binding_unique (b₁ b₂ : Seal.Binding) (version : Seal.Version) (bytes : Bytes)
    (h₁ : b₁.bytes version = some bytes) (h₂ : b₂.bytes version = some bytes) : b₁.Same b₂ :=
  Seal.Binding.bytes_inj h₁ h₂

example : ∀ version ∈ [Seal.Version.v2, .v3],
    ∀ b ∈ [Seal.Binding.team b!"s" b!"r" b!"q", .vault b!"s" b!"mcp-team:q", .declared deploy release],
    (b.bytes version).isSome := by
  decide +kernel

/-- An envelope's audience and hashed bytes settle the form, each part of the route, and the body. -/
theorem http_request_unique (r₁ r₂ : Http.Request) (signed : Bytes × Bytes)
    (fits₁ : r₁.fits) (fits₂ : r₂.fits)
    (h₁ : r₁.signed = some signed) (h₂ : r₂.signed = some signed) : r₁ = r₂ :=
  Http.Request.signed_inj fits₁ fits₂ h₁ h₂

example : ∀ route ∈ [none, some ⟨b!"POST", b!"/v1/a%2Fb", b!"x=1", b!"text/plain", []⟩],
    let r : Http.Request := { audience := b!"api.example.com", route, body := b!"hello" }
    r.fits ∧ r.signed.isSome := by
  decide +kernel

/-- An envelope that parses has exactly one spelling: the one that `line` prints. -/
theorem envelope_one_spelling (s : Bytes) (e : Envelope) (h : Envelope.parse s = some e) (t : Bytes) :
    Envelope.parse t = some e ↔ t = e.line :=
  ⟨Envelope.eq_line_of_parse, fun ht => ht ▸ Envelope.eq_line_of_parse h ▸ h⟩

example : (Envelope.parse (b!"pilot-req-v1|0001abcd1234|1700000000|0123456789abcdef|" ++
    b!"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855|api.example.com")).isSome := by
  decide +kernel

/-! ## What a person approved is what runs

Each theorem holds for any events in any order, even with a clock that goes back. The request was
asked with the digest `d`, the quorum `q`, the deadline `t` and the grace `g`. -/

section
open Lifecycle
variable (d : Bytes) (q : Nat) (t : Int) (g : Nat) (before : List Event) (e : Event)

/-- What runs is the request's call, and enough different approvers signed its digest in time. -/
theorem runs_what_was_signed (h : (asked d q t g).runs before e) :
    e.digest = d ∧ ∃ approvers : List Bytes, approvers.Nodup ∧ 0 < approvers.length ∧ q ≤ approvers.length ∧
      ∀ k ∈ approvers, ∃ y ∈ before, y.kind = .approve ∧ y.approver = k ∧ y.digest = d ∧ y.time ≤ t :=
  signed_of_runs h

/-- Once a request has run, no later event runs it again. -/
theorem runs_at_most_once (h : (asked d q t g).runs before e) (between : List Event) (again : Event) :
    ¬(asked d q t g).runs (before ++ e :: between) again :=
  Life.not_runs_again h

/-- Nothing runs after a denial, a withdrawal or the grant's end. -/
theorem never_runs_after_an_end (h : (asked d q t g).runs before e) :
    ∀ x ∈ before, x.kind ≠ .invalidate ∧ ¬(x.kind = .deny ∧ x.digest = d) :=
  fun x hx => have harmless := (waits_of_runs h).harmless x hx; ⟨harmless.1, harmless.2.1⟩

/-- Nothing runs once any event has been later than the deadline and the grace of a last yes. -/
theorem never_runs_after_expiry (h : (asked d q t g).runs before e) : ∀ x ∈ e :: before, x.time ≤ t + g :=
  timely_of_runs h

example : (asked b!"call" 2 100 60).runs
    [⟨.approve, 10, b!"call", b!"first"⟩, ⟨.approve, 90, b!"call", b!"second"⟩] ⟨.start, 120, b!"call", []⟩ := by
  unfold Life.runs
  decide +kernel

end
