package terminal

import "slices"

// A pane is a part of a row between two borders, as in a split tmux window.
// Without borders it is the whole row.

// isBoxDrawing reports whether r is a character that borders are drawn with.
func isBoxDrawing(r rune) bool { return '─' <= r && r <= '╿' }

// pane returns the columns [from, to) of the pane around column x.
func (r *row) pane(x int) (from, to int) {
	for from = min(x, len(r.cells)); from > 0 && !isBoxDrawing(r.cells[from-1].char); {
		from--
	}
	right := r.cells[min(x+1, len(r.cells)):]
	if i := slices.IndexFunc(right, func(c cell) bool { return isBoxDrawing(c.char) }); i >= 0 {
		return from, x + 1 + i
	}
	return from, maxCols
}

// paneText returns row y as far as it lies in the cursor's pane.
func (s *screen) paneText(y int) string {
	if y < 0 {
		return ""
	}
	from, to := s.rows[s.y].pane(s.x)
	return string(s.rows[y].appendText(nil, from, s.rows[y].widthBefore(to)))
}

// paneLine is paneText, with the rows that wrap into row y.
func (s *screen) paneLine(y int) string {
	text := s.paneText(y)
	for ; y > 0 && s.rows[y-1].wrapped; y-- {
		text = s.paneText(y-1) + text
	}
	return text
}

// A cursorRow is the cursor's place and the text at and above it.
type cursorRow struct {
	x, y        int
	text, above string
}

func (s *screen) cursorRow() cursorRow {
	return cursorRow{s.x, s.y, s.paneText(s.y), s.paneText(s.y - 1)}
}

// atEmptyPrompt reports whether nothing follows a prompt that ended in this column.
func (s *screen) atEmptyPrompt(column int) bool {
	r := &s.rows[s.y]
	from, to := r.pane(s.x)
	onLaterRow := s.x == from && column > from || s.y > 0 && s.rows[s.y-1].wrapped
	return s.x <= column && r.widthBefore(to) <= s.x && !onLaterRow
}
