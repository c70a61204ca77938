// Package strict gives a flat message of your own a bounded encoder, a strict
// decoder and unambiguous bytes to sign, all from one declaration:
//
//	var deploy = strict.Define("deploy-v1",
//		strict.Required("env", func(d *Deploy) *Env { return &d.Env }, strict.Enum(Staging, Production)),
//		strict.Required("ttl", func(d *Deploy) *int { return &d.TTL }, strict.Int(1, 3600)),
//		strict.Optional("note", func(d *Deploy) *string { return &d.Note }, strict.Text(0, 256)),
//	)
//
// # Encoding
//
// A message is one JSON object with no line break:
//
//	{"env":"staging","ttl":900,"note":"env=production"}
//
// Text and enumerations are strings, bytes are strings in unpadded base64url,
// integers are numbers in plain decimal, and lists are arrays. The encoder writes
// the fields in the order of their declaration, with no white space, and escapes
// only ", \, U+2028 and U+2029.
//
// The decoder takes any order, white space and valid escapes. It refuses whatever
// two JSON readers could take differently: an unknown, repeated or missing key, a
// key in another letter case, null, invalid UTF-8, a lone surrogate, a fraction,
// an exponent, -0, and anything after the object.
//
// # Signed bytes
//
// With count(n) for n in four big-endian bytes, and part(s) for count(len(s))
// followed by s, the bytes to sign, MAC or seal under are
//
//	"grantwire strict v1" part(name) FIELD...
//	FIELD = part(key) part(type) count(number of items) part(item)...
//
// for every declared field in order. The type is text, enum, int, bool or bytes,
// after "list of " for a list. An item is spelled as our encoder would write it,
// without quotes or escapes. An optional field has no item if it is left out or has
// its zero value: "", 0, false or [].
//
// These bytes can be read back in only one way, so no two values share them, nor
// two messages that differ in name, keys, types or order. They do not depend on
// the limits, or on how a sender spelled the JSON.
package strict

import (
	"errors"
	"fmt"
)

// The classes of error, for [errors.Is].
var (
	// ErrMalformed is input that is not the message's JSON object.
	ErrMalformed = errors.New("malformed")

	// ErrTooLarge is input over [Message.MaxSize].
	ErrTooLarge = errors.New("too large")

	// ErrInvalid is a value that its field does not allow.
	ErrInvalid = errors.New("invalid value")

	// ErrOtherMessage is a signed message under a name that the reader does not take.
	ErrOtherMessage = errors.New("another message")

	// ErrUnknownKey is a signed message that names none of the reader's keys.
	ErrUnknownKey = errors.New("unknown key")

	// ErrBadSignature is a signed message that the key it names did not sign.
	ErrBadSignature = errors.New("bad signature")

	// ErrBadKey is a key of the caller's own that cannot sign or verify.
	ErrBadKey = errors.New("bad key")
)

// An Error says where and why a message was refused. It never repeats the input.
type Error struct {
	Field  string // a declared key, or empty if the fault is in none
	Offset int    // in the input, or -1 if the fault is at no one byte of it

	class, cause error
}

func (e *Error) Error() string {
	text := e.class.Error()
	if e.Offset >= 0 {
		text += fmt.Sprintf(": byte %d", e.Offset)
	}
	if e.Field != "" {
		text += fmt.Sprintf(": field %q", e.Field)
	}
	return text + ": " + e.cause.Error()
}

// Is matches the error's class.
func (e *Error) Is(class error) bool { return class == e.class }

// Unwrap returns the reason, which wraps the error of a [Parsed] field's parser.
func (e *Error) Unwrap() error { return e.cause }
