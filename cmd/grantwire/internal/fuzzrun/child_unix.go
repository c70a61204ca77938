//go:build unix

package fuzzrun

import (
	"os/exec"
	"syscall"
	"time"
)

// workerKilledAfter is a little under how long the fuzzing engine waits for a
// worker: a second, and another after an interrupt.
const workerKilledAfter = 1800 * time.Millisecond

// runTree gives cmd a process group, so that a signal reaches its compilers and
// workers too. An interrupt comes first, on which a fuzzer saves what it found.
func runTree(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cancelled := false
	cmd.Cancel = func() error {
		cancelled = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
	}
	err := cmd.Run()
	if cancelled {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // usually none is left
	}
	return err
}
