package adapter

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

const python = "python"

func shellCommand(command string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + command + `"`}
	return cmd
}

func program(name string, args ...string) *exec.Cmd {
	return exec.Command(name, args...) //nolint:gosec // an interpreter
}

// killTree ends the shell and all that it started.
func killTree(p *os.Process) {
	// A process that was waited for has given up its id, and cannot be signalled.
	_ = p.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run() //nolint:gosec // a number
	})
	_ = p.Kill()
}
