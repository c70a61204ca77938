package strict

import (
	"encoding/binary"

	"github.com/grantwire/grantwire/internal/wire"
)

// Encode returns the JSON of v. It refuses whatever Decode would.
func (m *Message[T]) Encode(v T) ([]byte, error) {
	b := append(make([]byte, 0, min(m.size, 256)), '{')
	for i := range m.fields {
		f := &m.fields[i]
		items, present, err := f.items(&v)
		if err != nil {
			return nil, err
		}
		if !present {
			continue
		}
		if len(b) > 1 {
			b = append(b, ',')
		}
		b = f.appendValue(append(b, f.opening...), items)
	}
	return append(b, '}'), nil
}

func (s *shape) appendValue(b []byte, items []string) []byte {
	if s.list {
		b = append(b, '[')
	}
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		if s.token == stringToken {
			b = wire.AppendQuote(b, item)
		} else {
			b = append(b, item...)
		}
	}
	if s.list {
		b = append(b, ']')
	}
	return b
}

// SignedBytes returns the bytes to sign, MAC or hash for v. No other value and no
// other message has the same. It refuses what Encode refuses.
func (m *Message[T]) SignedBytes(v T) ([]byte, error) {
	b := appendPart(append(make([]byte, 0, 256), "grantwire strict v1"...), m.name)
	for i := range m.fields {
		f := &m.fields[i]
		items, _, err := f.items(&v)
		if err != nil {
			return nil, err
		}
		b = appendCount(appendPart(appendPart(b, f.key), f.name), len(items))
		for _, item := range items {
			b = appendPart(b, item)
		}
	}
	return b, nil
}

func appendPart(b []byte, part string) []byte { return append(appendCount(b, len(part)), part...) }

func appendCount(b []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(n)) //nolint:gosec // at most maxSize
}

func (f *Field[T]) items(v *T) (items []string, present bool, err error) {
	if f.optional && f.isZero(v) {
		return nil, false, nil
	}
	if items, err = f.write(v); err != nil {
		return nil, false, &Error{f.key, -1, ErrInvalid, err}
	}
	return items, true, nil
}
