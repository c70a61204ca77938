package fuzzrun

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"time"
)

// A child is a program that must not outlive its context, nor leave its own
// children behind.
type child struct {
	path, dir      string
	args           []string
	stdout, stderr io.Writer
}

func (c child) run(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, c.path, c.args...) //nolint:gosec // running the user's tests is the job
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, c.stdout, c.stderr
	cmd.WaitDelay = 5 * time.Second
	err := runTree(cmd)
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil // it succeeded, and something that it started held its output open
	}
	return err
}

func exited(err error) bool {
	_, ok := errors.AsType[*exec.ExitError](err)
	return ok
}
