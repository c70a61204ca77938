package model

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/elliptic"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"golang.org/x/crypto/hkdf"
)

var (
	xwing = hpke.MLKEM768X25519()
	p256  = elliptic.P256().Params()
)

// A Binding is session, requester and request; or session and account.
type Binding []string

// Valid reports whether every part is allowed.
func (b Binding) Valid() bool {
	return !slices.ContainsFunc(b, func(part string) bool { return !IsText(part, 1, 256) })
}

func (b Binding) associatedData() []byte {
	if len(b) == 3 {
		return fmt.Appendf(nil, "%s\x00%s\x00mcp-team:%s", b[0], b[1], b[2])
	}
	return fmt.Appendf(nil, "%s\x00%s", b[0], b[1])
}

func (b Binding) info() []byte {
	info := append([]byte("grantwire seal v3"), byte(len(b)%256))
	for _, part := range b {
		info = append(append(info, byte(len(part)/256%256), byte(len(part)%256)), part...)
	}
	return info
}

// A Delivery holds k and s decoded.
type Delivery struct{ Version, K, S string }

func (d Delivery) String() string {
	return fmt.Sprintf(`{"k":%q,"s":%q}`, URL(d.K), d.Version+"."+URL(d.S))
}

// ParseDelivery checks a delivery's form.
func ParseDelivery(data string) (Delivery, bool) {
	object, _ := members(data)
	k, _ := unquote(object["k"])
	s, _ := unquote(object["s"])
	version, s, _ := strings.Cut(s, ".")
	k, kOK := FromURL(k)
	s, sOK := FromURL(s)
	secret := 0
	if version == "v2" && isP256Point(k) {
		secret = len(s) - 12 - 16
	} else if version == "v3" && len(k) == 1120 {
		secret = len(s) - 16
	}
	fits := len(data) <= 16384 && 1 <= secret && secret <= 8192
	return Delivery{version, k, s}, fits && len(object) == 2 && kOK && sOK
}

// isP256Point checks an uncompressed point against y² = x³ − 3x + b.
func isP256Point(raw string) bool {
	if len(raw) != 65 || raw[0] != 4 {
		return false
	}
	x, y := new(big.Int).SetBytes([]byte(raw[1:33])), new(big.Int).SetBytes([]byte(raw[33:]))
	n := minus(new(big.Int).Mul(x, x), big.NewInt(3))
	n = minus(plus(n.Mul(n, x), p256.B), new(big.Int).Mul(y, y))
	return x.Cmp(p256.P) < 0 && y.Cmp(p256.P) < 0 && n.Mod(n, p256.P).Sign() == 0
}

// A Recipient is a public seal key.
type Recipient struct{ Version, Raw string }

// ParseRecipient reads the wire form.
func ParseRecipient(s string) (Recipient, bool) {
	if s, found := strings.CutPrefix(s, "xwing."); found {
		raw, ok := FromURL(s)
		_, err := xwing.NewPublicKey([]byte(raw))
		return Recipient{"v3", raw}, ok && err == nil
	}
	raw, ok := FromURL(s)
	return Recipient{"v2", raw}, ok && isP256Point(raw)
}

func (r Recipient) String() string { return map[string]string{"v3": "xwing."}[r.Version] + URL(r.Raw) }

// Fingerprint returns the key's short name.
func (r Recipient) Fingerprint() string {
	h := Hash(r.Raw)
	return h[:4] + "-" + h[4:8] + "-" + h[8:12] + "-" + h[12:16]
}

// Seal seals any secret under any binding, allowed or not.
func (r Recipient) Seal(b Binding, secret string) Delivery {
	if r.Version == "v3" {
		key := must(xwing.NewPublicKey([]byte(r.Raw)))
		out := must(hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), b.info(), []byte(secret)))
		return Delivery{"v3", string(out[:1120]), string(out[1120:])}
	}
	sender := SealKey{Private: must(ecdh.P256().GenerateKey(rand.Reader)).Bytes()}
	nonce := []byte(rand.Text()[:12])
	sealed := sender.gcm(r.Raw).Seal(nonce, nonce, []byte(secret), b.associatedData())
	return Delivery{"v2", sender.Recipient().Raw, string(sealed)}
}

// A SealKey is a P-256 scalar or an X-Wing seed.
type SealKey struct {
	Private []byte
	XWing   bool
}

// Valid reports whether k is a key. The other methods need one.
func (k SealKey) Valid() bool {
	n := new(big.Int).SetBytes(k.Private)
	return len(k.Private) == 32 && (k.XWing || n.Sign() > 0 && n.Cmp(p256.N) < 0)
}

// Recipient returns the public half.
func (k SealKey) Recipient() Recipient {
	if k.XWing {
		return Recipient{"v3", string(must(xwing.NewPrivateKey(k.Private)).PublicKey().Bytes())}
	}
	return Recipient{"v2", string(must(ecdh.P256().NewPrivateKey(k.Private)).PublicKey().Bytes())}
}

func (k SealKey) gcm(theirs string) cipher.AEAD {
	x := must(must(ecdh.P256().NewPrivateKey(k.Private)).ECDH(must(ecdh.P256().NewPublicKey([]byte(theirs)))))
	key := make([]byte, 32)
	must(io.ReadFull(hkdf.New(sha256.New, x, nil, []byte("shell.online session vault v2")), key))
	return must(cipher.NewGCM(must(aes.NewCipher(key))))
}

// Open checks a delivery's JSON and the binding, and returns the secret.
func (k SealKey) Open(b Binding, delivery string) (string, bool) {
	d, ok := ParseDelivery(delivery)
	if !ok || !b.Valid() || k.XWing != (d.Version == "v3") {
		return "", false
	}
	if !k.XWing {
		secret, err := k.gcm(d.K).Open(nil, []byte(d.S[:12]), []byte(d.S[12:]), b.associatedData())
		return string(secret), err == nil
	}
	key := must(xwing.NewPrivateKey(k.Private))
	secret, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), b.info(), []byte(d.K+d.S))
	return string(secret), err == nil
}
