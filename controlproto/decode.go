package controlproto

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/grantwire/grantwire/internal/wire"
)

// maxLine counts the LF.
const maxLine = 2048

// A Decoder reads requests. The zero Decoder is the safe one.
type Decoder struct {
	// LegacyGrant accepts "mcp grant LABEL SCOPES [TTL]" from 0.21.0 clients.
	// That is sound only where one write arrives as one read, as on a Unix
	// socket: else a label that holds a newline can spell a request of its own.
	LegacyGrant bool
}

// Decode reads a request from all that the client sent, which must be exactly
// one line. Do not cut data at the first LF: what follows is the evidence
// that the line cannot be trusted.
func (d Decoder) Decode(data []byte) (Request, error) {
	line, err := cutLine(data, maxLine)
	if err != nil {
		return Request{}, err
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	if grant, ok := usualGrant(line); ok {
		return Request{verb: VerbGrant, grant: grant}, nil
	}
	var fields [5][]byte // as many as any verb has; n counts the rest too
	n := 0
	for start := 0; start <= len(line); n++ {
		field := line[start:]
		if end := bytes.IndexByte(field, ' '); end >= 0 {
			field = field[:end]
		}
		if len(field) == 0 {
			return Request{}, fmt.Errorf("%w: byte %d: empty field; one space separates fields", ErrMalformed, start)
		}
		if n < len(fields) {
			fields[n] = field
		}
		start += len(field) + 1
	}

	if string(fields[0]) == "mcp" {
		switch string(fields[1]) {
		case "grant-v2":
			if n != 3 {
				return Request{}, errForm("mcp grant-v2 BLOB")
			}
			return parseBlob(fields[2])
		case "grant":
			return d.decodeLegacy(fields[2:], n-2)
		case "list":
			return bare(VerbList, n-2)
		case "revoke-all":
			return bare(VerbRevokeAll, n-2)
		case "revoke":
			if n != 3 {
				return Request{}, errForm("mcp revoke ID")
			}
			id, err := ParseGrantID(string(fields[2]))
			if err != nil {
				return Request{}, err
			}
			return NewRevoke(id)
		}
		return Request{}, errUnknown(line, fields[1])
	}
	switch string(fields[0]) {
	case "ping":
		return bare(VerbPing, n-1)
	case "stop":
		return bare(VerbStop, n-1)
	case "attach":
		return bare(VerbAttach, n-1)
	case "resize":
		cols, colsOK := wire.ParseDigits(fields[1])
		rows, rowsOK := wire.ParseDigits(fields[2])
		if n != 3 || !colsOK || !rowsOK || cols > math.MaxUint16 || rows > math.MaxUint16 {
			return Request{}, errForm("resize COLS ROWS, each in digits from 0 to 65535")
		}
		return NewResize(Size{uint16(cols), uint16(rows)}), nil //nolint:gosec // checked just above
	case "rotate":
		raw, ok := wire.URL.AppendDecode(nil, fields[1])
		if n != 2 || !ok {
			return Request{}, errPasswordForm
		}
		return NewRotate(Password{hide(string(raw))})
	}
	return Request{}, errUnknown(line, fields[0])
}

func (d Decoder) decodeLegacy(args [][]byte, n int) (Request, error) {
	// Not an *UnknownCommandError, or a host would pass it to its old parser.
	if !d.LegacyGrant {
		return Request{}, fmt.Errorf("%w: the legacy grant verb is off; update the client", ErrUnknownCommand)
	}
	if n == 2 {
		args[2] = []byte{'0'}
	} else if n != 3 {
		return Request{}, errForm("mcp grant LABEL SCOPES [TTL], with no space in LABEL")
	}
	if i := bytes.IndexFunc(args[0], unicode.IsSpace); i >= 0 {
		return Request{}, fmt.Errorf("%w: its byte %d is white space, which needs grant-v2", ErrBadLabel, i)
	}
	return parseGrant(args[0], args[1], args[2])
}

// cutLine checks that data is one whole line, and returns it without the LF.
func cutLine(data []byte, limit int) ([]byte, error) {
	end := bytes.IndexByte(data[:min(len(data), limit)], '\n')
	switch {
	case end < 0 && len(data) >= limit:
		return nil, fmt.Errorf("%w: the line is over %d bytes with its LF", ErrTooLarge, limit)
	case end < 0:
		return nil, fmt.Errorf("%w: byte %d: the line lacks its LF", ErrMalformed, len(data))
	case end+1 < len(data):
		return nil, fmt.Errorf("%w: byte %d: nothing may follow the line's LF", ErrMalformed, end+1)
	}
	return data[:end], nil
}

func bare(verb Verb, args int) (Request, error) {
	if args != 0 {
		return Request{}, errForm("no argument after " + string(verb))
	}
	return NewRequest(verb)
}

var errPasswordForm = errForm("rotate PASSWORD, in base64url, unpadded, with unused bits zero")

func errForm(form string) error { return fmt.Errorf("%w: want %s", ErrMalformed, form) }

// isWord reports whether b is all visible ASCII.
func isWord(b []byte) bool {
	return !bytes.ContainsFunc(b, func(r rune) bool { return r <= ' ' || r > '~' })
}

// errUnknown hands a line to the host only if no parser, whatever it takes
// for white space, could find one of our verbs at its start.
func errUnknown(line, verb []byte) error {
	if !isWord(verb) {
		return errForm("a verb of visible ASCII characters")
	}
	text := string(line)
	if err := wire.CheckText(text, 1, maxLine); err != nil {
		return fmt.Errorf("%w: the line %w", ErrMalformed, err)
	}
	return &UnknownCommandError{hide(text)}
}

// An UnknownCommandError is one whole line of text whose verb is none of ours,
// and may be the host's own. It matches [ErrUnknownCommand].
type UnknownCommandError struct{ line hidden }

// Fields returns the line cut at its spaces. No field is empty.
func (e *UnknownCommandError) Fields() []string { return strings.Split(e.line.reveal(), " ") }

// Error returns the text that peers match on, and nothing of the line.
func (e *UnknownCommandError) Error() string {
	if e.Fields()[0] == "mcp" {
		return unknownMCPCommand
	}
	return ErrUnknownCommand.Error()
}

func (e *UnknownCommandError) Unwrap() error { return ErrUnknownCommand }
