package terminal

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
)

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f

	stringTerminator = 0x9c

	maxParams = 32
	maxParam  = 1<<16 - 1
)

type parserState uint8

const (
	inText parserState = iota
	inEscape
	inCSI
	inString // OSC, DCS, SOS, PM, APC, or the title of screen and tmux
)

// A sequence is an escape sequence or a control sequence of ECMA-48, without
// its final byte.
type sequence struct {
	private, intermediate byte
	malformed             bool
	count, lineFeeds      int
	params                [maxParams]int
	afterColon            [maxParams]bool
}

// param returns parameter i, or fallback if that is absent or zero.
func (q *sequence) param(i, fallback int) int {
	if i < q.count && q.params[i] != 0 {
		return q.params[i]
	}
	return fallback
}

// An emulator reads a program's output, in pieces of any size, into a screen
// and a transcript. No output makes it grow.
type emulator struct {
	screen
	state   parserState
	seq     sequence
	partial []byte // the start of a character that a read split

	escapeString
}

func newEmulator(size controlproto.Size, reply func(string)) *emulator {
	e := &emulator{screen: screen{reply: reply}}
	e.resize(size)
	e.reset()
	return e
}

func (e *emulator) write(p []byte) {
	if len(e.partial) > 0 {
		p, e.partial = append(e.partial, p...), nil
	}
	for len(p) > 0 {
		n := 0
		if e.state == inText {
			for n < len(p) && p[n]-' ' < del-' ' {
				n++
			}
		}
		switch {
		case n > 0:
			e.printASCII(p[:n])
		case p[0] < utf8.RuneSelf:
			e.advance(p[0])
			n = 1
		case !utf8.FullRune(p):
			e.partial = bytes.Clone(p)
			return
		default:
			var r rune
			r, n = utf8.DecodeRune(p)
			e.advanceRune(r)
		}
		p = p[n:]
	}
}

// advanceRune takes a character that is not ASCII. As in tmux, a C1 control
// begins no sequence: it is far more often part of text that was encoded twice.
func (e *emulator) advanceRune(r rune) {
	switch {
	case e.state == inString && r == stringTerminator:
		e.closeString()
	case e.state == inString:
		e.collect(r)
	case e.state == inText && !unicode.IsControl(r):
		e.print(r)
	}
}

// advance takes one ASCII byte that is not plain text.
func (e *emulator) advance(b byte) {
	q := &e.seq
	switch {
	case b == esc:
		e.answerString()
		e.state = inEscape
		q.private, q.intermediate, q.malformed, q.count, q.lineFeeds = 0, 0, false, 0, 0
	case b == can || b == sub:
		e.abandonString()
		e.state = inText
	case e.state == inString:
		e.collect(rune(b))
	case b < ' ':
		e.execute(b)
		if b == '\n' && e.state != inText {
			if q.lineFeeds++; q.lineFeeds > 1 { // or a stray ESC [ would swallow any list of numbers
				e.state = inText
			}
		}
	case b == del:
	case b < '0':
		q.malformed = q.malformed || q.intermediate != 0
		q.intermediate = b
	case e.state == inEscape:
		e.endEscape(b)
	case b >= '@':
		if e.state = inText; !q.malformed {
			e.control(q, b)
		}
	default:
		q.addParamByte(b)
	}
}

func (q *sequence) addParamByte(b byte) {
	if b > ';' || q.intermediate != 0 {
		q.malformed = q.malformed || q.count > 0 || q.private != 0 || q.intermediate != 0
		q.private = b
		return
	}
	if q.count == 0 {
		q.count, q.params[0] = 1, 0
	}
	switch {
	case b <= '9':
		q.params[q.count-1] = min(q.params[q.count-1]*10+int(b-'0'), maxParam)
	case q.count == maxParams:
		q.malformed = true
	default:
		q.params[q.count], q.afterColon[q.count] = 0, b == ':'
		q.count++
	}
}

func (e *emulator) endEscape(final byte) {
	if final == '\\' { // the string terminator
		e.dropString()
	}
	e.abandonString()
	switch e.state = inText; {
	case e.seq.malformed:
	case e.seq.intermediate == 0 && bytes.IndexByte([]byte("]PX^_k"), final) >= 0:
		e.state, e.opener = inString, final
	case e.seq.intermediate == 0 && final == '[':
		e.state = inCSI
	default:
		e.escape(e.seq.intermediate, final)
	}
}
