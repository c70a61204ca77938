// Package keyfile loads keys for packages envelope and seal from the files that
// people have: PEM (PKCS#8, SPKI, SEC1), OpenSSH, RFC 4716, JWK, Pilot's key file,
// and the bare wire form. The content decides the format, never the file's name.
package keyfile

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/seal"
)

// The classes of error, for [errors.Is].
var (
	ErrMalformed      = errors.New("not a usable key")
	ErrEncrypted      = errors.New("the key is encrypted")
	ErrWrongAlgorithm = errors.New("wrong algorithm")
	ErrNotPrivate     = errors.New("this is a public key, and a private key is needed")
	ErrMismatch       = errors.New("the private and public halves of the key do not match")
)

// A Type is a key's algorithm.
type Type string

// The types.
const (
	Ed25519 Type = "ed25519" // signs envelopes and verdicts
	P256    Type = "p256"    // receives version 2 seals
	XWing   Type = "xwing"   // receives version 3 seals
)

// A Key is a checked public key, with its private half if the file had one.
// That half stays hidden from fmt and slog, and marshalling a Key is an error. The
// zero value is invalid.
type Key struct {
	typ    Type
	verify envelope.PublicKey
	sealTo seal.PublicKey
	bare   bool   // 32 bytes with nothing to say that they are public
	path   string // for messages

	// private returns an ed25519.PrivateKey, an *ecdh.PrivateKey or an xwingSeed.
	// Reflection cannot see into a closure.
	private func() crypto.PrivateKey
}

// Type returns the key's algorithm.
func (k Key) Type() Type { return k.typ }

// IsPrivate reports whether k has its private half.
func (k Key) IsPrivate() bool { return k.private != nil }

// IsAmbiguous reports whether the file held 32 bare bytes. They are read as an
// Ed25519 public key, but could be a private seed, so do not show or publish them.
func (k Key) IsAmbiguous() bool { return k.bare }

// Format prints the public key, unless it is ambiguous.
func (k Key) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, fmt.FormatString(f, verb), k.LogValue().String())
}

// LogValue is the public key, unless it is ambiguous.
func (k Key) LogValue() slog.Value {
	if k.bare {
		return slog.StringValue("[32 bare bytes]")
	}
	return slog.StringValue(k.String())
}

// MarshalText fails, since writing anything else would lose the key in silence.
func (Key) MarshalText() ([]byte, error) {
	return nil, errors.New("keyfile: a Key is not marshalled; call WriteFile, or String for the public key")
}

// String returns the public key in its wire form.
func (k Key) String() string {
	if k.typ == Ed25519 {
		return k.verify.String()
	}
	return k.sealTo.String()
}

// VerifyKey returns the public half of an Ed25519 key.
func (k Key) VerifyKey() (envelope.PublicKey, error) {
	if k.typ != Ed25519 {
		return envelope.PublicKey{}, k.wrongAlgorithm("signatures need ed25519")
	}
	return k.verify, nil
}

// Signer returns a signer for address, from a private Ed25519 key.
func (k Key) Signer(address envelope.Address) (*envelope.Signer, error) {
	key, err := k.ed25519()
	if err != nil {
		return nil, err
	}
	return envelope.NewSigner(address, key)
}

// CryptoSigner returns a private Ed25519 key, for an issuer, an approver or a declared
// message. Unlike [Key.Signer], it has no address and signs any bytes.
func (k Key) CryptoSigner() (crypto.Signer, error) {
	key, err := k.ed25519()
	if err != nil {
		return nil, err
	}
	return hiddenSigner(func() ed25519.PrivateKey { return key }), nil
}

// SealKey returns the public half of a P-256 or X-Wing key.
func (k Key) SealKey() (seal.PublicKey, error) {
	if k.typ != P256 && k.typ != XWing {
		return seal.PublicKey{}, k.wrongAlgorithm("seals need p256 or xwing")
	}
	return k.sealTo, nil
}

// OpenKey returns a private P-256 or X-Wing key.
func (k Key) OpenKey() (seal.PrivateKey, error) {
	if _, err := k.SealKey(); err != nil {
		return seal.PrivateKey{}, err
	}
	if !k.IsPrivate() {
		return seal.PrivateKey{}, k.withPath(ErrNotPrivate)
	}
	if seed, ok := k.private().(xwingSeed); ok {
		return seal.NewXWingKey(seed)
	}
	return seal.NewP256Key(k.private().(*ecdh.PrivateKey))
}

func (k Key) ed25519() (ed25519.PrivateKey, error) {
	if _, err := k.VerifyKey(); err != nil {
		return nil, err
	}
	if !k.IsPrivate() {
		return nil, k.withPath(ErrNotPrivate)
	}
	return k.private().(ed25519.PrivateKey), nil
}

func (k Key) wrongAlgorithm(need string) error {
	return k.withPath(fmt.Errorf("%w: the key is %s, and %s", ErrWrongAlgorithm, k.typ, need))
}

func (k Key) withPath(err error) error {
	if k.path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", k.path, err)
}

// hiddenSigner stands in for an ed25519.PrivateKey, which fmt would print.
type hiddenSigner func() ed25519.PrivateKey

func (s hiddenSigner) Public() crypto.PublicKey { return s().Public() }

func (s hiddenSigner) Sign(rand io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	return s().Sign(rand, message, opts)
}
