import Spec.Bytes

/-! # Times, in a reply and in a declared message -/

namespace Time

def daysInMonth (year month : Nat) : Nat :=
  let leap := year % 4 = 0 ∧ (year % 100 ≠ 0 ∨ year % 400 = 0)
  [31, if leap then 29 else 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].getD (month - 1) 0

/-- Days from the start of year 0 to the start of a month. -/
def daysBefore (year month : Nat) : Nat :=
  365 * year + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400 +
  ((List.range' 1 (month - 1)).map (daysInMonth year)).sum

def epoch : Int := 86400 * daysBefore 1970 1

def number? (width least most : Nat) (s : Bytes) : Option Nat :=
  (digits? s).filter fun n => s.length = width && least ≤ n && n ≤ most

def offset? : Bytes → Option Int
  | b!"Z" => some 0
  | sign :: s => do
    let [hours, minutes] := s.splitOn c!":" | none
    let seconds : Int := 3600 * (← number? 2 0 23 hours) + 60 * (← number? 2 0 59 minutes)
    [(c!"+", seconds), (c!"-", -seconds)].lookup sign
  | [] => none

/-- RFC 3339, in upper case and with no leap second, to whole Unix seconds. -/
def parse (s : Bytes) : Option Int := do
  let [date, rest] := s.splitOn c!"T" | none
  let (clock, rest) := rest.span fun c => isDigit c || c = c!":"
  let zone := match rest with
    | c!"." :: digit :: s => if isDigit digit then s.dropWhile isDigit else rest
    | _ => rest
  let ([year, month, day], [hour, minute, second]) := (date.splitOn c!"-", clock.splitOn c!":") | none
  let year ← number? 4 0 9999 year
  let month ← number? 2 1 12 month
  let days := daysBefore year month + (← number? 2 1 (daysInMonth year month) day) - 1
  let hours := 24 * days + (← number? 2 0 23 hour)
  let seconds : Nat := 3600 * hours + 60 * (← number? 2 0 59 minute) + (← number? 2 0 59 second)
  return seconds - epoch - (← offset? zone)

/-- The one spelling of a declared time, as in `2006-01-02T15:04:05.000Z`. After the
point there is room only for three digits and a `Z`. -/
def isDeclared (s : Bytes) : Bool :=
  s.length = 24 && s[19]? = some c!"." && s.take 4 ≠ b!"0000" && (parse s).isSome

def print (unix : Int) : Option Bytes := do
  let seconds ← (unix + epoch).toNat?
  let days := seconds / 86400
  guard (days < daysBefore 10000 1)
  let year ← (List.range' (days / 366) 30).find? fun y => days < daysBefore (y + 1) 1
  let month ← (List.range' 1 12).find? fun m => days < daysBefore year (m + 1)
  let pad width n := (decimal n).leftpad width c!"0"
  return join c!"-" [pad 4 year, pad 2 month, pad 2 (days - daysBefore year month + 1)] ++ b!"T" ++
    join c!":" ([seconds / 3600 % 24, seconds / 60 % 60, seconds % 60].map (pad 2)) ++ b!"Z"

end Time
