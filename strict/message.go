package strict

import (
	"slices"
	"strings"
	"sync"
)

const (
	maxFields = 64 // the decoder keeps one bit for each
	maxSize   = 256 << 20
	maxName   = 64
)

// A presence says what it means for a field to be left out.
type presence string

const (
	required presence = "required"
	optional presence = "optional"
	added    presence = "added"
)

// A Field is one member of a message whose values are held in T.
type Field[T any] struct {
	shape
	key      string
	opening  string // the key in quotes, and a colon
	presence presence

	read    func(into *T, key, item string) error
	write   func(items []string, from *T) ([]string, error) // appends none if the field is left out
	zero    func() (item string, ok bool)                   // set for one item that can be left out
	address func(*T) any                                    // for Define's checks
}

// Required declares a field that every message has. At returns its place in T.
func Required[T, V any](key string, at func(*T) *V, typ Type[V]) Field[T] {
	declare(isName(key), "the key %q must be 1 to 64 of A-Za-z0-9_-./", key)
	declare(at != nil && typ.read != nil, "the field %q needs a place and a type", key)
	read, write := typ.read, typ.write
	return Field[T]{
		shape: typ.shape, key: key, opening: `"` + key + `":`, presence: required,
		read: func(t *T, key, item string) (err error) {
			v := at(t)
			*v, err = read(*v, key, item)
			return err
		},
		write:   func(items []string, t *T) ([]string, error) { return write(items, *at(t)) },
		address: func(t *T) any { return at(t) },
	}
}

// Optional declares a field that is left out when it has Go's zero value or is
// empty, and that has the zero value when it is left out.
func Optional[T, V any](key string, at func(*T) *V, typ Type[V]) Field[T] {
	f := Required(key, at, typ.orNone())
	f.presence, f.zero = optional, typ.zero
	return f
}

// Added declares an optional field that a message gains after it is in use. While
// it is left out, it leaves the signed bytes as they were. So old signatures and
// seals hold, and an old reader refuses only a message that uses the field. Keep
// the message's name, and never change a field between Added and [Optional].
func Added[T, V any](key string, at func(*T) *V, typ Type[V]) Field[T] {
	f := Optional(key, at, typ)
	f.presence = added
	return f
}

// orNone returns the type that writes no item for its zero value.
func (t Type[V]) orNone() Type[V] {
	var zero V
	result := t
	result.write = func(items []string, v V) ([]string, error) {
		if t.same(v, zero) {
			return items, nil
		}
		return t.write(items, v)
	}
	if t.isScalar() && t.looselyEqual {
		// An Equal method can take several items for zero, and a description names one.
		result.read = func(_ V, _, item string) (V, error) {
			v, err := t.readOne(item)
			if err == nil && t.same(v, zero) {
				if want, ok := t.zero(); !ok || item != want {
					return zero, errSecondSpelling
				}
			}
			return v, err
		}
	}
	return result
}

// A Message is a declared message whose values are held in T. It is safe for
// concurrent use.
type Message[T any] struct {
	name   string
	fields []Field[T]
	size   int

	undeclared   []part
	looselyEqual bool // of any field

	// Sets of fields, with one bit for each.
	required uint64
	byStart  [64]uint64 // see hashStart

	// A value that the fields' functions see cannot stay on the stack.
	scratch sync.Pool
}

// Empty is the message with no fields.
var Empty = Define[struct{}]("empty")

// Define declares a message. The name is a part of the signed bytes, so give each
// purpose its own, and a new one to any change but an [Added] field or a limit.
// Define panics if the declaration is bad, so call it where a package variable is
// initialised.
func Define[T any](name string, fields ...Field[T]) *Message[T] {
	declare(isName(name), "the name %q must be 1 to 64 of A-Za-z0-9_-./", name)
	declare(len(fields) <= maxFields, "%s has over %d fields", name, maxFields)
	m := &Message[T]{name: name, fields: slices.Clone(fields)}
	m.scratch.New = func() any { return new(T) }
	var places []any
	one, another := new(T), new(T)
	size := int64(4 * padding)
	for i, f := range fields {
		declare(f.read != nil, "%s has a field that neither Required, Optional nor Added made", name)
		place := f.address(one)
		declare(place == f.address(one) && place != f.address(another),
			"%s: the place of %q is not in the value", name, f.key)
		for _, earlier := range fields[:i] {
			declare(!strings.EqualFold(f.key, earlier.key),
				"%s: the keys %q and %q are the same but for letter case", name, earlier.key, f.key)
			declare(place != earlier.address(one), "%s: %q and %q have the same place", name, earlier.key, f.key)
		}
		places = append(places, place)
		if f.presence == required {
			m.required |= 1 << i
		}
		m.looselyEqual = m.looselyEqual || f.looselyEqual
		m.byStart[hashStart(f.opening)] |= 1 << i
		size += escapedSize*int64(len(f.key)) + padding + f.size
	}
	declare(size <= maxSize, "%s can be over %d MiB", name, maxSize>>20)
	m.size, m.undeclared = int(size), undeclaredParts(one, places)
	return m
}

// Name returns the name that the message was declared with.
func (m *Message[T]) Name() string { return m.name }

// MaxSize returns the most bytes that Decode reads. It leaves room for other
// encoders' escapes and indentation.
func (m *Message[T]) MaxSize() int { return m.size }
