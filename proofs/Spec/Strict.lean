import Spec.Json
import Spec.Time

/-! # Declared messages: package `strict` -/

namespace Strict

inductive Scalar where
  | text (least most : Nat)
  | lines (least most : Nat)
  | enum (names : List Bytes)
  | int (least most : Int)
  | bool
  | bytes (least most : Nat)
  | time

structure Keys where
  type : Scalar
  /-- A description's `case_folding`: runs of first, last, step and offset. The theorems hold for any. -/
  folding : List (Nat × Nat × Nat × Int) := [(65, 90, 1, 32)]

inductive Presence where
  | required | optional | added
  deriving DecidableEq

structure Field where
  key : Bytes
  type : Scalar
  /-- For a list or a map, its least and most items. -/
  list : Option (Nat × Nat) := none
  /-- For a map. -/
  keys : Option Keys := none
  presence : Presence := .required

structure Message where
  name : Bytes
  fields : List Field

/-- What a `Scalar` holds. Lines, an enumeration and a time hold `text`. A map holds entries. -/
inductive Item where
  | text (s : Bytes)
  | int (n : Int)
  | bool (b : Bool)
  | bytes (s : Bytes)
  | entry (key : Bytes) (value : Item)
  deriving DecidableEq

/-- The items of each field, in order. A field that is not a list or a map has one. -/
abbrev Value := List (List Item)

/-! ## Which declarations `Define` takes -/

def Scalar.maxSize : Scalar → Nat
  | text _ most | lines _ most => 6 * most + 16
  | enum names => 6 * (names.map (·.length)).max?.getD 0 + 16
  | int .. => 20 + 16
  | bool => 5 + 16
  | bytes _ most => base64Length most + 16
  | time => 6 * 24 + 16

def Field.maxSize (f : Field) : Nat :=
  match f.list with
  | none => f.type.maxSize
  | some (_, most) => most * (f.keys.elim 0 (·.type.maxSize) + f.type.maxSize) + 16

def Message.maxSize (m : Message) : Nat :=
  64 + (m.fields.map fun f => 6 * f.key.length + 16 + f.maxSize).sum

def isName (s : Bytes) : Bool :=
  1 ≤ s.length && s.length ≤ 64 && s.all fun c => isAlphanumeric c || b!"_-./".contains c

def isRange (least most : Nat) : Bool := least ≤ most && most ≤ 2 ^ 28

def Scalar.valid : Scalar → Bool
  | text least most | lines least most | bytes least most => isRange least most
  | enum names => names ≠ [] && names.Nodup && names.all (isText 1 256)
  | int least most => -2 ^ 63 ≤ least && least ≤ most && most < 2 ^ 63
  | bool | time => true

def Keys.valid (k : Keys) : Bool := k.type.valid && (k.type matches .text .. | .enum _)

def Field.valid (f : Field) : Bool :=
  isName f.key && f.type.valid && (f.list.all fun (least, most) => isRange least most) &&
  f.keys.all (·.valid && f.list.isSome)

def Message.valid (m : Message) : Bool :=
  isName m.name && m.fields.length ≤ 64 && m.fields.all (·.valid) &&
  (m.fields.map (toLower ·.key)).Nodup && m.maxSize ≤ 2 ^ 28

/-! ## Which values a declaration allows -/

def Scalar.allows : Scalar → Item → Bool
  | text least most, .text s => isText least most s
  | lines least most, .text s => isLines least most s
  | time, .text s => Time.isDeclared s
  | enum names, .text s => names.contains s
  | int least most, .int n => least ≤ n && n ≤ most
  | bool, .bool _ => true
  | bytes least most, .bytes s => least ≤ s.length && s.length ≤ most
  | _, _ => false

def Keys.fold (k : Keys) (key : Bytes) : List Int :=
  ((chars? key).getD []).map fun c =>
    let run := k.folding.find? fun (first, last, step, _) =>
      first ≤ c.toNat && c.toNat ≤ last && (c.toNat - first) % step = 0
    c.toNat + run.elim 0 (·.2.2.2)

def Item.key : Item → Bytes
  | entry key _ => key
  | _ => []

def Item.value : Item → Item
  | entry _ value => value
  | item => item

/-- A map is held with its keys in order, so that it has one value. -/
def Keys.allows (k : Keys) (type : Scalar) (items : List Item) : Bool :=
  items.all (fun i => i = .entry i.key i.value && k.type.allows (.text i.key) && type.allows i.value) &&
  items.Pairwise (·.key ≤ ·.key) && (items.map (k.fold ·.key)).Nodup

def Field.allows (f : Field) (items : List Item) : Bool :=
  let (least, most) := f.list.getD (1, 1)
  least ≤ items.length && items.length ≤ most &&
  match f.keys with
  | none => items.all f.type.allows
  | some k => k.allows f.type items

