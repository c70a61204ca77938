import Spec.Strict

/-! # What a sealed secret is bound to: `seal/binding.go` -/

namespace Seal

inductive Version where
  | v2 | v3

inductive Binding where
  | team (session requester request : Bytes)
  | vault (session account : Bytes)
  | declared (m : Strict.Message) (v : Strict.Value)

def infoV3 (parts : List Bytes) : Bytes :=
  b!"grantwire seal v3" ++ parts.length.toUInt8 :: parts.flatMap (prefixed 2)

def ifParts (parts : List Bytes) (bytes : Bytes) : Option Bytes :=
  if parts.all (isText 1 256) then some bytes else none

/-- The associated data of v2, or the HPKE `info` of v3. A declaration that `Define`
refuses has none. -/
def Binding.bytes : Binding → Version → Option Bytes
  | team s r q, .v2 => ifParts [s, r, q] (join 0 [s, r, b!"mcp-team:" ++ q])
  | team s r q, .v3 => ifParts [s, r, q] (infoV3 [s, r, q])
  | vault s a, .v2 => ifParts [s, a] (join 0 [s, a])
  | vault s a, .v3 => ifParts [s, a] (infoV3 [s, a])
  | declared m v, .v2 => if m.valid then (m.signedBytes v).map (0 :: ·) else none
  | declared m v, .v3 => if m.valid then (m.signedBytes v).map (infoV3 [] ++ ·) else none

/-- Equality, with declared values compared by their meaning. -/
def Binding.Same : Binding → Binding → Prop
  | declared m₁ v₁, declared m₂ v₂ => m₁.meaning v₁ = m₂.meaning v₂
  | b₁, b₂ => b₁ = b₂

end Seal
