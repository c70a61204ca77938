package terminal

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"
)

// errBadCursor is a cursor that the output has not reached.
var errBadCursor = errors.New("cursor: want one that an earlier result gave")

// A View is the output as one grant may read it: the screen at the time of its
// minting, and all that came later. A cursor counts bytes from the session's
// start, and means the same in every view.
type View struct {
	display *Display
	start   int64  // the cursor at minting
	screen  []byte // stands in for the text before start
	given   int64  // how far the grant has read
}

func newView(d *Display) *View {
	screen := redactWhole(d.emulator.plainText(), d.fragments)
	if int64(len(screen)) > d.end { // tabs and moves drew more than was printed
		screen = squeezeBlanks(screen)
	}
	before := Span{Text: screen, End: d.end}.From(0)
	return &View{display: d, start: d.end, screen: before.Text, given: before.Start()}
}

func squeezeBlanks(text []byte) (squeezed []byte) {
	for line := range bytes.Lines(text) {
		if words := bytes.Fields(line); len(words) > 0 {
			squeezed = append(squeezed, bytes.Join(words, []byte(" "))...)
			squeezed = append(squeezed, line[len(bytes.TrimSuffix(line, []byte("\n"))):]...)
		}
	}
	return squeezed
}

// Since returns what is kept from cursor on.
func (v *View) Since(cursor int64) (Span, error) {
	v.display.mu.Lock()
	defer v.display.mu.Unlock()
	return v.since(cursor, MaxHistory)
}

func (v *View) since(cursor, limit int64) (Span, error) {
	d := v.display
	if d.catchUp(); cursor < 0 || cursor > d.end {
		return Span{}, errBadCursor
	}
	if d.changed == nil {
		d.changed = make(chan struct{})
	}
	from := max(cursor, d.end-limit)
	span := Span{Text: d.text, End: d.end, Closed: d.closed, Changed: d.changed}.From(v.start)
	if from < v.start && span.Start() == v.start {
		span.Text = slices.Concat(v.screen, span.Text)
	}
	return span.From(from), nil
}

// HasGap reports whether an escape string that was not properly closed may have
// hidden output within span.
func (v *View) HasGap(span Span) bool {
	d := v.display
	d.mu.Lock()
	defer d.mu.Unlock()
	i, _ := slices.BinarySearch(d.gaps, max(span.Start(), v.start))
	return i < len(d.gaps) && d.gaps[i] <= span.End
}

// MarkRead records that the grant was given the output up to cursor.
func (v *View) MarkRead(cursor int64) {
	v.display.mu.Lock()
	defer v.display.mu.Unlock()
	v.given = max(v.given, cursor)
}

// A Follower reads a view as it grows. Until it is closed, the output from its
// last cursor on is kept, up to [MaxBacklog].
type Follower struct{ view *View }

// Follow returns a Follower, which the caller must close.
func (v *View) Follow() *Follower { return &Follower{v} }

// Since returns what is kept from cursor on.
func (f *Follower) Since(cursor int64) (Span, error) {
	d := f.view.display
	d.mu.Lock()
	defer d.mu.Unlock()
	limit := int64(MaxHistory)
	if _, following := d.followers[f]; following {
		limit = MaxBacklog
	}
	d.followers[f] = cursor
	return f.view.since(cursor, limit)
}

// Close lets the output go.
func (f *Follower) Close() {
	d := f.view.display
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.followers, f)
}

// A Span is a piece of the output, as plain UTF-8.
type Span struct {
	Text    []byte          // not to be modified
	End     int64           // the cursor after Text
	Closed  bool            // no more will come
	Changed <-chan struct{} // closed when more may have come
}

// Start returns the cursor before Text.
func (s Span) Start() int64 { return s.End - int64(len(s.Text)) }

// From keeps the whole characters after cursor.
func (s Span) From(cursor int64) Span {
	s.Text = s.Text[min(max(cursor, s.Start()), s.End)-s.Start():]
	for len(s.Text) > 0 && !utf8.RuneStart(s.Text[0]) {
		s.Text = s.Text[1:]
	}
	return s
}

// To keeps the whole characters before cursor.
func (s Span) To(cursor int64) Span {
	if n := max(cursor-s.Start(), 0); cursor < s.End && len(s.Text) > 0 {
		for n > 0 && !utf8.RuneStart(s.Text[n]) {
			n--
		}
		s.Text, s.End, s.Closed = s.Text[:n], s.Start()+n, false
	}
	return s
}
