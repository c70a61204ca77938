package strict

import (
	"encoding/binary"

	"github.com/grantwire/grantwire/internal/wire"
)

const signedPrefix = "grantwire strict v1"

// Encode returns the JSON of v. It refuses whatever Decode would, and a value in
// which something is set that no field declares.
func (m *Message[T]) Encode(v T) ([]byte, error) {
	var s spelling
	if err := m.spell(&v, &s); err != nil {
		return nil, err
	}
	return m.appendDecodable(make([]byte, 0, s.size), &s)
}

// appendDecodable also refuses a Parsed value that comes back equal, but spelled
// otherwise. SignedBytes takes such a one, since a secret may be sealed under it.
func (m *Message[T]) appendDecodable(b []byte, s *spelling) ([]byte, error) {
	start := len(b)
	if b = m.appendJSON(b, s); m.looselyEqual {
		if _, err := m.Decode(b[start:]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// SignedBytes returns the bytes to sign, MAC or hash for v. No other value and no
// other message has the same. It refuses a value that a field does not allow, and
// one in which something is set that no field declares.
func (m *Message[T]) SignedBytes(v T) ([]byte, error) {
	var s spelling
	if err := m.spell(&v, &s); err != nil {
		return nil, err
	}
	return m.appendSigned(make([]byte, 0, s.size), &s), nil
}

// A spelling is a valid value as items, from which its JSON and its signed bytes
// are both made.
type spelling struct {
	items []string
	ends  [maxFields + 1]int // field i has items[ends[i]:ends[i+1]]
	size  int                // enough for the signed bytes, and usually for the JSON
}

func (s *spelling) of(field int) []string { return s.items[s.ends[field]:s.ends[field+1]] }

func (m *Message[T]) spell(v *T, s *spelling) (err error) {
	if err := m.checkUndeclared(v); err != nil {
		return err
	}
	const count = 4
	s.items, s.size = make([]string, 0, len(m.fields)), len(signedPrefix)+count+len(m.name)
	for i := range m.fields {
		f := &m.fields[i]
		if s.items, err = f.write(s.items, v); err != nil {
			return &Error{f.key, -1, ErrInvalid, err}
		}
		s.ends[i+1] = len(s.items)
		s.size += 3*count + len(f.key) + len(f.name)
	}
	for _, item := range s.items {
		s.size += count + len(item) + len(item)/16 // with room for some escapes
	}
	return nil
}

func (m *Message[T]) appendJSON(b []byte, s *spelling) []byte {
	b = append(b, '{')
	start := len(b)
	for i := range m.fields {
		f, items := &m.fields[i], s.of(i)
		if len(items) == 0 && f.presence != required {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = f.appendValue(append(b, f.opening...), items)
	}
	return append(b, '}')
}

func (s *shape) appendValue(b []byte, items []string) []byte {
	if s.bracket == 0 {
		return s.appendItem(b, items[0])
	}
	b = append(b, s.bracket)
	for i := 0; i < len(items); i++ {
		if i > 0 {
			b = append(b, ',')
		}
		if s.bracket == '{' {
			b = append(wire.AppendQuote(b, items[i]), ':')
			i++
		}
		b = s.appendItem(b, items[i])
	}
	return append(b, wire.Closing(s.bracket))
}

func (s *shape) appendItem(b []byte, item string) []byte {
	switch s.token { //nolint:exhaustive // the others are written as they are
	case stringToken:
		b = wire.AppendQuote(b, item)
	case linesToken:
		b = wire.AppendLines(b, item)
	default:
		b = append(b, item...)
	}
	return b
}

func (m *Message[T]) appendSigned(b []byte, s *spelling) []byte {
	b = appendPart(append(b, signedPrefix...), m.name)
	for i := range m.fields {
		f, items := &m.fields[i], s.of(i)
		if len(items) == 0 && f.presence == added {
			continue
		}
		b = appendCount(appendPart(appendPart(b, f.key), f.name), len(items))
		for _, item := range items {
			b = appendPart(b, item)
		}
	}
	return b
}

func appendPart(b []byte, part string) []byte { return append(appendCount(b, len(part)), part...) }

func appendCount(b []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(n)) //nolint:gosec // at most maxSize
}
