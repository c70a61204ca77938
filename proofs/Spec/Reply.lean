import Spec.Control
import Spec.Time

/-! # Replies on the control line. No theorem uses this file. -/

namespace Control

structure Listed where
  id : Bytes
  label : Bytes
  scopes : List Bytes
  (created expires : Int)
  (revoked live : Bool)

/-- An empty or zero field is absent. -/
structure Reply where
  ok : Bool
  pid : Nat
  (id error bearer shareUrl password : Bytes)
  grants : List Listed

def maxReply (verb : Bytes) : Nat :=
  if [b!"list", b!"revoke", b!"revoke-all", b!"grant"].contains verb then 16384 else 4096

def Reply.valid (r : Reply) (verb : Bytes) : Bool :=
  (if r.id = [] then !(r.ok && verb = b!"ping") else isId 32 r.id) &&
  (if r.bearer = [] then !(r.ok && verb = b!"grant")
    else r.bearer.length ≤ 8192 && r.bearer.all fun c => c!"!" ≤ c && c ≤ c!"~") &&
  r.pid < 2 ^ 31 && (r.password = [] || isPassword r.password) && r.grants.all (isId 22 ·.id)

/-! ## Decode -/

private abbrev Members := List (Bytes × Json)

private def members? (j : Json) : Option Members := j.members?.filter (·.all (isUtf8 ·.1))
private def text? (j : Json) : Option Bytes := j.string?.filter isUtf8
private def bool? (j : Json) : Option Bool := j.word?.bind Json.bool?

/-- Reads a member, for which `null` means absent. -/
private def get {α} (o : Members) (key : Bytes) (absent : Option α) (read : Json → Option α) : Option α :=
  match o.lookup key with
  | none | some (.word b!"null") => absent
  | some j => read j

private def listed? (j : Json) : Option Listed := do
  let o ← members? j
  let time key := (get o key none text?).bind Time.parse
  return {
    id := ← get o b!"grant_id" none text?
    label := ← get o b!"label" (some []) text?
    scopes := ← get o b!"scopes" (some []) fun j => j.items?.bind (·.mapM text?)
    created := ← time b!"created_at"
    expires := ← time b!"expires_at"
    revoked := ← get o b!"revoked" false bool?
    live := ← get o b!"live" false bool? }

def Reply.decode (verb data : Bytes) : Option Reply := do
  let o ← members? (← Json.parse (← (line? (maxReply verb) data).filter isUtf8))
  let ok ← get o b!"ok" none bool?
  let only (used : Bool) : Members := if used then o else []
  let text used key := get (only used) key (some []) text?
  let r : Reply := {
    ok
    id := ← text true b!"id"
    pid := ← get o b!"pid" (some 0) (·.word?.bind digits?)
    error := ← text (!ok) b!"error"
    bearer := ← text (ok && verb = b!"grant") b!"bearer"
    shareUrl := ← text (ok && verb = b!"rotate") b!"share_url"
    password := ← text (ok && verb = b!"rotate") b!"password"
    grants := ← get (only (ok && verb = b!"list")) b!"grants" (some []) fun j => j.items?.bind (·.mapM listed?) }
  if r.valid verb then some r else none

/-! ## Encode -/

/-- Puts one `?` for each run of bytes that is not UTF-8. -/
def toUtf8 (s : Bytes) (afterBad := false) : Bytes :=
  if s = [] then [] else
  match (s.take 4).toByteArray.utf8DecodeChar? 0 with
  | some c => s.take c.utf8Size ++ toUtf8 (s.drop c.utf8Size)
  | none => (if afterBad then [] else b!"?") ++ toUtf8 s.tail true
termination_by s.length
decreasing_by all_goals grind [Char.utf8Size_pos, List.length_pos_iff]

def Listed.write (g : Listed) : Option Bytes := do
  guard ((g.label :: g.scopes).all isUtf8)
  return Json.writeObject [
    (b!"grant_id", Json.quote g.id), (b!"label", Json.quote g.label),
    (b!"scopes", Json.writeArray (g.scopes.map Json.quote)),
    (b!"created_at", Json.quote (← Time.print g.created)), (b!"expires_at", Json.quote (← Time.print g.expires)),
    (b!"revoked", Json.writeBool g.revoked), (b!"live", Json.writeBool g.live)]

def Reply.encode (r : Reply) (verb : Bytes) : Option Bytes := do
  guard (r.valid verb)
  let text key s := if s = [] then [] else [(key, Json.quote s)]
  let write members := Option.filter (·.length ≤ maxReply verb) <| some <| Json.writeObject (
    (b!"ok", Json.writeBool r.ok) :: text b!"id" r.id ++
    (if r.pid = 0 then [] else [(b!"pid", decimal r.pid)]) ++ members) ++ b!"\n"
  if !r.ok then write (text b!"error" (toUtf8 (r.error.take 512)))
  else if verb = b!"grant" then write (text b!"bearer" r.bearer)
  else if verb = b!"rotate" then
    guard (isUtf8 r.shareUrl)
    write (text b!"share_url" r.shareUrl ++ text b!"password" r.password)
  else if verb = b!"list" then
    -- Leave out as few ended grants as will do, oldest first.
    let entries ← r.grants.mapM (·.write)
    let ended := ((r.grants.zipIdx.filter (!·.1.live)).mergeSort (·.1.created ≤ ·.1.created)).map (·.2)
    (List.range (ended.length + 1)).findSome? fun n =>
      let kept := (entries.zipIdx.filter (!(ended.take n).contains ·.2)).map (·.1)
      write (if kept = [] then [] else [(b!"grants", Json.writeArray kept)])
  else write []

end Control
