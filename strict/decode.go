package strict

import (
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/internal/wire"
)

// Decode reads one whole message, and keeps no reference to data. On an error it
// returns the zero T.
func (m *Message[T]) Decode(data []byte) (v T, err error) {
	if len(data) > m.size {
		return v, &Error{"", m.size, ErrTooLarge, fmt.Errorf("%s is at most %d bytes", m.name, m.size)}
	}
	scratch := m.scratch.Get().(*T)
	if err = m.decode(string(data), scratch); err == nil {
		v = *scratch
	}
	var zero T
	*scratch = zero
	m.scratch.Put(scratch)
	return v, err
}

// decode reads on past an invalid value, so that the error does not depend on the
// order of the keys: bad JSON comes first, then the first declared field.
func (m *Message[T]) decode(input string, into *T) error {
	r := wire.NewReader(input)
	var seen uint64
	var invalid error
	firstInvalid := len(m.fields)
	for more := r.Open("{}"); more; more = r.More("{}") {
		at := r.Offset()
		i := m.index(r.Key())
		if i < 0 {
			r.Fail(at, "unknown key (letter case counts)")
			break
		}
		f := &m.fields[i]
		if seen&(1<<i) != 0 {
			r.Fail(at, "the key is repeated")
		}
		seen |= 1 << i
		if err := f.decode(&r, into); err != nil && i < firstInvalid {
			invalid, firstInvalid = err, i
		}
		if r.Failed() {
			return errMalformed(f.key, &r)
		}
	}
	end := r.Offset() - 1
	if r.End(); r.Failed() {
		return errMalformed("", &r)
	}
	for i := range m.fields {
		if f := &m.fields[i]; seen&(1<<i) == 0 && !f.optional {
			return &Error{f.key, end, ErrMalformed, errors.New("it is missing")}
		}
	}
	return invalid
}

func errMalformed(field string, r *wire.Reader) error {
	at, reason := r.Failure()
	return &Error{field, at, ErrMalformed, errors.New(reason)}
}

func (m *Message[T]) index(key string) int {
	for i := range m.fields {
		if m.fields[i].key == key {
			return i
		}
	}
	return -1
}

// decode returns an invalid value as its error, and leaves bad JSON in r.
func (f *Field[T]) decode(r *wire.Reader, into *T) (err error) {
	if !f.list {
		return f.decodeItem(r, into)
	}
	at, n := r.Offset(), 0
	for more := r.Open("[]"); more; more = r.More("[]") {
		if n++; err != nil || n > f.most {
			f.scan(r) // keeps nothing, so memory stays within the declaration
		} else {
			err = f.decodeItem(r, into)
		}
	}
	if n < f.least || n > f.most {
		return &Error{f.key, at, ErrInvalid, lengthError("List", f.least, f.most, "items")}
	}
	return err
}

var errControl = errors.New("must have no control character")

func (f *Field[T]) decodeItem(r *wire.Reader, into *T) error {
	at := r.Offset()
	item, control := f.scan(r)
	if r.Failed() {
		return nil
	}
	err := errControl
	if !control {
		err = f.read(into, item)
	}
	if err != nil {
		return &Error{f.key, at, ErrInvalid, err}
	}
	return nil
}

func (s *shape) scan(r *wire.Reader) (item string, control bool) {
	switch s.token {
	case numberToken:
		return r.Number(), false
	case boolToken:
		return r.Bool(), false
	}
	return r.Text()
}
