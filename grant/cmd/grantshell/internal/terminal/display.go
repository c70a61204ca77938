package terminal

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
)

const (
	// MaxHistory is how many bytes of output can be read back.
	MaxHistory = 1 << 20

	// MaxBacklog is how many are kept for a [Follower] that is behind.
	MaxBacklog = 8 << 20

	maxUnpublished = 32 << 10 // bytes of text that wait for a reader to ask

	// stringTimeout is how long an escape string may swallow lines.
	stringTimeout = time.Second
)

// A Display takes a program's output, and shows it to grants as a screen and as
// plain text. It is safe for concurrent use.
type Display struct {
	mu       sync.Mutex
	emulator *emulator
	unclosed *time.Timer // runs while an escape string swallows lines

	redactor streamRedactor
	text     []byte  // only ever appended to or replaced, so readers need no copy
	end      int64   // the cursor after text
	gaps     []int64 // the cursors in text at which an escape string may have swallowed some
	closed   bool
	changed  chan struct{}

	views     map[*grant.Grant]*View
	fragments fragments // of the bearers of those grants
	followers map[*Follower]int64
}

// NewDisplay returns a blank display. A zero in size means 80 by 24. The answers
// to the program's queries go to reply, which must not block.
func NewDisplay(size controlproto.Size, reply func(string)) *Display {
	return &Display{
		emulator: newEmulator(fit(size, controlproto.Size{Cols: 80, Rows: 24}), reply),
		views:    map[*grant.Grant]*View{}, fragments: fragments{}, followers: map[*Follower]int64{},
	}
}

// Draw takes the next piece of output.
func (d *Display) Draw(p []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.noteGap(d.readyEnd())
	dataLines := d.emulator.dataLines
	d.emulator.write(p)
	if d.unclosed != nil && (d.emulator.dataLines != dataLines || d.emulator.laterLines == 0) {
		d.unclosed.Stop()
		d.unclosed = nil
	}
	if d.unclosed == nil && d.emulator.swallowing() {
		dataLines := d.emulator.dataLines
		d.unclosed = time.AfterFunc(stringTimeout, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.emulator.dataLines == dataLines && d.emulator.swallowing() {
				d.abandonString()
				d.wake()
			}
		})
	}
	if len(d.emulator.transcript.ready) > maxUnpublished {
		d.publish()
	}
	d.wake()
}

// EndOutput says that no more will be drawn.
func (d *Display) EndOutput() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.abandonString()
	d.closed = true
	d.wake()
}

func (d *Display) abandonString() {
	defer d.noteGap(d.readyEnd())
	d.emulator.abandonString()
}

// readyEnd returns a cursor that no reader has passed.
func (d *Display) readyEnd() int64 { return d.end + int64(len(d.emulator.transcript.ready)) }

// noteGap records it if an escape string has swallowed text since cursor.
func (d *Display) noteGap(cursor int64) {
	if !d.emulator.swallowed {
		return
	}
	d.emulator.swallowed = false
	gone, _ := slices.BinarySearch(d.gaps, d.end-MaxBacklog)
	if d.gaps = d.gaps[gone:]; len(d.gaps) == 0 || d.gaps[len(d.gaps)-1] < cursor {
		d.gaps = append(d.gaps, cursor)
	}
}

func (d *Display) wake() {
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// publish redacts the text that is ready, and makes it readable.
func (d *Display) publish() {
	ready := d.emulator.transcript.ready
	d.emulator.transcript.ready = ready[:0]
	d.redactor.redact(ready, d.fragments)
	if len(d.text)+len(ready) > cap(d.text) {
		keep := int64(MaxHistory)
		for _, cursor := range d.followers {
			keep = max(keep, min(d.end-cursor, MaxBacklog))
		}
		kept := d.text[max(0, len(d.text)-int(keep)):]
		d.text = append(make([]byte, 0, len(kept)+len(ready)+max(MaxHistory, len(kept)/2)), kept...)
	}
	d.text, d.end = append(d.text, ready...), d.end+int64(len(ready))
}

// catchUp publishes the unfinished line too. Only a reader causes that, so a
// line that is corrected while nobody looks comes out once.
func (d *Display) catchUp() {
	t, hold := &d.emulator.transcript, 0
	if !d.closed {
		hold = undecided(t.line)
	}
	t.flush(hold)
	d.publish()
}

// End returns the cursor after the output so far.
func (d *Display) End() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	return d.end
}

// A Screen is the grid as text, without the blanks at the end of a row or of
// the grid. The cursor's place counts from 1.
type Screen struct {
	Text                 string
	Size                 controlproto.Size
	CursorCol, CursorRow int
}

// Screen returns the grid, with bearers redacted.
func (d *Display) Screen() Screen {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.emulator.snapshot(redactWhole(d.emulator.text(), d.fragments))
}

func (s *screen) snapshot(text []byte) Screen {
	return Screen{string(text), s.size(), min(s.x+1, s.cols), s.y + 1}
}

// Size returns the size of the grid.
func (d *Display) Size() controlproto.Size {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.emulator.size()
}

// AddGrant gives a new grant its [View], and redacts its bearer while it is live.
// It has the shape of [grant.Config.OnMint].
func (d *Display) AddGrant(g *grant.Grant, bearer controlproto.Bearer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Nothing that was printed before now may come out later.
	if d.emulator.swallowing() {
		d.abandonString()
		d.emulator.transcript.leaveRow()
	}
	d.emulator.transcript.flush(0)
	d.publish()
	d.wake()

	own := fragmentsOf(bearer.Reveal())
	d.views[g] = newView(d)
	maps.Copy(d.fragments, own)
	context.AfterFunc(g.Context(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.views, g)
		maps.DeleteFunc(d.fragments, func(f fragment, _ int) bool { return own[f] > 0 })
	})
}

// View returns what g may read. It fails once g has ended.
func (d *Display) View(g *grant.Grant) (*View, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if view := d.views[g]; view != nil {
		return view, nil
	}
	return nil, grant.ErrUnknown
}

// Unread returns how much output the live grants have yet to be given.
func (d *Display) Unread() (bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	for _, view := range d.views {
		bytes += d.end - view.given
	}
	return bytes
}
