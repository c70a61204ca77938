//go:build linux || darwin

package terminal

import (
	"context"
	"errors"
	"time"
)

var errNoJob = errors.New("ctrl_d could end the session, which needs the scope interrupt; " +
	"without it, send ctrl_d once a program that was started from the shell is reading")

// runsJob reports whether the hosted program has given its terminal to a job. It
// is then a shell, which whoever can type could also tell to exit.
func (t *Terminal) runsJob() bool {
	group, err := foregroundGroup(t.pty)
	return err == nil && group > 0 && group != t.cmd.Process.Pid
}

// endJobInput presses Ctrl-D for a job, and keeps it from the shell. Earlier input
// gets time to end the job first, and a key that the job does not read is taken
// back. It needs the keyboard's lock.
func (t *Terminal) endJobInput(ctx context.Context) error {
	if !t.takesInput(ctx, readyTimeout) {
		return errNotReading
	}
	if time.Sleep(time.Until(t.keyboard.lastWrite.Add(echoTimeout))); !t.runsJob() {
		return errNoJob
	}
	if err := t.write(ctx, t.inputState(), []byte(ctrlD)); err != nil || t.takesInput(ctx, echoTimeout) {
		return err
	}
	return errors.Join(errNotReading, discardInput(t.tty))
}

// takesInput reports whether the program reads all that it can in time.
func (t *Terminal) takesInput(ctx context.Context, within time.Duration) (taken bool) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	poll(ctx, func() bool {
		taken = !t.inputState().readable
		return taken
	})
	return taken
}
