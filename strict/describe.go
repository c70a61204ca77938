package strict

import (
	"encoding/json"
	"fmt"
	"unicode"
)

// A typeDescription is a type as Describe writes it. A limit of 0 is left out.
type typeDescription struct {
	Type   string           `json:"type"`
	Least  int              `json:"least,omitempty"` // bytes or items
	Most   int              `json:"most,omitempty"`
	Min    string           `json:"min,omitempty"` // as strings, which no JSON reader rounds
	Max    string           `json:"max,omitempty"`
	Names  []string         `json:"names,omitempty"`
	Keys   *typeDescription `json:"keys,omitempty"`
	Of     *typeDescription `json:"of,omitempty"`
	Parsed bool             `json:"parsed,omitempty"`
}

func sized(name string, least, most int) typeDescription {
	return typeDescription{Type: name, Least: least, Most: most}
}

type fieldDescription struct {
	Key      string   `json:"key"`
	Presence presence `json:"presence"`
	typeDescription
	Zero *string `json:"zero,omitempty"`
}

// Describe returns the declaration as JSON, from which the modules in strict/js
// and strict/python read, write and sign the message as Go does. A [Parsed] field
// is described as the type that carries it, since its parser runs only in Go.
// docs/formats.md states the format.
func (m *Message[T]) Describe() []byte {
	b := fmt.Appendf(nil, "{\n  \"format\": %q,\n  \"name\": %q,\n  \"max_size\": %d,\n  \"fields\": [",
		signedPrefix, m.name, m.size)
	hasMap := false
	for i, f := range m.fields {
		described := fieldDescription{Key: f.key, Presence: f.presence, typeDescription: f.described}
		if f.zero != nil {
			if item, ok := f.zero(); ok {
				described.Zero = &item
			}
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = appendJSON(append(b, "\n    "...), described)
		hasMap = hasMap || f.bracket == '{'
	}
	b = append(b, "\n  ]"...)
	if hasMap {
		b = appendJSON(append(b, ",\n  \"case_folding\": "...), foldingRuns())
	}
	return append(b, "\n}\n"...)
}

func appendJSON(b []byte, v any) []byte {
	data, _ := json.Marshal(v) //nolint:errchkjson // only strings and integers
	return append(b, data...)
}

// foldingRuns returns fold as runs of first, last, step and offset. A description
// carries them because each language has its own version of Unicode.
func foldingRuns() (runs [][4]rune) {
	var run *[4]rune
	for r := range rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi + 1) { //nolint:gosec // a character
		switch offset := fold(r) - r; {
		case offset == 0:
		case run != nil && run[3] == offset && (run[0] == run[1] || r-run[1] == run[2]):
			run[1], run[2] = r, r-run[1]
		default:
			runs = append(runs, [4]rune{r, r, 1, offset})
			run = &runs[len(runs)-1]
		}
	}
	return runs
}
