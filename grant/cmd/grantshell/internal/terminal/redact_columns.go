package terminal

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// A segment is the text of one line between two borders, from its first to its
// last character that a word can hold.
type segment struct {
	column     int // after the border on its left
	start, end int // in the text
}

func hasBorder(text []byte) bool {
	return bytes.IndexByte(text, '|') >= 0 || // and the first bytes of box drawing:
		bytes.Contains(text, []byte("\xe2\x94")) || bytes.Contains(text, []byte("\xe2\x95"))
}

// redactColumns finds the bearers in text that wrap beside other text, as in a
// split window or a table. It overwrites them in masked, which is a copy of the
// end of text.
func redactColumns(text, masked []byte, live fragments) {
	lines, offset := segmentsOf(text), len(text)-len(masked)
	var joined []byte
	for y, line := range lines {
		for x := range line {
			pieces := wrappedFrom(text, lines[y:], x)
			joined = joined[:0]
			for _, p := range pieces {
				joined = append(append(joined, text[p.start:p.end]...), '\n')
			}
			new(redactor).redact(joined, live)
			rest := joined
			for _, p := range pieces {
				for i := max(p.start, offset); i < p.end; i++ {
					if rest[i-p.start] == '*' {
						masked[i-offset] = '*'
					}
				}
				rest = rest[p.end-p.start+1:]
			}
		}
	}
}

// segmentsOf splits each line of text at its borders.
func segmentsOf(text []byte) [][]segment {
	lines := make([][]segment, 0, bytes.Count(text, []byte("\n"))+1)
	all := make([]segment, 0, 2*cap(lines))
	for start := 0; start < len(text); {
		end := start + bytes.IndexByte(text[start:], '\n')
		if end < start {
			end = len(text)
		}
		first, column := len(all), 0
		for start <= end {
			n, width, borderSize := untilBorder(text[start:end])
			all = append(all, trim(text, segment{column, start, start + n}))
			start, column = start+n+max(borderSize, 1), column+width+1
		}
		lines = append(lines, all[first:])
	}
	return lines
}

// untilBorder returns the bytes and columns before the first border of line, and its size.
func untilBorder(line []byte) (n, width, borderSize int) {
	for n < len(line) {
		if b := line[n]; b < utf8.RuneSelf && b != '|' {
			n, width = n+1, width+1
			continue
		}
		r, size := utf8.DecodeRune(line[n:])
		if r == '|' || isBoxDrawing(r) {
			return n, width, size
		}
		n, width = n+size, width+columns(r)
	}
	return n, width, 0
}

func trim(text []byte, s segment) segment {
	inWord := func(b byte) bool { return b == '_' || isAlphanumeric(b) }
	for s.start < s.end && !inWord(text[s.start]) {
		s.start++
	}
	for s.start < s.end && !inWord(text[s.end-1]) {
		s.end--
	}
	return s
}

// wrappedFrom returns segment x of the first line and those below it into which
// a bearer could go on from there, or nothing if there are none.
func wrappedFrom(text []byte, lines [][]segment, x int) (pieces []segment) {
	inBearer := func(b byte) bool { return base32[b] != 0 || strings.IndexByte(bearerPrefix, b) >= 0 }
	above := lines[0][x]
	for y, length := 1, 0; y < len(lines) && length < len(bearerPrefix)+bearerLength; y++ {
		if above.start == above.end || !inBearer(text[above.end-1]) {
			break
		}
		x = segmentBelow(lines[y-1][:x+1], lines[y])
		below := lines[y][x]
		if below.start == below.end || !inBearer(text[below.start]) {
			break
		}
		if pieces == nil {
			pieces = append(pieces, above)
		}
		pieces, above, length = append(pieces, below), below, length+below.end-below.start
	}
	return pieces
}

// segmentBelow returns where in the next line the last segment of line would go
// on: after the nearest border to its left that both lines have.
func segmentBelow(line, next []segment) int {
	byColumn := func(s segment, column int) int { return s.column - column }
	for _, s := range slices.Backward(line) {
		if x, found := slices.BinarySearchFunc(next, s.column, byColumn); found {
			return x
		}
	}
	return 0
}
