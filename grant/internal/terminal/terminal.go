// Package terminal runs a program on a pseudo-terminal, and keeps its screen and
// the end of its output in bounded memory. Every call that can wait on the
// program takes a context.
package terminal

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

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

// Start runs cmd in a session of its own. A zero in size means 80 by 24. If
// mirror is not nil it is a real terminal, and gets the output as it is.
func Start(cmd *exec.Cmd, size controlproto.Size, mirror io.Writer) (*Terminal, error) {
	size = fit(size, controlproto.Size{Cols: 80, Rows: 24})
	pty, tty, err := startOnPTY(cmd, size)
	if err != nil {
		return nil, err
	}
	t := &Terminal{
		cmd: cmd, pty: pty, size: size, viewers: map[net.Conn]context.CancelFunc{},
		typing: make(chan struct{}, 1), jobs: make(chan func()), exited: make(chan struct{}), done: make(chan struct{}),
	}
	replies := make(chan []byte, 64)
	t.screen = newScreen(size, func(reply []byte) {
		if mirror == nil && !t.watched.Load() {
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
		t.read(chunks, mirror)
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

// show drops a viewer that is gone or does not read.
func (t *Terminal) show(p []byte) {
	maps.DeleteFunc(t.viewers, func(conn net.Conn, drop context.CancelFunc) bool {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_, err := conn.Write(p)
		if err != nil {
			drop()
		}
		return err != nil
	})
	t.watched.Store(len(t.viewers) > 0)
}

func (t *Terminal) answer(replies <-chan []byte) {
	for {
		select {
		case reply := <-replies:
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			_ = t.Type(ctx, reply)
			cancel()
		case <-t.done:
			return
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

// Type writes p to the program's input, unmixed with any other writer's. After
// an error any part of it may have gone in.
func (t *Terminal) Type(ctx context.Context, p []byte) error {
	select {
	case t.typing <- struct{}{}:
		defer func() { <-t.typing }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.pty.SetWriteDeadline(time.Time{}); err != nil {
		return err
	}
	cut := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cut)
		_ = t.pty.SetWriteDeadline(time.Unix(1, 0))
	})
	_, err := t.pty.Write(p)
	if !stop() {
		<-cut // or it could hit the next writer
	}
	return err
}

// TypeFrom types what r gives, until either fails or ctx ends.
func (t *Terminal) TypeFrom(ctx context.Context, r io.Reader) {
	for buf := make([]byte, 4096); ; {
		if n, err := r.Read(buf); t.Type(ctx, buf[:n]) != nil || err != nil {
			return
		}
	}
}

// Attach shows conn the screen and then the raw output, and types what it sends.
// It returns when conn is gone, the program is done or ctx ends. The caller
// then closes conn.
func (t *Terminal) Attach(ctx context.Context, conn net.Conn) error {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	err := t.do(ctx, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_, _ = conn.Write(t.screen.snapshot().repaint()) // a failure shows again below
		t.viewers[conn] = drop
	})
	if err != nil {
		return err
	}
	go t.TypeFrom(ctx, conn)
	// The end of its input does not say that a viewer has left. An empty write does.
	for probe := time.Tick(time.Second); err == nil; {
		select {
		case <-probe:
			err = t.do(ctx, func() { t.show(nil) })
		case <-t.done:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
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
