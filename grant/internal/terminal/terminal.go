// Package terminal runs a program on a pseudo-terminal, and keeps its screen and
// the end of its output in bounded memory. Every call that can wait on the
// program takes a context.
package terminal

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
)

// patience is how long a viewer gets to take output, and the program to take
// the answer to a query.
const patience = 2 * time.Second

var errExited = errors.New("the program has exited")

// A Terminal is a running program.
type Terminal struct {
	cmd    *exec.Cmd
	pty    *os.File
	output Output
	typing chan struct{} // held while one writer's input goes in

	// One goroutine runs these, and alone touches the screen and the viewers.
	jobs    chan func()
	screen  *screen
	viewers map[net.Conn]context.CancelFunc
	watched atomic.Bool // by a real terminal, which answers queries itself

	mu   sync.Mutex
	size controlproto.Size

	exited chan struct{}
	done   chan struct{}
}

// Outer is the real terminal that a program's own stands in for. The zero Outer
// is none.
type Outer struct {
	Mirror   io.Writer         // gets the output as it is
	Size     controlproto.Size // a zero means 80 by 24
	Settings *term.State       // such as the erase key
}

// Start runs cmd in a session of its own.
func Start(cmd *exec.Cmd, outer Outer) (*Terminal, error) {
	size := fit(outer.Size, controlproto.Size{Cols: 80, Rows: 24})
	pty, tty, err := startOnPTY(cmd, size, outer.Settings)
	if err != nil {
		return nil, err
	}
	t := &Terminal{
		cmd: cmd, pty: pty, size: size, viewers: map[net.Conn]context.CancelFunc{},
		typing: make(chan struct{}, 1), jobs: make(chan func()), exited: make(chan struct{}), done: make(chan struct{}),
	}
	replies := make(chan []byte, 64)
	t.screen = newScreen(size, func(reply []byte) {
		if outer.Mirror == nil && !t.watched.Load() {
			select {
			case replies <- reply:
			default: // the program asks and does not listen
			}
		}
	})
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(t.exited)
		_ = pty.SetReadDeadline(time.Unix(1, 0))
	}()
	chunks := make(chan []byte)
	go func() {
		defer tty.Close()
		t.read(chunks, outer.Mirror)
	}()
	go t.run(chunks)
	go t.answer(replies)
	return t, nil
}

func (t *Terminal) read(chunks chan<- []byte, mirror io.Writer) {
	defer close(chunks)
	// The buffers take turns: once one is received, the other is free again.
	buf, other := make([]byte, 16<<10), make([]byte, 16<<10)
	copyFrom := func(r io.Reader) {
		for {
			n, err := r.Read(buf)
			if n <= 0 || err != nil {
				return
			}
			if mirror != nil {
				_, _ = mirror.Write(buf[:n]) // a lost terminal sends SIGHUP
			}
			chunks <- buf[:n]
			buf, other = other, buf
		}
	}
	copyFrom(t.pty)
	<-t.exited
	// Take what is left, but do not follow what the program left running.
	copyFrom(io.LimitReader(waiting{t.pty}, 256<<10))
}

func (t *Terminal) run(chunks <-chan []byte) {
	defer close(t.done)
	defer t.pty.Close()
	defer t.output.Close()
	defer t.screen.close()
	filter := newFilter(t.screen)
	for {
		select {
		case job := <-t.jobs:
			job()
		case chunk, ok := <-chunks:
			if !ok {
				return
			}
			t.show(chunk)
			t.output.Append(filter.write(chunk))
		}
	}
}

// do runs job between two reads. It may still be running after an error.
func (t *Terminal) do(ctx context.Context, job func()) error {
	finished := make(chan struct{})
	select {
	case t.jobs <- func() { job(); close(finished) }:
	case <-t.done:
		return errExited
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Output returns the program's text.
func (t *Terminal) Output() *Output { return &t.output }

// Screen returns the grid, with all of the text in Output drawn.
func (t *Terminal) Screen(ctx context.Context) (Screen, error) {
	var screen Screen
	if err := t.do(ctx, func() { screen = t.screen.snapshot() }); err != nil {
		return Screen{}, err
	}
	return screen, nil
}

// Size returns the size of the grid.
func (t *Terminal) Size() controlproto.Size {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size
}

// Resize sets the size, cut to the largest grid. A zero keeps that side.
func (t *Terminal) Resize(ctx context.Context, size controlproto.Size) error {
	failed := make(chan error, 1)
	err := t.do(ctx, func() {
		size := fit(size, t.screen.size)
		t.screen.resize(size)
		t.mu.Lock()
		t.size = size
		t.mu.Unlock()
		failed <- setSize(t.pty, size)
	})
	if err != nil {
		return err
	}
	return <-failed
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
