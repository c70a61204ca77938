import Spec.Strict

/-! # Requests on the control line: package `controlproto` -/

namespace Control

inductive Scopes where
  | observe | control | controlInterrupt
  deriving DecidableEq

structure Grant where
  label : Bytes
  scopes : Scopes
  ttl : Nat
  deriving DecidableEq

inductive Request where
  | ping | stop | attach | list | revokeAll
  | resize (cols rows : Nat)
  | rotate (password : Bytes)
  | revoke (id : Bytes)
  | grant (g : Grant)
  deriving DecidableEq

def Scopes.name : Scopes → Bytes
  | observe => b!"observe"
  | control => b!"control"
  | controlInterrupt => b!"controlInterrupt"

def Scopes.list : Scopes → List Bytes
  | observe => [b!"observe"]
  | control => [b!"observe", b!"input"]
  | controlInterrupt => [b!"observe", b!"input", b!"interrupt"]

/-- A preset's name, or a comma list whose set is a preset's. -/
def scopes? (s : Bytes) : Option Scopes :=
  let names := s.splitOn c!","
  [Scopes.observe, .control, .controlInterrupt].find? fun preset =>
    s = preset.name || s.length ≤ 128 && names.all preset.list.contains && preset.list.all names.contains

def ttl? (s : Bytes) : Option Nat := if s.length ≤ 2048 then (digits? s).filter (· ≤ maxInt64) else none

def isLabel : Bytes → Bool := isText 0 256
def isPassword : Bytes → Bool := isText 1 1024
def isId (length : Nat) (s : Bytes) : Bool := s.length = length && s.all base64Alphabet.contains

/-! ## grant-v2 -/

def grantV2 : Strict.Message where
  name := b!"grant-v2"
  fields := [
    { key := b!"label", type := .text 0 256 },
    { key := b!"scopes", type := .text 0 128 },
    { key := b!"ttl", type := .int 0 maxInt64 }]

def Grant.value (g : Grant) : Strict.Value := [[.text g.label], [.text g.scopes.name], [.int g.ttl]]

def decodeBlob (blob : Bytes) : Option Grant := do
  guard (blob.length ≤ 1536)
  let [[.text label], [.text scopes], [.int ttl]] ← grantV2.decode (← base64? blob) | none
  return { label, scopes := ← scopes? scopes, ttl := ttl.toNat }

/-! ## Encode -/

def Request.words : Request → Option (List Bytes)
  | ping => some [b!"ping"]
  | stop => some [b!"stop"]
  | attach => some [b!"attach"]
  | list => some [b!"mcp", b!"list"]
  | revokeAll => some [b!"mcp", b!"revoke-all"]
  | resize cols rows =>
    if cols < 2 ^ 16 ∧ rows < 2 ^ 16 then some [b!"resize", decimal cols, decimal rows] else none
  | rotate password => if isPassword password then some [b!"rotate", base64 password] else none
  | revoke id => if isId 22 id then some [b!"mcp", b!"revoke", id] else none
  | grant g => (grantV2.encode g.value).map fun json => [b!"mcp", b!"grant-v2", base64 json]

def encode (r : Request) : Option Bytes := r.words.map (join c!" " · ++ b!"\n")

/-! ## Decode -/

/-- `data` without its LF, if it is exactly one line of at most `limit` bytes. -/
def line? (limit : Nat) (data : Bytes) : Option Bytes :=
  match data.splitOn c!"\n" with
  | [line, []] => if data.length ≤ limit then some line else none
  | _ => none

def dropCR (line : Bytes) : Bytes := if line.getLast? = some c!"\r" then line.dropLast else line

/-- Unicode's White_Space. -/
def isSpace (c : Char) : Bool :=
  let n := c.toNat
  9 ≤ n && n ≤ 13 || 0x2000 ≤ n && n ≤ 0x200A ||
  [0x20, 0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000].contains n

def decodeLegacy (label scopes ttl : Bytes) : Option Request := do
  guard (label ≠ [] ∧ isLabel label ∧ !(← chars? label).any isSpace)
  return .grant { label, scopes := ← scopes? scopes, ttl := ← ttl? ttl }

def decodeMcp (legacy : Bool) (verb : Bytes) : List Bytes → Option Request
  | [] => [(b!"list", .list), (b!"revoke-all", .revokeAll)].lookup verb
  | [arg] =>
    if verb = b!"grant-v2" then (decodeBlob arg).map .grant
    else if verb = b!"revoke" ∧ isId 22 arg then some (.revoke arg)
    else none
  | [label, scopes] => if legacy ∧ verb = b!"grant" then decodeLegacy label scopes b!"0" else none
  | [label, scopes, ttl] => if legacy ∧ verb = b!"grant" then decodeLegacy label scopes ttl else none
  | _ => none

def decodeOther (verb : Bytes) : List Bytes → Option Request
  | [] => [(b!"ping", .ping), (b!"stop", .stop), (b!"attach", .attach)].lookup verb
  | [blob] => if verb = b!"rotate" then ((base64? blob).filter isPassword).map .rotate else none
  | [cols, rows] => do
    guard (verb = b!"resize")
    return .resize (← (digits? cols).filter (· < 2 ^ 16)) (← (digits? rows).filter (· < 2 ^ 16))
  | _ => none

/-- Reads all that a client sent. `legacy` turns the old grant verb on. -/
def decode (legacy : Bool) (data : Bytes) : Option Request := do
  let verb :: args := (dropCR (← line? 2048 data)).splitOn c!" " | none
  if verb = b!"mcp" then decodeMcp legacy (← args.head?) args.tail else decodeOther verb args

/-! ## The grant line of shell.online 0.21.0, which grant-v2 replaced -/

def oldEncode (g : Grant) : Bytes :=
  join c!" " [b!"mcp", b!"grant", g.label, g.scopes.name, decimal g.ttl] ++ b!"\n"

/-- The old host split the line at spaces, and ignored surplus fields. -/
def oldDecode (data : Bytes) : Option Grant := do
  let mcp :: verb :: label :: scopes :: ttl :: _ := ((← line? 2048 data).splitOn c!" ").filter (· ≠ []) | none
  guard (mcp = b!"mcp" ∧ verb = b!"grant")
  return { label, scopes := ← scopes? scopes, ttl := ← ttl? ttl }

end Control
