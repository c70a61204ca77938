// Package hook holds the two ways into package envelope that only this module
// may use, because an importer could weaken a check with them.
package hook

import "context"

type nonceKey struct{}

// WithNonce makes a signer use this nonce, for the corpus's known answers.
func WithNonce(ctx context.Context, nonce [8]byte) context.Context {
	return context.WithValue(ctx, nonceKey{}, nonce)
}

// Nonce returns the nonce that [WithNonce] set, if any.
func Nonce(ctx context.Context) (nonce [8]byte, ok bool) {
	nonce, ok = ctx.Value(nonceKey{}).([8]byte)
	return nonce, ok
}

// VerifyFunc must answer exactly as crypto/ed25519's Verify does.
type VerifyFunc func(key [32]byte, message []byte, signature [64]byte) bool

// An Accelerator carries a VerifyFunc. Importers can hold one and pass it on,
// but cannot make their own.
type Accelerator struct{ verify VerifyFunc }

// NewAccelerator wraps verify.
func NewAccelerator(verify VerifyFunc) Accelerator { return Accelerator{verify} }

// Verify returns what a carries, or nil for the zero Accelerator.
func Verify(a Accelerator) VerifyFunc { return a.verify }
