// Package described makes a declared message, and corpus cases for it, from the
// description that [strict.Message.Describe] wrote.
package described

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

type description struct {
	Format      string         `json:"format"`
	Name        string         `json:"name"`
	MaxSize     int            `json:"max_size"`
	Fields      []field        `json:"fields"`
	CaseFolding jsontext.Value `json:"case_folding"` // Go has its own
}

type field struct {
	Key      string  `json:"key"`
	Presence string  `json:"presence"`
	Zero     *string `json:"zero"`
	fieldType
}

type fieldType struct {
	Type   string     `json:"type"`
	Least  int        `json:"least"`
	Most   int        `json:"most"`
	Min    int64      `json:"min,string"`
	Max    int64      `json:"max,string"`
	Names  []string   `json:"names"`
	Keys   *fieldType `json:"keys"`
	Of     *fieldType `json:"of"`
	Parsed bool       `json:"parsed"`
}

// A Message is a declared message that is known only by its description.
type Message = *strict.Message[Value]

// A Value has a place for each field that a message can have.
type Value [64]*place

type place struct {
	one     item
	list    []item
	entries map[string]item
}

// An item is a value as it is spelled. The zero item is a field that is left out.
type item struct {
	text string
	set  bool
}

// Is reports whether text starts as a description of any version does.
func Is(text []byte) bool {
	var start struct {
		Format string `json:"format"`
	}
	err := json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(text)), &start)
	return err == nil && strings.HasPrefix(start.Format, "grantwire strict ")
}

// Define returns the message of a description.
func Define(text []byte) (Message, error) {
	_, m, err := read(text)
	return m, err
}

func read(text []byte) (d description, m Message, err error) {
	if err := json.Unmarshal(text, &d, json.RejectUnknownMembers(true)); err != nil {
		return d, nil, fmt.Errorf("want a description as Describe writes it: %w", err)
	}
	if d.Format != "grantwire strict v1" {
		return d, nil, errors.New(`want a description in the format "grantwire strict v1"`)
	}
	defer func() {
		// Package strict judges a declaration, and reports a bad one in this way.
		if p := recover(); p != nil {
			m, err = nil, fmt.Errorf("the description is not valid: %v", p)
		}
	}()
	var fields []strict.Field[Value]
	for i, f := range d.Fields {
		fields = append(fields, f.declare(func(v *Value) *place {
			if v[i] == nil {
				v[i] = new(place)
			}
			return v[i]
		}))
	}
	if m = strict.Define(d.Name, fields...); m.MaxSize() != d.MaxSize {
		return d, nil, fmt.Errorf("the description's fields give a max_size of %d: was it edited?", m.MaxSize())
	}
	return d, m, nil
}

func (f field) declare(at func(*Value) *place) strict.Field[Value] {
	switch {
	case f.Type == "list" && f.Of != nil && f.Keys == nil:
		list := strict.List(f.Least, f.Most, f.Of.scalar(nil))
		return withPresence(f, func(v *Value) *[]item { return &at(v).list }, list)
	case f.Type == "map" && f.Of != nil && f.Keys != nil:
		entries := strict.Map(f.Least, f.Most, f.Keys.text(), f.Of.scalar(nil))
		return withPresence(f, func(v *Value) *map[string]item { return &at(v).entries }, entries)
	case f.Presence == "required" && f.Zero != nil:
		panic("a required field has no zero")
	}
	return withPresence(f, func(v *Value) *item { return &at(v).one }, f.scalar(f.Zero))
}

func withPresence[V any](f field, at func(*Value) *V, typ strict.Type[V]) strict.Field[Value] {
	switch f.Presence {
	case "required":
		return strict.Required(f.Key, at, typ)
	case "optional":
		return strict.Optional(f.Key, at, typ)
	case "added":
		return strict.Added(f.Key, at, typ)
	}
	panic(fmt.Sprintf("the presence %q is unknown", f.Presence))
}

// scalar carries items as the type. Their spelling is valid, having come from the wire.
func (t fieldType) scalar(zero *string) strict.Type[item] {
	if t.Of != nil || t.Keys != nil {
		panic(fmt.Sprintf("the type %q cannot have such parts here", t.Type))
	}
	switch t.Type {
	case "int":
		return carry(strict.Int(t.Min, t.Max), zero, func(n int64) string { return strconv.FormatInt(n, 10) },
			func(s string) int64 { n, _ := strconv.ParseInt(s, 10, 64); return n })
	case "bool":
		return carry(strict.Bool(), zero, strconv.FormatBool, func(s string) bool { return s == "true" })
	case "bytes":
		return carry(strict.Bytes(t.Least, t.Most), zero, wire.URL.Encode,
			func(s string) []byte { b, _ := wire.URL.Decode(s); return b })
	case "time":
		return carry(strict.Time(), zero, func(t time.Time) string { return t.Format(timeLayout) },
			func(s string) time.Time { t, _ := time.Parse(timeLayout, s); return t })
	}
	return carry(t.text(), zero, strings.Clone, strings.Clone)
}

func (t fieldType) text() strict.Type[string] {
	switch t.Type {
	case "text":
		return strict.Text(t.Least, t.Most)
	case "lines":
		return strict.Lines(t.Least, t.Most)
	case "enum":
		return strict.Enum(t.Names...)
	}
	panic(fmt.Sprintf("the type %q is unknown here", t.Type))
}

func carry[W any](as strict.Type[W], zero *string, spell func(W) string, value func(string) W) strict.Type[item] {
	parse := func(w W) (item, error) {
		if text := spell(w); zero == nil || text != *zero {
			return item{text, true}, nil
		}
		return item{}, nil
	}
	return strict.Parsed(as, parse, func(i item) W {
		if !i.set && zero != nil {
			return value(*zero)
		}
		return value(i.text)
	})
}
