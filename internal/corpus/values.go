package corpus

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Values are the inputs or the outputs of an operation, by name.
type Values map[string]jsontext.Value

// Has reports whether there is a value name or name_hex.
func (v Values) Has(name string) bool { return v[name] != nil || v[name+"_hex"] != nil }

// Text returns the bytes given as name or name_hex, or "" if there are none.
func (v Values) Text(name string) string {
	text, _ := v.Lookup(name)
	return text
}

// Lookup is like Text, but says what is wrong with a value that it cannot read.
func (v Values) Lookup(name string) (string, error) {
	raw, isHex := v[name+"_hex"]
	if plain, isPlain := v[name]; isPlain == isHex {
		return "", fmt.Errorf("want one of %s and %[1]s_hex", name)
	} else if isPlain {
		raw = plain
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil {
		return "", fmt.Errorf("%s must be a string", name)
	}
	if isHex {
		if text, err = hex.AppendDecode(nil, text); err != nil {
			return "", fmt.Errorf("%s_hex must be pairs of hex digits", name)
		}
	}
	return string(text), nil
}

// SetText stores text as name or, if it is not UTF-8, as name_hex.
func (v Values) SetText(name, text string) {
	if !utf8.ValidString(text) {
		name, text = name+"_hex", hex.EncodeToString([]byte(text))
	}
	Set(v, name, text)
}

// A Value is a Go type that stands for a JSON value in a case.
type Value interface {
	string | bool | []string | []Values
}

// Set stores a value. It panics on a string that is not UTF-8: see SetText.
func Set[T Value](v Values, name string, value T) {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	v[name] = raw
}

// Get returns a value that must be there.
func Get[T Value](v Values, name string) (T, error) {
	var value, zero T
	if v[name].Kind() == 'n' || json.Unmarshal(v[name], &value) != nil {
		return zero, fmt.Errorf("%s is missing or of the wrong type", name)
	}
	return value, nil
}

// Equal reports whether v and w hold the same values, however they are escaped.
func (v Values) Equal(w Values) bool {
	return maps.EqualFunc(v, w, func(a, b jsontext.Value) bool {
		a, b = a.Clone(), b.Clone()
		return a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
	})
}

// Names returns the names in order.
func (v Values) Names() []string { return slices.Sorted(maps.Keys(v)) }

// MarshalJSON writes the names in order, so that output is repeatable.
func (v Values) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]jsontext.Value(v), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
