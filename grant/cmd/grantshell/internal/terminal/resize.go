package terminal

import (
	"cmp"

	"github.com/grantwire/grantwire/controlproto"
)

// The largest grid.
const (
	maxCols = 512
	maxRows = 256
)

// fit cuts size to the largest grid, and fills a zero from old.
func fit(size, old controlproto.Size) controlproto.Size {
	return controlproto.Size{
		Cols: min(cmp.Or(size.Cols, old.Cols), maxCols),
		Rows: min(cmp.Or(size.Rows, old.Rows), maxRows),
	}
}

func (s *screen) size() controlproto.Size {
	return controlproto.Size{Cols: uint16(s.cols), Rows: uint16(len(s.rows))} //nolint:gosec // fit bounds them
}

// resize wraps the primary screen's lines anew, and crops the alternate
// screen, whose program will redraw it.
func (s *screen) resize(size controlproto.Size) {
	if size == s.size() {
		return
	}
	cols, height := int(size.Cols), int(size.Rows)
	primary, primaryCursor, alternate, alternateCursor := &s.buffer, &s.cursor, &s.hidden, &s.hidden.saved
	if s.alternate {
		primary, primaryCursor, alternate, alternateCursor = &s.hidden, &s.hidden.saved, &s.buffer, &s.cursor
	}
	if cols != s.cols {
		primary.reflow(s.cols, cols, primaryCursor)
		for y := range alternate.rows {
			alternate.rows[y].erase(cols, maxCols)
		}
		alternateCursor.x = min(alternateCursor.x, cols-1)
	}
	primary.setHeight(height, primaryCursor)
	alternate.setHeight(height, alternateCursor)
	s.cols = cols
	s.transcript.leaveRow()
}

// reflow keeps c on the same character, and drops the blank rows below it.
func (b *buffer) reflow(oldCols, cols int, c *cursor) {
	rows, was := []row{{}}, *c
	for y := range b.rows {
		cells, wrapped := b.lineCells(y, oldCols)
		for x := 0; ; x++ {
			need := 1
			if x+1 < len(cells) && cells[x+1].char == rightHalf.char {
				need = 2
			}
			if last := &rows[len(rows)-1]; x < len(cells) && len(last.cells)+need > cols && len(last.cells) > 0 {
				last.wrapped, rows = true, append(rows, row{})
			}
			last := &rows[len(rows)-1]
			if y == was.y && x <= was.x {
				c.x, c.y = min(len(last.cells)+was.x-x, cols), len(rows)-1
			}
			if x >= len(cells) {
				break
			}
			if need <= cols {
				last.cells = append(last.cells, cells[x:x+need]...)
			}
			x += need - 1
		}
		if !wrapped {
			rows = append(rows, row{})
		}
	}
	for len(rows) > c.y+1 && len(rows[len(rows)-1].cells) == 0 {
		rows = rows[:len(rows)-1]
	}
	b.rows = rows
}

// lineCells returns the cells that row y adds to its line, and whether the line goes on.
func (b *buffer) lineCells(y, cols int) (cells []cell, wrapped bool) {
	r := &b.rows[y]
	if !r.wrapped || y+1 == len(b.rows) || len(b.rows[y+1].cells) == 0 {
		return r.cells[:r.width()], false
	}
	if next := b.rows[y+1].cells; len(next) > 1 && next[1] == rightHalf {
		cols-- // the last column may have been too narrow for it
	}
	for len(r.cells) < cols {
		r.cells = append(r.cells, blank)
	}
	return r.cells, true
}

// setHeight drops the rows below c first, and then those at the top.
func (b *buffer) setHeight(height int, c *cursor) {
	over := min(max(c.y+1-height, 0), len(b.rows))
	rows := make([]row, height)
	copy(rows, b.rows[over:])
	b.rows, b.top, b.bottom, c.y = rows, 0, height-1, c.y-over
}
