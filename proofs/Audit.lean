import Lean.Compiler.ImplementedByAttr
import Lean.Elab.Command
import Adapter
import Theorems

/-!
Fails the build if:
- a declaration rests on any axiom but Lean's standard three, which rules out unfinished
  proofs and those that trust the compiler;
- the adapter could run other code for a definition than the theorems see;
- `Lemmas/` could change what a statement in `Theorems.lean` means.
-/

open Lean

/-- The commands that change how a later file is read. -/
def extensions : List String :=
  ["attribute", "binder", "elab", "export", "infix", "infixl", "infixr", "instance", "macro", "notation",
   "postfix", "prefix", "run", "syntax", "unif"]

run_cmd do
  let env ← getEnv
  let inLemmas name := (env.getModuleIdxFor? name).any (env.header.moduleNames[·]!.getRoot == `Lemmas)
  for module in env.header.moduleNames, data in env.header.moduleData do
    if [`Init, `Std, `Lean].contains module.getRoot then continue
    for info in data.constants do
      for used in ← collectAxioms info.name do
        unless [``propext, ``Classical.choice, ``Quot.sound].contains used do
          logError m!"{info.name} rests on the axiom {used}"
      if (Compiler.getImplementedBy? env info.name).isSome || isExtern env info.name then
        logError m!"{info.name} is compiled from other code"
      if module == `Theorems then
        let used := if info matches .thmInfo _ then info.type.getUsedConstants else info.getUsedConstantsAsSet.toArray
        if used.any inLemmas then logError m!"{info.name} is stated with a name from Lemmas"
    if module.getRoot == `Lemmas then
      for word in (← IO.FS.readFile (modToFilePath "." module "lean")).toList.splitOnP (!·.isAlpha) do
        if extensions.contains (.ofList word) then logError m!"{module} may not use {String.ofList word}"
