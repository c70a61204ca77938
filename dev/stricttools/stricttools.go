// Package stricttools finds what tests need to run strict's JavaScript and Python modules.
package stricttools

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
)

// Node returns the command that runs JavaScript.
func Node(tb testing.TB) string {
	tb.Helper()
	source("strict/js/strict.mjs")
	return need(tb, "node", "--version")
}

// Python returns the command of a Python that has the package cryptography.
func Python(tb testing.TB) string {
	tb.Helper()
	source("strict/python/strict.py")
	tb.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	return need(tb, "python3", "-c", "import cryptography")
}

// JavaScriptAdapter returns the shell command of the adapter on strict.mjs.
func JavaScriptAdapter(tb testing.TB) string {
	tb.Helper()
	return Node(tb) + ` "` + source("examples/jsadapter/adapter.mjs") + `"`
}

// PythonAdapter returns the shell command of the adapter on strict.py.
func PythonAdapter(tb testing.TB) string {
	tb.Helper()
	return Python(tb) + ` "` + source("examples/pyadapter/adapter.py") + `"`
}

// source returns the path of a file in the repository. It also reads the file, since
// the go command repeats a cached pass unless a file that the test opened has changed.
func source(name string) string {
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(here, "../../..", name)
	must.Get(os.ReadFile(path))
	return path
}

// need skips the test if the command fails, but in CI fails it.
func need(tb testing.TB, command string, args ...string) string {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), command, args...) //nolint:gosec // constants
	if out, err := cmd.CombinedOutput(); err != nil {
		if os.Getenv("CI") == "true" {
			tb.Fatalf("%s: %v\n%s", command, err, out)
		}
		tb.Skipf("%s: %v\n%s", command, err, out)
	}
	return command
}
