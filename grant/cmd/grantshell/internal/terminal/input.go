//go:build linux || darwin

package terminal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// readyTimeout is how long input waits for the terminal to be ready for it,
	// and its keys for the program to read what came before them.
	readyTimeout = time.Second

	// keyGap parts a key from earlier input. Without it a program takes text and
	// Enter for a paste, and Escape and a letter for Alt.
	keyGap = 40 * time.Millisecond

	// lineEnders make the kernel pass on or discard the line that it is gathering.
	lineEnders = "\r\n" + ctrlC + ctrlD + ctrlU + ctrlZ + ctrlBackslash
)

var (
	errExited      = errors.New("the program has exited")
	errOwnerTyping = errors.New("the owner has begun a line; try again once they have pressed Enter or Ctrl-C")
	errNotReading  = errors.New("the program is not reading its input; try again later")
	errNoPaste     = errors.New("no line editor is reading, so each line would run as it came; send one line at a time")
	errLineTooLong = fmt.Errorf(
		"no line editor is reading, and the kernel cuts a line at %d bytes; send shorter lines", maxLine)
)

// A keyboard is the state of the program's input. Its lock is a channel, so
// that a wait for it can be cancelled.
type keyboard struct {
	lock      chan struct{}
	line      int // bytes in the kernel's unfinished line, which it does not report
	lastWrite time.Time
	owner     ownerInput
}

// ttyState is what the kernel reports of the program's input.
type ttyState struct {
	canonical bool // the kernel gathers lines
	unread    int  // bytes that the program could read now
	interrupt byte // 0 if the kernel sends no signals
	erase     byte
	readable  bool // a read would return now, if only with the end of input
}

// erases reports whether key rubs out a character. A line editor takes either
// form of Backspace, and the kernel only one.
func (tty ttyState) erases(key string) bool {
	if tty.canonical {
		return key == string(rune(tty.erase))
	}
	return key == "\x7f" || key == "\b"
}

// inputState assumes the stricter mode if the kernel does not say, as after a
// program such as login has hung up our end of its terminal.
func (t *Terminal) inputState() ttyState {
	tty, err := queryInput(t.tty)
	if err != nil {
		return ttyState{canonical: true, interrupt: ctrlC[0]}
	}
	return tty
}

