package strict

import (
	"errors"
	"fmt"
	"sync"
)

var (
	errSecondSpelling = errors.New("must be spelled as the field's format function spells it")
	errLossyFormat    = errors.New("it would not decode to the same value: " +
		"the field's format function loses a part of it")
)

// Parsed is a Go type of your own, carried as a type that is not a list or a map.
// V must be comparable or have the method Equal(V) bool, and cannot be a pointer.
//
// A value has one spelling, the one that format makes, so that another language
// gets the same signed bytes from the wire. Decoding refuses any other that parse
// takes, and encoding refuses a value that parse would not give back. The text of
// parse's errors is not printed, since parsers tend to quote their input.
func Parsed[V, Wire any](as Type[Wire], parse func(Wire) (V, error), format func(V) Wire) Type[V] {
	declare(as.isScalar() && parse != nil && format != nil,
		"Parsed needs a type that is not a List or a Map, and two functions")
	var none V
	t := Type[V]{shape: as.shape}
	t.described.Parsed = true
	same, byMethod := equalityOf[V]()
	t.same, t.looselyEqual = same, byMethod || as.looselyEqual
	t.read = func(_ V, _, item string) (V, error) {
		w, err := as.readOne(item)
		if err != nil {
			return none, err
		}
		v, err := parse(w)
		if err != nil {
			return none, parseError{err}
		}
		if again := format(v); !as.same(again, w) || as.looselyEqual && !as.spells(again, item) {
			return none, errSecondSpelling
		}
		return v, nil
	}
	t.write = func(items []string, v V) ([]string, error) {
		w := format(v)
		items, err := as.write(items, w)
		if err != nil {
			return nil, err
		}
		back, err := parse(w)
		if err != nil {
			return nil, parseError{err}
		}
		if !same(back, v) {
			return nil, errLossyFormat
		}
		return items, nil
	}
	t.zero = sync.OnceValues(func() (item string, ok bool) {
		defer func() { _ = recover() }() // format need not take a zero value, which then has no item
		items, err := t.write(nil, none)
		if err != nil {
			return "", false
		}
		_, err = t.readOne(items[0])
		return items[0], err == nil
	})
	return t
}

func (t Type[V]) isScalar() bool { return t.read != nil && t.bracket == 0 }

func (t *Type[V]) readOne(item string) (V, error) {
	var zero V
	return t.read(zero, "", item)
}

func (t *Type[V]) spells(v V, item string) bool {
	items, err := t.write(nil, v)
	return err == nil && items[0] == item
}

func equalityOf[V any]() (same func(a, b V) bool, byMethod bool) {
	type equaler interface{ Equal(V) bool }
	var zero V
	name := fmt.Sprintf("%T", zero)
	declare(name[0] != '*', "Parsed cannot take the pointer %s; use the value that it points to, or Text", name)
	if _, ok := any(zero).(equaler); ok {
		return func(a, b V) bool { return any(a).(equaler).Equal(b) }, true
	}
	same = func(a, b V) bool { return any(a) == any(b) }
	defer func() {
		declare(recover() == nil, "Parsed needs %s to be comparable, or to have an Equal method", name)
	}()
	same(zero, zero)
	return same, false
}

type parseError struct{ err error }

func (parseError) Error() string   { return "the field's parser refused it" }
func (e parseError) Unwrap() error { return e.err }
