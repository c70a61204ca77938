// Package unambiguous refuses JSON that two readers could take differently.
package unambiguous

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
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

// A Decoder is a pooled [jsontext.Decoder] that reads a slice in place. Only
// its own methods check keys.
type Decoder struct {
	jsontext.Decoder
	input bytes.Buffer
	data  []byte
	room  [32][]byte // for keys
	keys  [][]byte   // folded, of all the objects that are open
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// Decode calls read to consume the one value in data, and refuses what follows it.
func Decode(data []byte, read func(*Decoder) error) error {
	d := decoders.Get().(*Decoder)
	d.input, d.data = *bytes.NewBuffer(data), data
	d.Reset(&d.input, jsontext.AllowDuplicateNames(true)) // Object finds them
	err := read(d)
	if err == nil {
		if _, end := d.ReadToken(); end != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			err = fmt.Errorf("%w: something follows the value", ErrSyntax)
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w, at byte %d", ErrSyntax, syntax.ByteOffset)
	} else if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it is empty", ErrSyntax)
	}
	d.input, d.data, d.keys = bytes.Buffer{}, nil, d.room[:0]
	clear(d.room[:])
	d.Reset(&d.input)
	decoders.Put(d)
	return err
}

// Check accepts one JSON value in valid Unicode, in which no object has two keys
// that are equal under [Fold].
func Check(data []byte) error { return Decode(data, (*Decoder).Check) }

// Check consumes the next value, and checks it as the function Check does.
func (d *Decoder) Check() error { return d.check(Fold) }

// CheckExact is Check for data in which keys may differ only in case.
func (d *Decoder) CheckExact() error { return d.check(func(key []byte) []byte { return key }) }

func (d *Decoder) check(fold func([]byte) []byte) error {
	switch d.PeekKind() {
	case '{':
		return d.object(fold, func([]byte) error { return d.check(fold) })
	case '[':
		return d.Array(func() error { return d.check(fold) })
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
func (d *Decoder) Object(member func(key []byte) error) error { return d.object(Fold, member) }

func (d *Decoder) object(fold func([]byte) []byte, member func(key []byte) error) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	first := len(d.keys)
	for d.PeekKind() != '}' {
		key, err := d.Text()
		if err != nil {
			return err
		}
		d.keys = append(d.keys, fold(key))
		if err := member(key); err != nil {
			return err
		}
	}
	keys := d.keys[first:]
	d.keys = d.keys[:first]
	if slices.SortFunc(keys, bytes.Compare); len(slices.CompactFunc(keys, bytes.Equal)) < len(keys) {
		return fmt.Errorf("%w, before byte %d", ErrKeys, d.InputOffset())
	}
	_, err := d.ReadToken()
	return err
}

// Text consumes a string and returns its text, which may point into the input.
func (d *Decoder) Text() ([]byte, error) {
	quoted, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(quoted, '\\') >= 0 {
		return jsontext.AppendUnquote(nil, quoted)
	}
	return quoted[1 : len(quoted)-1], nil
}

// Capture returns the value that consume consumes, in place.
func (d *Decoder) Capture(consume func() error) (jsontext.Value, error) {
	start := d.InputOffset()
	if err := consume(); err != nil {
		return nil, err
	}
	return bytes.TrimLeft(d.data[start:d.InputOffset()], ":, \t\r\n"), nil
}

// Fold returns the same bytes for two keys that a reader which ignores case could
// take for one: by Unicode's simple or full folding, or by comparing upper case.
func Fold(key []byte) []byte {
	if !slices.ContainsFunc(key, func(c byte) bool { return c >= utf8.RuneSelf || 'A' <= c && c <= 'Z' }) {
		return key
	}
	if !slices.ContainsFunc(key, func(c byte) bool { return c >= utf8.RuneSelf }) {
		return bytes.ToLower(key)
	}
	simple := func(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }
	// Full folding gives U+0130 a combining dot, where simple mappings give a plain i.
	return bytes.ReplaceAll(bytes.Map(simple, cases.Fold().Bytes(key)), []byte("i\u0307"), []byte("i"))
}
