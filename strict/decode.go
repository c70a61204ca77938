package strict

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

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
func (m *Message[T]) decode(s string, into *T) error {
	var seen uint64
	var invalid *Error
	firstInvalid := len(m.fields)
	more, i, fault := wire.Open(s, 0, '{')
	for ; more; more, i, fault = wire.More(s, i, '{') {
		n, next := m.matchKey(s, i)
		if n < 0 { // escaped, spaced or unknown
			var key string
			if key, next, fault = wire.ReadKey(s, i); fault != 0 {
				return &Error{"", next, ErrMalformed, fault}
			}
			if n = slices.IndexFunc(m.fields, func(f Field[T]) bool { return f.key == key }); n < 0 {
				return errAt("", s, i, ErrMalformed, errors.New("unknown key (letter case counts)"))
			}
		}
		f := &m.fields[n]
		if seen&(1<<n) != 0 {
			return errAt(f.key, s, i, ErrMalformed, errors.New("the key is repeated"))
		}
		seen |= 1 << n
		var err *Error
		if f.bracket != 0 {
			i, err = f.decodeMany(s, next, into)
		} else {
			i, err = f.decodeItem(s, next, "", into)
		}
		if err != nil && err.Is(ErrMalformed) {
			return err
		} else if err != nil && n < firstInvalid {
			invalid, firstInvalid = err, n
		}
	}
	if fault != 0 {
		return &Error{"", i, ErrMalformed, fault}
	}
	if _, end := wire.Peek(s, i); end != len(s) {
		return &Error{"", end, ErrMalformed, errors.New("nothing may follow the object")}
	}
	if missing := m.required &^ seen; missing != 0 {
		return &Error{m.fields[bits.TrailingZeros64(missing)].key, i - 1, ErrMalformed, errors.New("it is missing")}
	}
	if invalid != nil {
		return invalid
	}
	return nil
}

// errAt points to the first token from i.
func errAt(field, s string, i int, class, cause error) *Error {
	_, i = wire.Peek(s, i)
	return &Error{field, i, class, cause}
}

// matchKey finds the field whose key and colon come next, or returns -1.
func (m *Message[T]) matchKey(s string, i int) (n, next int) {
	if _, i = wire.Peek(s, i); len(s)-i < len(`"k":`) {
		return -1, i
	}
	for candidates := m.byStart[hashStart(s[i:])]; candidates != 0; candidates &= candidates - 1 {
		n = bits.TrailingZeros64(candidates)
		if opening := m.fields[n].opening; strings.HasPrefix(s[i:], opening) {
			return n, i + len(opening)
		}
	}
	return -1, i
}

// hashStart hashes the two bytes after a key's opening quote.
func hashStart(opening string) byte { return (opening[1] + 4*opening[2]) % 64 }

// decodeMany reads a list or a map.
func (f *Field[T]) decodeMany(s string, start int, into *T) (next int, invalid *Error) {
	n, least, most := 0, f.described.Least, f.described.Most
	keys := keySet{}
	more, i, fault := wire.Open(s, start, f.bracket)
	for ; more; more, i, fault = wire.More(s, i, f.bracket) {
		var key string
		if n++; f.bracket == '{' {
			keyAt := i
			if key, i, fault = wire.ReadKey(s, i); fault != 0 {
				break
			}
			if n <= most && invalid == nil {
				if err := cmp.Or(wire.CheckText(key, 0, maxSize), keys.add(key)); err != nil {
					invalid = errAt(f.key, s, keyAt, ErrInvalid, keyError(err))
				}
			}
		}
		if n > most || invalid != nil {
			into = nil // memory stays within the declaration
		}
		var err *Error
		if i, err = f.decodeItem(s, i, key, into); err != nil && err.Is(ErrMalformed) {
			return i, err
		}
		invalid = cmp.Or(invalid, err)
	}
	if fault != 0 {
		return i, &Error{f.key, i, ErrMalformed, fault}
	}
	if n < least || n > most {
		return i, errAt(f.key, s, start, ErrInvalid, lengthError("", least, most, "items"))
	}
	return i, invalid
}

// decodeItem only checks the JSON if into is nil.
func (f *Field[T]) decodeItem(s string, i int, key string, into *T) (next int, _ *Error) {
	var item string
	var fault wire.Fault
	switch f.token {
	case stringToken, linesToken:
		item, next, fault = wire.ReadString(s, i)
	case numberToken:
		item, next, fault = wire.ReadNumber(s, i)
	case boolToken:
		item, next, fault = wire.ReadBool(s, i)
	}
	switch {
	case fault.Fatal():
		return next, &Error{f.key, next, ErrMalformed, fault}
	case into == nil:
	case fault != 0 && f.token != linesToken:
		return next, errAt(f.key, s, i, ErrInvalid, fault)
	default:
		if err := f.read(into, key, item); err != nil {
			return next, errAt(f.key, s, i, ErrInvalid, err)
		}
	}
	return next, nil
}
