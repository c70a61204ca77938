package strict

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/grantwire/grantwire/internal/wire"
)

// headerSize is that of a key and a signature in base64, with the spaces around them.
const headerSize = 1 + 44 + 1 + 88 + 1

// Sign returns v as a signed message: one line of text, with no line end, that
// holds the message's name, the public key, the signature and the JSON. The key is
// an [ed25519.PrivateKey], or any other Ed25519 signer. Like [ed25519.Sign], it does
// not check that the halves of a private key match. Packages keyfile and envelope do.
//
// A signed message is valid for ever, and as often as it is shown. Declare a time
// or an id and check it, or send the message in an envelope.
func (m *Message[T]) Sign(key crypto.Signer, v T) ([]byte, error) {
	var s spelling
	if err := m.spell(&v, &s); err != nil {
		return nil, err
	}
	b := m.appendSigned(make([]byte, 0, headerSize+s.size), &s)
	public, signature, err := sign(key, b)
	if err != nil {
		return nil, err
	}
	b = append(append(b[:0], m.name...), ' ')
	b = append(base64.StdEncoding.AppendEncode(b, public), ' ')
	b = append(base64.StdEncoding.AppendEncode(b, signature), ' ')
	return m.appendDecodable(b, &s)
}

func sign(key crypto.Signer, data []byte) (public ed25519.PublicKey, signature []byte, err error) {
	if pointer, ok := key.(*ed25519.PrivateKey); ok { // as x/crypto/ssh gives it
		key = *cmp.Or(pointer, new(ed25519.PrivateKey))
	}
	if private, ok := key.(ed25519.PrivateKey); ok {
		if len(private) != ed25519.PrivateKeySize {
			return nil, nil, refusal(ErrBadKey, "a private key is 64 bytes; for a seed, use ed25519.NewKeyFromSeed")
		}
		return ed25519.PublicKey(private[ed25519.SeedSize:]), ed25519.Sign(private, data), nil
	}
	if key != nil {
		public, _ = key.Public().(ed25519.PublicKey)
	}
	if len(public) != ed25519.PublicKeySize {
		return nil, nil, refusal(ErrBadKey, "want an Ed25519 key")
	}
	if signature, err = key.Sign(rand.Reader, bytes.Clone(data), crypto.Hash(0)); err != nil {
		return nil, nil, fmt.Errorf("signing: %w", err)
	}
	if !ed25519.Verify(public, data, signature) {
		return nil, nil, refusal(ErrBadKey, "the signer did not give a plain Ed25519 signature for its public key")
	}
	return public, signature, nil
}

// Verified is what a signed message holds.
type Verified[T any] struct {
	Value    T
	Name     string // of the message, which tells [Versions] apart
	KeyIndex int    // of the key that signed, among those given to Verify
}

// Verify decodes a signed message, if one of the keys signed it. It checks one
// signature however many keys there are. A signed message has one spelling, so
// nobody but its signer can make another text that gives the same value.
func (m *Message[T]) Verify(signed []byte, keys ...ed25519.PublicKey) (Verified[T], error) {
	return Versions[T]{m}.Verify(signed, keys...)
}

// Versions are messages with different names that one reader takes into the same
// type. For those of different types, try each until the error is not
// [ErrOtherMessage].
type Versions[T any] []*Message[T]

// Verify is [Message.Verify] with the version that the signed message names.
func (versions Versions[T]) Verify(signed []byte, keys ...ed25519.PublicKey) (none Verified[T], _ error) {
	name, key, signature, data, ok := cutHeader(signed)
	if !ok {
		return none, refusal(ErrMalformed, "want a name, a key, a signature and JSON, with one space between them")
	}
	isNamed := func(m *Message[T]) bool { return m.name == string(name) }
	version := slices.IndexFunc(versions, isNamed)
	if version < 0 {
		return none, refusal(ErrOtherMessage, "it was signed under a name that this reader does not take")
	}
	if slices.ContainsFunc(versions[version+1:], isNamed) {
		return none, fmt.Errorf("two versions are named %s: give only the one with the added fields", name)
	}
	keyIndex, err := findKey(keys, key)
	if err != nil {
		return none, err
	}
	m := versions[version]
	v, err := m.Decode(data)
	if err != nil {
		return none, err
	}
	var s spelling
	if err := m.spell(&v, &s); err != nil {
		return none, err
	}
	b := m.appendJSON(make([]byte, 0, s.size), &s)
	if !bytes.Equal(b, data) {
		return none, refusal(ErrMalformed,
			"the JSON is not as its signer wrote it: was white space or a line end added?")
	}
	if !ed25519.Verify(key, m.appendSigned(b[:0], &s), signature) {
		return none, refusal(ErrBadSignature, "the key did not sign this value of this declaration")
	}
	return Verified[T]{v, m.name, keyIndex}, nil
}

func cutHeader(signed []byte) (name, key, signature, data []byte, ok bool) {
	end := bytes.IndexByte(signed[:min(len(signed), maxName+1)], ' ')
	if end < 0 || len(signed) < end+headerSize {
		return nil, nil, nil, nil, false
	}
	header := signed[end : end+headerSize]
	key, _ = wire.Std.AppendDecode(nil, header[1:45]) // or nil
	signature, _ = wire.Std.AppendDecode(nil, header[46:134])
	ok = len(key) == ed25519.PublicKeySize && header[45] == ' ' &&
		len(signature) == ed25519.SignatureSize && header[134] == ' '
	return signed[:end], key, signature, signed[end+headerSize:], ok
}

func findKey(keys []ed25519.PublicKey, named []byte) (index int, _ error) {
	if slices.ContainsFunc(keys, func(k ed25519.PublicKey) bool { return len(k) != ed25519.PublicKeySize }) {
		return 0, refusal(ErrBadKey, "a public key is 32 bytes")
	}
	if index = slices.IndexFunc(keys, func(k ed25519.PublicKey) bool { return bytes.Equal(k, named) }); index < 0 {
		return 0, refusal(ErrUnknownKey, "it names a key that this reader does not trust")
	}
	y := [ed25519.PublicKeySize]byte(named)
	y[31] &= 0x7f // the sign of x
	if slices.Contains(smallOrder[:], base64.StdEncoding.EncodeToString(y[:])) {
		return 0, refusal(ErrBadKey, "anyone can sign for a point of small order, such as a key of zeros")
	}
	return index, nil
}

// smallOrder is every spelling of the y of a point of small order. Looking one up
// costs far less than decoding the point.
var smallOrder = [...]string{
	"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", // 0
	"AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", // 1
	"JuiVj8KyJ7BFw/SJ8u+Y8NXfrAXTxjM5sTgCiG1T/AU=", // of order 8
	"xxdqcD1N2E+6PAt2DRBnDyogU/osOczGTsf9d5KsA3o=", // of order 8
	"7P///////////////////////////////////////38=", // p-1
	"7f///////////////////////////////////////38=", // p, which is 0
	"7v///////////////////////////////////////38=", // p+1, which is 1
}

func refusal(class error, reason string) error { return &Error{"", -1, class, errors.New(reason)} }
