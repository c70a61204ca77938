package terminal

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// maxMarks is how many bytes of combining characters a cell keeps.
const maxMarks = 60

// A cell is one column of a row.
type cell struct {
	char  rune
	marks string
}

var (
	blank     = cell{char: ' '}
	rightHalf = cell{} // of the wide character before it
)

// columns returns the width of r, as wcwidth(3) does.
func columns(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf),
		0x1160 <= r && r <= 0x11ff: // Hangul's vowels and finals
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// isTag reports whether r is in the block of tag characters and further
// variation selectors, which can spell text that no terminal shows.
func isTag(r rune) bool { return r>>12 == 0xe0 }

// A row holds the cells up to the last one written. The rest are blank.
type row struct {
	cells   []cell
	wrapped bool // its text goes on in the next row
}

func (r *row) clear() { r.cells, r.wrapped = r.cells[:0], false }

// split blanks a wide character that lies across the left edge of column x.
func (r *row) split(x int) {
	if x < len(r.cells) && r.cells[x].char == rightHalf.char {
		r.cells[x-1], r.cells[x] = blank, blank
	}
}

// span returns the cells of columns [from, to), all of which the caller sets.
func (r *row) span(from, to int) []cell {
	r.split(from)
	r.split(to)
	for len(r.cells) < from {
		r.cells = append(r.cells, blank)
	}
	if more := to - len(r.cells); more > 0 {
		r.cells = slices.Grow(r.cells, more)[:to]
	}
	return r.cells[from:to]
}

func (r *row) erase(from, to int) {
	if to >= len(r.cells) {
		r.split(from)
		r.cells = r.cells[:min(from, len(r.cells))]
		return
	}
	fill(r.span(from, to), blank)
}

func (r *row) insert(x, n, cols int) {
	n = min(n, cols-x)
	if r.erase(cols-n, cols); x < len(r.cells) {
		r.split(x)
		r.cells = slices.Grow(r.cells, n)[:len(r.cells)+n]
		copy(r.cells[x+n:], r.cells[x:])
		fill(r.cells[x:x+n], blank)
	}
}

func (r *row) delete(x, n int) {
	if r.erase(x, x+n); x < len(r.cells) {
		r.cells = slices.Delete(r.cells, x, x+n)
	}
}

func fill(cells []cell, c cell) {
	for i := range cells {
		cells[i] = c
	}
}

// width returns the number of columns up to the last one that is not blank.
func (r *row) width() int { return r.widthBefore(maxCols) }

// widthBefore is the width of the columns before x.
func (r *row) widthBefore(x int) int {
	n := min(x, len(r.cells))
	for n > 0 && r.cells[n-1] == blank {
		n--
	}
	return n
}

// appendText appends the text of columns [from, to).
func (r *row) appendText(text []byte, from, to int) []byte {
	for x := from; x < to; x++ {
		if x >= len(r.cells) {
			text = append(text, ' ')
		} else if c := r.cells[x]; c.char != rightHalf.char {
			text = append(utf8.AppendRune(text, c.char), c.marks...)
		}
	}
	return text
}
