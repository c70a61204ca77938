// Package stricttest tests a declared message in one line:
//
//	func TestDeploy(t *testing.T) { stricttest.Check(t, deploy, Deploy{Env: Staging, TTL: 900, Note: "fix"}) }
package stricttest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/strict"
)

const tries = 20_000

// Check varies each field of a sample, which must be a valid struct. It fails if a
// value does not come back from its encoding, if some text changes another field,
// or if two values have the same signed bytes. Set in the sample every field that
// the message declares, and leave those of its other versions at zero.
func Check[T any](tb testing.TB, message *strict.Message[T], sample T) {
	tb.Helper()
	c := &checker[T]{message: message, sample: sample}
	wire, err := c.encode(sample)
	if err != nil || reflect.TypeFor[T]().Kind() != reflect.Struct {
		tb.Fatalf("the sample must be a valid struct: %v", err)
	}
	var texts []reflect.StructField
	for _, leaf := range leaves(reflect.TypeFor[T](), nil) {
		if c.vary(leaf) {
			texts = append(texts, leaf)
		}
	}
	for _, leaf := range texts {
		if c.lost == "" {
			freetext.Check(notFuzzing{tb}, c.codec(leaf, string(wire)))
		}
	}
	if c.lost == "" && len(texts) > 0 {
		freetext.Distinct(notFuzzing{tb}, c.joiner(texts))
	}
	if c.lost != "" {
		tb.Errorf("a value does not come back (-sent +decoded)\n%s", c.lost)
	}
}

// notFuzzing hides a *testing.F, whose Fuzz can be called only once.
type notFuzzing struct{ testing.TB }

type checker[T any] struct {
	message *strict.Message[T]
	sample  T

	once sync.Once
	lost string // the first difference between a value and its decoding
}

var equality = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmpopts.EquateEmpty(),
	// A function holds a secret. Its type's Equal method comes first, if it has one.
	cmp.FilterPath(func(p cmp.Path) bool {
		a, b := p.Last().Values()
		return a.Kind() == reflect.Func && b.IsValid() && a.IsNil() == b.IsNil()
	}, cmp.Ignore()),
}

// encode also checks that the value comes back.
func (c *checker[T]) encode(value T) ([]byte, error) {
	wire, err := c.message.Encode(value)
	if err != nil {
		return nil, err
	}
	if got, _ := c.message.Decode(wire); !reflect.DeepEqual(value, got) && !cmp.Equal(value, got, equality) {
		c.once.Do(func() { c.lost = cmp.Diff(value, got, equality) })
	}
	return wire, nil
}

// leaves lists a struct's fields, with those of the structs in it. A struct that
// exports no field, such as a time, is one value.
func leaves(t reflect.Type, index []int) (fields []reflect.StructField) {
	for f := range t.Fields() {
		f.Index = slices.Concat(index, f.Index)
		if f.Type.Kind() == reflect.Struct &&
			slices.ContainsFunc(reflect.VisibleFields(f.Type), reflect.StructField.IsExported) {
			fields = append(fields, leaves(f.Type, f.Index)...)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

// field can be set even if it is not exported.
func field[T any](value *T, leaf reflect.StructField) reflect.Value {
	f := reflect.ValueOf(value).Elem().FieldByIndex(leaf.Index)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// vary tries a value beside the sample's, and reports whether the field takes text.
func (c *checker[T]) vary(leaf reflect.StructField) (isText bool) {
	value := c.sample
	switch f := field(&value, leaf); {
	case f.CanInt():
		f.SetInt(f.Int() ^ 1)
	case f.CanUint():
		f.SetUint(f.Uint() ^ 1)
	case f.Kind() == reflect.Bool:
		f.SetBool(!f.Bool())
	case setText(f, c.ordinary(leaf).Example(leaf.Index[0])):
		isText = true
	}
	_, err := c.encode(value)
	return isText && err == nil
}

// setText sets a string, bytes, the first of a list of those, or a map's one entry.
func setText(f reflect.Value, text string) bool {
	switch kind := f.Kind(); {
	case kind == reflect.String:
		f.SetString(text)
	case kind == reflect.Slice && f.Type().Elem().Kind() == reflect.Uint8:
		f.SetBytes([]byte(text))
	case kind == reflect.Map && f.Type().Key().Kind() == reflect.String:
		key, value := reflect.ValueOf(text).Convert(f.Type().Key()), reflect.New(f.Type().Elem()).Elem()
		if f.Len() > 0 {
			byText := func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }
			value.Set(f.MapIndex(slices.MinFunc(f.MapKeys(), byText)))
		}
		setText(value, text)
		f.Set(reflect.MakeMap(f.Type()))
		f.SetMapIndex(key, value)
	case kind == reflect.Slice:
		list := reflect.MakeSlice(f.Type(), max(f.Len(), 1), max(f.Len(), 1))
		if reflect.Copy(list, f); !setText(list.Index(0), text) {
			return false
		}
		f.Set(list)
	default:
		return false
	}
	return true
}

// ordinary generates words as long as the sample's text, which the field allows.
func (c *checker[T]) ordinary(leaf reflect.StructField) *rapid.Generator[string] {
	f, length := field(&c.sample, leaf), 3
	if f.Kind() == reflect.Slice && f.Type().Elem().Kind() != reflect.Uint8 && f.Len() > 0 {
		f = f.Index(0)
	}
	if kind := f.Kind(); (kind == reflect.String || kind == reflect.Slice) && f.Len() > 0 {
		length = min(f.Len(), 1000)
	}
	return rapid.StringMatching(fmt.Sprintf("[a-z]{%d}", length))
}

func (c *checker[T]) with(fields []reflect.StructField, texts []string) T {
	value := c.sample
	for n, leaf := range fields {
		setText(field(&value, leaf), texts[n])
	}
	return value
}

// codec takes field leaf for the text, and all the others for the authority.
func (c *checker[T]) codec(leaf reflect.StructField, sampleWire string) freetext.Codec[T] {
	return freetext.Codec[T]{
		Authority: rapid.Just(c.sample),
		Encode: func(_ T, text string) ([]byte, error) {
			return c.encode(c.with([]reflect.StructField{leaf}, []string{text}))
		},
		Decode: func(wire []byte) []T {
			got, err := c.message.Decode(wire)
			if err != nil {
				return nil
			}
			field(&got, leaf).Set(field(&c.sample, leaf))
			return []T{got}
		},
		Equal:    func(a, b T) bool { return reflect.DeepEqual(a, b) || cmp.Equal(a, b, equality) },
		Ordinary: c.ordinary(leaf), Words: []string{sampleWire}, Tries: tries,
	}
}

func (c *checker[T]) joiner(fields []reflect.StructField) freetext.Joiner {
	j := freetext.Joiner{Tries: tries, Join: func(texts []string) ([]byte, error) {
		return c.message.SignedBytes(c.with(fields, texts))
	}}
	for _, leaf := range fields {
		j.Fields = append(j.Fields, c.ordinary(leaf).Example(leaf.Index[0]))
	}
	return j
}
