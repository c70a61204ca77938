import Spec.Envelope

/-! # What an envelope covers of an HTTP request: package `signedhttp` -/

namespace Http

structure Route where
  method : Bytes
  path : Bytes
  query : Bytes
  contentType : Bytes
  contentEncoding : Bytes

structure Request where
  audience : Bytes
  /-- `none` in the body-only form. -/
  route : Option Route
  body : Bytes

def trim (s : Bytes) : Bytes := ((s.dropWhile b!" \t".contains).reverse.dropWhile b!" \t".contains).reverse

/-- The parts of a request whose target is a valid path. An absent header counts as empty.
So `/a?` and `/a` have the same parts, as do headers that differ in outer white space. -/
def Route.of (method target contentType contentEncoding : Bytes) : Route :=
  let (path, rest) := target.span (· ≠ c!"?")
  ⟨method, path, rest.tail, trim contentType, trim contentEncoding⟩

def Route.parts (r : Route) : List Bytes := [r.method, r.path, r.query, r.contentType, r.contentEncoding]

/-- Each part but the body is under 4 GiB. The Go code assumes this, and does not check it. -/
def Request.fits (r : Request) : Bool := r.route.all (·.parts.all (·.length < 2 ^ 32))

def isReserved : Bytes → Bool
  | [] => false
  | s@(_ :: rest) => b!"..http".isPrefixOf s || isReserved rest

/-- The envelope's audience, and the bytes whose hash it carries. -/
def Request.signed (r : Request) : Option (Bytes × Bytes) := do
  guard (Envelope.isAudience r.audience ∧ !isReserved r.audience)
  let some route := r.route | return (r.audience, r.body)
  guard (Envelope.isAudience (r.audience ++ b!"..http1"))
  return (r.audience ++ b!"..http1", route.parts.flatMap (prefixed 4) ++ r.body)

end Http
