import Spec.Bytes

/-!
# JSON

A reader for the grammar of RFC 8259, and the writer that the formats use.
Strings stay bytes: whoever takes one as text checks its UTF-8.
-/

inductive Json where
  | string (s : Bytes)
  /-- A number, `true`, `false` or `null`, as it is spelled. -/
  | word (s : Bytes)
  | array (items : List Json)
  /-- In order, and with any repeated keys. -/
  | object (members : List (Bytes × Json))

namespace Json

/-! ## Writing -/

def escapeByte (c : UInt8) : Bytes :=
  if c = c!"\"" ∨ c = c!"\\" then [c!"\\", c] else if c < 0x20 then b!"\\u00" ++ hex [c] else [c]

def escapeInLines (c : UInt8) : Bytes :=
  if c = c!"\t" then b!"\\t" else if c = c!"\n" then b!"\\n" else if c = c!"\r" then b!"\\r" else escapeByte c

def escape (byte : UInt8 → Bytes) : Bytes → Bytes
  | [] => []
  | 0xE2 :: 0x80 :: 0xA8 :: s => b!"\\u2028" ++ escape byte s
  | 0xE2 :: 0x80 :: 0xA9 :: s => b!"\\u2029" ++ escape byte s
  | c :: s => byte c ++ escape byte s

def quote (s : Bytes) : Bytes := c!"\"" :: (escape escapeByte s ++ b!"\"")

def quoteLines (s : Bytes) : Bytes := c!"\"" :: (escape escapeInLines s ++ b!"\"")

def writeBool (b : Bool) : Bytes := if b then b!"true" else b!"false"

def writeArray (items : List Bytes) : Bytes := c!"[" :: (join c!"," items ++ b!"]")

def writeObject (members : List (Bytes × Bytes)) : Bytes :=
  c!"{" :: (join c!"," (members.map fun m => quote m.1 ++ c!":" :: m.2) ++ b!"}")

/-! ## Reading -/

/-- Returns what it read, and the rest of the input. -/
abbrev Reader (α : Type) := Bytes → Option (α × Bytes)

def skipSpace (s : Bytes) : Bytes := s.dropWhile b!" \t\r\n".contains

/-- Skips white space and then `c`. -/
def expect (c : UInt8) (s : Bytes) : Option Bytes :=
  match skipSpace s with
  | d :: rest => if d = c then some rest else none
  | [] => none

def codeUnit? (digits : Bytes) : Option Nat := (hex? (toLower digits)).map bigEndianValue

/-- A lone surrogate reads as the byte FF, which no UTF-8 has. -/
def codePoint (n : Nat) : Bytes := if n.isValidChar then String.utf8EncodeChar (.ofNat n) else [0xFF]

def shortEscapes : List (UInt8 × UInt8) := b!"\"\\/bfnrt".zip b!"\"\\/\x08\x0c\n\r\t"

/-- Reads a `\u` escape that holds a low surrogate. -/
def lowSurrogate : Reader Nat
  | c!"\\" :: c!"u" :: w :: x :: y :: z :: s =>
    ((codeUnit? [w, x, y, z]).filter (· / 0x400 = 0xDC00 / 0x400)).map (·, s)
  | _ => none

/-- Reads what follows a backslash. -/
def readEscape : Reader Bytes
  | c!"u" :: w :: x :: y :: z :: s => do
    let unit ← codeUnit? [w, x, y, z]
    if unit / 0x400 = 0xD800 / 0x400 then
      if let some (low, s) := lowSurrogate s then
        return (codePoint (0x10000 + unit % 0x400 * 0x400 + low % 0x400), s)
    return (codePoint unit, s)
  | c :: s => (shortEscapes.lookup c).map ([·], s)
  | [] => none

/-- Reads up to and with a string's closing quote. Each step takes a byte of the
input or more, so the input itself serves as `fuel`, which shows that the loop ends. -/
def unescape : (fuel : Bytes) → Reader Bytes
  | _ :: fuel, c :: s =>
    if c = c!"\"" then some ([], s) else do
    let (first, s) ← if c = c!"\\" then readEscape s else if c < 0x20 then none else some ([c], s)
    let (others, s) ← unescape fuel s
    return (first ++ others, s)
  | _, _ => none

def readString : Reader Bytes := fun s => (expect c!"\"" s).bind fun s => unescape s s

def skipSign (signs : Bytes) (s : Bytes) : Bytes := if s.head?.any signs.contains then s.tail else s

def isExponent : Bytes → Bool
  | [] => true
  | e :: s => b!"eE".contains e && (digits? (skipSign b!"+-" s)).isSome

def isNumber (s : Bytes) : Bool :=
  let s := skipSign b!"-" s
  (decimal? (s.takeWhile isDigit)).isSome &&
  match s.dropWhile isDigit with
  | c!"." :: s => s.takeWhile isDigit ≠ [] && isExponent (s.dropWhile isDigit)
  | s => isExponent s

def inWord (c : UInt8) : Bool := isAlphanumeric c || b!"+-.".contains c

def isWord (s : Bytes) : Bool := [b!"true", b!"false", b!"null"].contains s || isNumber s

def readWord : Reader Bytes := fun s =>
  let word := (skipSpace s).takeWhile inWord
  if isWord word then some (word, (skipSpace s).dropWhile inWord) else none

/-- Reads one or more elements between commas, and the closing bracket. -/
def readSome {α} (element : Reader α) (close : UInt8) : (fuel : Bytes) → Reader (List α)
  | [], _ => none
  | _ :: fuel, s => do
    let (first, s) ← element s
    if let some s := expect close s then return ([first], s)
    let (others, s) ← readSome element close fuel (← expect c!"," s)
    return (first :: others, s)

def readMany {α} (element : Reader α) (close : UInt8) : Reader (List α) := fun s =>
  readSome element close s s <|> (expect close s).map ([], ·)

def readMember (value : Reader Json) : Reader (Bytes × Json) := fun s => do
  let (key, s) ← readString s
  let (v, s) ← value (← expect c!":" s)
  return ((key, v), s)

def readValue : (depth : Nat) → Reader Json
  | 0, _ => none
  | depth + 1, s =>
    if let some s := expect c!"[" s then
      (readMany (readValue depth) c!"]" s).map (.map array id)
    else if let some s := expect c!"{" s then
      (readMany (readMember (readValue depth)) c!"}" s).map (.map object id)
    else (readString s).map (.map string id) <|> (readWord s).map (.map word id)

/-- One value and nothing else. No message within its size limit nests this deep. -/
def parse (s : Bytes) : Option Json := do
  let (v, rest) ← readValue 10000 s
  if skipSpace rest = [] then some v else none

/-- The members of an object in which no key comes twice. -/
def members? : Json → Option (List (Bytes × Json))
  | object members => if (members.map (·.1)).Nodup then some members else none
  | _ => none

def items? : Json → Option (List Json)
  | array items => some items
  | _ => none

def string? : Json → Option Bytes
  | string s => some s
  | _ => none

def word? : Json → Option Bytes
  | word s => some s
  | _ => none

def bool? (s : Bytes) : Option Bool := [true, false].find? (writeBool · = s)

end Json
