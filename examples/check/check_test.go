// Package check_test runs the examples, as they are and with a fault.
package check_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/dev/longtest"
)

func TestREADME(t *testing.T) {
	longtest.Skip(t)
	// The go command repeats a cached pass unless a file that the test opened has changed.
	files, _ := filepath.Glob("*.*")
	for _, name := range files {
		if _, err := os.ReadFile(name); err != nil {
			t.Fatal(err)
		}
	}
	doctest.Page{
		Path: "examples/check/README.md", Needs: []string{"node", "python3"},
		Before: `go install ./cmd/grantwire; cp "$CLONE"/examples/check/*.{mjs,py} .` + "\n",
		After: `sed 's/JSON.stringify(fields)/fields.join("|")/' request.mjs > faulty.mjs
(grantwire check distinct faulty.mjs || true) | grep -q '^two lists of fields gave the same bytes'
sed 's/json.loads(wire)/json.loads(wire, object_pairs_hook=lambda pairs: dict(pairs[::-1]))/' server.py > faulty.py
(grantwire check agree request.mjs faulty.py || true) | grep -q '^two readers found different'
`,
	}.Run(t)
}
