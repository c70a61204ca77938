// Package stricttest tests a declared message in one line:
//
//	func TestDeploy(t *testing.T) { stricttest.Check(t, deploy, Deploy{Env: Staging, TTL: 900, Note: "fix"}) }
package stricttest

import (
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/strict"
)

const tries = 20_000

// Check varies each field of a sample, which must be a valid struct. It fails if
// a field is not declared, and so neither sent nor signed; if a value does not
// come back as it was sent; if some text changes another field; or if two values
// have the same signed bytes.
func Check[T any](tb testing.TB, message *strict.Message[T], sample T) {
	tb.Helper()
	c := &checker[T]{message: message, sample: sample}
	wire, err := c.encode(sample)
	if err != nil || reflect.TypeFor[T]().Kind() != reflect.Struct {
		tb.Fatalf("the sample must be a valid struct: %v", err)
	}
	var texts []int
	for i := range reflect.TypeFor[T]().NumField() {
		if c.vary(tb, i) {
			texts = append(texts, i)
		}
	}
	for _, i := range texts {
		if c.lost == "" {
			freetext.Check(notFuzzing{tb}, c.codec(i, string(wire)))
		}
	}
	if c.lost == "" && len(texts) > 0 {
		freetext.Distinct(notFuzzing{tb}, c.joiner(texts))
	}
	if c.lost != "" {
		tb.Errorf("a value does not come back: is every field declared, and does each parser undo its format? (-sent +decoded)\n%s", c.lost)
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
	cmp.FilterPath(func(p cmp.Path) bool { return p.Last().Type().Kind() == reflect.Func }, cmp.Ignore()), // holds a secret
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

// field can be set even if it is not exported.
func field[T any](value *T, i int) reflect.Value {
	f := reflect.ValueOf(value).Elem().Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// vary tries a value beside the sample's, and reports whether the field takes text.
func (c *checker[T]) vary(tb testing.TB, i int) (isText bool) {
	tb.Helper()
	value := c.sample
	switch f := field(&value, i); {
	case f.CanInt():
		f.SetInt(f.Int() ^ 1)
	case f.CanUint():
		f.SetUint(f.Uint() ^ 1)
	case f.Kind() == reflect.Bool:
		f.SetBool(!f.Bool())
	case setText(f, c.ordinary(i).Example(i)):
		isText = true
	case f.IsZero() && f.Type().Size() > 0:
		tb.Errorf("set %s in the sample, to show that it is carried", reflect.TypeFor[T]().Field(i).Name)
	}
	_, err := c.encode(value)
	return isText && err == nil
}

// setText sets a string, bytes, or the first of a list of those.
func setText(f reflect.Value, text string) bool {
	switch kind := f.Kind(); {
	case kind == reflect.String:
		f.SetString(text)
	case kind == reflect.Slice && f.Type().Elem().Kind() == reflect.Uint8:
		f.SetBytes([]byte(text))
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
func (c *checker[T]) ordinary(i int) *rapid.Generator[string] {
	f, length := field(&c.sample, i), 3
	if f.Kind() == reflect.Slice && f.Type().Elem().Kind() != reflect.Uint8 && f.Len() > 0 {
		f = f.Index(0)
	}
	if kind := f.Kind(); (kind == reflect.String || kind == reflect.Slice) && f.Len() > 0 {
		length = min(f.Len(), 1000)
	}
	return rapid.StringMatching(fmt.Sprintf("[a-z]{%d}", length))
}

func (c *checker[T]) with(fields []int, texts []string) T {
	value := c.sample
	for n, i := range fields {
		setText(field(&value, i), texts[n])
	}
	return value
}

// codec takes field i for the text, and all the others for the authority.
func (c *checker[T]) codec(i int, sampleWire string) freetext.Codec[T] {
	return freetext.Codec[T]{
		Authority: rapid.Just(c.sample),
		Encode:    func(_ T, text string) ([]byte, error) { return c.encode(c.with([]int{i}, []string{text})) },
		Decode: func(wire []byte) []T {
			got, err := c.message.Decode(wire)
			if err != nil {
				return nil
			}
			field(&got, i).Set(field(&c.sample, i))
			return []T{got}
		},
		Equal:    func(a, b T) bool { return reflect.DeepEqual(a, b) || cmp.Equal(a, b, equality) },
		Ordinary: c.ordinary(i), Words: []string{sampleWire}, Tries: tries,
	}
}

func (c *checker[T]) joiner(fields []int) freetext.Joiner {
	j := freetext.Joiner{Tries: tries, Join: func(texts []string) ([]byte, error) { return c.message.SignedBytes(c.with(fields, texts)) }}
	for _, i := range fields {
		j.Fields = append(j.Fields, c.ordinary(i).Example(i))
	}
	return j
}
