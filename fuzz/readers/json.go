package readers

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON reads one value, or several in a row as in JSON Lines. A key may vanish or move.
var JSON = Reader{
	Name: "json", Read: readJSON,
	Words: []string{`\"`, `\u`, "true", "null", "1", "__proto__", "toJSON"},
}

func readJSON(output string) (tokens []Token, err error) {
	// The grammar allows both a repeated name and half of a surrogate pair.
	d := jsontext.NewDecoder(strings.NewReader(output),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		value, err := jsonValue(d)
		if errors.Is(err, io.EOF) {
			return tokens, nil
		} else if err != nil {
			return nil, err
		}
		tokens = append(tokens, value)
	}
}

func jsonValue(d *jsontext.Decoder) (Token, error) {
	t, err := d.ReadToken()
	if err != nil {
		return Token{}, err
	}
	var container Token
	switch t.Kind() {
	case '"':
		return leaf("string", t.String()), nil
	case '0':
		return leaf("number", t.String()), nil
	case 't', 'f':
		return leaf("boolean", t.String()), nil
	case 'n':
		return Token{Kind: "null"}, nil
	case '{':
		container.Kind = "object"
	default:
		container.Kind = "array"
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		part, err := jsonValue(d)
		if err == nil && container.Kind == "object" {
			name := part.Value
			part, err = jsonValue(d)
			part = pair("key", name, part)
		}
		if err != nil {
			return Token{}, err
		}
		container.Parts = append(container.Parts, part)
	}
	_, err = d.ReadToken()
	return container, err
}
