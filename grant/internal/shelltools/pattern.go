package shelltools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"

	"github.com/grantwire/grantwire/grant/internal/terminal"
)

const (
	maxPattern = 512  // bytes
	maxProgram = 1024 // instructions, which bound the work for each character

	// overlap is how much old text is searched again with the new, and so the
	// longest match that is sure to be found.
	overlap = 4 << 10
)

// A pattern searches text as it comes. The nil pattern matches nothing.
type pattern struct {
	fresh *regexp.Regexp

	// resumed takes one character before the match, so that ^, \A and \b stay
	// right where a search starts in mid-text.
	resumed *regexp.Regexp
}

// compile returns nil for no expression.
func compile(expr string) (*pattern, error) {
	if expr == "" {
		return nil, nil
	}
	if len(expr) > maxPattern {
		return nil, fmt.Errorf("pattern: over %d bytes", maxPattern)
	}
	tree, err := syntax.Parse(expr, syntax.Perl&^syntax.OneLine)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("pattern: %s; want RE2, with a backslash before a literal symbol", bad.Code)
	}
	if err != nil {
		return nil, err
	}
	if weight(tree) > maxProgram {
		return nil, errors.New("pattern: too complex; use smaller repeat counts")
	}
	expr = tree.String()
	fresh, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	resumed, err := regexp.Compile(`(?s:.)(?:` + expr + `)`)
	return &pattern{fresh, resumed}, err
}

// weight estimates a program's size without paying to build it. The parser has
// bounded the product of nested counts.
func weight(tree *syntax.Regexp) int {
	n := 1
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += weight(sub)
	}
	if tree.Op == syntax.OpRepeat {
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}

// search returns where in span the first match ends, given that there was none
// before the cursor searched.
func (p *pattern) search(ctx context.Context, span terminal.Span, searched int64) (end int, found bool) {
	if p == nil {
		return 0, false
	}
	window := span.Last(int(min(span.End-searched+overlap, int64(len(span.Text)))))
	skipped := len(span.Text) - len(window.Text)
	expr, text := p.fresh, &runes{ctx: ctx, Reader: bytes.NewReader(window.Text)}
	if skipped > 0 {
		expr = p.resumed
	}
	match := expr.FindReaderIndex(text)
	if match == nil || text.cut {
		return 0, false
	}
	return skipped + match[1], true
}

// runes lets a search be cancelled.
type runes struct {
	*bytes.Reader
	ctx context.Context
	cut bool
}

func (r *runes) ReadRune() (rune, int, error) {
	if r.cut = r.ctx.Err() != nil; r.cut {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
