package proofs_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/base64"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/seal"
)

func drawBinding(t *rapid.T) (seal.Binding, object) {
	session, requester, request := drawText(t, 1, 256), drawText(t, 1, 256), drawText(t, 1, 256)
	if oneIn(t, 3) {
		if d := drawDeclaration(t); d.message != nil {
			r, _ := d.draw(t)
			return seal.Bind(d.message, r), d.with("value", d.value(r))
		}
	}
	if oneIn(t, 2) {
		return seal.Vault{Session: session, Account: requester}, object{"session": session, "requester": requester}
	}
	return seal.Team{Session: session, Requester: requester, Request: request},
		object{"session": session, "requester": requester, "request": request}
}

// Package seal does not show a binding's bytes. They equal the specification's if the
// standard library opens the delivery under those.
func TestSealBindings(t *testing.T) {
	seed := sha256.Sum256(nil)
	p256, xwing := must.Get(ecdh.P256().NewPrivateKey(seed[:])), must.Get(hpke.MLKEM768X25519().NewPrivateKey(seed[:]))
	recipients := map[string]seal.PublicKey{
		"v2": must.Get(seal.NewP256Key(p256)).PublicKey(), "v3": must.Get(seal.NewXWingKey(seed[:])).PublicKey(),
	}
	open := func(version string, d seal.Delivery, binding []byte) ([]byte, error) {
		k, s := d.Split()
		key := must.Get(base64.RawURLEncoding.DecodeString(k))
		sealed := must.Get(base64.RawURLEncoding.DecodeString(s[len("v2."):]))
		if version == "v3" {
			return hpke.Open(xwing, hpke.HKDFSHA256(), hpke.AES256GCM(), binding, append(key, sealed...))
		}
		shared := must.Get(p256.ECDH(must.Get(ecdh.P256().NewPublicKey(key))))
		derived := must.Get(hkdf.Key(sha256.New, shared, nil, "shell.online session vault v2", 32))
		block := must.Get(aes.NewCipher(derived))
		return must.Get(cipher.NewGCMWithRandomNonce(block)).Open(nil, nil, sealed, binding)
	}
	generated(t, 10, func(t *rapid.T, c comparison) {
		binding, in := drawBinding(t)
		version := oneOf(t, "v2", "v3")
		in["version"] = version
		theirs := c.ask("seal.binding", in)
		delivery, err := seal.Seal(recipients[version], binding, []byte("secret"))
		agree := (theirs == nil) == (err != nil)
		if agree && err == nil {
			_, err = open(version, delivery, []byte(theirs.text("binding")))
			agree = err == nil
		}
		if !agree {
			t.Fatalf("%s: %v\n  Go: %v\nLean: %v", disagree, in, err, theirs)
		}
	})
}
