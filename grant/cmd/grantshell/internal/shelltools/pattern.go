package shelltools

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

const (
	maxPattern = 512  // bytes
	maxProgram = 1024 // instructions, which bound the work for each character
	maxNeedles = 32

	// overlap is how much old text is searched again with the new, and so the
	// longest match that is sure to be found.
	overlap = 4 << 10

	// One step of a search scans this much for needles, and then runs the
	// expression over about this many characters times instructions.
	scanStep  = 64 << 10
	matchStep = 512 << 10
)

// A pattern searches text as it comes, in short steps.
type pattern struct {
	fresh *regexp.Regexp

	// resumed takes one character before the match, so that ^, \A and \b stay
	// right where a search starts in mid-text.
	resumed *regexp.Regexp

	// Every match holds one of the needles, if there are any. They are far
	// quicker to find than the expression.
	needles [][]byte
	anyCase bool   // the needles are in lower case
	lowered []byte // is reused for the text in which they are looked for
	step    int64
}

func compile(expr string) (*pattern, error) {
	tree, err := syntax.Parse(expr, syntax.Perl&^syntax.OneLine)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("pattern: %s; want RE2, or use contains for literal text", bad.Code)
	}
	if err != nil {
		return nil, err
	}
	if programSize(tree) > maxProgram {
		return nil, errors.New("pattern: too complex; use smaller repeat counts")
	}
	p := &pattern{needles: needles(tree), step: int64(matchStep / programSize(tree))}
	if p.anyCase = ignoresCase(tree); p.anyCase {
		for _, needle := range p.needles {
			lowerASCII(needle)
		}
	}
	expr = tree.String()
	if p.fresh, err = regexp.Compile(expr); err != nil {
		return nil, err
	}
	p.resumed, err = regexp.Compile(`(?s:.)(?:` + expr + `)`)
	return p, err
}

// programSize estimates a program's size without paying to build it. The parser has
// bounded the product of nested counts.
func programSize(tree *syntax.Regexp) int {
	n := 1
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += programSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}

// needles returns strings of which every match holds one, or nil.
func needles(tree *syntax.Regexp) (found [][]byte) {
	switch tree.Op {
	case syntax.OpLiteral:
		if found = [][]byte{[]byte(string(tree.Rune))}; ignoresCase(tree) {
			found = append(found, otherCases(tree.Rune)...)
		}
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(tree.Rune, 2) {
			for r := bounds[0]; r <= bounds[1] && len(found) <= maxNeedles; r++ {
				found = append(found, utf8.AppendRune(nil, r))
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if tree.Op != syntax.OpRepeat || tree.Min > 0 {
			return needles(tree.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range tree.Sub {
			if these := needles(sub); selectivity(these) > selectivity(found) {
				found = these
			}
		}
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			these := needles(sub)
			if these == nil {
				return nil
			}
			found = append(found, these...)
		}
	}
	if len(found) > maxNeedles {
		return nil
	}
	return found
}

// selectivity prefers long needles, and then few.
func selectivity(needles [][]byte) int {
	if needles == nil {
		return 0
	}
	shortest := slices.MinFunc(needles, func(a, b []byte) int { return len(a) - len(b) })
	return (len(shortest)+1)*maxNeedles - len(needles)
}

// otherCases returns the characters outside ASCII that match one in text but
// for case. A match without any of them equals text once ASCII is lowered.
func otherCases(text []rune) (others [][]byte) {
	for _, r := range slices.Compact(slices.Sorted(slices.Values(text))) {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			if other >= utf8.RuneSelf {
				others = append(others, utf8.AppendRune(nil, other))
			}
		}
	}
	return others
}

func ignoresCase(tree *syntax.Regexp) bool {
	return tree.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(tree.Sub, ignoresCase)
}

// lowerASCII keeps each byte in its place, which bytes.ToLower does not.
func lowerASCII(text []byte) []byte {
	for i, b := range text {
		text[i] = lowerCase[b]
	}
	return text
}

var lowerCase = func() (table [256]byte) {
	for b := range byte(255) {
		if table[b] = b; 'A' <= b && b <= 'Z' {
			table[b] += 'a' - 'A'
		}
	}
	return table
}()

// search takes one step through span, in which no match ends before the cursor
// searched. It returns where the first match ends, or else how far it got.
func (p *pattern) search(span terminal.Span, searched int64) (cursor int64, found bool) {
	if p.needles != nil {
		window := span.From(searched - overlap).To(searched + scanStep)
		if p.anyCase {
			p.lowered = lowerASCII(append(p.lowered[:0], window.Text...))
			window.Text = p.lowered
		}
		first := len(window.Text)
		for _, needle := range p.needles {
			if i := bytes.Index(window.Text[:min(first+len(needle), len(window.Text))], needle); i >= 0 {
				first = i
			}
		}
		if first == len(window.Text) {
			return window.End, false
		}
		searched = max(searched, window.Start()+int64(first))
	}
	cursor, found = p.match(span, searched-overlap, searched+p.step)
	if found && cursor < span.End && cursor > searched+p.step-utf8.UTFMax {
		// $ or \b may have taken the end of the step for the end of the text.
		return p.match(span, searched-overlap, cursor+overlap)
	}
	return cursor, found
}

func (p *pattern) match(span terminal.Span, from, to int64) (cursor int64, found bool) {
	window, expr := span.From(from).To(to), p.fresh
	if window.Start() > span.Start() {
		expr = p.resumed
	}
	if match := expr.FindIndex(window.Text); match != nil {
		return window.Start() + int64(match[1]), true
	}
	return window.End, false
}
