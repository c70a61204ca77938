import Spec.Http
import Spec.Lifecycle
import Spec.Reply
import Spec.Seal

/-!
# The specification behind the adapter protocol of docs/corpus.md

This file only moves inputs and outputs: every answer comes from a function in `Spec`.
The specification has no classes of refusal, so each is reported as `malformed`.
-/

open Json (quote writeArray writeBool writeObject)

inductive Stop where
  | refused | unsupported | badRequest

abbrev Op := Except Stop

/-- An object's members, as they are read and as they are written. -/
abbrev Inputs := List (Bytes × Json)
abbrev Outputs := List (Bytes × Bytes)

def accepted {α} (o : Option α) : Op α := o.elim (throw .refused) pure
def given {α} (o : Option α) : Op α := o.elim (throw .badRequest) pure

namespace Inputs

def get {α} (i : Inputs) (name : Bytes) (read : Json → Option α) : Op α := given ((i.lookup name).bind read)
def has (i : Inputs) (name : Bytes) : Bool := (i.lookup name <|> i.lookup (name ++ b!"_hex")).isSome

def text (i : Inputs) (name : Bytes) : Op Bytes :=
  i.get name (·.string?.filter isUtf8) <|> i.get (name ++ b!"_hex") (·.string?.bind (hex? ∘ toLower))

def textOrEmpty (i : Inputs) (name : Bytes) : Op Bytes := if i.has name then i.text name else pure []

/-- An input that may be left out, but not be empty. -/
def omittable (i : Inputs) (name : Bytes) : Op Bytes := do
  if i.has name then accepted (Option.filter (· ≠ []) (some (← i.text name))) else pure []

def int (i : Inputs) (name : Bytes) : Op Int := i.get name (·.string?.bind integer?)
def nat (i : Inputs) (name : Bytes) : Op Nat := do accepted (← i.int name).toNat?
def bool (i : Inputs) (name : Bytes) : Op Bool := i.get name (·.word?.bind Json.bool?)
def strings (i : Inputs) (name : Bytes) : Op (List Bytes) := i.get name (·.items?.bind (·.mapM (·.string?)))

def objects (i : Inputs) (name : Bytes) : Op (List Inputs) :=
  if i.has name then i.get name (·.items?.bind (·.mapM (·.members?))) else pure []

end Inputs

def text (name s : Bytes) : Bytes × Bytes :=
  if isUtf8 s then (name, quote s) else (name ++ b!"_hex", quote (hex s))

def number (name : Bytes) (n : Int) : Bytes × Bytes := text name (integer n)
def strings (name : Bytes) (list : List Bytes) : Bytes × Bytes := (name, writeArray (list.map quote))
def only (name : Bytes) (result : Option Bytes) : Op Outputs := return [text name (← accepted result)]

/-! ## The life of a request -/

def states : List (Lifecycle.State × Bytes) := [
  (.pending, b!"pending"), (.approved, b!"approved"), (.running, b!"running"), (.done, b!"done"),
  (.denied, b!"denied"), (.withdrawn, b!"withdrawn"), (.expired, b!"expired"), (.void, b!"void")]

def eventKinds : List (Bytes × Lifecycle.Kind) := [
  (b!"tick", .tick), (b!"approve", .approve), (b!"deny", .deny), (b!"invalidate", .invalidate),
  (b!"start", .start), (b!"finish", .finish)]

/-- Gives the life after each event. -/
def runEvents (i : Inputs) : Op Outputs := do
  let mut life :=
    Lifecycle.asked (← i.text b!"digest") (← i.nat b!"quorum") (← i.int b!"deadline") (← i.nat b!"grace")
  let mut steps := []
  for e in ← i.objects b!"events" do
    let kind ← given (eventKinds.lookup (← e.text b!"kind"))
    let (next, ok) := life.next ⟨kind, ← e.int b!"at", ← e.text b!"digest", ← e.text b!"by"⟩
    life := next
    steps := steps ++ [writeObject [
      text b!"state" (← given (states.lookup life.state)), (b!"ok", writeBool ok),
      number b!"deadline" life.deadline, strings b!"yes" life.yes]]
  return [(b!"steps", writeArray steps)]

/-! ## The control line -/

def grantOutputs (g : Control.Grant) : Outputs :=
  [text b!"verb" b!"grant", text b!"label" g.label, strings b!"scopes" g.scopes.list, number b!"ttl" g.ttl]

def bareVerbs : List (Bytes × Control.Request) :=
  [(b!"ping", .ping), (b!"stop", .stop), (b!"attach", .attach), (b!"list", .list), (b!"revoke-all", .revokeAll)]

