package strict

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

// A Type is the set of values that a field allows, held in Go as V. Like
// [Define], the functions that make one panic on a bad declaration.
type Type[V any] struct {
	shape

	// read takes one item. For a list it adds to the items so far.
	read func(sofar V, item string) (V, error)

	// write returns a value's items, or refuses what read would.
	write func(V) ([]string, error)

	// same reports whether two values, valid or not, are equal.
	same func(a, b V) bool
}

// A shape is what the codec needs to know of a type.
type shape struct {
	name        string // in the signed bytes
	token       token
	list        bool
	least, most int   // items in a list
	size        int64 // of the longest spelling that is accepted
}

type token uint8

const (
	stringToken token = iota
	numberToken
	boolToken
)

const (
	// Some encoders escape every character that is not ASCII, or is HTML syntax.
	escapedSize = int64(len(`\u0000`))

	// padding is the room for punctuation and indentation around one token.
	padding = 16
)

func scalar[V any](name string, token token, size int64, read func(V, string) (V, error), format func(V) (string, error), same func(a, b V) bool) Type[V] {
	return Type[V]{shape{name: name, token: token, size: size + padding}, read, func(v V) ([]string, error) {
		item, err := format(v)
		return []string{item}, err
	}, same}
}

func equal[V comparable](a, b V) bool { return a == b }

// Text is least to most bytes of UTF-8 without control characters, so without CR
// or LF. Use [Bytes] for anything else.
func Text(least, most int) Type[string] {
	errLength := lengthError("Text", least, most, "bytes")
	return scalar("text", stringToken, escapedSize*int64(most), func(_, item string) (string, error) {
		if len(item) < least || len(item) > most {
			return "", errLength
		}
		return item, nil
	}, func(s string) (string, error) { return s, wire.CheckText(s, least, most) }, equal)
}

// Enum is one of the given names.
func Enum[S ~string](names ...S) Type[S] {
	names = slices.Clone(names)
	declare(len(names) > 0, "Enum needs a name")
	longest := 0
	for i, name := range names {
		declare(wire.CheckText(string(name), 1, 256) == nil, "Enum's name %q must be 1 to 256 bytes of text", name)
		declare(slices.Index(names, name) == i, "Enum has %q twice", name)
		longest = max(longest, len(name))
	}
	errName := fmt.Errorf("must be one of %q", names)
	read := func(_ S, item string) (S, error) {
		if i := slices.Index(names, S(item)); i >= 0 {
			return names[i], nil
		}
		return "", errName
	}
	return scalar("enum", stringToken, escapedSize*int64(longest), read, func(s S) (string, error) {
		_, err := read("", string(s))
		return string(s), err
	}, equal)
}

// Integer is any of Go's integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Int is a whole number from least to most, which must fit an int64.
func Int[N Integer](least, most N) Type[N] {
	declare(least <= most && (most < 0) == (int64(most) < 0),
		"Int's range %d to %d is empty, or does not fit an int64", least, most)
	errRange := fmt.Errorf("must be a whole number from %d to %d, in digits", least, most)
	return scalar("int", numberToken, int64(len("-9223372036854775808")), func(_ N, item string) (N, error) {
		n, ok := parseInt(item)
		if !ok || n < int64(least) || n > int64(most) {
			return 0, errRange
		}
		return N(n), nil
	}, func(n N) (string, error) {
		if n < least || n > most {
			return "", errRange
		}
		return strconv.FormatInt(int64(n), 10), nil
	}, equal)
}

func parseInt(number string) (n int64, ok bool) {
	if number[0] != '-' {
		return wire.ParseDigits(number)
	}
	n, err := strconv.ParseInt(number, 10, 64)
	return n, err == nil && n != 0
}

// Bool is true or false.
func Bool() Type[bool] {
	return scalar("bool", boolToken, int64(len("false")),
		func(_ bool, item string) (bool, error) { return item == "true", nil },
		func(b bool) (string, error) { return strconv.FormatBool(b), nil }, equal)
}

