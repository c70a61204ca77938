package seal

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"filippo.io/edwards25519/field"
	"github.com/cloudflare/circl/hpke"
	"github.com/cloudflare/circl/kem/xwing"
)

// circl's X-Wing is up to twice as fast as that of crypto/hpke, which the tests
// compare it with.
var suiteV3 = hpke.NewSuite(hpke.KEM_XWING, hpke.KDF_HKDF_SHA256, hpke.AEAD_AES256GCM)

var errSmallOrder = fmt.Errorf("%w: its X25519 half is of small order", ErrBadKey)

func sealV3(to PublicKey, binding, secret []byte) (Delivery, error) {
	if hasSmallOrder(to.raw) {
		return Delivery{}, errSmallOrder
	}
	sender, err := suiteV3.NewSender(to.xwing, binding)
	if err != nil {
		return Delivery{}, err
	}
	k, sealer, err := sender.Setup(rand.Reader)
	if err != nil {
		return Delivery{}, err
	}
	sealed, err := sealer.Seal(secret, nil)
	if err != nil {
		return Delivery{}, err
	}
	return Delivery{V3, string(k), string(sealed)}, nil
}

func openV3(key *xwing.PrivateKey, binding []byte, d Delivery) ([]byte, error) {
	if hasSmallOrder(d.k) {
		return nil, errSmallOrder
	}
	receiver, err := suiteV3.NewReceiver(key, binding)
	if err != nil {
		return nil, err
	}
	opener, err := receiver.Setup([]byte(d.k))
	if err != nil {
		return nil, err
	}
	return opener.Open([]byte(d.s), nil)
}

// hasSmallOrder reports whether the X25519 point that ends s gives a shared secret
// of zero, which crypto/hpke refuses and circl does not. That is so if 8 times the
// point is the identity. The doubling is that of RFC 7748, section 5.
func hasSmallOrder(s string) bool {
	var x, z, aa, bb, e field.Element
	x.SetBytes([]byte(s[len(s)-32:])) //nolint:errcheck // it takes any 32 bytes
	z.One()
	for range 3 {
		aa.Square(aa.Add(&x, &z))
		bb.Square(bb.Subtract(&x, &z))
		e.Subtract(&aa, &bb)
		x.Multiply(&aa, &bb)
		z.Multiply(&e, z.Add(&aa, z.Mult32(&e, 121665)))
	}
	return z.Equal(new(field.Element)) == 1
}

func newXWingPublicKey(raw string) (PublicKey, error) {
	key := new(xwing.PublicKey)
	if len(raw) != xwing.PublicKeySize || key.Unpack([]byte(raw)) != nil {
		return PublicKey{}, fmt.Errorf("%w: want a valid X-Wing key of %d bytes", ErrBadKey, xwing.PublicKeySize)
	}
	return intern(raw, key), nil
}

// Expanding a key costs a fifth of a seal, so a PublicKey holds the expanded form.
// Equal keys share it, so that they stay equal under ==.
var expanded = struct {
	sync.Mutex
	keys map[string]weak.Pointer[xwing.PublicKey]
}{keys: map[string]weak.Pointer[xwing.PublicKey]{}}

func intern(raw string, key *xwing.PublicKey) PublicKey {
	expanded.Lock()
	defer expanded.Unlock()
	if shared := expanded.keys[raw].Value(); shared != nil {
		return PublicKey{V3, raw, shared}
	}
	expanded.keys[raw] = weak.Make(key)
	runtime.AddCleanup(key, forget, raw)
	return PublicKey{V3, raw, key}
}

func forget(raw string) {
	expanded.Lock()
	defer expanded.Unlock()
	if expanded.keys[raw].Value() == nil {
		delete(expanded.keys, raw)
	}
}
