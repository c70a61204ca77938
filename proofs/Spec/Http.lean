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
