package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/grantwire/grantwire/controlproto"
)

// The largest grid. Each cell costs the emulators about 450 bytes.
const (
	MaxCols = 512
	MaxRows = 256
)

const (
	maxPending = 64 << 10
	maxCluster = 64 // bytes in a cell; the longest emoji has 35
)

// fit cuts size to the largest grid, and fills a zero from old.
func fit(size, old controlproto.Size) controlproto.Size {
	return controlproto.Size{Cols: min(cmp.Or(size.Cols, old.Cols), MaxCols), Rows: min(cmp.Or(size.Rows, old.Rows), MaxRows)}
}

// A screen is a terminal emulator, for one goroutine. The emulator copies its
// grid to scroll, so lines are gathered first, and those that would scroll out
// of sight are never drawn.
type screen struct {
	size    controlproto.Size
	reply   func([]byte) // gets the answers to queries, and must not block
	pending []byte

	// The alternate screen is a second emulator: the scrollback of the built-in
	// one cannot be shortened, and grows to hundreds of megabytes.
	emulator, hidden *vt.Emulator
	alternate        bool
}

func newScreen(size controlproto.Size, reply func([]byte)) *screen {
	s := &screen{size: size, reply: reply}
	s.emulator, s.hidden = s.open(), s.open()
	return s
}

func (s *screen) open() *vt.Emulator {
	emulator := vt.NewEmulator(int(s.size.Cols), int(s.size.Rows))
	emulator.SetScrollbackSize(1)
	go func() { // it blocks until its answers are read
		for buf := make([]byte, 256); ; {
			n, err := emulator.Read(buf)
			if err != nil {
				return
			}
			s.reply(bytes.Clone(buf[:n]))
		}
	}()
	return emulator
}

// release stands in for the emulator's Close, which races with its Read.
func release(emulator *vt.Emulator) { emulator.InputPipe().(io.Closer).Close() }

func (s *screen) close() {
	release(s.emulator)
	release(s.hidden)
}

func (s *screen) useAlternate(on bool) {
	if on == s.alternate {
		return
	}
	s.flush()
	if s.emulator, s.hidden, s.alternate = s.hidden, s.emulator, on; on {
		s.draw([]byte(ansi.ResetInitialState))
	}
}

func (s *screen) print(r rune) {
	if s.pending = utf8.AppendRune(s.pending, r); len(s.pending) >= maxPending {
		s.flush()
	}
}

// doInLine takes a sequence that touches the cursor's line alone.
func (s *screen) doInLine(seq []byte) {
	if s.pending = append(s.pending, seq...); len(s.pending) >= maxPending {
		s.flush()
	}
}

func (s *screen) do(seq []byte) {
	s.flush()
	s.draw(seq)
}

func (s *screen) flush() {
	text, rows, lineEnd := s.pending, int(s.size.Rows), []byte("\r\n")
	s.pending = s.pending[:0]
	// The first lines may land above a scrolling region. Of the last, one
	// screenful takes the cursor to the bottom, and one replaces every row.
	if lines := bytes.Count(text, lineEnd); lines > 3*rows {
		var head, tail int
		for i := range lines - 2*rows {
			if tail += bytes.Index(text[tail:], lineEnd) + len(lineEnd); i < rows {
				head = tail
			}
		}
		text = append(text[:head], text[tail:]...)
	}
	shown := text[:0]
	for len(text) > 0 {
		cluster, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		if text = text[len(cluster):]; len(cluster) > maxCluster {
			cluster = []byte(string(utf8.RuneError))
		}
		shown = append(shown, cluster...)
	}
	s.draw(shown)
}

// draw starts afresh if the emulator panics, so that no output ends the host.
func (s *screen) draw(p []byte) {
	defer func() {
		if recover() != nil {
			release(s.emulator)
			s.emulator = s.open()
		}
	}()
	_, _ = s.emulator.Write(p) // fails only once closed
}

func (s *screen) resize(size controlproto.Size) {
	s.flush()
	s.size = size
	for range 2 {
		// The emulator would cut the bottom rows, which hold the newest text.
		if over := s.emulator.CursorPosition().Y + 1 - int(size.Rows); over > 0 {
			s.draw([]byte(ansi.ScrollUp(over)))
		}
		s.emulator.Resize(int(size.Cols), int(size.Rows))
		s.emulator, s.hidden = s.hidden, s.emulator
	}
}

// A Screen is the grid as text, without the blanks at the end of a row or of
// the grid. The cursor's place counts from 1.
type Screen struct {
	Text                 string
	Size                 controlproto.Size
	CursorCol, CursorRow int
}

func (s *screen) snapshot() Screen {
	s.flush()
	cursor := s.emulator.CursorPosition()
	return Screen{strings.TrimRight(s.emulator.String(), "\n"), s.size, cursor.X + 1, cursor.Y + 1}
}

// repaint returns what shows the screen on another terminal.
func (s Screen) repaint() []byte {
	return fmt.Appendf(nil, "\x1b[H\x1b[2J%s\x1b[%d;%dH", strings.ReplaceAll(s.Text, "\n", "\r\n"), s.CursorRow, s.CursorCol)
}
