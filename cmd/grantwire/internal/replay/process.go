package replay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

// exitWait is how long an adapter has to exit once a pipe to it has closed.
const exitWait = time.Second

var (
	errHang    = errors.New("the adapter gave no answer")
	errSurplus = errors.New("the adapter printed another line")
)

// A process is one run of an adapter.
type process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	lines  chan line // holds at most the result of one read
	stderr tail
	exited chan struct{}
	stop   func()
}

type line struct {
	text []byte
	err  error
	more bool // further bytes came with it
}

func start(command string) (*process, error) {
	p := &process{cmd: shellCommand(command), lines: make(chan line, 1), exited: make(chan struct{})}
	// Not StdoutPipe, which Wait would close before the last answer is read.
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	p.stdout, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = bufio.NewReader(r), w, &p.stderr, exitWait
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("starting the adapter: %w", err)
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState tells
		close(p.exited)
	}()
	p.stop = sync.OnceFunc(func() {
		p.stdin.Close()
		killTree(p.cmd.Process)
		<-p.exited
		r.Close()
	})
	go p.readLine()
	return p, nil
}

func (p *process) readLine() {
	text, err := adapter.ReadLine(p.stdout)
	p.lines <- line{text, err, p.stdout.Buffered() > 0}
}

func (p *process) ask(ctx context.Context, c corpus.Case, timeout time.Duration) (adapter.Answer, error) {
	request, err := json.Marshal(adapter.Request{Op: c.Op, In: c.In})
	if err != nil {
		return adapter.Answer{}, err
	}
	// An adapter that does not read would block this. Any failure shows below.
	go func() { _, _ = p.stdin.Write(append(request, '\n')) }()
	select {
	case <-ctx.Done():
		return adapter.Answer{}, ctx.Err()
	case <-time.After(timeout):
		p.stop()
		return adapter.Answer{}, fmt.Errorf("%w within %s%s", errHang, timeout, p.stderr)
	case l := <-p.lines:
		if l.err != nil {
			return adapter.Answer{}, p.ended(l.err)
		}
		if l.more {
			rest, _ := p.stdout.Peek(p.stdout.Buffered())
			p.lines <- line{text: rest}
		} else {
			go p.readLine()
		}
		answer, err := parseAnswer(l.text)
		if err != nil {
			p.stop()
			err = fmt.Errorf("%w%s", err, p.stderr)
		}
		return answer, err
	}
}

func parseAnswer(text []byte) (a adapter.Answer, err error) {
	// A message may quote bad input. An output that does will equal no case's.
	err = json.Unmarshal(text, &a, jsontext.AllowInvalidUTF8(true))
	kinds := 0
	for _, has := range []bool{a.Out != nil, a.Reject != "", a.Unsupported} {
		if has {
			kinds++
		}
	}
	if err != nil || kinds != 1 {
		return adapter.Answer{}, fmt.Errorf("the adapter printed a line that is no answer: %.200s", bytes.TrimSpace(text))
	}
	return a, nil
}

// stayQuiet fails if the adapter has printed or exited, or does within wait.
func (p *process) stayQuiet(wait time.Duration) error {
	if time.Sleep(wait); len(p.lines) == 0 {
		return nil
	}
	l := <-p.lines
	if l.err != nil {
		return p.ended(l.err)
	}
	return p.surplus(l)
}

func (p *process) surplus(l line) error {
	p.stop()
	return fmt.Errorf("%w: %.200s%s", errSurplus, bytes.TrimSpace(l.text), p.stderr)
}

// finish ends the adapter's input, and checks that it had nothing left to say.
func (p *process) finish() error {
	p.stdin.Close()
	select {
	case l := <-p.lines:
		if l.err == nil {
			return p.surplus(l)
		}
	case <-time.After(exitWait):
	}
	return nil
}

func (p *process) ended(readErr error) error {
	if !errors.Is(readErr, io.EOF) {
		p.stop()
		return fmt.Errorf("reading from the adapter: %w%s", readErr, p.stderr)
	}
	select {
	case <-p.exited:
	case <-time.After(exitWait):
	}
	p.stop()
	return fmt.Errorf("the adapter ended (%s)%s", p.cmd.ProcessState, p.stderr)
}

// A tail keeps the end of standard error. Read it only after the process ends.
type tail []byte

func (t *tail) Write(b []byte) (int, error) {
	*t = append(*t, b...)
	*t = (*t)[max(0, len(*t)-2048):]
	return len(b), nil
}

func (t tail) String() string {
	if len(t) == 0 {
		return ""
	}
	return "; its standard error ends:\n" + string(bytes.TrimSpace(t))
}