// withKeyboard runs use, with no other input going in meanwhile.
func (t *Terminal) withKeyboard(ctx context.Context, use func(ttyState) error) error {
	select {
	case t.keyboard.lock <- struct{}{}:
		defer func() { <-t.keyboard.lock }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, exited := t.Exited(); exited {
		return errExited
	}
	tty := t.inputState()
	if !tty.canonical {
		t.keyboard.line = 0
	}
	return use(tty)
}

// Type gives a grant's input to the program, unmixed with any other. Input that
// the kernel might cut is refused with [ErrNotTyped]. After any other error a
// part may have gone in, but no key after an incomplete text.
func (t *Terminal) Type(ctx context.Context, in Input) (err error) {
	ready, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	var refusal error
	poll(ready, func() bool {
		began := false
		refusal = t.withKeyboard(ctx, func(tty ttyState) error {
			t.mu.Lock()
			editor := t.emulator.bracketedPaste && !tty.canonical
			t.mu.Unlock()
			if refusal := t.checkReady(tty, editor, in); refusal != nil {
				return refusal
			}
			t.grantTypes(tty, in)
			began, err = true, t.typeNow(ctx, tty, in.text(editor), in.Keys)
			return nil
		})
		return began || errors.Is(refusal, errExited)
	})
	if refusal != nil {
		return fmt.Errorf("%w: %w", ErrNotTyped, refusal)
	}
	return err
}

// checkReady allows a long line, or several lines, only to a line editor, which
// shows itself by bracketed paste. Any other program in raw mode may be a relay
// such as ssh, with a terminal behind it that cuts lines.
func (t *Terminal) checkReady(tty ttyState, editor bool, in Input) error {
	p := in.bytes(editor)
	stored := len(bytes.TrimRight(p, "\r\x04\x7f\x15\x17")) // the kernel always takes the keys that end or erase
	interrupt := in.interrupts()
	switch {
	case interrupt && time.Since(t.keyboard.owner.lastAt) > ownerIdle:
		return nil
	case t.ownerIsTyping(tty):
		return errOwnerTyping
	case interrupt:
		return nil
	case in.needsJob() && !t.runsJob():
		return errNoJob
	case in.multiline() && !editor:
		return errNoPaste
	case in.multiline() && (tty.unread > 0 || time.Since(t.keyboard.lastWrite) < echoTimeout):
		return errNotReading // earlier input may yet start a program that is no line editor
	case !editor && stored > 0 && t.keyboard.line+stored > maxLine:
		return errLineTooLong
	case tty.unread > 0 && tty.unread+t.keyboard.line+len(p) >= maxLine: // an interrupt must still fit
		return errNotReading
	}
	return nil
}

func (t *Terminal) typeNow(ctx context.Context, tty ttyState, text []byte, keys []Key) error {
	if err := t.typeText(ctx, tty, text); err != nil {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for _, key := range keys {
		if key == EndOfJobInput {
			if err := t.endJobInput(ctx); err != nil {
				return err
			}
			continue
		}
		t.mu.Lock()
		p := []byte(key.sequence(t.emulator.applicationKeys))
		t.mu.Unlock()
		switch {
		case key == Interrupt && tty.interrupt != 0:
			p[0] = tty.interrupt
		case key != Interrupt && !tty.canonical:
			// The gap counts from when the program read the earlier input.
			if t.inputState().unread > 0 {
				t.awaitRead(reading)
				t.keyboard.lastWrite = time.Now()
			}
			time.Sleep(time.Until(t.keyboard.lastWrite.Add(keyGap)))
		}
		if err := t.write(ctx, tty, p); err != nil {
			return err
		}
	}
	return nil
}

// typeText never leaves the kernel more than it can hold as a line, since the
// program may ask for lines at any moment.
func (t *Terminal) typeText(ctx context.Context, tty ttyState, text []byte) error {
	for written := 0; written < len(text); written += maxLine {
		if written > 0 {
			if tty = t.awaitRead(ctx); tty.unread == written && discardInput(t.tty) == nil {
				return fmt.Errorf("%w: %w", ErrNotTyped, errNotReading)
			} else if tty.unread > 0 || tty.canonical {
				return errNotReading
			}
		}
		if err := t.write(ctx, tty, text[written:min(written+maxLine, len(text))]); err != nil {
			return err
		}
	}
	return nil
}

// awaitRead waits until the program has read its input, or has turned to lines.
func (t *Terminal) awaitRead(ctx context.Context) (tty ttyState) {
	poll(ctx, func() bool {
		tty = t.inputState()
		return tty.unread == 0 || tty.canonical
	})
	return tty
}

// poll calls done until it is true or ctx ends, and at least once. The kernel
// has no event for a terminal's change of mode, or for its input being read.
func poll(ctx context.Context, done func() bool) {
	for pause := 100 * time.Microsecond; !done(); pause = min(2*pause, 10*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// write needs the keyboard's lock.
func (t *Terminal) write(ctx context.Context, tty ttyState, p []byte) error {
	if err := errors.Join(ctx.Err(), t.pty.SetWriteDeadline(time.Time{})); err != nil {
		return err
	}
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cancelled)
		_ = t.pty.SetWriteDeadline(time.Unix(1, 0))
	})
	n, err := t.pty.Write(p)
	if !stop() {
		<-cancelled // or the deadline could hit the next writer
	}
	k := &t.keyboard
	if k.lastWrite = time.Now(); tty.canonical {
		k.line += n
		if i := bytes.LastIndexAny(p[:n], lineEnders); i >= 0 {
			k.line = n - 1 - i
		}
	}
	return err
}

// TypeFrom types the owner's keys from r, until either fails or ctx ends.
func (t *Terminal) TypeFrom(ctx context.Context, r io.Reader) {
	for buf := make([]byte, 4096); ; {
		n, readErr := r.Read(buf)
		err := t.withKeyboard(ctx, func(tty ttyState) error {
			t.ownerTyped(tty, buf[:n])
			return t.write(ctx, tty, buf[:n])
		})
		if err != nil || readErr != nil {
			return
		}
	}
}

// answer types the replies to the program's queries, unless they pile up unread.
func (t *Terminal) answer() {
	for {
		select {
		case reply := <-t.replies:
			ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
			_ = t.withKeyboard(ctx, func(tty ttyState) error {
				if tty.unread+t.keyboard.line > maxLine/2 {
					return errNotReading
				}
				return t.write(ctx, tty, []byte(reply))
			})
			cancel()
		case <-t.done:
			return
		}
	}
}
