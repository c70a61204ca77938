package controlproto

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/grantwire/grantwire/internal/wire"
)

// maxLine counts the LF.
const maxLine = 2048

// A Decoder reads requests. The zero Decoder is the safe one.
type Decoder struct {
	// LegacyGrant accepts "mcp grant LABEL SCOPES [TTL]" from 0.21.0 clients.
	// That is safe only where one write arrives as one read, as on a Unix
	// socket: else a label that holds a newline can spell a request of its own.
	LegacyGrant bool

	// HostVerbs are the first words of lines that are the host's own, although
	// they begin like ours, such as "stop web". Those lines come back as an
	// [*UnknownCommandError]. A grant never does.
	HostVerbs []string
}

// Decode reads a request from all that the client sent, which must be exactly
// one line. Do not cut data at the first LF: what follows is the evidence
// that the line cannot be trusted.
func (d Decoder) Decode(data []byte) (Request, error) {
	line, err := cutRequest(data, maxLine)
	if err != nil {
		return Request{}, err
	}
	// A grant's blob is refused if it holds a space, so it needs no splitting.
	if blob, ok := bytes.CutPrefix(line, []byte("mcp grant-v2 ")); ok {
		grant, err := decodeBlob(blob)
		if err != nil {
			return Request{}, err
		}
		return Request{verb: VerbGrant, grant: grant}, nil
	}
	return d.decodeWords(string(line))
}

func (d Decoder) decodeWords(line string) (Request, error) {
	if i := strings.Index(" "+line+" ", "  "); i >= 0 {
		return Request{}, fmt.Errorf("%w: byte %d: empty field; one space separates fields", ErrMalformed, i)
	}
	startsLine := func(words string) bool { return words != "mcp" && startsWithWords(line, words) }
	if !isGrantLine(line) && slices.ContainsFunc(d.HostVerbs, startsLine) {
		return Request{}, handOver(line)
	}
	verb, args := cutVerb(line)
	switch decodeArgs, known := builtIn[verb]; {
	case !known:
		return Request{}, errUnknown(line)
	case decodeArgs != nil:
		return decodeArgs(d, args)
	case len(args) != 0:
		return Request{}, errForm("no argument after " + verb)
	}
	return NewRequest(Verb(strings.TrimPrefix(verb, "mcp ")))
}

// builtIn has each built-in verb, with the decoder of its arguments if it takes any.
var builtIn = map[string]func(Decoder, []string) (Request, error){
	"ping":           nil,
	"stop":           nil,
	"attach":         nil,
	"resize":         Decoder.decodeResize,
	"rotate":         Decoder.decodeRotate,
	"mcp list":       nil,
	"mcp revoke":     Decoder.decodeRevoke,
	"mcp revoke-all": nil,
	"mcp grant":      Decoder.decodeLegacy,

	// Decode has already taken a line with a blob.
	"mcp grant-v2": func(Decoder, []string) (Request, error) { return Request{}, errForm("mcp grant-v2 BLOB") },
}

// cutVerb takes two words for the verb if the first is "mcp".
func cutVerb(line string) (verb string, args []string) {
	words := strings.Split(line, " ")
	if words[0] == "mcp" && len(words) > 1 {
		return "mcp " + words[1], words[2:]
	}
	return words[0], words[1:]
}

func (Decoder) decodeRotate(args []string) (Request, error) {
	raw, ok := wire.URL.Decode(strings.Join(args, " "))
	if len(args) != 1 || !ok {
		return Request{}, errPasswordForm
	}
	return NewRotate(Password{hide(string(raw))})
}

func (Decoder) decodeRevoke(args []string) (Request, error) {
	if len(args) != 1 {
		return Request{}, errForm("mcp revoke ID")
	}
	return NewRevoke(GrantID{args[0]})
}

func (Decoder) decodeResize(args []string) (Request, error) {
	if len(args) == 2 {
		cols, colsOK := wire.ParseDigits(args[0])
		rows, rowsOK := wire.ParseDigits(args[1])
		if colsOK && rowsOK && cols <= math.MaxUint16 && rows <= math.MaxUint16 {
			return NewResize(Size{uint16(cols), uint16(rows)}), nil //nolint:gosec // checked just above
		}
	}
	return Request{}, errForm("resize COLS ROWS, each in digits from 0 to 65535")
}

func (d Decoder) decodeLegacy(args []string) (Request, error) {
	// Not an *UnknownCommandError, or a host would pass it to its old parser.
	if !d.LegacyGrant {
		return Request{}, fmt.Errorf("%w: the legacy grant verb is off; update the client", ErrUnknownCommand)
	}
	if len(args) == 2 {
		args = append(args, "0")
	} else if len(args) != 3 {
		return Request{}, errForm("mcp grant LABEL SCOPES [TTL], with no space in LABEL")
	}
	if i := strings.IndexFunc(args[0], unicode.IsSpace); i >= 0 {
		return Request{}, fmt.Errorf("%w: its byte %d is white space, which needs grant-v2", ErrBadLabel, i)
	}
	label, labelErr := ParseLabel(args[0])
	scopes, scopesErr := ParseScopes(args[1])
	ttl, ttlErr := ParseTTL(args[2])
	if err := cmp.Or(labelErr, scopesErr, ttlErr); err != nil {
		return Request{}, err
	}
	return NewGrant(Grant{label, scopes, ttl})
}

// cutRequest is cutLine for a line that may end in CRLF.
func cutRequest(data []byte, limit int) ([]byte, error) {
	line, err := cutLine(data, limit)
	return bytes.TrimSuffix(line, []byte("\r")), err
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

var errPasswordForm = errForm("rotate PASSWORD, in base64url, unpadded, with unused bits zero")

func errForm(form string) error { return fmt.Errorf("%w: want %s", ErrMalformed, form) }
