// Package strict gives a flat message of your own a bounded encoder, a strict
// decoder, a signature and readers in other languages, all from one declaration:
//
//	var deploy = strict.Define("deploy-v1",
//		strict.Required("env", func(d *Deploy) *Env { return &d.Env }, strict.Enum(Staging, Production)),
//		strict.Required("ttl", func(d *Deploy) *int { return &d.TTL }, strict.Int(1, 3600)),
//		strict.Optional("note", func(d *Deploy) *string { return &d.Note }, strict.Text(0, 256)),
//	)
//
// There is no nesting, float or null. A value in which a Go field is set that the
// message does not declare is refused, since it would be neither sent nor signed.
//
// # Encoding
//
// A message is one JSON object with no line break:
//
//	{"env":"staging","ttl":900,"note":"env=production"}
//
// Text, lines, enumerations and times are strings, bytes are strings in unpadded
// base64url, integers are numbers in plain decimal, lists are arrays, and maps are
// objects. The encoder writes the fields in the order of their declaration and a
// map's keys in the order of their bytes, with no white space. It escapes only ",
// \, U+2028 and U+2029, and in [Lines] also tabs and line ends.
//
// The decoder takes any order, white space and valid escapes. It refuses an
// unknown, repeated or missing key, a key in another letter case, null, invalid
// UTF-8, a lone surrogate, a fraction, an exponent, -0, and anything after the
// object, since JSON readers differ on those.
//
// JavaScript's JSON.parse, like any reader that holds numbers as floats, rounds an
// integer past 2^53. The modules in strict/js and strict/python read a message
// exactly, from what [Message.Describe] returns.
//
// # Signed bytes
//
// With count(n) for n in four big-endian bytes, and part(s) for count(len(s))
// followed by s, the bytes to sign, MAC or seal under are
//
//	"grantwire strict v1" part(name) FIELD...
//	FIELD = part(key) part(type) count(number of items) part(item)...
//
// for every declared field in order, except an [Added] one that has no item. The
// type is text, lines, enum, int, bool, bytes or time. For a list it is as in "list
// of int", and for a map as in "map from text to int". An item is spelled as our
// encoder would write it, without quotes or escapes, and a map's items are each key
// and then its value. A field that is not required has no item if it is left out,
// is empty or has its zero value.
//
// These bytes can be read back in only one way, so no two values share them, nor
// two messages that differ in name, keys, types or order, apart from added fields
// that are left out. They do not depend on the limits, or on how a sender spelled
// the JSON.
//
// # Signed messages
//
// [Message.Sign] writes one line, and [Message.Verify] reads it:
//
//	NAME KEY SIGNATURE JSON
//
// KEY is an Ed25519 public key, and SIGNATURE is its signature of the signed bytes,
// both in standard padded base64. JSON is exactly what the encoder writes.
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
