package terminal

import (
	"fmt"
	"time"
)

// Where terminals differ, the sequences here act as in xterm.js. Those that
// change neither text nor keys are ignored.

// execute acts on a C0 control.
func (s *screen) execute(control byte) {
	s.last = 0
	switch control {
	case '\b':
		s.moveBy(-1, 0)
	case '\t':
		from := s.x
		s.tab(1)
		s.transcript.addTab(s.y, from, s.x)
	case '\n', '\v', '\f':
		s.transcript.endLine()
		if s.index(); s.newlineMode || s.x == 0 {
			s.moveToColumn(0)
		}
	case '\r':
		s.moveToColumn(0)
	case 0x0e, 0x0f: // shift out, shift in
		s.charset = int(0x0f - control)
	}
}

// escape acts on ESC and what follows it.
func (s *screen) escape(intermediate, final byte) {
	s.last = 0
	switch intermediate {
	case '(', ')':
		s.graphics[intermediate-'('] = final == '0'
	case '#':
		if final == '8' { // DECALN
			s.fill('E')
		}
	case 0:
		switch final {
		case '7':
			s.saveCursor()
		case '8':
			s.restoreCursor()
		case 'D':
			s.execute('\n')
		case 'E':
			s.execute('\r')
			s.execute('\n')
		case 'H':
			s.tabStops[min(s.x, s.cols-1)] = true
		case 'M':
			s.reverseIndex()
		case 'c':
			s.reset()
		}
	}
}

// control acts on a control sequence.
func (s *screen) control(q *sequence, final byte) {
	last := s.last
	s.last = 0
	switch kind := [...]byte{q.private, q.intermediate}; {
	case kind == [...]byte{0, 0}, kind == [...]byte{'?', 0} && (final == 'J' || final == 'K'):
		s.standard(q, final, last)
	case kind == [...]byte{'?', 0} && (final == 'h' || final == 'l'):
		for _, mode := range q.params[:q.count] {
			s.setPrivateMode(mode, final == 'h')
		}
	case kind == [...]byte{'?', 0} && final == 'n' && q.param(0, 0) == 6:
		s.reportCursor("?")
	case kind == [...]byte{'>', 0} && final == 'c':
		s.reply("\x1b[>1;10;0c")
	case kind == [...]byte{'?', '$'} && final == 'p': // DECRQM: no optional mode is on offer
		s.reply(fmt.Sprintf("\x1b[?%d;0$y", q.param(0, 0)))
	case kind == [...]byte{0, '!'} && final == 'p':
		s.softReset()
	}
}

func (s *screen) standard(q *sequence, final byte, last rune) {
	switch n := q.param(0, 1); final {
	case 'm':
		s.setAttributes(q)
	case 'A':
		s.moveBy(0, -n)
	case 'B', 'e':
		s.moveBy(0, n)
	case 'C', 'a':
		s.moveBy(n, 0)
	case 'D':
		s.moveBy(-n, 0)
	case 'E':
		s.moveBy(0, n)
		s.moveToColumn(0)
	case 'F':
		s.moveBy(0, -n)
		s.moveToColumn(0)
	case 'G', '`':
		s.moveToColumn(n - 1)
	case 'H', 'f':
		s.moveTo(q.param(1, 1)-1, n-1)
	case 'd':
		s.moveTo(s.x, n-1)
	case 'I':
		s.tab(n)
	case 'Z':
		s.backTab(n)
	case 'g':
		switch q.param(0, 0) {
		case 0:
			s.tabStops[min(s.x, s.cols-1)] = false
		case 3:
			clear(s.tabStops[:])
		}
	case 'J':
		s.eraseInDisplay(q.param(0, 0))
	case 'K':
		s.eraseInLine(q.param(0, 0))
		s.edited(s.x)
	case 'X':
		s.cancelWrap()
		s.rows[s.y].erase(s.x, s.x+n)
		s.edited(s.x)
	case '@':
		s.cancelWrap()
		s.rows[s.y].insert(s.x, n, s.cols)
		s.edited(s.x)
	case 'P':
		s.cancelWrap()
		s.rows[s.y].delete(s.x, n)
		s.edited(s.x)
	case 'L':
		s.shiftLines(-n)
	case 'M':
		s.shiftLines(n)
	case 'S':
		s.scroll(s.top, n)
	case 'T':
		s.scroll(s.top, -n)
	case 'b': // REP, which terminfo never uses for more than a row
		for i := 0; last != 0 && i < min(n, maxCols); i++ {
			s.print(last)
		}
	case 'r':
		if bottom := min(q.param(1, len(s.rows)), len(s.rows)); n < bottom {
			s.top, s.bottom = n-1, bottom-1
			s.moveTo(0, 0)
		}
	case 's':
		s.saveCursor()
	case 'u':
		s.restoreCursor()
	case 'h', 'l':
		for _, mode := range q.params[:q.count] {
			switch mode {
			case 4:
				s.insertMode = final == 'h'
			case 20:
				s.newlineMode = final == 'h'
			}
		}
	case 'c':
		s.reply("\x1b[?62;22c")
	case 'n':
		switch n {
		case 5:
			s.reply("\x1b[0n")
		case 6:
			s.reportCursor("")
		}
	}
}

func (s *screen) reportCursor(private string) {
	y := s.y
	if s.originMode {
		y -= s.top
	}
	s.reply(fmt.Sprintf("\x1b[%s%d;%dR", private, y+1, min(s.x+1, s.cols)))
}

func (s *screen) setPrivateMode(mode int, on bool) {
	switch mode {
	case 1:
		s.applicationKeys = on
	case 6:
		s.originMode = on
		s.moveTo(0, 0)
	case 7:
		s.noWrap = !on
	case 47, 1047:
		s.useAlternate(on)
	case 1048:
		if on {
			s.saveCursor()
		} else {
			s.restoreCursor()
		}
	case 1049:
		if on {
			s.saveCursor()
		}
		if s.useAlternate(on); !on {
			s.restoreCursor()
		}
	case 2004: // bracketed paste, which a line editor turns on at each prompt
		if s.bracketedPaste = on; on {
			s.prompted = time.Now()
		}
	}
}

// setAttributes reads SGR, where only concealment matters.
func (s *screen) setAttributes(q *sequence) {
	for i := 0; i < max(q.count, 1); i++ {
		if q.afterColon[i] {
			continue
		}
		switch q.param(i, 0) {
		case 0, 28:
			s.concealed = false
		case 8:
			s.concealed = true
		case 38, 48, 58: // the numbers of a colour are not attributes
			switch {
			case i+1 >= q.count || q.afterColon[i+1]:
			case q.params[i+1] == 5:
				i += 2
			case q.params[i+1] == 2:
				i += 4
			default:
				i++
			}
		}
	}
}
