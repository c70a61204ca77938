package envelope

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/grantwire/grantwire/internal/hook"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

// A Signer signs requests as one address. It is safe for concurrent use.
type Signer struct {
	// Now is the clock. Nil means [time.Now].
	Now func() time.Time

	address Address
	key     signingKey
}

// A SignFunc returns the plain Ed25519 signature of message, made by a key that
// lives elsewhere, such as in a KMS or an ssh-agent.
type SignFunc func(ctx context.Context, message []byte) ([]byte, error)

// NewSigner takes an [ed25519.PrivateKey], or any other Ed25519 signer.
func NewSigner(address Address, key crypto.Signer) (*Signer, error) {
	k, err := newSigningKey(key)
	if err != nil {
		return nil, err
	}
	return newSigner(address, k)
}

// NewRemoteSigner takes a function that signs for key. Each of its signatures
// is checked before it is used.
func NewRemoteSigner(address Address, key PublicKey, sign SignFunc) (*Signer, error) {
	if key == (PublicKey{}) || sign == nil {
		return nil, fmt.Errorf("%w: a remote signer needs a public key and a function", ErrBadKey)
	}
	return newSigner(address, signingKey{public: key, sign: sign})
}

func newSigner(address Address, key signingKey) (*Signer, error) {
	if !address.valid {
		return nil, fmt.Errorf("%w: the zero Address", ErrMalformed)
	}
	return &Signer{address: address, key: key}, nil
}

// PublicKey returns the key that verifiers must register for the address.
func (s *Signer) PublicKey() PublicKey { return s.key.public }

// SignBytes signs one request. The result is accepted once: sign again to retry.
func (s *Signer) SignBytes(ctx context.Context, audience Audience, body []byte) (Signed, error) {
	return s.Sign(ctx, audience, bytes.NewReader(body))
}

// Sign is [Signer.SignBytes] for a body too large to hold in memory. It signs
// what is left to read in body; nil is an empty body.
func (s *Signer) Sign(ctx context.Context, audience Audience, body io.Reader) (Signed, error) {
	if err := audience.Check(); err != nil {
		return Signed{}, err
	}
	hash, err := hashBody(body)
	if err != nil {
		return Signed{}, err
	}
	nonce, fixed := hook.Nonce(ctx)
	if !fixed {
		rand.Read(nonce[:])
	}
	// The clock is read last, since a large body can take minutes.
	now := readClock(s.Now)
	if now < 0 {
		return Signed{}, fmt.Errorf("%w: the clock is before 1970", ErrMalformed)
	}
	line := Envelope{s.address, now, nonce, hash, audience}.String()
	sig, err := s.key.signLine(ctx, line)
	if err != nil {
		return Signed{}, err
	}
	return Signed{line, sig}, nil
}

// SignMessage is [strict.Message.Sign] with the signer's key. A message's signed
// bytes are never an envelope or a verdict, so one key can serve for all of them.
func SignMessage[T any](ctx context.Context, s *Signer, message *strict.Message[T], value T) ([]byte, error) {
	if s.key.local != nil {
		return message.Sign(s.key.local(), value)
	}
	return message.Sign(remoteKey{ctx, s.key}, value)
}

// A remoteKey is a [crypto.Signer] for one call.
type remoteKey struct {
	ctx context.Context
	signingKey
}

func (k remoteKey) Public() crypto.PublicKey { return k.public.Ed25519() }

func (k remoteKey) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signature, err := k.sign(k.ctx, message)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return signature, nil
}

type signingKey struct {
	public PublicKey
	sign   SignFunc // holds the private key, out of reflection's reach

	// local is set for a key of crypto/ed25519, whose signatures need no check.
	local func() crypto.Signer
}

func newSigningKey(key crypto.Signer) (signingKey, error) {
	if pointer, ok := key.(*ed25519.PrivateKey); ok { // as x/crypto/ssh gives it
		key = *cmp.Or(pointer, new(ed25519.PrivateKey))
	}
	private, local := key.(ed25519.PrivateKey)
	if local {
		if len(private) != ed25519.PrivateKeySize {
			return signingKey{}, fmt.Errorf("%w: an ed25519.PrivateKey is 64 bytes; for a seed, "+
				"use ed25519.NewKeyFromSeed", ErrBadKey)
		}
		// Signing with the wrong public half would give the private one away.
		derived := ed25519.NewKeyFromSeed(private.Seed())
		if !derived.Equal(private) {
			return signingKey{}, fmt.Errorf("%w: the halves of the private key do not match", ErrBadKey)
		}
		key = derived
	}
	var point ed25519.PublicKey
	if key != nil {
		point, _ = key.Public().(ed25519.PublicKey)
	}
	if point == nil {
		return signingKey{}, fmt.Errorf("%w: want an Ed25519 key, not a %T", ErrBadKey, key)
	}
	public, err := NewPublicKey(point)
	if err != nil {
		return signingKey{}, err
	}
	k := signingKey{public: public, sign: func(_ context.Context, message []byte) ([]byte, error) {
		return key.Sign(rand.Reader, message, crypto.Hash(0))
	}}
	if local {
		k.local = func() crypto.Signer { return key }
	}
	return k, nil
}

func (k signingKey) signLine(ctx context.Context, line string) (string, error) {
	if k.sign == nil {
		return "", fmt.Errorf("%w: there is no key; use a constructor", ErrBadKey)
	}
	sig, err := k.sign(ctx, []byte(line))
	if err != nil {
		return "", fmt.Errorf("%w: signing: %w", ErrUnavailable, err)
	}
	if k.local == nil && (len(sig) != ed25519.SignatureSize || !k.public.verify(line, signature(sig), Accelerator{})) {
		return "", fmt.Errorf("%w: the signer did not give a plain Ed25519 signature for its public key", ErrBadKey)
	}
	return wire.Std.Encode(sig), nil
}
