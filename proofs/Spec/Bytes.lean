/-!
# Bytes, text, numbers and base64

The spelling rules that the formats share, as in `internal/wire`.
Throughout the specification, `none` is a refusal.
-/

abbrev Bytes := List UInt8

open Lean in
/-- `b!"ab"` is `[97, 98]`. -/
macro:max "b!" s:str : term =>
  `(([$(s.getString.toUTF8.data.map fun c => Syntax.mkNatLit c.toNat),*] : Bytes))

open Lean in
/-- `c!"a"` is `97`. -/
macro:max "c!" s:str : term => `(($(Syntax.mkNatLit s.getString.front.toNat) : UInt8))

/-- Lets `decide` try all 256 bytes. -/
instance (priority := low) {p : UInt8 → Prop} [DecidablePred p] : Decidable (∀ c, p c) :=
  decidable_of_iff ((List.range 256).all fun n => decide (p (.ofNat n))) <| by
    simp only [List.all_eq_true, List.mem_range, decide_eq_true_eq]
    exact ⟨fun h c => by simpa using h c.toNat c.toNat_lt, fun h _ _ => h _⟩

def join (separator : UInt8) : List Bytes → Bytes
  | [] => []
  | [last] => last
  | first :: rest => first ++ separator :: join separator rest

/-! ## Text -/

/-- Lean's own UTF-8 decoder, which refuses overlong forms and surrogates. -/
def chars? (s : Bytes) : Option (List Char) := s.toByteArray.utf8Decode?.map (·.toList)

def isUtf8 (s : Bytes) : Bool := (chars? s).isSome

def isControl (c : Char) : Bool := c.toNat < 0x20 || 0x7F ≤ c.toNat && c.toNat ≤ 0x9F

/-- `least` to `most` bytes of UTF-8 with no control character. -/
def isText (least most : Nat) (s : Bytes) : Bool :=
  least ≤ s.length && s.length ≤ most && (chars? s).any (·.all (!isControl ·))

def areLines : List Char → Bool
  | [] => true
  | '\r' :: '\n' :: rest => areLines rest
  | c :: rest => (c = '\n' || c = '\t' || !isControl c) && areLines rest

/-- Text that may also have tabs, and line ends as LF or CRLF. -/
def isLines (least most : Nat) (s : Bytes) : Bool :=
  least ≤ s.length && s.length ≤ most && (chars? s).any areLines

def isDigit (c : UInt8) : Bool := c!"0" ≤ c && c ≤ c!"9"
def isLower (c : UInt8) : Bool := c!"a" ≤ c && c ≤ c!"z"
def isUpper (c : UInt8) : Bool := c!"A" ≤ c && c ≤ c!"Z"
def isAlphanumeric (c : UInt8) : Bool := isDigit c || isLower c || isUpper c
def toLower (s : Bytes) : Bytes := s.map fun c => if isUpper c then c + 32 else c
def toUpper (s : Bytes) : Bytes := s.map fun c => if isLower c then c - 32 else c

/-! ## Numbers -/

abbrev maxInt64 : Nat := 2 ^ 63 - 1

def decimal (n : Nat) : Bytes := (Nat.toDigits 10 n).map (·.toNat.toUInt8)

def digitsValue (s : Bytes) : Nat := s.foldl (fun n c => 10 * n + (c.toNat - 48)) 0

/-- One or more digits. -/
def digits? (s : Bytes) : Option Nat :=
  if s ≠ [] ∧ s.all isDigit then some (digitsValue s) else none

/-- Digits with no leading zero. -/
def decimal? (s : Bytes) : Option Nat :=
  if s.head? = some c!"0" ∧ s ≠ b!"0" then none else digits? s

def integer (n : Int) : Bytes := if n < 0 then c!"-" :: decimal n.natAbs else decimal n.natAbs

/-- A decimal with an optional minus sign, but not `-0`. -/
def integer? : Bytes → Option Int
  | c!"-" :: s => (decimal? s).bind fun n => if n = 0 then none else some (-n)
  | s => (decimal? s).map Int.ofNat

/-- The low `width` bytes of `n`, as Go's conversion to a narrower type gives them. -/
def bigEndian : (width n : Nat) → Bytes
  | 0, _ => []
  | width + 1, n => bigEndian width (n / 256) ++ [n.toUInt8]

def bigEndianValue (s : Bytes) : Nat := s.foldl (256 * · + ·.toNat) 0

/-- `s` after its length in `width` bytes. -/
def prefixed (width : Nat) (s : Bytes) : Bytes := bigEndian width s.length ++ s

/-! ## Lower-case hex -/

def hexDigit (n : Nat) : UInt8 := b!"0123456789abcdef".getD n 0
def hexDigit? (c : UInt8) : Option Nat := b!"0123456789abcdef".idxOf? c

def hex (s : Bytes) : Bytes := s.flatMap fun c => [hexDigit (c.toNat / 16), hexDigit (c.toNat % 16)]

def hex? : Bytes → Option Bytes
  | [] => some []
  | [_] => none
  | high :: low :: s => do (16 * (← hexDigit? high) + (← hexDigit? low)).toUInt8 :: (← hex? s)

/-! ## Base64url, unpadded, with unused bits zero -/

def base64Alphabet : Bytes := b!"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

def sextets : List Nat → List Nat
  | [] => []
  | [a] => [a / 4, a % 4 * 16]
  | [a, b] => [a / 4, a % 4 * 16 + b / 16, b % 16 * 4]
  | a :: b :: c :: rest =>
    a / 4 :: (a % 4 * 16 + b / 16) :: (b % 16 * 4 + c / 64) :: c % 64 :: sextets rest

def octets? : List Nat → Option (List Nat)
  | [] => some []
  | [_] => none
  | [w, x] => if x % 16 = 0 then some [w * 4 + x / 16] else none
  | [w, x, y] => if y % 4 = 0 then some [w * 4 + x / 16, x % 16 * 16 + y / 4] else none
  | w :: x :: y :: z :: rest =>
    (octets? rest).map ((w * 4 + x / 16) :: (x % 16 * 16 + y / 4) :: (y % 4 * 64 + z) :: ·)

def base64 (s : Bytes) : Bytes := (sextets (s.map (·.toNat))).map (base64Alphabet.getD · 0)

def base64? (s : Bytes) : Option Bytes := do
  (← octets? (← s.mapM base64Alphabet.idxOf?)).map (·.toUInt8)

def base64Length (n : Nat) : Nat := (4 * n + 2) / 3