// Bytes is least to most bytes of any kind.
func Bytes(least, most int) Type[[]byte] {
	errLength := lengthError("Bytes", least, most, "bytes")
	return scalar("bytes", stringToken, int64(base64.RawURLEncoding.EncodedLen(most)), func(_ []byte, item string) ([]byte, error) {
		b, ok := wire.URL.Decode(item)
		if !ok {
			return nil, errors.New("must be base64url, unpadded, with unused bits zero")
		}
		if len(b) < least || len(b) > most {
			return nil, errLength
		}
		return b, nil
	}, func(b []byte) (string, error) {
		if len(b) < least || len(b) > most {
			return "", errLength
		}
		return wire.URL.Encode(b), nil
	}, bytes.Equal)
}

// List is least to most values of a type that is not a list. An empty list
// decodes as nil.
func List[V any](least, most int, of Type[V]) Type[[]V] {
	declare(of.read != nil && !of.list, "a List's items need a type that is not a List")
	errLength := lengthError("List", least, most, "items")
	size := int64(most)*of.size + padding
	declare(size <= maxSize, "a List can be over %d MiB", maxSize>>20)
	return Type[[]V]{shape{"list of " + of.name, of.token, true, least, most, size}, func(list []V, item string) ([]V, error) {
		var zero V
		v, err := of.read(zero, item)
		return append(list, v), err
	}, func(list []V) (items []string, _ error) {
		if len(list) < least || len(list) > most {
			return nil, errLength
		}
		for _, v := range list {
			item, err := of.write(v)
			if err != nil {
				return nil, err
			}
			items = append(items, item...)
		}
		return items, nil
	}, func(a, b []V) bool { return slices.EqualFunc(a, b, of.same) }}
}

// Parsed is a Go type of your own, carried as a type that is not a list. V must
// be comparable or have the method Equal(V) bool, and cannot be a pointer.
// Encoding refuses a value unless parse gives it back from what format made. The
// text of parse's errors is not printed, since parsers tend to quote their input.
func Parsed[V, Wire any](as Type[Wire], parse func(Wire) (V, error), format func(V) Wire) Type[V] {
	declare(as.read != nil && !as.list && parse != nil && format != nil, "Parsed needs a type that is not a List, and two functions")
	same := equalityOf[V]()
	return Type[V]{as.shape, func(v V, item string) (V, error) {
		var zero Wire
		w, err := as.read(zero, item)
		if err != nil {
			return v, err
		}
		if v, err = parse(w); err != nil {
			return v, parseError{err}
		}
		return v, nil
	}, func(v V) ([]string, error) {
		w := format(v)
		items, err := as.write(w)
		if err != nil {
			return nil, err
		}
		back, err := parse(w)
		if err != nil {
			return nil, parseError{err}
		}
		if !same(back, v) {
			return nil, errors.New("it would not decode to the same value: the field's format function loses a part of it")
		}
		return items, nil
	}, same}
}

func equalityOf[V any]() func(a, b V) bool {
	type equaler interface{ Equal(V) bool }
	var zero V
	name := fmt.Sprintf("%T", zero)
	declare(name[0] != '*', "Parsed cannot take the pointer %s; use the value that it points to, or Text", name)
	if _, ok := any(zero).(equaler); ok {
		return func(a, b V) bool { return any(a).(equaler).Equal(b) }
	}
	same := func(a, b V) bool { return any(a) == any(b) }
	defer func() {
		declare(recover() == nil, "Parsed needs %s to be comparable, or to have an Equal method", name)
	}()
	same(zero, zero)
	return same
}

type parseError struct{ err error }

func (parseError) Error() string   { return "the field's parser refused it" }
func (e parseError) Unwrap() error { return e.err }

func lengthError(kind string, least, most int, unit string) error {
	declare(0 <= least && least <= most && most <= maxSize, "%s cannot have %d to %d %s", kind, least, most, unit)
	return fmt.Errorf("must be %d to %d %s long", least, most, unit)
}

// declare panics, because a bad declaration is a mistake in the program.
func declare(ok bool, format string, args ...any) {
	if !ok {
		panic("strict: " + fmt.Sprintf(format, args...))
	}
}

func isName(s string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	return s != "" && len(s) <= 64 && strings.Trim(s, alphabet) == ""
}
