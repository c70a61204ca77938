package adapter

import (
	"bufio"
	"bytes"
	"cmp"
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

	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/wire"
)

// exitWait is how long an adapter has to exit once a pipe to it has closed.
const exitWait = time.Second

// Some ways in which an adapter fails. Each error ends with its standard error.
var (
	ErrTimeout   = errors.New("the adapter gave no answer")
	ErrExited    = errors.New("the adapter ended")
	ErrExtraLine = errors.New("the adapter printed another line")
)

// A Process is one run of an adapter. Any error from its methods has stopped it.
type Process struct {
	cmd    *exec.Cmd
	mark   []byte
	stdin  io.WriteCloser
	lines  chan line
	extra  string // what came in the same read as the last answer
	stderr tail
	exited chan struct{}

	// Stop kills the adapter and all that it started. It may be called again.
	Stop func()
}

type line struct {
	text  []byte
	err   error
	extra string // the start of what was read with it
}

// Start runs a shell command as an adapter.
func Start(command string) (*Process, error) { return start(shellCommand(command), "") }

// start runs an adapter whose answers each follow mark, on a line of their own.
func start(cmd *exec.Cmd, mark string) (*Process, error) {
	p := &Process{cmd: cmd, mark: []byte(mark), lines: make(chan line, 256), exited: make(chan struct{})}
	// Not StdoutPipe, which Wait would close before the last answer is read.
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = w, &p.stderr, exitWait
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("starting the adapter: %w", err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is in ProcessState
		close(p.exited)
	}()
	stopped := make(chan struct{})
	p.Stop = sync.OnceFunc(func() {
		close(stopped)
		p.stdin.Close()
		killTree(p.cmd.Process)
		<-p.exited
		r.Close()
	})
	go p.read(bufio.NewReaderSize(r, 64<<10), stopped)
	return p, nil
}

// read passes on each line, but for blank ones and those that a module printed.
func (p *Process) read(r *bufio.Reader, stopped <-chan struct{}) {
	for err := error(nil); err == nil; {
		var printed []byte
		printed, err = ReadLine(r)
		text, marked := bytes.CutPrefix(printed, p.mark)
		if err == nil && (!marked || len(bytes.TrimSpace(text)) == 0) {
			continue
		}
		var extra []byte
		if len(p.mark) == 0 {
			extra, _ = r.Peek(min(r.Buffered(), 200))
		}
		select {
		case p.lines <- line{text, err, string(bytes.TrimSpace(extra))}:
		case <-stopped:
			return
		}
	}
}

// Ask sends all the requests at once, and waits up to timeout for each answer.
// With an error it returns the answers that came before it.
func (p *Process) Ask(ctx context.Context, timeout time.Duration, requests ...Request) ([]Answer, error) {
	var lines []byte
	for _, r := range requests {
		lines = r.appendLine(lines)
	}
	// An adapter that does not read would block this. Any failure shows below.
	go func() { _, _ = p.stdin.Write(lines) }()

	answers, timer := make([]Answer, 0, len(requests)), time.NewTimer(timeout)
	defer timer.Stop()
	for range requests {
		select {
		case <-ctx.Done():
			p.Stop()
			return answers, context.Cause(ctx)
		case <-timer.C:
			return answers, p.fail(fmt.Errorf("%w within %s", ErrTimeout, timeout))
		case l := <-p.lines:
			if l.err != nil {
				return answers, p.ended(l.err)
			}
			answer, err := parseAnswer(l.text)
			if err != nil {
				return answers, p.fail(err)
			}
			answers, p.extra = append(answers, answer), l.extra
			timer.Reset(timeout)
		}
	}
	return answers, nil
}

// appendLine copies each value as it is spelt, so that an adapter gets back even
// a lone surrogate that it wrote.
func (r Request) appendLine(b []byte) []byte {
	b, _ = jsontext.AppendQuote(append(b, `{"op":`...), r.Op) // invalid UTF-8 is replaced
	b = append(b, `,"in":{`...)
	for i, name := range r.In.Names() {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, name)
		b = wire.AppendASCII(append(b, ':'), r.In[name])
	}
	return append(b, "}}\n"...)
}

func parseAnswer(text []byte) (Answer, error) {
	var line struct {
		Answer
		Reject jsontext.Value `json:"reject"`
	}
	// A message may quote bad input. An output that does will equal no case's.
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &line, jsontext.AllowInvalidUTF8(true))
	a := line.Answer
	// Any reason will do, even an exception's empty message.
	if kind := line.Reject.Kind(); line.Reject != nil && kind != 'n' && kind != 'f' {
		class, _ := jsontext.AppendUnquote(nil, line.Reject)
		a.Reject = corpus.Class(cmp.Or(string(class), string(line.Reject)))
	}
	kinds := 0
	for _, has := range []bool{a.Out != nil, a.Reject != "", a.Unsupported} {
		if has {
			kinds++
		}
	}
	if err != nil || kinds != 1 {
		return Answer{}, fmt.Errorf(`the adapter printed a line that is not an answer: %.200s`, bytes.TrimSpace(text))
	}
	return a, nil
}

// StayQuiet fails if the adapter has printed more than its answers or exited, or
// does so within wait.
func (p *Process) StayQuiet(wait time.Duration) error {
	if p.extra != "" {
		return p.extraLine([]byte(p.extra))
	}
	if time.Sleep(wait); len(p.lines) == 0 {
		return nil
	}
	l := <-p.lines
	if l.err != nil {
		return p.ended(l.err)
	}
	return p.extraLine(l.text)
}

// Finish ends the adapter's input, and checks that it prints nothing more.
func (p *Process) Finish() error {
	defer p.Stop()
	p.stdin.Close()
	if p.extra != "" {
		return p.extraLine([]byte(p.extra))
	}
	select {
	case l := <-p.lines:
		if l.err == nil {
			return p.extraLine(l.text)
		}
	case <-time.After(exitWait):
	}
	return nil
}

func (p *Process) extraLine(text []byte) error {
	return p.fail(fmt.Errorf("%w: %.200s", ErrExtraLine, bytes.TrimSpace(text)))
}

func (p *Process) ended(readErr error) error {
	if !errors.Is(readErr, io.EOF) {
		return p.fail(fmt.Errorf("reading from the adapter: %w", readErr))
	}
	select {
	case <-p.exited:
	case <-time.After(exitWait):
	}
	p.Stop()
	return p.fail(fmt.Errorf("%w (%s)", ErrExited, p.cmd.ProcessState))
}

func (p *Process) fail(err error) error {
	if p.Stop(); len(p.stderr) == 0 {
		return err
	}
	return fmt.Errorf("%w; its standard error ends:\n%s", err, bytes.TrimSpace(p.stderr))
}

// A tail keeps the end of standard error. Read it only after the process ends.
type tail []byte

func (t *tail) Write(b []byte) (int, error) {
	*t = append(*t, b...)
	*t = (*t)[max(0, len(*t)-2048):]
	return len(b), nil
}
