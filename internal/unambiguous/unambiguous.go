// Package unambiguous refuses JSON that two readers could take differently.
package unambiguous

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
)

// The classes of error. None repeats the input.
var (
	ErrSyntax = errors.New("not one JSON value in valid Unicode")
	ErrKeys   = errors.New("an object has a key twice, or two keys that differ only in case")
)

// A Decoder is a pooled [jsontext.Decoder] that reads a slice in place.
type Decoder struct {
	jsontext.Decoder
	input bytes.Buffer
	keys  []string // folded, of all the objects that are open
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// Decode calls read to consume the one value in data, and refuses what follows it.
func Decode(data []byte, read func(*Decoder) error) error {
	d := decoders.Get().(*Decoder)
	d.input = *bytes.NewBuffer(data)
	d.Reset(&d.input)
	err := read(d)
	if err == nil {
		if _, end := d.ReadToken(); end != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			err = fmt.Errorf("%w: something follows the value", ErrSyntax)
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		class := ErrSyntax
		if errors.Is(err, jsontext.ErrDuplicateName) {
			class = ErrKeys
		}
		err = fmt.Errorf("%w, at byte %d", class, syntax.ByteOffset)
	} else if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it is empty", ErrSyntax)
	}
	d.input, d.keys = bytes.Buffer{}, d.keys[:0]
	d.Reset(&d.input)
	decoders.Put(d)
	return err
}

// Check accepts one JSON value in valid Unicode, in which no object has two keys
// that are equal under [Fold].
func Check(data []byte) error { return Decode(data, (*Decoder).Check) }

// Check consumes the next value, and checks it as the function Check does.
func (d *Decoder) Check() error {
	switch d.PeekKind() {
	case '{':
		return d.Object(func(string) error { return d.Check() })
	case '[':
		return d.Array(d.Check)
	}
	_, err := d.ReadValue()
	return err
}

// Array consumes an array, and calls element to consume each of its values.
func (d *Decoder) Array(element func() error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		err = element()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// Object consumes an object, and calls member to consume each of its values. It
// refuses two keys that are equal under [Fold].
func (d *Decoder) Object(member func(key string) error) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	first := len(d.keys)
	for {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		if token.Kind() == '}' {
			break
		}
		key := token.String()
		d.keys = append(d.keys, Fold(key))
		if err := member(key); err != nil {
			return err
		}
	}
	keys := d.keys[first:]
	d.keys = d.keys[:first]
	if slices.Sort(keys); len(slices.Compact(keys)) < len(keys) {
		return fmt.Errorf("%w, before byte %d", ErrKeys, d.InputOffset())
	}
	return nil
}

// Fold returns the same string for two keys that a reader which ignores case could
// take for one: by Unicode's simple or full folding, or by comparing upper case.
func Fold(key string) string {
	if !strings.ContainsFunc(key, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return strings.ToLower(key)
	}
	simple := func(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }
	// Full folding gives U+0130 a combining dot, where simple mappings give a plain i.
	return strings.ReplaceAll(strings.Map(simple, cases.Fold().String(key)), "i\u0307", "i")
}
