package main

import (
	"os"
	"os/exec"
	"testing"
)

// TestMain makes this binary grantshell itself when [selfCommand] starts it, so
// that the race detector covers the child too.
func TestMain(m *testing.M) {
	if os.Getenv("GRANTWIRE_TEST_SELF") != "" {
		main()
	}
	m.Run()
}

func selfCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...) //nolint:gosec // this binary
	cmd.Env = append(os.Environ(), "GRANTWIRE_TEST_SELF=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}
