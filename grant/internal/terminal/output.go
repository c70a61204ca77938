package terminal

import (
	"errors"
	"sync"
	"unicode/utf8"
)

// Kept is how many bytes of text an [Output] remembers.
const Kept = 1 << 20

// ErrBadCursor is a cursor that the output has not reached.
var ErrBadCursor = errors.New("cursor: want one that an earlier result gave")

// Output is the end of what a program has printed, as plain UTF-8. A cursor
// counts the bytes before it since the start. The zero Output is empty.
type Output struct {
	mu      sync.Mutex
	text    []byte // only ever appended to or replaced, so readers need no copy
	end     int64
	closed  bool
	changed chan struct{}
}

// A Span is the text from a cursor on.
type Span struct {
	Text    []byte // not to be modified
	End     int64  // the cursor after Text
	Lost    bool   // text before it is missing
	Closed  bool   // no more will come
	Changed <-chan struct{}
}

// Append adds whole characters.
func (o *Output) Append(text []byte) {
	if len(text) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.text)+len(text) > 2*Kept {
		o.text = append(make([]byte, 0, 2*Kept), o.text[max(0, len(o.text)-Kept):]...)
	}
	o.text = append(o.text, text...)
	o.end += int64(len(text))
	o.wake()
}

// Close marks the end.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.wake()
}

func (o *Output) wake() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// End returns the cursor after the last byte.
func (o *Output) End() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.end
}

// Since returns what is kept from cursor on.
func (o *Output) Since(cursor int64) (Span, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cursor < 0 || cursor > o.end {
		return Span{}, ErrBadCursor
	}
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	all := Span{Text: o.text, End: o.end, Closed: o.closed, Changed: o.changed}
	span := all.Last(int(min(o.end-cursor, Kept)))
	span.Lost = o.end-cursor > Kept
	return span, nil
}

// Start returns the cursor before Text.
func (s Span) Start() int64 { return s.End - int64(len(s.Text)) }

// First keeps the whole characters in the first n bytes.
func (s Span) First(n int) Span {
	if n < len(s.Text) {
		for n > 0 && !utf8.RuneStart(s.Text[n]) {
			n--
		}
		s.Text, s.End, s.Closed = s.Text[:n], s.Start()+int64(n), false
	}
	return s
}

// Last keeps the whole characters in the last n bytes.
func (s Span) Last(n int) Span {
	if n < len(s.Text) {
		s.Text, s.Lost = s.Text[len(s.Text)-n:], true
	}
	for len(s.Text) > 0 && !utf8.RuneStart(s.Text[0]) {
		s.Text = s.Text[1:]
	}
	return s
}
