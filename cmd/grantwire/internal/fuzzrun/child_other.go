//go:build !unix

package fuzzrun

import (
	"os/exec"
	"time"
)

// workerKilledAfter is a little under how long the fuzzing engine waits for a worker.
const workerKilledAfter = 900 * time.Millisecond

// runTree leaves cmd on our console, which hands Ctrl-C to it and its children.
// It is killed if it still runs after cmd.WaitDelay.
func runTree(cmd *exec.Cmd) error {
	cmd.Cancel = nil
	return cmd.Run()
}
