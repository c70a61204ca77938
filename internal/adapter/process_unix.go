//go:build unix

package adapter

import (
	"os"
	"os/exec"
	"syscall"
)

const python = "python3"

func shellCommand(command string) *exec.Cmd {
	return program("/bin/sh", "-c", command)
}

func program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...) //nolint:gosec // running the user's command is the point
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// killTree ends the shell and all that it started.
func killTree(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
