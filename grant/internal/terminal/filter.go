package terminal

import (
	"fmt"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// A filter splits a program's output into plain text and what a screen needs.
// The emulator sees only sequences that are spelled anew here, with small
// numbers and no strings: left alone it stores every mode and link that it is
// sent, and repeats a character two billion times if asked.
type filter struct {
	screen *screen
	parser *ansi.Parser
	held   []byte // the start of a character that a read cut
	byC1   bool   // a C1 control began the sequence under way

	text     []byte
	midLine  bool
	returned bool // a CR came after the last character
}

func newFilter(s *screen) *filter {
	f := &filter{screen: s, parser: ansi.NewParser()}
	f.parser.SetDataSize(8) // enough to know a query
	f.parser.SetHandler(ansi.Handler{Print: f.print, Execute: f.execute, HandleCsi: f.csi, HandleEsc: f.esc, HandleOsc: f.osc})
	return f
}

// write returns the text in p, which is valid until the next call.
func (f *filter) write(p []byte) []byte {
	f.text = f.text[:0]
	if len(f.held) > 0 {
		p = append(f.held, p...)
	}
	// The parser gets ASCII alone. It would take the 0x9C inside a character for
	// the end of a string, and an ESC after a cut character for part of it.
	for utf8.FullRune(p) {
		r, size := utf8.DecodeRune(p)
		p = p[size:]
		switch state := f.parser.State(); {
		case r == 'k' && state == parser.EscapeState: // the title string of screen and tmux
			f.parser.Advance('_')
		case r == '\n' && f.byC1:
			// Text that was encoded twice opens such strings, and never closes them.
			f.parser.Reset()
			f.execute(ansi.CR) // the string took it
			f.execute(ansi.LF)
		case r < utf8.RuneSelf:
			f.parser.Advance(byte(r)) //nolint:gosec // ASCII
		case r < 0xa0: // C1, in its 7-bit spelling
			f.parser.Advance(ansi.ESC)
			f.parser.Advance(byte(r - 0x40))
			f.byC1 = true
		case state == parser.GroundState:
			f.print(r)
		}
		f.byC1 = f.byC1 && r != ansi.ESC && f.parser.State() != parser.GroundState
	}
	f.held = append([]byte(nil), p...)
	return f.text
}

func (f *filter) print(r rune) {
	f.screen.print(r)
	// A line that is written over, as by a progress bar, becomes a new line.
	if f.returned && f.midLine {
		f.text = append(f.text, '\n')
	}
	f.text, f.midLine, f.returned = utf8.AppendRune(f.text, r), true, false
}

func (f *filter) execute(control byte) {
	switch control {
	case ansi.HT:
		f.print('\t')
	case ansi.LF, ansi.VT, ansi.FF:
		f.screen.print('\n')
		f.text, f.midLine = append(f.text, '\n'), false
	case ansi.CR:
		f.screen.print('\r')
		f.returned = true
	case ansi.BS:
		f.screen.print('\b')
	case ansi.SO, ansi.SI:
		f.screen.do([]byte{control})
	}
}

func (f *filter) esc(cmd ansi.Cmd) {
	if cmd == 'c' { // a full reset
		f.screen.useAlternate(false)
	}
	f.screen.do(appendSet([]byte{ansi.ESC}, cmd.Intermediate(), cmd.Final()))
}

func (f *filter) csi(cmd ansi.Cmd, params ansi.Params) {
	switch cmd.Final() {
	case 'm': // colours and styles are not shown
		return
	case 'h', 'l':
		params.ForEach(0, func(_, mode int, _ bool) {
			if cmd.Prefix() != '?' {
				return
			}
			switch mode {
			case 6, 7, 1048: // origin, wrap and the saved cursor
				f.screen.do(fmt.Appendf(nil, "\x1b[?%d%c", mode, cmd.Final()))
			case 47, 1047, 1049:
				f.screen.useAlternate(cmd.Final() == 'h')
			}
		})
		return
	}
	limit := MaxCols
	switch cmd.Final() {
	case 'r':
		limit = int(f.screen.size.Rows)
	case 'p': // asks about a mode
		limit = 9999
	}
	seq := appendSet([]byte("\x1b["), cmd.Prefix())
	params[:min(len(params), 2)].ForEach(-1, func(i, n int, _ bool) {
		if i > 0 {
			seq = append(seq, ';')
		}
		if n >= 0 {
			seq = fmt.Append(seq, min(n, limit))
		}
	})
	if seq = appendSet(seq, cmd.Intermediate(), cmd.Final()); cmd == 'K' {
		f.screen.doInLine(seq)
	} else {
		f.screen.do(seq)
	}
}

// osc passes the questions about colours, on which some programs wait.
func (f *filter) osc(_ int, data []byte) {
	if s := string(data); s == "10;?" || s == "11;?" {
		f.screen.do([]byte("\x1b]" + s + "\a"))
	}
}

// appendSet appends the parts that are not zero.
func appendSet(seq []byte, parts ...byte) []byte {
	for _, part := range parts {
		if part != 0 {
			seq = append(seq, part)
		}
	}
	return seq
}