def decodeRequest (legacy : Bool) (i : Inputs) : Op Outputs := do
  return match ← accepted (Control.decode legacy (← i.text b!"wire")) with
  | .grant g => grantOutputs g
  | .revoke id => [text b!"verb" b!"revoke", text b!"grant_id" id]
  | .rotate password => [text b!"verb" b!"rotate", text b!"password" password]
  | .resize cols rows => [text b!"verb" b!"resize", number b!"cols" cols, number b!"rows" rows]
  | r => (bareVerbs.filter (·.2 = r)).map (text b!"verb" ·.1)

def readGrant (i : Inputs) : Op Control.Grant := return {
  label := ← i.text b!"label"
  scopes := ← accepted (Control.scopes? (← i.text b!"scopes"))
  ttl := ← accepted (Control.ttl? (← i.text b!"ttl")) }

def readRequest (i : Inputs) : Op Control.Request := do
  let verb ← i.text b!"verb"
  let size name : Op Nat := do accepted (digits? (← i.text name))
  if verb = b!"revoke" then return .revoke (← i.text b!"grant_id")
  if verb = b!"rotate" then return .rotate (← i.text b!"password")
  if verb = b!"resize" then return .resize (← size b!"cols") (← size b!"rows")
  accepted (bareVerbs.lookup verb)

def decodeReply (i : Inputs) : Op Outputs := do
  let r ← accepted (Control.Reply.decode (← i.text b!"verb") (← i.text b!"wire"))
  let grants := r.grants.map fun g => writeObject [
    text b!"grant_id" g.id, text b!"label" g.label, strings b!"scopes" g.scopes,
    number b!"created_at" g.created, number b!"expires_at" g.expires,
    (b!"revoked", writeBool g.revoked), (b!"live", writeBool g.live)]
  let all := [
    (b!"ok", writeBool r.ok), text b!"id" r.id, text b!"pid" (if r.pid = 0 then [] else decimal r.pid),
    text b!"error" r.error, text b!"bearer" r.bearer, text b!"share_url" r.shareUrl,
    text b!"password" r.password, (b!"grants", writeArray grants)]
  return all.filter fun (_, value) => value ≠ quote [] && value ≠ writeArray []

def readReply (i : Inputs) : Op Control.Reply := return {
  ok := ← i.bool b!"ok"
  pid := ← if i.has b!"pid" then i.nat b!"pid" else pure 0
  id := ← i.omittable b!"id"
  error := ← i.textOrEmpty b!"error"
  bearer := ← i.omittable b!"bearer"
  shareUrl := ← i.textOrEmpty b!"share_url"
  password := ← i.omittable b!"password"
  grants := ← (← i.objects b!"grants").mapM fun g => return {
    id := ← g.textOrEmpty b!"grant_id", label := ← g.text b!"label", scopes := ← g.strings b!"scopes"
    created := ← g.int b!"created_at", expires := ← g.int b!"expires_at"
    revoked := ← g.bool b!"revoked", live := ← g.bool b!"live" } }

/-! ## Declared messages -/

def readScalar (i : Inputs) : Op Strict.Scalar := do
  let type ← i.text b!"type"
  if type = b!"text" then return .text (← i.nat b!"least") (← i.nat b!"most")
  if type = b!"lines" then return .lines (← i.nat b!"least") (← i.nat b!"most")
  if type = b!"time" then return .time
  if type = b!"bytes" then return .bytes (← i.nat b!"least") (← i.nat b!"most")
  if type = b!"int" then return .int (← i.int b!"least") (← i.int b!"most")
  if type = b!"enum" then return .enum (← i.strings b!"names")
  if type = b!"bool" then return .bool
  throw .badRequest

def readKeys (i : Inputs) : Op Strict.Keys := do
  let folding ← (← i.objects b!"folding").mapM fun run =>
    return (← run.nat b!"first", ← run.nat b!"last", ← run.nat b!"step", ← run.int b!"offset")
  return { type := ← readScalar i, folding }

def readMessage (i : Inputs) : Op Strict.Message := do
  let fields ← (← i.objects b!"fields").mapM fun f => do
    let list ← if ← f.bool b!"list" then pure (some (← f.nat b!"least_items", ← f.nat b!"most_items")) else pure none
    let keys ← (← f.objects b!"keys").head?.mapM readKeys
    let presences := [(b!"required", .required), (b!"optional", .optional), (b!"added", .added)]
    let presence ← given (presences.lookup (← f.text b!"presence"))
    return { key := ← f.text b!"key", type := ← readScalar f, list, keys, presence }
  accepted (Option.filter (·.valid) (some { name := ← i.text b!"name", fields }))

/-- A value is `[{"items":[{"text":…},…]},…]`, with `int`, `bool` or `bytes` in place of `text`.
An entry also has a `key`. -/
def readValue (i : Inputs) : Op Strict.Value := do
  (← i.objects b!"value").mapM fun field => do
    (← field.objects b!"items").mapM fun item => do
      let value : Strict.Item ← .text <$> item.text b!"text" <|> .int <$> item.int b!"int" <|>
        .bool <$> item.bool b!"bool" <|> .bytes <$> item.text b!"bytes"
      if item.has b!"key" then return .entry (← item.text b!"key") value else return value

