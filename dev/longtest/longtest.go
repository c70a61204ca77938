// Package longtest keeps long searches, builds and load tests out of a plain "go test".
package longtest

import (
	"os"
	"testing"
)

// Skip skips the test unless CI=true is set, as .ci/run does, and -short is not.
func Skip(t testing.TB) {
	t.Helper()
	if os.Getenv("CI") != "true" || testing.Short() {
		t.Skip("a long test: set CI=true to run it")
	}
}
