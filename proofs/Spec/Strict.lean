import Spec.Json

/-! # Declared messages: package `strict` -/

namespace Strict

inductive Scalar where
  | text (least most : Nat)
  | enum (names : List Bytes)
  | int (least most : Int)
  | bool
  | bytes (least most : Nat)

structure Field where
  key : Bytes
  type : Scalar
  /-- For a list, its least and most items. -/
  list : Option (Nat × Nat) := none
  optional : Bool := false

structure Message where
  name : Bytes
  fields : List Field

/-- What a `Scalar` holds. An enumeration holds `text`. -/
inductive Item where
  | text (s : Bytes)
  | int (n : Int)
  | bool (b : Bool)
  | bytes (s : Bytes)
  deriving DecidableEq

/-- The items of each field, in order. A field that is not a list has one. -/
abbrev Value := List (List Item)

/-! ## Which declarations `Define` takes -/

def Scalar.maxSize : Scalar → Nat
  | text _ most => 6 * most + 16
  | enum names => 6 * (names.map (·.length)).max?.getD 0 + 16
  | int .. => 20 + 16
  | bool => 5 + 16
  | bytes _ most => base64Length most + 16

def Field.maxSize (f : Field) : Nat :=
  match f.list with
  | none => f.type.maxSize
  | some (_, most) => most * f.type.maxSize + 16

def Message.maxSize (m : Message) : Nat :=
  64 + (m.fields.map fun f => 6 * f.key.length + 16 + f.maxSize).sum

def isName (s : Bytes) : Bool :=
  1 ≤ s.length && s.length ≤ 64 && s.all fun c => isAlphanumeric c || b!"_-./".contains c

def isRange (least most : Nat) : Bool := least ≤ most && most ≤ 2 ^ 28

def Scalar.valid : Scalar → Bool
  | text least most | bytes least most => isRange least most
  | enum names => names ≠ [] && names.Nodup && names.all (isText 1 256)
  | int least most => -2 ^ 63 ≤ least && least ≤ most && most < 2 ^ 63
  | bool => true

def Field.valid (f : Field) : Bool :=
  isName f.key && f.type.valid && f.list.all fun (least, most) => isRange least most

def Message.valid (m : Message) : Bool :=
  isName m.name && m.fields.length ≤ 64 && m.fields.all (·.valid) &&
  (m.fields.map (toLower ·.key)).Nodup && m.maxSize ≤ 2 ^ 28

/-! ## Which values a declaration allows -/

def Scalar.allows : Scalar → Item → Bool
  | text least most, .text s => isText least most s
  | enum names, .text s => names.contains s
  | int least most, .int n => least ≤ n && n ≤ most
  | bool, .bool _ => true
  | bytes least most, .bytes s => least ≤ s.length && s.length ≤ most
  | _, _ => false

def Field.allows (f : Field) (items : List Item) : Bool :=
  let (least, most) := f.list.getD (1, 1)
  least ≤ items.length && items.length ≤ most && items.all f.type.allows

def Scalar.zero : Scalar → Item
  | text .. | enum _ => .text []
  | int .. => .int 0
  | bool => .bool false
  | bytes .. => .bytes []

/-- Go's zero value. -/
def Field.zero (f : Field) : List Item := if f.list.isSome then [] else [f.type.zero]

def Field.omits (f : Field) (items : List Item) : Bool := f.optional && items = f.zero

def Message.allows (m : Message) (v : Value) : Bool :=
  m.fields.length = v.length && (m.fields.zip v).all fun (f, items) => f.omits items || f.allows items

/-! ## Encode -/

/-- An item as in the JSON, without quotes or escapes. -/
def Item.spell : Item → Bytes
  | text s => s
  | int n => integer n
  | bool b => Json.writeBool b
  | bytes s => base64 s

def Scalar.quoted : Scalar → Bool
  | int .. | bool => false
  | _ => true

def Scalar.write (t : Scalar) (item : Item) : Bytes :=
  if t.quoted then Json.quote item.spell else item.spell

def Field.write (f : Field) (items : List Item) : Bytes :=
  if f.list.isSome then Json.writeArray (items.map f.type.write) else items.flatMap f.type.write

def Message.encode (m : Message) (v : Value) : Option Bytes :=
  let present := (m.fields.zip v).filter fun (f, items) => !f.omits items
  if m.allows v then some (Json.writeObject (present.map fun (f, items) => (f.key, f.write items)))
  else none

/-! ## Decode -/

def Scalar.unspell : Scalar → Bytes → Option Item
  | text .., s | enum _, s => some (.text s)
  | int .., s => (integer? s).map .int
  | bool, s => (Json.bool? s).map .bool
  | bytes .., s => (base64? s).map .bytes

def Scalar.read (t : Scalar) (j : Json) : Option Item :=
  (if t.quoted then j.string? else j.word?).bind t.unspell

def Field.read (f : Field) : Option Json → Option (List Item)
  | none => if f.optional then some f.zero else none
  | some j => do
    let items ← if f.list.isSome then j.items? else some [j]
    (items.mapM f.type.read).filter f.allows

def Message.decode (m : Message) (data : Bytes) : Option Value := do
  guard (data.length ≤ m.maxSize)
  let members ← (← Json.parse data).members?
  guard (members.all fun (key, _) => m.fields.any (·.key = key))
  m.fields.mapM fun f => f.read (members.lookup f.key)

/-! ## SignedBytes -/

def Scalar.name : Scalar → Bytes
  | text .. => b!"text"
  | enum _ => b!"enum"
  | int .. => b!"int"
  | bool => b!"bool"
  | bytes .. => b!"bytes"

def Field.typeName (f : Field) : Bytes := (if f.list.isSome then b!"list of " else []) ++ f.type.name

def Field.signedItems (f : Field) (items : List Item) : List Bytes :=
  if f.omits items then [] else items.map (·.spell)

def Field.signedBytes (f : Field) (items : List Item) : Bytes :=
  prefixed 4 f.key ++ prefixed 4 f.typeName ++
  bigEndian 4 (f.signedItems items).length ++ (f.signedItems items).flatMap (prefixed 4)

def Message.signedBytes (m : Message) (v : Value) : Option Bytes :=
  if m.allows v then
    some (b!"grantwire strict v1" ++ prefixed 4 m.name ++
      (m.fields.zip v).flatMap fun (f, items) => f.signedBytes items)
  else none

/-- What makes two declarations the same message: the name, and the keys and types in
order. Limits, an enumeration's names and whether a field is optional do not count. -/
def Message.identity (m : Message) : Bytes × List (Bytes × Bytes) :=
  (m.name, m.fields.map fun f => (f.key, f.typeName))

end Strict
