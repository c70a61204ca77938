package strict

import (
	"slices"
	"strings"
	"sync"
)

const (
	maxFields = 64 // the decoder keeps one bit for each
	maxSize   = 256 << 20
)

// A Field is one member of a message whose values are held in T.
type Field[T any] struct {
	shape
	key      string
	opening  string // the key in quotes, and a colon
	optional bool

	read    func(into *T, item string) error
	write   func(from *T) ([]string, error)
	isZero  func(*T) bool // set if optional
	address func(*T) any  // for Define's checks
}

// Required declares a field that every message has. At returns its place in T.
func Required[T, V any](key string, at func(*T) *V, typ Type[V]) Field[T] {
	declare(isName(key), "the key %q must be 1 to 64 of A-Za-z0-9_-./", key)
	declare(at != nil && typ.read != nil, "the field %q needs a place and a type", key)
	return Field[T]{
		shape: typ.shape, key: key, opening: `"` + key + `":`,
		read: func(t *T, item string) (err error) {
			v := at(t)
			*v, err = typ.read(*v, item)
			return err
		},
		write:   func(t *T) ([]string, error) { return typ.write(*at(t)) },
		address: func(t *T) any { return at(t) },
	}
}

// Optional declares a field that is left out when it has Go's zero value or is
// empty, and that has the zero value when it is left out.
func Optional[T, V any](key string, at func(*T) *V, typ Type[V]) Field[T] {
	f := Required(key, at, typ)
	var zero V
	f.optional, f.isZero = true, func(t *T) bool { return typ.same(*at(t), zero) }
	return f
}

// A Message is a declared message whose values are held in T. It is safe for
// concurrent use.
type Message[T any] struct {
	name   string
	fields []Field[T]
	size   int

	// Sets of fields, with one bit for each.
	required uint64
	byStart  [64]uint64 // see hashStart

	// A value that the fields' functions see cannot stay on the stack.
	scratch sync.Pool
}

// Empty is the message with no fields.
var Empty = Define[struct{}]("empty")

// Define declares a message. The name is a part of the signed bytes, so give
// each purpose and each version its own. Define panics if the declaration is bad,
// so call it where a package variable is initialised.
func Define[T any](name string, fields ...Field[T]) *Message[T] {
	declare(isName(name), "the name %q must be 1 to 64 of A-Za-z0-9_-./", name)
	declare(len(fields) <= maxFields, "%s has over %d fields", name, maxFields)
	m := &Message[T]{name: name, fields: slices.Clone(fields), scratch: sync.Pool{New: func() any { return new(T) }}}
	one, another := new(T), new(T)
	size := int64(4 * padding)
	for i, f := range fields {
		declare(f.read != nil, "%s has a field that neither Required nor Optional made", name)
		place := f.address(one)
		declare(place == f.address(one) && place != f.address(another), "%s: the place of %q is not in the value", name, f.key)
		for _, earlier := range fields[:i] {
			declare(!strings.EqualFold(f.key, earlier.key), "%s: the keys %q and %q are the same but for letter case", name, earlier.key, f.key)
			declare(place != earlier.address(one), "%s: %q and %q have the same place", name, earlier.key, f.key)
		}
		if !f.optional {
			m.required |= 1 << i
		}
		m.byStart[hashStart(f.opening)] |= 1 << i
		size += escapedSize*int64(len(f.key)) + padding + f.size
	}
	declare(size <= maxSize, "%s can be over %d MiB", name, maxSize>>20)
	m.size = int(size)
	return m
}

// Name returns the name that the message was declared with.
func (m *Message[T]) Name() string { return m.name }

// MaxSize returns the most bytes that Decode reads. It leaves room for other
// encoders' escapes and indentation.
func (m *Message[T]) MaxSize() int { return m.size }