def writeItem : Strict.Item → Outputs
  | .text s => [text b!"text" s]
  | .int n => [number b!"int" n]
  | .bool b => [(b!"bool", writeBool b)]
  | .bytes s => [text b!"bytes" s]
  | .entry key value => text b!"key" key :: writeItem value

def writeValue (v : Strict.Value) : Bytes :=
  writeArray (v.map fun items => writeObject [(b!"items", writeArray (items.map (writeObject ∘ writeItem)))])

/-! ## Envelopes, seals and HTTP -/

def readEnvelope (i : Inputs) : Op Envelope := do accepted (Envelope.parse (← i.text b!"envelope"))

def readBinding (i : Inputs) : Op Seal.Binding := do
  if i.has b!"name" then return .declared (← readMessage i) (← readValue i)
  let (session, requester) := (← i.text b!"session", ← i.text b!"requester")
  if i.has b!"request" then return .team session requester (← i.text b!"request")
  return .vault session requester

def readHttp (i : Inputs) : Op Http.Request := do
  let route := Http.Route.of <$> i.text b!"method" <*> i.text b!"target" <*>
    i.text b!"content_type" <*> i.text b!"content_encoding"
  let route ← if i.has b!"method" then some <$> route else pure none
  return { audience := ← i.text b!"audience", route, body := ← i.text b!"body" }

/-! ## The operations -/

def operations : List (Bytes × (Inputs → Op Outputs)) := [
  (b!"control.decode", decodeRequest true),
  (b!"control.decode-no-legacy", decodeRequest false),
  (b!"grant.encode", fun i => do only b!"wire" (Control.encode (.grant (← readGrant i)))),
  (b!"control.encode", fun i => do only b!"wire" (Control.encode (← readRequest i))),
  (b!"reply.decode", decodeReply),
  (b!"reply.encode", fun i => do only b!"wire" ((← readReply i).encode (← i.text b!"verb"))),
  (b!"address.parse", fun i => do
    let address ← accepted (Envelope.address? (← i.text b!"address"))
    return [text b!"address" (Envelope.addressText address), text b!"hex" (hex address)]),
  -- An envelope that does not parse is refused before any cryptography.
  (b!"envelope.verify", fun i => readEnvelope i *> throw .unsupported),

  -- The rest are not in the corpus. They let the Go tests reach the functions of the other theorems.
  (b!"envelope.parse", fun i => do
    let e ← readEnvelope i
    return [
      text b!"address" (Envelope.addressText e.address), number b!"time" e.time, text b!"nonce" (hex e.nonce),
      text b!"body_hash" (hex e.bodyHash), text b!"audience" e.audience, text b!"envelope" e.line]),
  (b!"strict.define", fun i => return [number b!"max_size" (← readMessage i).maxSize]),
  (b!"strict.encode", fun i => do only b!"wire" ((← readMessage i).encode (← readValue i))),
  (b!"strict.signed", fun i => do only b!"signed" ((← readMessage i).signedBytes (← readValue i))),
  (b!"strict.decode", fun i =>
    return [(b!"value", writeValue (← accepted ((← readMessage i).decode (← i.text b!"wire"))))]),
  (b!"lifecycle.run", runEvents),
  (b!"seal.binding", fun i => do
    let version ← given ([(b!"v2", .v2), (b!"v3", .v3)].lookup (← i.text b!"version"))
    only b!"binding" ((← readBinding i).bytes version)),
  (b!"http.signed", fun i => do
    let (audience, hashed) ← accepted (← readHttp i).signed
    return [text b!"audience" audience, text b!"hashed" hashed])]

def run (line : String) : Op Outputs := do
  -- The specification recurses once for each byte, and a longer line could exhaust the stack.
  if line.utf8ByteSize > 4 * 2 ^ 20 then throw .unsupported
  let request : Inputs ← given ((Json.parse line.toUTF8.toList).bind (·.members?))
  let some operation := operations.lookup (← request.text b!"op") | throw .unsupported
  operation (← request.get b!"in" (·.members?))

def answer (line : String) : Outputs :=
  match run line with
  | .ok outputs => [(b!"out", writeObject outputs)]
  | .error .refused => [text b!"reject" b!"malformed"]
  | .error .unsupported => [(b!"unsupported", writeBool true)]
  | .error .badRequest => [text b!"reject" b!"malformed", (b!"bad_request", writeBool true)]

def main : IO Unit := do
  let (stdin, stdout) := (← IO.getStdin, ← IO.getStdout)
  repeat
    let line ← stdin.getLine
    if line.isEmpty then break
    stdout.write (writeObject (answer line) ++ b!"\n").toByteArray
    stdout.flush
