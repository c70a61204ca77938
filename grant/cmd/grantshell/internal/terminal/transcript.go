package terminal

import (
	"bytes"
	"unicode"
)

// A transcript turns what is drawn on the screen into lines of plain text. Text
// on another row starts a new line, as does text after a carriage return, so
// that each state of a progress bar is kept. A move to the right is spaces. A
// change after a move to the left corrects the line, unless a reader has taken
// it already: then the corrected line follows as a new one.
type transcript struct {
	ready   []byte // text that can no longer change
	midLine bool   // ready does not end with a newline

	// The current line, or its part on the cursor's row.
	line       []byte
	taken      []byte // how much of it has gone into ready
	row        int    // -1 once the line cannot go on
	start, end int    // its columns
}

func (t *transcript) onRow(y int) bool { return t.row == y }

// leaveRow makes the next text start a new line.
func (t *transcript) leaveRow() { t.row = -1 }

func (t *transcript) open() bool { return t.midLine || len(t.line) > 0 }

// add appends text that fills n columns from x on row y. It refuses text that
// is written over the line.
func (t *transcript) add(y, x, n int, text []byte) bool {
	if t.row != y {
		if t.open() {
			t.endLine()
		}
		t.row, t.start, t.end = y, x, x
	}
	if x < t.end {
		return false
	}
	for ; t.end < x; t.end++ {
		t.line = append(t.line, ' ')
	}
	t.line, t.end = append(t.line, text...), x+n
	return true
}

func (t *transcript) addTab(y, from, to int) {
	if from < to || !bytes.HasSuffix(t.line, []byte("\t")) { // tabs at the margin count as one
		t.add(y, from, to-from, []byte("\t"))
	}
}

// revise reads the line back from r, which changed at column x. It stays in that
// pane: a piece of a bearer from another would not be recognised on its own.
func (t *transcript) revise(r *row, y, x int) {
	if t.row != y || x >= t.end {
		return
	}
	from, to := r.pane(x)
	if t.start < from || t.end > to {
		t.endLine()
		t.row, t.start = y, x
	}
	t.start, t.end = min(t.start, x), max(r.widthBefore(to), x)
	t.line = r.appendText(t.line[:0], t.start, t.end)
}

func (t *transcript) carriageReturn(y int) {
	if t.leaveRow(); !t.open() {
		t.row, t.start, t.end = y, 0, 0 // so that an indent is kept
	}
}

// wrapTo continues the line on row y.
func (t *transcript) wrapTo(y int) {
	t.finishRow()
	t.row, t.start, t.end = y, 0, 0
}

func (t *transcript) endLine() {
	t.finishRow()
	t.ready, t.midLine, t.row = append(t.ready, '\n'), false, -1
}

func (t *transcript) finishRow() {
	t.commit(t.line)
	t.line, t.taken = t.line[:0], t.taken[:0]
}

// flush makes the current line ready, but for its last keep bytes.
func (t *transcript) flush(keep int) {
	if line := t.line[:len(t.line)-keep]; keep == 0 || !bytes.HasPrefix(t.taken, line) {
		t.commit(line)
		t.taken = append(t.taken[:0], line...)
	}
}

func (t *transcript) commit(line []byte) {
	rest, unchanged := bytes.CutPrefix(line, t.taken)
	if !unchanged {
		t.ready, t.midLine = append(t.ready, '\n'), false
	}
	t.ready, t.midLine = append(t.ready, rest...), t.midLine || len(rest) > 0
}

// addLines appends lines that were never drawn. Text at column x of row y goes
// on with the last of them.
func (t *transcript) addLines(text []byte, y, x int) {
	t.endLine()
	t.commit(bytes.Map(func(r rune) rune {
		if isTag(r) || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text))
	t.midLine = t.ready[len(t.ready)-1] != '\n'
	t.row, t.start, t.end = y, x, x
}