def Scalar.zero : Scalar → Item
  | text .. | lines .. | enum _ => .text []
  | time => .text b!"0001-01-01T00:00:00.000Z"
  | int .. => .int 0
  | bool => .bool false
  | bytes .. => .bytes []

/-- Go's zero value. -/
def Field.zero (f : Field) : List Item := if f.list.isSome then [] else [f.type.zero]

def Field.omits (f : Field) (items : List Item) : Bool := f.presence ≠ .required && items = f.zero

def Message.allows (m : Message) (v : Value) : Bool :=
  m.fields.length = v.length && (m.fields.zip v).all fun (f, items) => f.omits items || f.allows items

/-! ## Encode -/

/-- An item as in the JSON, without quotes or escapes. -/
def Item.spell : Item → Bytes
  | text s => s
  | int n => integer n
  | bool b => Json.writeBool b
  | bytes s => base64 s
  | entry _ value => value.spell

def Scalar.quoted : Scalar → Bool
  | int .. | bool => false
  | _ => true

def Scalar.write (t : Scalar) (item : Item) : Bytes :=
  if t matches lines .. then Json.quoteLines item.spell else if t.quoted then Json.quote item.spell else item.spell

def Field.write (f : Field) (items : List Item) : Bytes :=
  if f.keys.isSome then Json.writeObject (items.map fun i => (i.key, f.type.write i.value))
  else if f.list.isSome then Json.writeArray (items.map f.type.write)
  else items.flatMap f.type.write

def Message.encode (m : Message) (v : Value) : Option Bytes :=
  let present := (m.fields.zip v).filter fun (f, items) => !f.omits items
  if m.allows v then some (Json.writeObject (present.map fun (f, items) => (f.key, f.write items)))
  else none

/-! ## Decode -/

def Scalar.unspell : Scalar → Bytes → Option Item
  | text .., s | lines .., s | enum _, s | time, s => some (.text s)
  | int .., s => (integer? s).map .int
  | bool, s => (Json.bool? s).map .bool
  | bytes .., s => (base64? s).map .bytes

def Scalar.read (t : Scalar) (j : Json) : Option Item :=
  (if t.quoted then j.string? else j.word?).bind t.unspell

def Field.readItems (f : Field) (j : Json) : Option (List Item) :=
  if f.keys.isSome then do
    let entries ← (← j.members?).mapM fun (key, value) => (f.type.read value).map (.entry key)
    return entries.mergeSort (·.key ≤ ·.key)
  else (if f.list.isSome then j.items? else some [j]).bind (·.mapM f.type.read)

def Field.read (f : Field) : Option Json → Option (List Item)
  | none => if f.presence = .required then none else some f.zero
  | some j => (f.readItems j).filter f.allows

def Message.decode (m : Message) (data : Bytes) : Option Value := do
  guard (data.length ≤ m.maxSize)
  let members ← (← Json.parse data).members?
  guard (members.all fun (key, _) => m.fields.any (·.key = key))
  m.fields.mapM fun f => f.read (members.lookup f.key)

/-! ## SignedBytes -/

def Scalar.name : Scalar → Bytes
  | text .. => b!"text"
  | lines .. => b!"lines"
  | enum _ => b!"enum"
  | int .. => b!"int"
  | bool => b!"bool"
  | bytes .. => b!"bytes"
  | time => b!"time"

def Field.typeName (f : Field) : Bytes :=
  match f.keys with
  | some k => b!"map from " ++ k.type.name ++ b!" to " ++ f.type.name
  | none => (if f.list.isSome then b!"list of " else []) ++ f.type.name

def Field.signedItems (f : Field) (items : List Item) : List Bytes :=
  if f.omits items then []
  else if f.keys.isSome then items.flatMap fun i => [i.key, i.value.spell]
  else items.map (·.spell)

def Field.signedBytes (f : Field) (items : List Item) : Bytes :=
  prefixed 4 f.key ++ prefixed 4 f.typeName ++
  bigEndian 4 (f.signedItems items).length ++ (f.signedItems items).flatMap (prefixed 4)

/-- Each field with its items, but for an added field that is left out. -/
def Message.signedFields (m : Message) (v : Value) : List (Field × List Item) :=
  (m.fields.zip v).filter fun (f, items) => !(f.presence = .added && f.omits items)

def Message.signedBytes (m : Message) (v : Value) : Option Bytes :=
  if m.allows v then
    some (b!"grantwire strict v1" ++ prefixed 4 m.name ++
      (m.signedFields v).flatMap fun (f, items) => f.signedBytes items)
  else none

/-- What a signature vouches for: the name, and the key, type and items of each signed
field in order. Limits, an enumeration's names and whether a field is optional do not count. -/
def Message.meaning (m : Message) (v : Value) : Bytes × List (Bytes × Bytes × List Item) :=
  (m.name, (m.signedFields v).map fun (f, items) => (f.key, f.typeName, items))

end Strict
