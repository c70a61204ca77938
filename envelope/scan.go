package envelope

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

// A scanner reads the bar-separated fields of an envelope or a verdict. It
// looks at a bounded number of bytes, and keeps the first error.
type scanner struct {
	line     string
	pos      int    // where the next field starts, just after a bar
	expected string // what should have been at pos
}

func newScanner(line, prefix string) scanner {
	if !strings.HasPrefix(line, prefix) {
		return scanner{expected: "the prefix " + prefix}
	}
	return scanner{line: line, pos: len(prefix)}
}

// peek returns the next field. One that is over maxLen, or is not followed by
// a bar (or, if last, by the end) comes back empty, which no field may be.
func (s *scanner) peek(maxLen int, last bool) string {
	rest := s.line[s.pos:]
	if last {
		if len(rest) > maxLen {
			return ""
		}
		return rest
	}
	return rest[:max(0, strings.IndexByte(rest[:min(len(rest), maxLen+1)], '|'))]
}

func (s *scanner) advance(field string, ok bool, want string) {
	if s.expected != "" {
		return
	}
	if !ok {
		s.expected = want
		return
	}
	s.pos = min(len(s.line), s.pos+len(field)+1)
}

func (s *scanner) err(kind string) error {
	if s.expected == "" {
		return nil
	}
	return fmt.Errorf("%w: the %s's byte %d: want %s", ErrMalformed, kind, s.pos, s.expected)
}

func (s *scanner) hex(dst []byte, want string) {
	field := s.peek(2*len(dst), false)
	n, _ := hex.Decode(dst, []byte(field)) // an error leaves n short
	const lower = 0x20202020               // of the hex digits, only A to F lack the bit 0x20
	all := uint32(lower)
	for b := []byte(field); len(b) >= 4; b = b[4:] { // every field's length is a multiple of 4
		all &= binary.LittleEndian.Uint32(b)
	}
	s.advance(field, n == len(dst) && all == lower, want)
}

func (s *scanner) address() Address {
	var b [6]byte
	s.hex(b[:], "ADDRESS: 12 lower-case hex digits, then a bar")
	return NewAddress(binary.BigEndian.Uint16(b[:]), binary.BigEndian.Uint32(b[2:]))
}

const decimalRule = ": decimal, with no sign or leading zero, at most 2^63-1"

func (s *scanner) number(last bool, want string) int64 {
	field := s.peek(len("9223372036854775807"), last)
	n, ok := wire.ParseDigits(field)
	s.advance(field, ok && (field[0] != '0' || len(field) == 1), want)
	return n
}

func (s *scanner) flag(want string) bool {
	field := s.peek(1, false)
	s.advance(field, field == "0" || field == "1", want)
	return field == "1"
}
