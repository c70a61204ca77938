//go:build linux || darwin

package terminal

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
)

// startOnPTY returns both ends. While we hold the program's end, reading goes on
// even if the program closes its own and opens /dev/tty later.
func startOnPTY(cmd *exec.Cmd, size controlproto.Size, settings *term.State) (ours, theirs *os.File, err error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	// That file is in blocking mode, where no deadline can end a write.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	err = unix.SetNonblock(fd, true)
	ours = os.NewFile(uintptr(fd), "terminal")
	if settings != nil {
		err = errors.Join(err, control(theirs, func(fd int) error { return term.Restore(fd, settings) }))
	} else {
		err = errors.Join(err, control(theirs, useUTF8))
	}
	if err = errors.Join(err, setSize(ours, size)); err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, theirs
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return ours, theirs, nil
}

// useUTF8 makes Backspace erase a whole character from the kernel's line.
func useUTF8(fd int) error {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(fd, setTermios, settings)
}

// control reaches the descriptor without putting it back in blocking mode.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

func setSize(f *os.File, size controlproto.Size) error {
	return control(f, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
	})
}

// buffered reads what is there already, and fails rather than wait for more.
type buffered struct{ pty *os.File }

func (b buffered) Read(p []byte) (n int, err error) {
	err = control(b.pty, func(fd int) (err error) {
		n, err = unix.Read(fd, p)
		return err
	})
	return max(n, 0), err
}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func signalGroup(leader *os.Process, sig os.Signal) {
	_ = unix.Kill(-leader.Pid, sig.(syscall.Signal)) // it may just have exited
}

func foregroundGroup(pty *os.File) (group int, err error) {
	err = control(pty, func(fd int) (err error) {
		group, err = unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err
	})
	return group, err
}

func queryInput(tty *os.File) (state ttyState, err error) {
	err = control(tty, func(fd int) error {
		settings, err := unix.IoctlGetTermios(fd, getTermios)
		if err != nil {
			return err
		}
		state.canonical, state.erase = settings.Lflag&unix.ICANON != 0, settings.Cc[unix.VERASE]
		if settings.Lflag&unix.ISIG != 0 {
			state.interrupt = settings.Cc[unix.VINTR]
		}
		// Linux passes input on in the background, and a poll waits for that.
		input := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}} //nolint:gosec // descriptors are small
		_, _ = unix.Poll(input, 0)
		state.readable = input[0].Revents&unix.POLLIN != 0
		state.unread, err = unix.IoctlGetInt(fd, countUnread)
		return err
	})
	return state, err
}
