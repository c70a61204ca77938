//go:build linux || darwin

// Package terminal runs a program on a pseudo-terminal. It shows grants the
// program's screen and the end of its output, in bounded memory, and types
// their input whole or not at all.
//
// Output goes through the emulator (parser.go, sequences.go, screen.go), which
// also writes a transcript of plain text. A [Display] redacts that, and keeps
// it for each grant's [View].
package terminal

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
)

// writeTimeout is how long an attached client gets to take output, and the
// program to take the answer to a query.
const writeTimeout = 2 * time.Second

// A Terminal is a program with its display and its input.
type Terminal struct {
	*Display
	keyboard keyboard

	cmd      *exec.Cmd
	pty, tty *os.File // our end, and the program's
	mirror   io.Writer
	replies  chan string

	// clientsMu is held while output goes to the attached clients and the
	// display, so that a new client misses none. It is taken before Display.mu.
	clientsMu sync.Mutex
	clients   map[net.Conn]context.CancelCauseFunc

	exited chan struct{}
	done   chan struct{}
}

// Parent is the real terminal that a program's own stands in for. The zero Parent
// is none.
type Parent struct {
	Mirror   io.Writer         // gets the output as it is
	Size     controlproto.Size // a zero means 80 by 24
	Settings *term.State       // such as the erase key
}

// New returns a terminal with no program. Only its Display can be used before
// [Terminal.Start].
func New() *Terminal {
	t := &Terminal{
		keyboard: keyboard{lock: make(chan struct{}, 1)}, replies: make(chan string, 64),
		clients: map[net.Conn]context.CancelCauseFunc{}, exited: make(chan struct{}), done: make(chan struct{}),
	}
	t.Display = NewDisplay(controlproto.Size{}, func(reply string) {
		if t.mirror == nil && len(t.clients) == 0 { // a real terminal answers for itself
			select {
			case t.replies <- reply:
			default: // the program asks and does not listen
			}
		}
	})
	return t
}

// Start runs cmd in a session of its own.
func (t *Terminal) Start(cmd *exec.Cmd, parent Parent) (err error) {
	t.cmd, t.mirror = cmd, parent.Mirror
	t.mu.Lock()
	t.emulator.resize(fit(parent.Size, t.emulator.size()))
	t.mu.Unlock()
	if t.pty, t.tty, err = startOnPTY(cmd, t.Size(), parent.Settings); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(t.exited)
		_ = t.pty.SetReadDeadline(time.Unix(1, 0))
	}()
	go func() {
		t.copyOutput(t.pty)
		<-t.exited
		// Take what is left, but do not follow what the program left running.
		t.copyOutput(io.LimitReader(buffered{t.pty}, 256<<10))
		t.EndOutput()
		t.pty.Close()
		t.tty.Close()
		close(t.done)
	}()
	go t.answer()
	return nil
}

func (t *Terminal) copyOutput(r io.Reader) {
	for buf := make([]byte, 16<<10); ; {
		n, err := r.Read(buf)
		if n <= 0 || err != nil {
			return
		}
		// The display comes first: what the owner has seen cleared is gone from it.
		t.clientsMu.Lock()
		t.Draw(buf[:n])
		for conn := range t.clients {
			t.send(conn, buf[:n])
		}
		t.clientsMu.Unlock()
		if t.mirror != nil {
			_, _ = t.mirror.Write(buf[:n]) // a lost terminal sends SIGHUP
		}
	}
}

// Resize sets the size, cut to the largest grid. A zero keeps that side.
func (t *Terminal) Resize(_ context.Context, size controlproto.Size) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errExited
	}
	t.emulator.resize(fit(size, t.emulator.size()))
	return setSize(t.pty, t.emulator.size())
}

// Done is closed once the program has exited and its output is in.
func (t *Terminal) Done() <-chan struct{} { return t.done }

// Exited returns the program's status as a shell gives it: 128 and the signal's
// number if one killed it.
func (t *Terminal) Exited() (status int, exited bool) {
	select {
	case <-t.exited:
		return exitStatus(t.cmd.ProcessState), true
	default:
		return 0, false
	}
}

// Signal sends sig to the program's process group, unless it has exited.
func (t *Terminal) Signal(sig os.Signal) {
	if _, exited := t.Exited(); !exited {
		signalGroup(t.cmd.Process, sig)
	}
}
