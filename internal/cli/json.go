package cli

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/wire"
)

// PrintJSON writes value as one line of ASCII, which is safe for a terminal and
// decodes to the same text. Bytes that are not UTF-8, as a file's name can
// have, become U+FFFD.
func PrintJSON(w io.Writer, value any) error {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = w.Write(append(wire.AppendASCII(nil, line), '\n'))
	return err
}
