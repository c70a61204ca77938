package fastverify

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"math/big"
	"slices"
	"testing"

	"filippo.io/edwards25519"

	"github.com/grantwire/grantwire/dev/must"
)

func hashScalar(parts ...[]byte) *edwards25519.Scalar {
	sum := sha512.Sum512(slices.Concat(parts...))
	return must.Get(new(edwards25519.Scalar).SetUniformBytes(sum[:]))
}

// addLE adds n to a little-endian number, without reducing it.
func addLE(b []byte, n *big.Int) []byte {
	b = bytes.Clone(b)
	slices.Reverse(b)
	new(big.Int).Add(new(big.Int).SetBytes(b), n).FillBytes(b)
	slices.Reverse(b)
	return b
}

var (
	order, _ = new(big.Int).SetString("7237005577332262213973186563042994240857116359379907606001950938285454250989", 10)
	prime    = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))

	// torsion is the eight points of small order: the multiples of [order]P, for
	// the first P where that has order eight.
	torsion = func() (points []*edwards25519.Point) {
		one := must.Get(new(edwards25519.Scalar).SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...)))
		minusOne := new(edwards25519.Scalar).Negate(one)
		for y := byte(2); len(points) != 8; y++ {
			p, err := new(edwards25519.Point).SetBytes(append([]byte{y}, make([]byte, 31)...))
			if err != nil {
				continue
			}
			step := p.Add(p, new(edwards25519.Point).ScalarMult(minusOne, p))
			points = []*edwards25519.Point{edwards25519.NewIdentityPoint()}
			for next := step; next.Equal(points[0]) == 0; next = new(edwards25519.Point).Add(next, step) {
				points = append(points, next)
			}
		}
		return points
	}()
)

// An oddity says how a crafted signature departs from an honest one.
type oddity uint8

const (
	smallKey oddity = 1 << iota
	smallR
	respelledKey
	respelledR
	unreducedS
	allOddities = unreducedS<<1 - 1
)

// respell gives a non-canonical encoding of p, if it has one.
func respell(p *edwards25519.Point) []byte {
	b := p.Bytes()
	if [30]byte(b[1:31]) == [30]byte{} && b[0] < 19 && b[31]&0x7f == 0 {
		return addLE(b, prime)
	}
	if p.Equal(new(edwards25519.Point).Negate(p)) == 1 {
		b[31] |= 0x80 // minus zero
	}
	return b
}

// craft signs as an honest signer would, but for the oddities and a torsion
// part in the key and in R. Whether the result holds is for the verifier to say.
func craft(seed, message []byte, keyTorsion, rTorsion uint8, odd oddity) (key, signature []byte) {
	spell := func(s *edwards25519.Scalar, n uint8, small, respelled oddity) []byte {
		if odd&small != 0 {
			s.Set(edwards25519.NewScalar())
		}
		p := new(edwards25519.Point).ScalarBaseMult(s)
		if p.Add(p, torsion[n%8]); odd&respelled != 0 {
			return respell(p)
		}
		return p.Bytes()
	}
	a, r := hashScalar(seed), hashScalar(seed, message, []byte("r"))
	key, encodedR := spell(a, keyTorsion, smallKey, respelledKey), spell(r, rTorsion, smallR, respelledR)
	s := a.MultiplyAdd(hashScalar(encodedR, key, message), a, r).Bytes()
	if odd&unreducedS != 0 {
		s = addLE(s, order)
	}
	return key, append(encodedR, s...)
}

func agree(t *testing.T, tab *table, key, message, signature []byte) (valid bool) {
	t.Helper()
	valid = ed25519.Verify(key, message, signature)
	if verify(tab, publicKey(key), message, [64]byte(signature)) != valid {
		t.Fatalf("crypto/ed25519 says %t for key %x, message %x, signature %x", valid, key, message, signature)
	}
	return valid
}

func TestAgreesOnOddSignatures(t *testing.T) {
	tables := map[string]*table{}
	accepted := map[oddity]int{}
	acceptedWithTorsion := 0
	for odd := range allOddities + 1 {
		for n := range uint8(64) {
			message := []byte{n, byte(odd)}
			key, signature := craft(nil, message, n/8, n%8, odd)
			if tables[string(key)] == nil {
				tables[string(key)] = newKeyTable(publicKey(key))
			}
			if agree(t, tables[string(key)], key, message, signature) {
				if accepted[odd]++; n/8 != 0 && n%8 != 0 {
					acceptedWithTorsion++
				}
			}
		}
	}
	// Agreeing only ever to refuse would show little.
	if accepted[0] == 0 || accepted[smallKey|respelledKey] == 0 ||
		accepted[smallR] == 0 || acceptedWithTorsion == 0 || accepted[unreducedS] != 0 {
		t.Errorf("accepted %v, and %d with torsion", accepted, acceptedWithTorsion)
	}
}

func TestDigitsAtTheirEdges(t *testing.T) {
	p := new(edwards25519.Point).Add(edwards25519.NewGeneratorPoint(), torsion[1])
	scalars := [][]byte{addLE(make([]byte, 32), new(big.Int).Sub(order, big.NewInt(1)))}
	for b := range 256 {
		scalars = append(scalars, append(bytes.Repeat([]byte{byte(b)}, 31), byte(b)&0x0f))
	}
	for _, window := range []int{keyWindow, baseWindow} {
		tab := newTable(p, window)
		for _, b := range scalars {
			s := must.Get(new(edwards25519.Scalar).SetCanonicalBytes(b))
			var r point
			r.y.One()
			r.z.One()
			if tab.addMultiple(&r, s); r.encode() != [32]byte(new(edwards25519.Point).ScalarMult(s, p).Bytes()) {
				t.Errorf("window %d, scalar %s", window, hex.EncodeToString(b))
			}
		}
	}
}

// The mask is laid over the key and the signature, so any input can be reached.
func FuzzAgreesWithStandardLibrary(f *testing.F) {
	for odd := range allOddities + 1 {
		f.Add([]byte("seed"), []byte("message"), uint8(odd), uint8(0), uint8(odd), []byte{})
	}
	f.Add([]byte{}, []byte{}, uint8(0), uint8(0), uint8(0), append(make([]byte, 63), 0x80))
	f.Fuzz(func(t *testing.T, seed, message []byte, keyTorsion, rTorsion, odd uint8, mask []byte) {
		key, signature := craft(seed, message, keyTorsion, rTorsion, oddity(odd))
		both := append(signature, key...)
		for i := range min(len(mask), len(both)) {
			both[i] ^= mask[i]
		}
		signature, key = both[:64], both[64:]
		if _, err := new(edwards25519.Point).SetBytes(key); err == nil {
			agree(t, newKeyTable(publicKey(key)), key, message, signature)
		} else if ed25519.Verify(key, message, signature) {
			t.Fatalf("%x is no point, and could get a table", key)
		}
	})
}
