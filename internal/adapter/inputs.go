package adapter

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/internal/corpus"
)

// Inputs reads a request's inputs. One that is missing or unreadable comes back
// as a zero value, and makes the answer a bad request whatever the operation
// returns. So does one that the operation never reads, which may be a
// misspelt optional one. So an operation reads all its inputs before it can refuse.
type Inputs struct {
	values   corpus.Values
	badInput *error
	read     map[string]bool
	inner    []*Inputs
}

func newInputs(values corpus.Values, badInput *error) *Inputs {
	return &Inputs{values: values, badInput: badInput, read: map[string]bool{}}
}

func (in *Inputs) failUnread() {
	for _, name := range in.values.Names() {
		if !in.read[strings.TrimSuffix(name, "_hex")] {
			in.Fail(fmt.Errorf("the operation has no input %s", name))
		}
	}
	for _, inner := range in.inner {
		inner.failUnread()
	}
}

// Fail makes the answer a bad request, unless err is nil.
func (in *Inputs) Fail(err error) {
	if *in.badInput == nil {
		*in.badInput = err
	}
}

// Has reports whether an optional input is there.
func (in *Inputs) Has(name string) bool { return in.values.Has(name) }

// Text returns the bytes of name or name_hex.
func (in *Inputs) Text(name string) string {
	in.read[name] = true
	text, err := in.values.Lookup(name)
	in.Fail(err)
	return text
}

// Int returns a number that is given as a decimal string.
func (in *Inputs) Int(name string) int64 {
	n, err := strconv.ParseInt(in.Text(name), 10, 64)
	if err != nil {
		in.Fail(fmt.Errorf("%s must be a decimal string that fits 64 bits", name))
	}
	return n
}

// IntOr is Int for an optional input.
func (in *Inputs) IntOr(name string, absent int64) int64 {
	if !in.Has(name) {
		return absent
	}
	return in.Int(name)
}

// Bool returns a boolean.
func (in *Inputs) Bool(name string) bool { return get[bool](in, name) }

// Strings returns an array of strings.
func (in *Inputs) Strings(name string) []string { return get[[]string](in, name) }

// Objects returns an array of objects.
func (in *Inputs) Objects(name string) []*Inputs {
	var objects []*Inputs
	for _, values := range get[[]corpus.Values](in, name) {
		objects = append(objects, newInputs(values, in.badInput))
	}
	in.inner = append(in.inner, objects...)
	return objects
}

func get[T corpus.Value](in *Inputs, name string) T {
	in.read[name] = true
	value, err := corpus.Get[T](in.values, name)
	in.Fail(err)
	return value
}

// SetInt stores an output number, as a decimal string.
func SetInt[T ~int | ~int64 | ~uint16](out corpus.Values, name string, n T) {
	out.SetText(name, strconv.FormatInt(int64(n), 10))
}

// ReadBack runs an encoder's output through a decoder. If that refuses, it
// returns the output with the reason.
func ReadBack(decode func(*Inputs, corpus.Values) error, in, out corpus.Values) (corpus.Values, bool) {
	merged, decoded := maps.Clone(in), corpus.Values{}
	maps.Copy(merged, out)
	var badInput error
	inputs := newInputs(merged, &badInput)
	if inputs.Fail(decode(inputs, decoded)); badInput == nil {
		return decoded, true
	}
	out = maps.Clone(out)
	out.SetText("cannot_be_read_back", badInput.Error())
	return out, false
}
