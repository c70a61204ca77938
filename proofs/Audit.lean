import Lean.Compiler.ImplementedByAttr
import Lean.Elab.Command
import Adapter
import Theorems

/-!
Fails the build if a declaration of this project rests on any axiom but Lean's standard
three, which rules out unfinished proofs and those that trust the compiler. It also fails
if the adapter could run other code for a definition than the theorems see.
-/

open Lean

run_cmd do
  let env ← getEnv
  for module in env.header.moduleNames, data in env.header.moduleData do
    if [`Init, `Std, `Lean].contains module.getRoot then continue
    for name in data.constNames do
      for used in ← collectAxioms name do
        unless [``propext, ``Classical.choice, ``Quot.sound].contains used do
          logError m!"{name} rests on the axiom {used}"
      if (Compiler.getImplementedBy? env name).isSome || isExtern env name then
        logError m!"{name} is compiled from other code"
