package approval

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/unambiguous"
)

// MaxJSON bounds an operation's Arguments, its Extra, and the question that this answers.
const MaxJSON = 4 << 20

// An Operation is something to run.
type Operation struct {
	Name      string
	Arguments []byte // one JSON value

	// Extra is JSON for whatever else the runner acts on, if anything.
	Extra []byte
}

func (op Operation) oneForm() (_ Operation, err error) {
	if op.Arguments, err = oneForm("arguments", op.Arguments); err != nil {
		return Operation{}, err
	}
	if len(op.Extra) > 0 {
		op.Extra, err = oneForm("extra", op.Extra)
	}
	return op, err
}

func oneForm(field string, data []byte, options ...jsontext.Options) ([]byte, error) {
	return format(field, data, (*unambiguous.Decoder).Check, options...)
}

// questionForm allows keys that differ only in case, since nothing acts on a question.
func questionForm(data []byte) ([]byte, error) {
	return format("question", data, (*unambiguous.Decoder).CheckExact)
}

func format(
	field string, data []byte, check func(*unambiguous.Decoder) error, options ...jsontext.Options,
) ([]byte, error) {
	if len(data) > MaxJSON {
		return nil, fmt.Errorf("%w: %s: over %d MiB", ErrMalformed, field, MaxJSON>>20)
	}
	if err := unambiguous.Decode(data, check); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrMalformed, field, err)
	}
	return jsontext.AppendFormat(nil, data, options...)
}

// Fingerprint is the same for two calls that have the same name and the same JSON
// value. White space, escapes, the order of keys and the spelling of numbers do not
// count. It tells a repeat from a new call, and is never a reason to run one.
func Fingerprint(name string, arguments []byte) (Digest, error) {
	sorted, err := oneForm("arguments", arguments, jsontext.ReorderRawObjects(true))
	if err != nil {
		return Digest{}, err
	}
	hash := sha256.New()
	part := fmt.Appendf(nil, "%q", name)
	tokens := jsontext.NewDecoder(bytes.NewBuffer(sorted))
	for {
		hash.Write(append(part, ' '))
		start := tokens.InputOffset()
		token, err := tokens.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return Digest(hash.Sum(nil)), nil
		case err != nil:
			return Digest{}, fmt.Errorf("%w: arguments: %w", ErrMalformed, err)
		case token.Kind() == '0':
			part = append(part[:0], exactNumber(token.String())...)
		default:
			part = append(part[:0], sorted[start:tokens.InputOffset()]...)
		}
	}
}

// exactNumber spells a JSON number as an integer times a power of ten, without rounding.
func exactNumber(number string) string {
	mantissa, exponent, hasExponent := strings.Cut(strings.ToLower(number), "e")
	power, err := strconv.ParseInt(exponent, 10, 32)
	if hasExponent && err != nil {
		return number // nobody repeats such a number in another spelling
	}
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	power += int64(len(digits) - len(significant) - len(fraction))
	if negative {
		significant = "-" + significant
	}
	return significant + "e" + strconv.FormatInt(power, 10)
}
