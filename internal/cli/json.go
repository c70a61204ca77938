package cli

import (
	"fmt"
	"io"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PrintJSON writes value as one line of ASCII, which is safe for a terminal and
// decodes to the same text. Bytes that are not UTF-8, as a file's name can
// have, become U+FFFD.
func PrintJSON(w io.Writer, value any) error {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var out []byte
	for _, r := range string(line) {
		if r <= '~' {
			out = append(out, byte(r)) //nolint:gosec // ASCII
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(out, '\n'))
	return err
}
