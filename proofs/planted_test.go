package proofs_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
)

var plantedFlag = flag.Bool("planted", false, "plant each fault, which takes a few minutes")

// A fault turns old, which must occur once in the file, into new.
type fault struct{ name, file, old, new string }

// Each of these must fail the test that is named.
var disagreements = map[string][]fault{
	"TestRequests": {
		{"Go takes a longer blob", "../controlproto/grant.go", "len(blob) > maxBlob", "len(blob) > maxBlob+2"},
		{"Lean takes a longer line", "Spec/Control.lean", "dropCR (← line? 2048", "dropCR (← line? 2049"},
	},
	"TestMutatedCorpus": {
		{"Go takes a reply's key twice", "../controlproto/reply_decode.go", `o.members[key] == ""`, "true"},
		{"Lean takes any UTF-8 as a label", "Spec/Control.lean", "isLabel label ∧", "isUtf8 label ∧"},
	},
	"TestDeclaredMessages": {
		{"Go takes -0", "../strict/types.go", "err == nil && n != 0", "err == nil"},
		{"Go does not sign the type", "../strict/encode.go",
			"appendPart(appendPart(b, f.key), f.name)", "appendPart(b, f.key)"},
		{"Go signs an added field that is left out", "../strict/encode.go", "f.presence == added", "false"},
		{"Go does not fold a map's keys", "../strict/collections.go", "strings.Map(fold, key)", "key"},
		{"Lean takes a lone CR", "Spec/Bytes.lean", "c = '\\n' || c", "c = '\\r' || c = '\\n' || c"},
		{"Lean takes one byte more", "Spec/Strict.lean", "data.length ≤ m.maxSize", "data.length ≤ m.maxSize + 1"},
	},
	"TestMutatedMessage": {
		{"Go takes a key twice", "../strict/decode.go", "seen&(1<<n) != 0", "false"},
	},
	"TestMutatedEnvelope": {
		{"Go takes a leading zero", "../envelope/scan.go", "field[0] != '0'", "true"},
		{"Lean takes upper-case hex", "Spec/Envelope.lean", "(hex? s).filter", "(hex? (toLower s)).filter"},
	},
	"TestSealBindings": {
		{"Go drops the mark of a declared binding", "../seal/binding.go", "append([]byte{0}, d.signed...)", "d.signed"},
		{"Lean has a length of one byte", "Spec/Seal.lean", "prefixed 2", "prefixed 1"},
	},
	"TestLifeCycle": {
		{"Go counts an approver twice", "../approval/lifecycle/lifecycle.go", "!slices.Contains(l.Yes, e.By)", "true"},
		{"Go cannot withdraw", "../approval/lifecycle/lifecycle.go", "l.State = Withdrawn", ""},
		{"Lean expires a second early", "Spec/Lifecycle.lean", "l.deadline < e.time", "l.deadline ≤ e.time"},
	},
	"TestHTTP": {
		{"Go does not sign the query", "../envelope/signedhttp/form.go", "u.RawQuery", `""`},
		{"Go escapes the path anew", "../envelope/signedhttp/form.go",
			"cmp.Or(u.RawPath, u.EscapedPath())", "cmp.Or(u.EscapedPath())"},
		{"Lean reserves no audience", "Spec/Http.lean", " ∧ !isReserved r.audience", ""},
	},
}

const beforeTheorems = "open Strict Control\n"

// Each of these must fail the build, with output that matches.
var unsound = map[string][]fault{
	`error: Lemmas/`: {
		{"an envelope has two spellings", "Spec/Envelope.lean", "(decimal? time)", "(digits? time)"},
		{"a request runs again", "Spec/Lifecycle.lean",
			"some { l with state := .done }", "some { l with state := .approved }"},
	},
	"uses .sorry.": {
		{"an unfinished proof", "Theorems.lean", beforeTheorems, beforeTheorems + "theorem t : False := sorry\n"},
	},
	"t rests on the axiom": {
		{"an axiom", "Theorems.lean", beforeTheorems, beforeTheorems + "axiom a : False\ntheorem t : False := a\n"},
		{"trust in the compiler", "Theorems.lean", beforeTheorems,
			beforeTheorems + "theorem t : 1 < 2 := by native_decide\n"},
	},
	"stated with a name from Lemmas": {
		{"a statement about a lemma's definition", "Theorems.lean",
			beforeTheorems, beforeTheorems + "theorem t : digit 0 = 48 := rfl\n"},
	},
	"may not use instance(?s:.*)may not use notation": {
		{"lemmas that change the language", "Lemmas/Envelope.lean", "theorem ",
			"instance : Coe Unit Prop := ⟨fun _ => True⟩\nnotation \"safe\" => True\ntheorem "},
	},
	"one is compiled from other code": {
		{"two definitions", "Theorems.lean", beforeTheorems,
			beforeTheorems + "def two := 2\n@[implemented_by two] def one := 1\n"},
	},
}

// each runs try for every fault, with the text of the faulty file. Without -planted
// it only checks that the faults still apply.
func each(t *testing.T, faults map[string][]fault, try func(t *testing.T, key string, f fault, text []byte)) {
	needLean(t)
	for key, list := range faults {
		for _, f := range list {
			text := string(must.Get(os.ReadFile(f.file)))
			if n := strings.Count(text, f.old); n != 1 {
				t.Errorf("%s has %q %d times, not once; restate the fault %q", f.file, f.old, n, f.name)
			} else if *plantedFlag {
				t.Run(f.name, func(t *testing.T) { try(t, key, f, []byte(strings.Replace(text, f.old, f.new, 1))) })
			}
		}
	}
	if !*plantedFlag {
		t.Skip("the faults still apply; pass -planted to plant them")
	}
}

func write(t *testing.T, path string, data []byte) string {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// copyProject copies the Lake project with its build, so that only what the fault touches is built again.
func copyProject(t *testing.T, f fault, text []byte) string {
	if _, err := run(".", "lake", "build"); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, f.file), text)
	return dir
}

func TestPlantedDisagreements(t *testing.T) {
	each(t, disagreements, func(t *testing.T, test string, f fault, text []byte) {
		adapter, env := built(t, buildAdapter), os.Environ()
		if filepath.Ext(f.file) == ".go" {
			dir := t.TempDir()
			overlay := object{
				"Replace": object{must.Get(filepath.Abs(f.file)): write(t, filepath.Join(dir, "faulty.go"), text)},
			}
			env = append(env, "GOFLAGS=-overlay="+write(t,
				filepath.Join(dir, "overlay"), must.Get(json.Marshal(overlay))))
		} else {
			dir := copyProject(t, f, text)
			if _, err := run(dir, "lake", "build", "adapter"); err != nil {
				t.Fatal(err)
			}
			adapter = filepath.Join(dir, builtAdapter)
		}
		//nolint:gosec // this package again
		cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-failfast", "-run", "^"+test+"$", ".",
			"-adapter", adapter, "-rapid.seed=1", "-rapid.nofailfile", "-rapid.shrinktime=1ms")
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		if err == nil || !regexp.MustCompile(disagree+"|found different authority|that the other refused").Match(out) {
			t.Errorf("%s did not notice: %v\n%.2000s", test, err, out)
		}
	})
}

func TestPlantedUnsoundness(t *testing.T) {
	each(t, unsound, func(t *testing.T, want string, f fault, text []byte) {
		out, err := run(copyProject(t, f, text), "lake", "build", "Audit")
		if err == nil || !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("the build did not fail with %q:\n%s", want, out)
		}
	})
}
