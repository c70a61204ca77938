package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grantwire/grantwire/controlproto"
)

// A terminal is a pty on which grantwire runs against a real host.
type terminal struct {
	*testing.T
	keyboard, tty *os.File
	cmd           *exec.Cmd
	journal       string
}

func startOnTerminal(t *testing.T, verb string) terminal {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	socket := filepath.Join(dir, "d", "s")
	l, err := controlproto.Listen(socket)
	must(err)
	t.Cleanup(serve(l, controlproto.NewSessionID(), journal(dir+"/journal")))

	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(err)
	keyboard := os.NewFile(uintptr(fd), "ptmx")
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 120, Row: 40}))
	n, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { keyboard.Close(); tty.Close() })
	must(keyboard.SetDeadline(time.Now().Add(time.Minute)))

	cmd := exec.CommandContext(t.Context(), "grantwire", "control", verb, socket) //nolint:gosec // our own command
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	must(cmd.Start())
	term := terminal{t, keyboard, tty, cmd, dir + "/journal"}
	term.await("echo to go off", func() bool { return !term.echoes() })
	return term
}

func (t terminal) echoes() bool {
	state, err := unix.IoctlGetTermios(int(t.tty.Fd()), unix.TCGETS)
	return err == nil && state.Lflag&unix.ECHO != 0
}

func (t terminal) await(what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (t terminal) awaitJournal(line string) {
	t.Helper()
	t.await(line, func() bool {
		text, _ := os.ReadFile(t.journal)
		return strings.Contains(string(text), line)
	})
}

// typeUntil returns the screen up to want.
func (t terminal) typeUntil(keys, want string) (screen string) {
	t.Helper()
	fmt.Fprint(t.keyboard, keys)
	for buf := make([]byte, 256); !strings.Contains(screen, want); {
		n, err := t.keyboard.Read(buf)
		if screen += string(buf[:n]); err != nil {
			t.Fatalf("the screen has %q, without %q: %v", screen, want, err)
		}
	}
	return screen
}

func (t terminal) exits(code int) {
	t.Helper()
	if err := t.cmd.Wait(); t.cmd.ProcessState.ExitCode() != code || !t.echoes() {
		t.Errorf("ended with %v and echo %t; want code %d and the terminal restored", err, t.echoes(), code)
	}
}

func TestAttachIsRawAndDetaches(t *testing.T) {
	term := startOnTerminal(t, "attach")
	term.typeUntil("a\x03\r", "welcome\na\x03\r")
	term.awaitJournal("resize {120 40}")
	term.typeUntil("\x1d", "Detached")
	term.exits(0)
}

func TestRotateDoesNotEcho(t *testing.T) {
	term := startOnTerminal(t, "rotate")
	if screen := term.typeUntil("open sesame\r", "share.example"); strings.Contains(screen, "sesame") {
		t.Errorf("the screen has the password: %q", screen)
	}
	term.awaitJournal(`rotate "open sesame"`)
	term.exits(0)
}

func TestInterruptedRotateRestoresEcho(t *testing.T) {
	term := startOnTerminal(t, "rotate")
	if err := term.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	term.exits(1)
}
