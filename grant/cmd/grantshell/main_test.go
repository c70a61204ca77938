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
	// The members' keys that the tests' owners see are not for the user's own file.
	config, err := os.MkdirTemp("", "grantshell")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(config)
	_ = os.Setenv("XDG_CONFIG_HOME", config)
	m.Run()
}

func selfCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...) //nolint:gosec // this binary
	cmd.Env = append(os.Environ(), "GRANTWIRE_TEST_SELF=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}
