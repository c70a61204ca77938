import Spec.Bytes

/-! # The envelope's line, and addresses: package `envelope` -/

structure Envelope where
  address : Bytes
  time : Nat
  nonce : Bytes
  bodyHash : Bytes
  audience : Bytes
  deriving DecidableEq

namespace Envelope

def isAudience (s : Bytes) : Bool :=
  1 ≤ s.length && s.length ≤ 64 && s.all fun c => isLower c || isDigit c || b!".-".contains c

def hexField? (size : Nat) (s : Bytes) : Option Bytes := (hex? s).filter (·.length = size)

def parse (line : Bytes) : Option Envelope := do
  let [version, address, time, nonce, bodyHash, audience] := line.splitOn c!"|" | none
  guard (version = b!"pilot-req-v1" ∧ isAudience audience)
  return {
    address := ← hexField? 6 address
    time := ← (decimal? time).filter (· ≤ maxInt64)
    nonce := ← hexField? 8 nonce
    bodyHash := ← hexField? 32 bodyHash
    audience }

def line (e : Envelope) : Bytes :=
  join c!"|" [b!"pilot-req-v1", hex e.address, decimal e.time, hex e.nonce, hex e.bodyHash, e.audience]

/-- An address as people write it: `1:0001.ABCD.1234`. -/
def addressText (address : Bytes) : Bytes :=
  decimal (bigEndianValue (address.take 2)) ++ b!":" ++
  join c!"." ([0, 2, 4].map fun i => toUpper (hex ((address.drop i).take 2)))

/-- Reads that form in either case, or the 12 hex digits of an envelope. -/
def address? (s : Bytes) : Option Bytes :=
  match s.splitOn c!":" with
  | [_, groups] => (hexField? 6 (toLower (groups.filter (· ≠ c!".")))).filter (addressText · = toUpper s)
  | _ => hexField? 6 s

end Envelope
