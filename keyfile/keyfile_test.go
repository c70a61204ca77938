package keyfile_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/keyfile"
)

var (
	std, url = base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString

	seed      = []byte("thirty-two bytes of a test seed.")
	otherSeed = bytes.ToUpper(seed)

	ed, otherEd       = ed25519.NewKeyFromSeed(seed), ed25519.NewKeyFromSeed(otherSeed)
	ec                = must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed))
	otherEC           = must.Get(ecdsa.ParseRawPrivateKey(elliptic.P256(), otherSeed))
	point, otherPoint = must.Get(ec.PublicKey.Bytes()), must.Get(otherEC.PublicKey.Bytes())
)

func block(typ string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: typ, Bytes: der}))
}

func pkcs8(key crypto.Signer) string {
	return block("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(key)))
}

func spki(key crypto.Signer) string {
	return block("PUBLIC KEY", must.Get(x509.MarshalPKIXPublicKey(key.Public())))
}

func openSSH(key crypto.Signer) string {
	return string(pem.EncodeToMemory(must.Get(ssh.MarshalPrivateKey(key, ""))))
}

func sshPublic(key crypto.Signer) string {
	return string(ssh.MarshalAuthorizedKey(must.Get(ssh.NewPublicKey(key.Public()))))
}

func ssh2Public(key crypto.Signer, headers string) string {
	blob := strings.Fields(sshPublic(key))[1]
	return "---- BEGIN SSH2 PUBLIC KEY ----\n" + headers + blob[:64] +
		"\n" + blob[64:] + "\n---- END SSH2 PUBLIC KEY ----\n"
}

func edJWK(x []byte) string {
	return fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","x":%q,"d":%q}`, url(x), url(seed))
}

func ecJWK(point []byte, more string) string {
	return fmt.Sprintf("{\n \"kty\": \"EC\", \"crv\": \"P-256\", \"x\": %q, \"y\": %q%s\n}\n",
		url(point[1:33]), url(point[33:]), more)
}

func pilot(private, public []byte) string {
	return fmt.Sprintf("{\n  \"private_key\": %q,\n  \"public_key\": %q\n}", std(private), std(public))
}

// pkcs8v2 is RFC 8410's form with the public key, as Rust's ring writes it.
func pkcs8v2(public []byte) string {
	head := must.Get(hex.DecodeString("3051020101300506032b657004220420"))
	return block("PRIVATE KEY", bytes.Join([][]byte{head, seed, {0x81, 0x21, 0}, public}, nil))
}

// swap replaces the first copy of some bytes inside a PEM block.
func swap(text string, from, to []byte) string {
	b, _ := pem.Decode([]byte(text))
	return block(b.Type, bytes.Replace(b.Bytes, from, to, 1))
}

var (
	sec1  = block("EC PRIVATE KEY", must.Get(x509.MarshalECPrivateKey(ec)))
	withD = fmt.Sprintf(`, "d": %q, "ext": true, "key_ops": ["deriveBits"]`, url(seed))
)

func TestEveryFormAsPeopleSaveIt(t *testing.T) {
	edWire, ecWire := std(ed[32:]), url(point)
	xwing := block("GRANTWIRE X-WING PRIVATE KEY", seed)
	xwingWire := must.Get(keyfile.Parse([]byte(xwing))).String()
	saves := map[string]func(string) string{
		"clean":       func(s string) string { return s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s+"\n", "\n", "\r\n") },
		"blank lines": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\n") },
		"indented":    func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n\t") },
		"pasted":      func(s string) string { return "# a\n```text\n// b\n" + s + "\n```\n" },
		"in quotes":   func(s string) string { return `"` + strings.TrimSpace(s) + "\" \r\n" },
		"in single":   func(s string) string { return "'" + s + "'" },
		"in curly":    func(s string) string { return "“" + s + "”" },
		"from a page": func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
		"BOM":         func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			return must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s + "\r\n"))
		},
	}
	for _, c := range []struct {
		name, text, want string
		private          bool
	}{
		{"ed PKCS#8", pkcs8(ed), edWire, true},
		{"ed PKCS#8 v2", pkcs8v2(ed[32:]), edWire, true},
		{"ed behind text", "{the node's key}\n" + pkcs8(ed), edWire, true},
		{"ed both halves", spki(ed) + pkcs8(ed) + spki(ed), edWire, true},
		{"ed SPKI", spki(ed), edWire, false},
		{"ed OpenSSH", openSSH(ed), edWire, true},
		{"ed OpenSSH public", sshPublic(ed), edWire, false},
		{"ed RFC 4716", ssh2Public(ed, "Comment: \"eddsa-key-20270102\"\n"), edWire, false},
		{"ed RFC 4716, long header", ssh2Public(ed, "Subject: me\nComment: a: \\\nlong\\\none\n"), edWire, false},
		{"ec RFC 4716", ssh2Public(ec, ""), ecWire, false},
		{"ed JWK", edJWK(ed[32:]), edWire, true},
		{"Pilot", pilot(ed, ed[32:]), edWire, true},
		{"Pilot public", pilot(nil, ed[32:]), edWire, false},
		{"ed wire", edWire, edWire, false},
		{"ec PKCS#8", pkcs8(ec), ecWire, true},
		{"ec SEC1", block("EC PARAMETERS", []byte{6}) + sec1, ecWire, true},
		{"ec SPKI", spki(ec), ecWire, false},
		{"ec OpenSSH", openSSH(ec), ecWire, true},
		{"ec OpenSSH public", sshPublic(ec), ecWire, false},
		{"ec JWK", ecJWK(point, withD), ecWire, true},
		{"ec JWK public", ecJWK(point, ""), ecWire, false},
		{"ec wire", ecWire, ecWire, false},
		{"xwing PEM", xwing, xwingWire, true},
		{"xwing wire", xwingWire, xwingWire, false},
	} {
		for how, save := range saves {
			k, err := keyfile.Parse([]byte(save(c.text)))
			if err != nil || k.String() != c.want || k.IsPrivate() != c.private {
				t.Errorf("%s, %s: got %.50s, private %t, %v", c.name, how, k, k.IsPrivate(), err)
			}
			leaktest.Check(t, k, seed)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"Pilot's public_key":    {pilot(ed, otherEd[32:]), keyfile.ErrMismatch},
		"Pilot's second half":   {pilot(append(bytes.Clone(seed), otherEd[32:]...), otherEd[32:]), keyfile.ErrMismatch},
		"ed JWK halves":         {edJWK(otherEd[32:]), keyfile.ErrMismatch},
		"ec JWK halves":         {ecJWK(otherPoint, withD), keyfile.ErrMismatch},
		"SEC1 halves":           {swap(sec1, point, otherPoint), keyfile.ErrMismatch},
		"ec PKCS#8 halves":      {swap(pkcs8(ec), point, otherPoint), keyfile.ErrMismatch},
		"ed PKCS#8 halves":      {pkcs8v2(otherEd[32:]), keyfile.ErrMismatch},
		"OpenSSH outer half":    {swap(openSSH(ed), ed[32:], otherEd[32:]), keyfile.ErrMismatch},
		"OpenSSH seed":          {swap(openSSH(ed), seed, otherSeed), keyfile.ErrMismatch},
		"two blocks' halves":    {pkcs8(ed) + spki(otherEd), keyfile.ErrMismatch},
		"two private keys":      {pkcs8(ed) + pkcs8(otherEd), keyfile.ErrMalformed},
		"two SSH keys":          {sshPublic(ed) + sshPublic(otherEd), keyfile.ErrMalformed},
		"two RFC 4716 keys":     {ssh2Public(ed, "") + ssh2Public(otherEd, ""), keyfile.ErrMalformed},
		"RFC 4716 and a line":   {ssh2Public(ed, "") + sshPublic(otherEd), keyfile.ErrMalformed},
		"RFC 4716 cut short":    {ssh2Public(ed, "")[:102], keyfile.ErrMalformed},
		"only quotes":           {`""`, keyfile.ErrMalformed},
		"a damaged block first": {pkcs8(ed)[:60] + "\n" + pkcs8(otherEd), keyfile.ErrMalformed},
		"Pilot with a seed":     {pilot(seed, ed[32:]), keyfile.ErrMalformed},
		"raw seed":              {string(seed), keyfile.ErrMalformed},
		"hex seed":              {hex.EncodeToString(seed), keyfile.ErrMalformed},
		"small order":           {std(make([]byte, 32)), keyfile.ErrMalformed},
		"short X-Wing seed":     {block("GRANTWIRE X-WING PRIVATE KEY", seed[1:]), keyfile.ErrMalformed},
		"JSON cut short":        {edJWK(ed[32:])[:120], keyfile.ErrMalformed},
		"empty":                 {"\r\n", keyfile.ErrMalformed},
		"too large":             {pkcs8(ed) + strings.Repeat("\n", 64<<10), keyfile.ErrMalformed},
		"X25519 JWK":            {strings.Replace(edJWK(ed[32:]), "Ed25519", "X25519", 1), keyfile.ErrWrongAlgorithm},
		"encrypted":             {block("ENCRYPTED PRIVATE KEY", seed), keyfile.ErrEncrypted},
	} {
		if _, err := keyfile.Parse([]byte(c.text)); !errors.Is(err, c.want) || leaktest.Shows(err.Error(), seed) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestPuTTYPrivateKeyGetsItsCure(t *testing.T) {
	_, err := keyfile.Parse([]byte("PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\nPrivate-Lines: 1\n" + std(seed)))
	if !strings.Contains(fmt.Sprint(err), "-O private-openssh") || leaktest.Shows(err.Error(), seed) {
		t.Errorf("got %v", err)
	}
}

func TestBareBytesAreNeverASeed(t *testing.T) {
	k := must.Get(keyfile.Parse([]byte(std(ed[32:]))))
	if _, err := k.Signer(envelope.NewAddress(1, 2)); !errors.Is(err, keyfile.ErrNotPrivate) {
		t.Errorf("got %v", err)
	}
}

func TestKeyGivenAsAPathIsNotRepeated(t *testing.T) {
	for _, key := range []string{
		edJWK(ed[32:]),
		edJWK(make([]byte, 32)),
		std(seed),
		std(seed) + "\r",
		std(ed),
		std([]byte(pkcs8(ed))),
		fmt.Sprintf("%x", seed),
		"My key: " + strings.ReplaceAll(pkcs8(ed), "\n", `\n`),
	} {
		_, err := keyfile.Load(key)
		if err == nil || strings.Contains(err.Error(), key) || leaktest.Shows(err.Error(), seed) {
			t.Errorf("got %v", err)
		}
	}
	const path = "no/such/folder/with/a/name/as/long/as/a/key/node.pem"
	if _, err := keyfile.Load(path); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

func TestJWKOfAnotherCurveIsNamedInFull(t *testing.T) {
	_, err := keyfile.Parse([]byte(`{"kty":"EC","crv":"secp256k1"}`))
	if !strings.Contains(fmt.Sprint(err), "secp256k1") {
		t.Errorf("got %v", err)
	}
}

func TestCryptoSigner(t *testing.T) {
	signer := must.Get(must.Get(keyfile.Parse([]byte(pkcs8(ed)))).CryptoSigner())
	leaktest.Check(t, signer, seed)
	issuer := must.Get(envelope.NewIssuer(signer, envelope.IssuerConfig{KeyID: "k", Keys: envelope.StaticKeys{}}))
	verdict := must.Get(issuer.Judge(t.Context(), envelope.Signed{})).Signed
	if verdict.Signature != std(ed25519.Sign(ed, []byte(verdict.Verdict))) {
		t.Error("the signature is not this key's")
	}
}

func TestWriteFile(t *testing.T) {
	for _, typ := range []keyfile.Type{keyfile.Ed25519, keyfile.P256, keyfile.XWing} {
		path, key := filepath.Join(t.TempDir(), "key"), must.Get(keyfile.Generate(typ))
		if err := key.WriteFile(path); err != nil {
			t.Fatal(err)
		}
		if err := must.Get(keyfile.Generate(typ)).WriteFile(path); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: a second write gave %v", typ, err)
		}
		if k := must.Get(keyfile.Load(path)); k.String() != key.String() || k.Type() != typ || !k.IsPrivate() {
			t.Errorf("%s: read back another key", typ)
		}
		if os.Symlink(path+".target", path+".link") == nil && !errors.Is(key.WriteFile(path+".link"), fs.ErrExist) {
			t.Errorf("%s: wrote through a link", typ)
		}
	}
}
