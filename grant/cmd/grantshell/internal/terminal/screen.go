package terminal

import (
	"bytes"
	"time"
	"unicode/utf8"
)

// lineDrawing is DEC's special graphics set, from '`' to '~'.
var lineDrawing = []rune("◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

// A cursor is what a program saves and restores. After a character in the last
// column x equals the width, and the next character wraps.
type cursor struct {
	x, y       int
	concealed  bool
	originMode bool
	graphics   [2]bool // whether G0 and G1 are the line drawing set
	charset    int
}

// A buffer is the primary screen or the alternate one.
type buffer struct {
	rows        []row
	saved       cursor
	top, bottom int // the first and last rows that scroll
}

// A screen is a grid of text, without colour or scrollback.
type screen struct {
	buffer
	hidden    buffer
	alternate bool

	cursor
	cols     int
	tabStops [maxCols]bool
	last     rune // the character just printed, for REP

	noWrap, insertMode, newlineMode, applicationKeys, bracketedPaste bool

	// prompted is when a program last showed that it begins to read input afresh.
	prompted time.Time

	transcript transcript
	reply      func(string) // gets the answers to queries, and must not block
}

func (s *screen) reset() {
	s.useAlternate(false)
	s.softReset()
	s.bracketedPaste = false
	s.cursor, s.hidden.saved, s.newlineMode = cursor{}, cursor{}, false
	s.eraseInDisplay(2)
	for x := range s.tabStops {
		s.tabStops[x] = x%8 == 0
	}
}

func (s *screen) softReset() {
	s.cursor, s.saved = cursor{x: s.x, y: s.y}, cursor{}
	s.top, s.bottom = 0, len(s.rows)-1
	s.noWrap, s.insertMode, s.applicationKeys = false, false, false
}

func (s *screen) useAlternate(on bool) {
	if on == s.alternate {
		return
	}
	s.buffer, s.hidden, s.alternate = s.hidden, s.buffer, on
	s.prompted = time.Now()
	if s.transcript.leaveRow(); on {
		s.eraseInDisplay(2)
		s.top, s.bottom = 0, len(s.rows)-1
	}
}

func (s *screen) saveCursor() { s.saved = s.cursor }

func (s *screen) restoreCursor() {
	s.cursor = s.saved
	s.y = min(s.y, len(s.rows)-1)
	s.moveToColumn(s.x)
}

// printASCII prints text, which holds no control character, a row at a time.
func (s *screen) printASCII(text []byte) {
	if s.graphics[s.charset] || s.concealed {
		for _, b := range text {
			s.print(rune(b))
		}
		return
	}
	s.last = rune(text[len(text)-1])
	for len(text) > 0 && s.makeRoom(1) {
		n := min(len(text), s.cols-s.x)
		cells := s.claim(n)
		for i, b := range text[:n] {
			cells[i] = cell{char: rune(b)}
		}
		s.printed(text[:n], n)
		text = text[n:]
	}
}

func (s *screen) print(r rune) {
	if s.graphics[s.charset] && '`' <= r && r <= '~' {
		r = lineDrawing[r-'`']
	}
	n := columns(r)
	if isTag(r) || n > s.cols || n == 0 && s.concealed {
		return
	}
	if n == 0 {
		s.combine(r)
		return
	}
	if s.last = r; !s.makeRoom(n) {
		return
	}
	cells := s.claim(n)
	if s.concealed {
		fill(cells, blank)
		s.edited(s.x)
		s.x += n
		return
	}
	cells[n-1], cells[0] = rightHalf, cell{char: r}
	s.printed(utf8.AppendRune(make([]byte, 0, utf8.UTFMax), r), n)
}

// combine adds a character of no width to the one before the cursor.
func (s *screen) combine(mark rune) {
	cells, x := s.rows[s.y].cells, s.x-1
	if x < 0 || x >= len(cells) {
		return
	}
	if cells[x].char == rightHalf.char {
		x--
	}
	if len(cells[x].marks)+utf8.RuneLen(mark) <= maxMarks {
		cells[x].marks += string(mark)
		s.printed([]byte(string(mark)), 0)
	}
}

// makeRoom wraps, if n columns do not fit. With wrapping off the last column
// is written over, unless a wide character is involved.
func (s *screen) makeRoom(n int) bool {
	switch {
	case s.x+n <= s.cols:
	case s.noWrap:
		cells := s.rows[s.y].cells
		if n > 1 || len(cells) == s.cols && cells[s.cols-1] == rightHalf {
			return false
		}
		s.x = s.cols - 1
	default:
		s.rows[s.y].erase(s.x, s.cols) // the column that a wide character leaves
		s.rows[s.y].wrapped = true
		joined := s.transcript.onRow(s.y)
		s.index()
		if s.x = 0; joined {
			s.transcript.wrapTo(s.y)
		}
	}
	return true
}

// claim returns n cells at the cursor, all of which the caller sets.
func (s *screen) claim(n int) []cell {
	if s.insertMode {
		s.rows[s.y].insert(s.x, n, s.cols)
	}
	return s.rows[s.y].span(s.x, s.x+n)
}

// printed moves the cursor over text, which now fills n columns.
func (s *screen) printed(text []byte, n int) {
	if !s.transcript.add(s.y, s.x, n, text) {
		s.edited(s.x)
	}
	s.x += n
}

// edited follows a change to the cursor's row at column x.
func (s *screen) edited(x int) { s.transcript.revise(&s.rows[s.y], s.y, x) }

func (s *screen) cancelWrap() { s.x = min(s.x, s.cols-1) }

// moveBy stops at a margin that lies ahead.
func (s *screen) moveBy(dx, dy int) {
	s.cancelWrap()
	top, bottom := 0, len(s.rows)-1
	if s.y >= s.top {
		top = s.top
	}
	if s.y <= s.bottom {
		bottom = s.bottom
	}
	s.x, s.y = min(max(s.x+dx, 0), s.cols-1), min(max(s.y+dy, top), bottom)
}

func (s *screen) moveTo(x, y int) {
	if s.y = min(y, len(s.rows)-1); s.originMode {
		s.y = min(s.top+y, s.bottom)
	}
	s.moveToColumn(x)
}

func (s *screen) moveToColumn(x int) {
	if s.x = min(x, s.cols-1); s.x == 0 {
		s.transcript.carriageReturn(s.y)
	}
}

func (s *screen) tab(n int) {
	for n > 0 && s.x < s.cols-1 {
		if s.x++; s.tabStops[s.x] {
			n--
		}
	}
}

func (s *screen) backTab(n int) {
	for s.cancelWrap(); n > 0 && s.x > 0; {
		if s.x--; s.tabStops[s.x] {
			n--
		}
	}
}

func (s *screen) index() {
	if s.y == s.bottom {
		s.scroll(s.top, 1)
	}
	s.moveBy(0, 1)
}

func (s *screen) reverseIndex() {
	if s.y == s.top {
		s.scroll(s.top, -1)
	}
	s.moveBy(0, -1)
}

// shiftLines deletes n lines at the cursor, or inserts -n.
func (s *screen) shiftLines(n int) {
	if s.cancelWrap(); s.top <= s.y && s.y <= s.bottom {
		s.scroll(s.y, n)
		s.x = 0
	}
}

// scroll moves the rows from top to the bottom margin up by n, or down by -n.
func (s *screen) scroll(top, n int) {
	s.transcript.leaveRow()
	s.unwrapAbove(top)
	rows := s.rows[top : s.bottom+1]
	from, to, freed := rows[1:], rows, [2]int{0, len(rows) - 1}
	if n < 0 {
		from, to, freed, n = rows, rows[1:], [2]int{len(rows) - 1, 0}, -n
	}
	for range min(n, len(rows)) {
		reused := rows[freed[0]]
		reused.clear()
		copy(to, from)
		rows[freed[1]] = reused
	}
}

func (s *screen) eraseInLine(part int) {
	switch r := &s.rows[s.y]; part {
	case 0:
		r.erase(s.x, s.cols)
		if s.x == 0 {
			s.clearRow(s.y)
		}
	case 1:
		r.erase(0, s.x+1)
	case 2:
		s.clearRow(s.y)
	}
}

func (s *screen) clearRow(y int) {
	s.rows[y].clear()
	s.unwrapAbove(y)
}

// unwrapAbove ends the line that went on in row y.
func (s *screen) unwrapAbove(y int) {
	if y > 0 {
		s.rows[y-1].wrapped = false
	}
}

func (s *screen) eraseInDisplay(part int) {
	if part > 2 { // the scrollback
		return
	}
	s.eraseInLine(part)
	if s.edited(s.x); part == 2 {
		s.transcript.leaveRow()
	}
	for y := range s.rows {
		if y < s.y && part != 0 || y > s.y && part != 1 {
			s.clearRow(y)
		}
	}
}

func (s *screen) fill(char rune) {
	s.eraseInDisplay(2)
	for y := range s.rows {
		fill(s.rows[y].span(0, s.cols), cell{char: char})
	}
	s.moveTo(0, 0)
}

// text returns the grid, without the blanks at the end of a row or of the grid.
func (s *screen) text() (text []byte) {
	for _, r := range s.rows {
		text = append(r.appendText(text, 0, r.width()), '\n')
	}
	return bytes.TrimRight(text, "\n")
}

// plainText returns the grid as if it had just been printed: wrapped rows are
// joined, and the text goes on to the cursor.
func (s *screen) plainText() (text []byte) {
	last := len(s.rows) - 1
	for last > s.y && s.rows[last].width() == 0 {
		last--
	}
	for y, r := range s.rows[:last+1] {
		switch {
		case y == last && y == s.y:
			text = r.appendText(text, 0, max(r.width(), s.x))
		case r.wrapped && y < last:
			text = r.appendText(text, 0, len(r.cells))
		default:
			text = append(r.appendText(text, 0, r.width()), '\n')
		}
	}
	return text
}
