package fuzz

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/internal/model"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/seal"
)

var keyClasses = []error{
	keyfile.ErrMalformed, keyfile.ErrEncrypted, keyfile.ErrWrongAlgorithm, keyfile.ErrNotPrivate, keyfile.ErrMismatch,
}

// A keyFile is one way to store a key, and the public key's wire form.
type keyFile struct {
	text, public string
	private      bool
}

func keyFiles(name string) []keyFile {
	p256, xwing := sealKey(name, false), sealKey(name, true)
	signer := model.NewSigner([32]byte(p256.Private))
	ed, ec := privateKey(signer), must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), p256.Private))
	edPublic, ecPublic, point := signer.Key(), p256.Recipient().String(), p256.Recipient().Raw
	armor := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return []keyFile{
		{armor("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(ed))), edPublic, true},
		{armor("PUBLIC KEY", must.Get(x509.MarshalPKIXPublicKey(ed.Public()))), edPublic, false},
		{string(pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKey(ed, "")))), edPublic, true},
		{string(ssh.MarshalAuthorizedKey(must.Get(ssh.NewPublicKey(ed.Public())))), edPublic, false},
		{fmt.Sprintf(`{"private_key": %q, "public_key": %q}`, model.Std(string(ed)), edPublic), edPublic, true},
		{fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","d":%q,"x":%q}`,
			model.URL(string(ed[:32])), model.URL(string(ed[32:]))), edPublic, true},
		{edPublic, edPublic, false},
		{armor("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(ec))), ecPublic, true},
		{armor("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(ec))), ecPublic, true},
		{armor("PUBLIC KEY", must.Get(x509.MarshalPKIXPublicKey(ec.Public()))), ecPublic, false},
		{fmt.Sprintf(`{"kty":"EC","crv":"P-256","d":%q,"x":%q,"y":%q}`,
			model.URL(string(p256.Private)), model.URL(point[1:33]), model.URL(point[33:])), ecPublic, true},
		{ecPublic, ecPublic, false},
		{armor("GRANTWIRE X-WING PRIVATE KEY", xwing.Private), xwing.Recipient().String(), true},
		{xwing.Recipient().String(), xwing.Recipient().String(), false},
	}
}

// checkKeyFile checks that a key which loads is one that the model allows, that
// its halves belong together, and that it loads the same however it is saved.
func checkKeyFile(t rapid.TB, text string) keyFile {
	key, err := keyfile.Parse([]byte(text))
	if !agree(t, text, err, err == nil, keyClasses) {
		return keyFile{text: text}
	}
	public := key.String()
	same(t, "the wire form, loaded", must.Get(keyfile.Parse([]byte(public))).String(), public)
	if key.Type() == keyfile.Ed25519 {
		agree(t, text, nil, model.IsSigningKey(public), nil)
		if signer, err := key.Signer(envelope.NewAddress(1, 2)); agree(t, text, err, key.IsPrivate(), keyClasses) {
			signed := must.Get(signer.Sign(context.Background(), "service", nil))
			same(t, "the signature's validity", model.Verify(public, []byte(signed.Envelope), signed.Signature), true)
		}
	} else {
		recipient, ok := model.ParseRecipient(public)
		agree(t, text, nil, ok, nil)
		if opener, err := key.OpenKey(); agree(t, text, err, key.IsPrivate(), keyClasses) {
			b := model.Binding{"session", "account"}
			d := must.Get(seal.ParseDelivery([]byte(recipient.Seal(b, "secret").String())))
			same(t, "the secret", string(must.Get(opener.Open(realBinding(b), d)).Reveal()), "secret")
		}
	}

	if utf8.ValidString(text) && !strings.HasPrefix(text, "\ufeff") && len(text) < 8<<10 {
		windows := strings.ReplaceAll("\n"+text+"\n", "\n", "\r\n")
		for _, saved := range []string{
			windows, "\ufeff" + text,
			must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		} {
			again, err := keyfile.Parse([]byte(saved))
			agree(t, saved, err, true, nil)
			same(t, "the key saved another way", fmt.Sprint(again.String(), again.IsPrivate()),
				fmt.Sprint(public, key.IsPrivate()))
		}
	}
	return keyFile{text, public, key.IsPrivate()}
}

func FuzzKeyFile(f *testing.F) {
	for _, file := range keyFiles("seed") {
		f.Add(file.text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkKeyFile(t, text) })
}

func TestKeyFile(t *testing.T) {
	property(t, 1, func(t *rapid.T) {
		want := pick(t, "format", keyFiles(bytesOf(t, "key", 2))...)
		if got := checkKeyFile(t, want.text); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		checkKeyFile(t, spoil(t, want.text))
	})
}
