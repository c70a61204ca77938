package strict

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/grantwire/grantwire/internal/wire"
)

// A Type is the set of values that a field allows, held in Go as V. Like
// [Define], the functions that make one panic on a bad declaration.
type Type[V any] struct {
	shape

	// read takes one item. A list or a map adds it to the items so far, and only
	// a map has a key.
	read func(sofar V, key, item string) (V, error)

	// write appends a value's items, or refuses what read would.
	write func(items []string, v V) ([]string, error)

	// same reports whether two values, valid or not, are equal.
	same func(a, b V) bool

	// zero returns the item that stands for V's zero value, if there is one.
	zero func() (item string, ok bool)
}

// A shape is what the codec needs to know of a type.
type shape struct {
	name      string // in the signed bytes
	token     token  // of an item
	bracket   byte   // that opens a list or a map, or else 0
	size      int64  // of the longest spelling that is accepted
	described typeDescription

	// An Equal method may take values with different items for the same.
	looselyEqual bool
}

type token uint8

const (
	stringToken token = iota
	linesToken        // a string that may hold control characters
	numberToken
	boolToken
)

const (
	// Some encoders escape every character that is not ASCII, or is HTML syntax.
	escapedSize = int64(len(`\u0000`))

	// padding is the room for punctuation and indentation around one token.
	padding = 16
)

func scalarShape(described typeDescription, token token, size int64) shape {
	return shape{name: described.Type, token: token, size: size + padding, described: described}
}

func equal[V comparable](a, b V) bool { return a == b }

func zeroItem(item string) func() (string, bool) {
	return func() (string, bool) { return item, true }
}

// Text is least to most bytes of UTF-8 without control characters, so without CR
// or LF. Use [Lines] for several lines, and [Bytes] for anything else.
func Text(least, most int) Type[string] {
	errLength := lengthError("Text", least, most, "bytes")
	return Type[string]{
		shape: scalarShape(sized("text", least, most), stringToken, escapedSize*int64(most)),
		read: func(_, _, item string) (string, error) {
			if len(item) < least || len(item) > most {
				return "", errLength
			}
			return item, nil
		},
		write: func(items []string, s string) ([]string, error) {
			return append(items, s), wire.CheckText(s, least, most)
		},
		same: equal[string], zero: zeroItem(""),
	}
}

// Lines is [Text] that may also hold tabs, and line ends as LF or CRLF. They are
// kept as they are, and escaped on the wire.
func Lines(least, most int) Type[string] {
	errLength := lengthError("Lines", least, most, "bytes")
	check := func(s string) error {
		if len(s) < least || len(s) > most {
			return errLength
		}
		return wire.CheckLines(s)
	}
	return Type[string]{
		shape: scalarShape(sized("lines", least, most), linesToken, escapedSize*int64(most)),
		read:  func(_, _, item string) (string, error) { return item, check(item) },
		write: func(items []string, s string) ([]string, error) { return append(items, s), check(s) },
		same:  equal[string], zero: zeroItem(""),
	}
}

