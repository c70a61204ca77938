package strict

import (
	"fmt"
	"reflect"
	"slices"
)

// A part is a piece of a message's Go value, such as a field of a struct.
type part struct {
	name string
	in   func(whole reflect.Value) reflect.Value // invalid if whole has no such part
}

// checkUndeclared refuses a value that would be sent and signed without a part of it.
func (m *Message[T]) checkUndeclared(v *T) error {
	for _, p := range m.undeclared {
		if value := p.in(reflect.ValueOf(v).Elem()); value.IsValid() && !isEmpty(value) {
			return &Error{"", -1, ErrInvalid, fmt.Errorf("%s is set, but %s does not declare it", p.name, m.name)}
		}
	}
	return nil
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() { //nolint:exhaustive // the others have one empty value
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Struct:
		for i := range v.NumField() {
			if !isEmpty(v.Field(i)) {
				return false
			}
		}
		return true
	}
	return v.IsZero()
}

// undeclaredParts returns the parts of *probe that lie in none of the places,
// which are pointers into it.
func undeclaredParts[T any](probe *T, places []any) []part {
	whole := part{reflect.TypeFor[T]().Name(), func(v reflect.Value) reflect.Value { return v }}
	parts, _ := whole.outside(reflect.ValueOf(probe).Elem(), places)
	return parts
}

// outside returns the largest parts of p that hold none of the places, and
// reports whether p holds one. Probe is p's value.
func (p part) outside(probe reflect.Value, places []any) (parts []part, holdsPlace bool) {
	// By address and size, since a place may be a pointer that was converted.
	if probe.CanAddr() && slices.ContainsFunc(places, func(place any) bool {
		pointer := reflect.ValueOf(place)
		return pointer.Pointer() == probe.UnsafeAddr() && pointer.Type().Elem().Size() == probe.Type().Size()
	}) {
		return nil, true
	}
	for _, step := range stepsInto(probe) {
		inner := part{p.name + step.name, func(whole reflect.Value) reflect.Value {
			if v := p.in(whole); v.IsValid() {
				return step.in(v)
			}
			return reflect.Value{}
		}}
		innerParts, holds := inner.outside(step.in(probe), places)
		parts, holdsPlace = append(parts, innerParts...), holdsPlace || holds
	}
	if !holdsPlace {
		return []part{p}, false
	}
	return parts, true
}

// stepsInto returns the parts one level down. A pointer or a slice has any only if
// a field's function made it on the way to its place.
func stepsInto(probe reflect.Value) (steps []part) {
	switch probe.Kind() { //nolint:exhaustive // the others have no parts
	case reflect.Struct:
		for i := range probe.NumField() {
			name := "." + probe.Type().Field(i).Name
			steps = append(steps, part{name, func(v reflect.Value) reflect.Value { return v.Field(i) }})
		}
	case reflect.Array, reflect.Slice:
		n := probe.Len()
		for i := range n {
			steps = append(steps, part{fmt.Sprintf("[%d]", i), func(v reflect.Value) reflect.Value {
				if i >= v.Len() {
					return reflect.Value{}
				}
				return v.Index(i)
			}})
		}
		if probe.Kind() == reflect.Slice && n > 0 {
			rest := func(v reflect.Value) reflect.Value { return v.Slice(min(n, v.Len()), v.Len()) }
			steps = append(steps, part{fmt.Sprintf("[%d:]", n), rest})
		}
	case reflect.Pointer, reflect.Interface:
		if !probe.IsNil() {
			steps = append(steps, part{"", reflect.Value.Elem})
		}
	}
	return steps
}
