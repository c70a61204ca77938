package model

import (
	"math/big"
	"slices"

	"github.com/cloudflare/circl/sign/ed25519"
)

// The curve of RFC 8032, section 5.1.
var (
	one    = big.NewInt(1)
	prime  = new(big.Int).Sub(new(big.Int).Lsh(one, 255), big.NewInt(19))
	curveD = divide(big.NewInt(-121665), big.NewInt(121666))
)

func times(a, b *big.Int) *big.Int  { return new(big.Int).Mod(new(big.Int).Mul(a, b), prime) }
func plus(a, b *big.Int) *big.Int   { return new(big.Int).Add(a, b) }
func minus(a, b *big.Int) *big.Int  { return new(big.Int).Sub(a, b) }
func divide(a, b *big.Int) *big.Int { return times(a, new(big.Int).ModInverse(b, prime)) }

// squareOfX solves the curve's equation.
func squareOfX(y *big.Int) *big.Int {
	return divide(minus(times(y, y), one), plus(times(curveD, times(y, y)), one))
}

// IsSigningKey reports whether key is the wire form of a point that is
// canonical and not of small order.
func IsSigningKey(key string) bool {
	raw, ok := FromStd(key)
	if !ok || len(raw) != 32 {
		return false
	}
	b := []byte(raw)
	b[31] &= 0x7f // x's sign: it has two spellings only at x = 0, which has small order
	slices.Reverse(b)
	y := new(big.Int).SetBytes(b)
	if y.Cmp(prime) >= 0 || big.Jacobi(squareOfX(y), prime) < 0 {
		return false
	}
	for range 3 { // eight times a point of small order is (0, 1)
		xx, yy := squareOfX(y), times(y, y)
		y = divide(plus(yy, xx), minus(one, times(curveD, times(xx, yy))))
	}
	return y.Cmp(one) != 0
}

// Verify checks a line's signature. Key and signature are in their wire forms.
func Verify(key string, line []byte, signature string) bool {
	point, _ := FromStd(key)
	sig, ok := FromStd(signature)
	return ok && IsSigningKey(key) && ed25519.Verify([]byte(point), line, []byte(sig))
}

// A Signer signs any line at all.
type Signer struct{ key ed25519.PrivateKey }

// NewSigner derives a key from its seed.
func NewSigner(seed [32]byte) Signer { return Signer{ed25519.NewKeyFromSeed(seed[:])} }

// Seed returns what the key was made from.
func (s Signer) Seed() []byte { return s.key.Seed() }

// Key returns the public key's wire form.
func (s Signer) Key() string { return Std(string(s.key[32:])) }

// Sign returns the signature's wire form.
func (s Signer) Sign(line string) string { return Std(string(ed25519.Sign(s.key, []byte(line)))) }
