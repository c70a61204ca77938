package terminal

import (
	"bytes"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
)

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f

	maxParams = 32
	maxParam  = 1<<16 - 1
	maxString = 64 << 10 // bytes kept of an escape string, in case it is never closed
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
	count                 int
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

	opener byte   // of the current string
	viaC1  bool   // a C1 control began the current sequence
	body   []byte // of the current string
	spill  int    // where in body the lines that it may be swallowing start, or 0
	spills int    // counts the times that spill was set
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

func (e *emulator) advanceRune(r rune) {
	switch {
	case r < 0xa0: // a C1 control stands for ESC and a letter
		e.advance(esc)
		e.advance(byte(r - 0x40)) //nolint:gosec // r is at least 0x80
		e.viaC1 = true
	case e.state == inText:
		e.print(r)
	case e.state == inString && len(e.body) < maxString:
		e.body = utf8.AppendRune(e.body, r)
	}
}

// advance takes one ASCII byte that is not plain text.
func (e *emulator) advance(b byte) {
	q := &e.seq
	switch {
	case b == esc:
		e.answerString()
		e.state, e.viaC1 = inEscape, false
		q.private, q.intermediate, q.malformed, q.count = 0, 0, false, 0
	case b == can || b == sub:
		e.abandonString()
		e.state = inText
	case e.state == inString:
		e.collect(b)
	case b < ' ':
		e.execute(b)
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

// collect takes a byte of a string.
func (e *emulator) collect(b byte) {
	switch {
	case b == bel && e.opener == ']':
		e.answerString()
		e.dropString()
		e.state = inText
	case b == '\n' && e.viaC1:
		// Text that was encoded twice opens such strings, and never closes them.
		e.dropString()
		e.state = inText
		e.execute('\r')
		e.execute('\n')
	case b == '\n' && (e.spill == 0 || isEncodedData(e.body[e.spill:])):
		e.body = append(e.body[:0], b)
		e.spill, e.spills = len(e.body), e.spills+1
	case len(e.body) < maxString:
		e.body = append(e.body, b)
	}
}

// isEncodedData reports whether text is one line of wrapped base64 or the like.
func isEncodedData(text []byte) bool {
	return len(text) >= 60 && !bytes.ContainsAny(text, " \n")
}

// answerString answers the queries for colours, on which some programs wait.
func (e *emulator) answerString() {
	if e.state != inString || e.opener != ']' {
		return
	}
	switch string(e.body) {
	case "10;?":
		e.reply("\x1b]10;rgb:ffff/ffff/ffff\a")
	case "11;?":
		e.reply("\x1b]11;rgb:0000/0000/0000\a")
	}
}

func (e *emulator) dropString() { e.body, e.spill = e.body[:0], 0 }

// swallowing reports whether an open string holds what may be ordinary lines.
func (e *emulator) swallowing() bool { return e.spill > 0 && len(e.body) > e.spill }

// abandonString gives up on a string that was not closed. Its first line is
// taken for the string, and the rest for output that it swallowed. As on any
// terminal, that does not reach the screen.
func (e *emulator) abandonString() {
	if e.spill > 0 && !e.concealed {
		e.transcript.addLines(e.body[e.spill:])
	}
	e.dropString()
	if e.state == inString {
		e.state = inText
	}
}
