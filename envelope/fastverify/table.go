package fastverify

import (
	"crypto/ed25519"
	"crypto/sha512"
	"sync"

	"filippo.io/edwards25519"
	"filippo.io/edwards25519/field"
)

const (
	keyWindow  = 6
	baseWindow = 8

	// A scalar has 253 bits. One more lets the last signed digit take a carry.
	scalarBits = 254
)

// verify is the check of RFC 8032, section 5.1.7, as crypto/ed25519 does it: no
// cofactor, k reduced, S canonical, and R compared as bytes. t holds -key.
func verify(t *table, key publicKey, message []byte, signature [ed25519.SignatureSize]byte) bool {
	var s, k edwards25519.Scalar
	if _, err := s.SetCanonicalBytes(signature[32:]); err != nil {
		return false
	}
	h := sha512.New()
	h.Write(signature[:32])
	h.Write(key[:])
	h.Write(message)
	if _, err := k.SetUniformBytes(h.Sum(make([]byte, 0, sha512.Size))); err != nil {
		return false
	}
	var r point
	r.y.One()
	r.z.One()
	baseTable().addMultiple(&r, &s)
	t.addMultiple(&r, &k)
	return r.encode() == [32]byte(signature[:32])
}

// A table holds j·2^(window·i)·P for each row i, and j from 1 to 2^(window-1).
type table struct {
	window  int
	entries []affine
}

// affine is a point as (y+x, y-x, 2dxy), ready to be added.
type affine struct{ yPlusX, yMinusX, t2d field.Element }

var baseTable = sync.OnceValue(func() *table { return newTable(edwards25519.NewGeneratorPoint(), baseWindow) })

// newKeyTable takes a key that has verified a signature, and so is a point.
func newKeyTable(key publicKey) *table {
	p, err := new(edwards25519.Point).SetBytes(key[:])
	if err != nil {
		panic("fastverify: crypto/ed25519 accepted a key that is not a point")
	}
	return newTable(p.Negate(p), keyWindow)
}

func newTable(p *edwards25519.Point, window int) *table {
	width := 1 << (window - 1)
	points := make([]point, (scalarBits+window-1)/window*width)
	for row := 0; row < len(points); row += width {
		multiple := edwards25519.NewIdentityPoint()
		for j := range width {
			x, y, z, _ := multiple.Add(multiple, p).ExtendedCoordinates()
			points[row+j] = point{x: *x, y: *y, z: *z}
		}
		p = multiple.Add(multiple, multiple)
	}

	// One inversion serves for every z (Montgomery's trick). No z is zero. Each
	// t, otherwise unused, keeps the product of the z before it.
	var inverse, zInverse, x, y field.Element
	inverse.One()
	for i := range points {
		points[i].t = inverse
		inverse.Multiply(&inverse, &points[i].z)
	}
	inverse.Invert(&inverse)
	entries := make([]affine, len(points))
	for i := len(points) - 1; i >= 0; i-- {
		q, e := &points[i], &entries[i]
		zInverse.Multiply(&inverse, &q.t)
		inverse.Multiply(&inverse, &q.z)
		x.Multiply(&q.x, &zInverse)
		y.Multiply(&q.y, &zInverse)
		e.yPlusX.Add(&y, &x)
		e.yMinusX.Subtract(&y, &x)
		e.t2d.Multiply(e.t2d.Multiply(&x, &y), twoD)
	}
	return &table{window, entries}
}

// twoD is twice the curve's constant, -121665/121666.
var twoD = func() *field.Element {
	d := new(field.Element).One()
	d.Mult32(d.Invert(d.Mult32(d, 121666)), 2*121665)
	return d.Negate(d)
}()

// addMultiple adds [s]P to r. The signed digits sum to s as an integer, not
// just modulo the group's order, so a P with a torsion part comes out right.
func (t *table) addMultiple(r *point, s *edwards25519.Scalar) {
	var bytes [34]byte
	copy(bytes[:], s.Bytes())
	width, carry := 1<<(t.window-1), 0
	for row, bit := 0, 0; row < len(t.entries); row, bit = row+width, bit+t.window {
		digit := (int(bytes[bit/8])|int(bytes[bit/8+1])<<8)>>(bit%8)&(2*width-1) + carry
		if carry = 0; digit > width {
			digit, carry = digit-2*width, 1
		}
		if digit != 0 {
			r.add(&t.entries[row+max(digit, -digit)-1], digit < 0)
		}
	}
}

// A point is in extended coordinates: (x/z, y/z), with t = xy/z.
type point struct{ x, y, z, t field.Element }

// add is the addition of RFC 8032, section 5.1.4, with Z2 = 1. It is complete:
// no pair of points is an exception.
func (p *point) add(q *affine, subtract bool) {
	var a, b, c, d, e, f, g, h field.Element
	yPlusX, yMinusX, dPlusC, dMinusC := &q.yPlusX, &q.yMinusX, &g, &f
	if subtract {
		yPlusX, yMinusX, dPlusC, dMinusC = yMinusX, yPlusX, dMinusC, dPlusC
	}
	a.Multiply(a.Subtract(&p.y, &p.x), yMinusX)
	b.Multiply(b.Add(&p.y, &p.x), yPlusX)
	c.Multiply(&p.t, &q.t2d)
	d.Add(&p.z, &p.z)
	e.Subtract(&b, &a)
	h.Add(&b, &a)
	dPlusC.Add(&d, &c)
	dMinusC.Subtract(&d, &c)
	p.x.Multiply(&e, &f)
	p.y.Multiply(&g, &h)
	p.t.Multiply(&e, &h)
	p.z.Multiply(&f, &g)
}

func (p *point) encode() [32]byte {
	var zInverse, x, y field.Element
	zInverse.Invert(&p.z)
	out := [32]byte(y.Multiply(&p.y, &zInverse).Bytes())
	if x.Multiply(&p.x, &zInverse).IsNegative() == 1 {
		out[31] |= 0x80
	}
	return out
}