// Enum is one of the given names.
func Enum[S ~string](names ...S) Type[S] {
	declare(len(names) > 0, "Enum needs a name")
	described := typeDescription{Type: "enum"}
	known, longest := make(map[string]S, len(names)), 0
	for _, name := range names {
		declare(wire.CheckText(string(name), 1, 256) == nil, "Enum's name %q must be 1 to 256 bytes of text", name)
		declare(known[string(name)] == "", "Enum has %q twice", name)
		known[string(name)], longest = name, max(longest, len(name))
		described.Names = append(described.Names, string(name))
	}
	errName := fmt.Errorf("must be one of %q", names)
	if len(errName.Error()) > 200 {
		errName = fmt.Errorf("must be one of the %d declared names", len(names))
	}
	read := func(_ S, _, item string) (S, error) {
		if name, ok := known[item]; ok {
			return name, nil
		}
		return "", errName
	}
	return Type[S]{
		shape: scalarShape(described, stringToken, escapedSize*int64(longest)),
		read:  read,
		write: func(items []string, s S) ([]string, error) {
			_, err := read("", "", string(s))
			return append(items, string(s)), err
		},
		same: equal[S], zero: zeroItem(""),
	}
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
	digits := func(n N) string { return strconv.FormatInt(int64(n), 10) }
	described := typeDescription{Type: "int", Min: digits(least), Max: digits(most)}
	return Type[N]{
		shape: scalarShape(described, numberToken, int64(len("-9223372036854775808"))),
		read: func(_ N, _, item string) (N, error) {
			n, ok := parseInt(item)
			if !ok || n < int64(least) || n > int64(most) {
				return 0, errRange
			}
			return N(n), nil
		},
		write: func(items []string, n N) ([]string, error) {
			if n < least || n > most {
				return nil, errRange
			}
			return append(items, digits(n)), nil
		},
		same: equal[N], zero: zeroItem("0"),
	}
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
	return Type[bool]{
		shape: scalarShape(typeDescription{Type: "bool"}, boolToken, int64(len("false"))),
		read:  func(_ bool, _, item string) (bool, error) { return item == "true", nil },
		write: func(items []string, b bool) ([]string, error) { return append(items, strconv.FormatBool(b)), nil },
		same:  equal[bool], zero: zeroItem("false"),
	}
}

// Bytes is least to most bytes of any kind.
func Bytes(least, most int) Type[[]byte] {
	errLength := lengthError("Bytes", least, most, "bytes")
	return Type[[]byte]{
		shape: scalarShape(sized("bytes", least, most), stringToken, int64(base64.RawURLEncoding.EncodedLen(most))),
		read: func(_ []byte, _, item string) ([]byte, error) {
			b, ok := wire.URL.Decode(item)
			if !ok {
				return nil, errors.New("must be base64url, unpadded, with unused bits zero")
			}
			if len(b) < least || len(b) > most {
				return nil, errLength
			}
			return b, nil
		},
		write: func(items []string, b []byte) ([]string, error) {
			if len(b) < least || len(b) > most {
				return nil, errLength
			}
			return append(items, wire.URL.Encode(b)), nil
		},
		same: bytes.Equal, zero: zeroItem(""),
	}
}

const timeLayout = "2006-01-02T15:04:05.000Z"

var (
	errTimeSpelling = errors.New("must be a time in UTC, spelled like " + timeLayout)
	errTimeYear     = errors.New("must be in the years 1 to 9999")
	errTimeTooFine  = errors.New("must be in whole milliseconds: use Truncate(time.Millisecond)")
)

// Time is an instant in the years 1 to 9999, in whole milliseconds, which a
// JavaScript Date and a Python datetime both hold exactly. Encoding takes any
// zone, and refuses a finer time: use time.Now().Truncate(time.Millisecond).
// Decoding gives UTC.
func Time() Type[time.Time] {
	return Type[time.Time]{
		shape: scalarShape(typeDescription{Type: "time"}, stringToken, escapedSize*int64(len(timeLayout))),
		read: func(_ time.Time, _, item string) (time.Time, error) {
			// Parse alone also takes a zone, a comma, and an hour of one digit.
			t, err := time.Parse(time.RFC3339, item)
			if err != nil || t.Year() < 1 || spellTime(t) != item {
				return time.Time{}, errTimeSpelling
			}
			return t, nil
		},
		write: func(items []string, t time.Time) ([]string, error) {
			if year := t.UTC().Year(); year < 1 || year > 9999 {
				return nil, errTimeYear
			}
			if t.Nanosecond()%int(time.Millisecond) != 0 {
				return nil, errTimeTooFine
			}
			return append(items, spellTime(t)), nil
		},
		same: time.Time.Equal, zero: zeroItem(spellTime(time.Time{})),
	}
}

func spellTime(t time.Time) string { return t.UTC().Format(timeLayout) }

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
	return s != "" && len(s) <= maxName && strings.Trim(s, alphabet) == ""
}
