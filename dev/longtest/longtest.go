// Package longtest keeps long searches, builds and load tests out of a plain "go test".
package longtest

import (
	"os"
	"testing"
)

// Enabled reports whether long tests run: without -short, and with CI=true, as
// .ci/run sets it. GRANTWIRE_TEST_LONG=true does the same, but still lets a test
// skip if its tool or server is missing.
func Enabled() bool {
	return (os.Getenv("CI") == "true" || os.Getenv("GRANTWIRE_TEST_LONG") == "true") && !testing.Short()
}

// Skip skips the test unless long tests are [Enabled].
func Skip(t testing.TB) {
	t.Helper()
	if !Enabled() {
		t.Skip("a long test: set CI=true to run it")
	}
}
