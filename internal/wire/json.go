package wire

import "strings"

// The functions that read JSON take the input and an offset, and return the next
// offset, which so stays in a register. With an error, that offset is the fault's.

// A Fault is why JSON was refused. The zero Fault is none.
type Fault uint8

// The faults.
const (
	_ Fault = iota
	WantString
	WantNumber
	WantBool
	WantColon
	WantObject
	WantArray
	WantComma
	NotClosed
	BadUTF8
	BadEscape
	BareControl

	// HasControl marks a valid string that holds a control character.
	HasControl
)

func (f Fault) Error() string {
	return [...]string{
		WantString: "want a string", WantNumber: "want a number", WantBool: "want true or false",
		WantColon: "want a colon", WantObject: "want an object", WantArray: "want an array",
		WantComma: "want a comma or a closing bracket",
		NotClosed: "the string is not closed", BadUTF8: "invalid UTF-8", BadEscape: "invalid escape or lone surrogate",
		BareControl: "a control character must be escaped", HasControl: "must have no control character",
	}[f]
}

// Fatal reports whether the input is not valid JSON.
func (f Fault) Fatal() bool { return f != 0 && f != HasControl }

// Peek skips white space, and returns the next byte and its offset. Past the end
// that is NUL, which JSON allows nowhere.
func Peek(s string, i int) (c byte, at int) {
	for ; uint(i) < uint(len(s)); i++ {
		if c = s[i]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c, i
		}
	}
	return 0, i
}

// Open reads the bracket that opens an object or an array, and reports whether an
// element follows. If none does, it reads the closing bracket too.
func Open(s string, i int, bracket byte) (more bool, next int, _ Fault) {
	c, i := Peek(s, i)
	if c != bracket {
		return false, i, map[byte]Fault{'{': WantObject, '[': WantArray}[bracket]
	}
	if c, i = Peek(s, i+1); c == Closing(bracket) {
		return false, i + 1, 0
	}
	return true, i, 0
}

// More reads what follows an element, and reports whether another comes.
func More(s string, i int, bracket byte) (more bool, next int, _ Fault) {
	c, i := Peek(s, i)
	if c != ',' && c != Closing(bracket) {
		return false, i, WantComma
	}
	return c == ',', i + 1, 0
}

// Closing returns the bracket that closes an object or an array.
func Closing(bracket byte) byte { return bracket + '}' - '{' }

// ReadKey reads a member's name and its colon.
func ReadKey(s string, i int) (key string, next int, _ Fault) {
	key, i, fault := ReadString(s, i)
	if fault.Fatal() {
		return "", i, fault
	}
	c, i := Peek(s, i)
	if c != ':' {
		return "", i, WantColon
	}
	return key, i + 1, 0
}

// ReadNumber reads any number of JSON's grammar, so that callers can tell a number
// that they do not allow from text that is not JSON.
func ReadNumber(s string, i int) (number string, next int, _ Fault) {
	c, start := Peek(s, i)
	if i = start; c == '-' {
		i++
	}
	end := skipDigits(s, i)
	ok := end == i+1 || end > i && s[i] != '0'
	if byteAt(s, end) == '.' {
		i = end + 1
		end = skipDigits(s, i)
		ok = ok && end > i
	}
	if c := byteAt(s, end); c == 'e' || c == 'E' {
		if i = end + 1; byteAt(s, i) == '+' || byteAt(s, i) == '-' {
			i++
		}
		end = skipDigits(s, i)
		ok = ok && end > i
	}
	if !ok {
		return "", start, WantNumber
	}
	return s[start:end], end, 0
}

// ReadBool reads "true" or "false".
func ReadBool(s string, i int) (word string, next int, _ Fault) {
	switch _, i = Peek(s, i); {
	case strings.HasPrefix(s[i:], "true"):
		return "true", i + len("true"), 0
	case strings.HasPrefix(s[i:], "false"):
		return "false", i + len("false"), 0
	}
	return "", i, WantBool
}

// ReadRaw returns a value as it is spelled. It checks nothing, so the input must
// be known to be valid JSON.
func ReadRaw(s string, i int) (raw string, next int) {
	_, start := Peek(s, i)
	depth, quoted := 0, false
	for i = start; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case quoted || c == '"':
			quoted = quoted != (c == '"')
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ']' || c == ',' || c <= ' '):
			return s[start:i], i
		case c == '}' || c == ']':
			depth--
		}
	}
	return s[start:], len(s)
}

func skipDigits(s string, i int) int {
	for byteAt(s, i)-'0' <= 9 {
		i++
	}
	return i
}

func byteAt(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}
