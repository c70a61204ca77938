// Package check_test runs the example adapters, as they are and with a fault.
package check_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
)

func TestREADME(t *testing.T) {
	if testing.Short() {
		t.Skip("runs whole searches")
	}
	// The go command repeats a cached pass unless a file that the test opened has changed.
	adapters, _ := filepath.Glob("codec.*")
	for _, name := range adapters {
		if _, err := os.ReadFile(name); err != nil {
			t.Fatal(err)
		}
	}
	doctest.Page{
		Path: "examples/check/README.md", Needs: []string{"node", "python3"},
		Before: `go install ./cmd/grantwire; cp "$CLONE"/examples/check/codec.* .` + "\n",
		After: `sed 's/json.dumps(fields)/"|".join(fields)/' codec.py > faulty.py
(grantwire check distinct --against 'python3 faulty.py' || true) | grep -q '^two lists of fields gave the same bytes'
sed 's/json.loads(wire)/json.loads(wire, object_pairs_hook=lambda pairs: dict(pairs[::-1]))/' codec.py > faulty.py
(grantwire check agree --against 'node codec.mjs' --against 'python3 faulty.py' || true) | grep -q '^two readers found different'
`,
	}.Run(t)
}
