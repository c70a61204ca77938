package keyfile

import (
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/seal"
)

const maxFile = 64 << 10

// Errors from parsers are dropped throughout, since they can quote the key.
func errMalformed(reason string) error { return fmt.Errorf("%w: %s", ErrMalformed, reason) }

func errAlgorithm(found string) error {
	return fmt.Errorf("%w: the key is %s; want ed25519, p256 or xwing", ErrWrongAlgorithm, found)
}

var (
	errSeveral = errMalformed("it holds several keys; keep one")
	errSeed    = errMalformed("32 bare bytes are read only as an Ed25519 public key in base64, and this is none; " +
		"they are never taken for a seed, so save a private key as PEM or JWK")
)

// ignoredLine is a blank line, a comment, or the fence around a pasted key. A bare
// key can start with two slashes, but has no space after them.
var ignoredLine = regexp.MustCompile("^($|#|// |```)")

// Parse reads the one key in a file's content, which is at most 64 KiB.
func Parse(data []byte) (Key, error) {
	if len(data) > maxFile {
		return Key{}, errMalformed("it is over 64 KiB")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return Key{}, errMalformed("it is not text")
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(string(decoded), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if line = strings.Join(strings.Fields(line), " "); !ignoredLine.MatchString(line) {
			lines = append(lines, unfoldPEM(line))
		}
	}
	text := unquote(strings.Join(lines, "\n"))
	switch {
	case len(data) == ed25519.SeedSize:
		return Key{}, errSeed
	case text == "":
		return Key{}, errMalformed("it is empty")
	case strings.HasPrefix(text, pemStart) || strings.Contains(text, "\n"+pemStart):
		return parsePEM(text)
	case strings.Contains(text, ssh2Start):
		return parseSSH2(text)
	case strings.HasPrefix(text, "PuTTY-User-Key-File-"):
		return Key{}, errPuTTY
	case text[0] == '{':
		return parseJSON([]byte(text))
	}
	public, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return parseBare(strings.ReplaceAll(text, "\n", ""))
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(rest); err == nil {
		return Key{}, errSeveral
	}
	return newKey(public)
}

// unquote drops the quotes that cmd.exe's echo, jq or a word processor leave around a key.
func unquote(text string) string {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
		inner, opened := strings.CutPrefix(text, pair[0])
		if inner, closed := strings.CutSuffix(inner, pair[1]); opened && closed {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

func parseBare(text string) (Key, error) {
	if key, err := seal.ParsePublicKey(text); err == nil {
		return newKey(key)
	} else if strings.HasPrefix(text, "xwing.") {
		return Key{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if key, err := envelope.ParsePublicKey(text); err == nil {
		return Key{typ: Ed25519, verify: key, bare: true}, nil
	}
	std, _ := wire.Std.Decode(text)
	url, _ := wire.URL.Decode(text)
	digits, _ := hex.DecodeString(text)
	switch {
	case len(std) == ed25519.SeedSize || len(url) == ed25519.SeedSize || len(digits) == ed25519.SeedSize:
		return Key{}, errSeed
	case len(std) == ed25519.PrivateKeySize:
		return newKey(ed25519.PrivateKey(std))
	case len(url) == 65:
		return Key{}, errMalformed("it is not a point on the P-256 curve")
	}
	return Key{}, errMalformed("want PEM, an SSH key, a JWK, Pilot's key file, or a public key in its wire form")
}

func parseJSON(text []byte) (Key, error) {
	var file struct {
		Private    string `json:"private_key"`
		Public     string `json:"public_key"`
		Kty        string `json:"kty"`
		Crv        string `json:"crv"`
		D          string `json:"d"`
		X          string `json:"x"`
		Ciphertext string `json:"ciphertext"`
	}
	switch {
	case json.Unmarshal(text, &file) != nil:
		return Key{}, errMalformed("its JSON is broken, has a name twice, or has another value where a string must be")
	case file.Private != "" || file.Public != "":
		return parsePilot(file.Private, file.Public)
	case file.Ciphertext != "":
		return Key{}, fmt.Errorf("%w; save it as a plain JWK", ErrEncrypted)
	case file.Kty == "":
		return Key{}, errMalformed("want one JWK, with kty, or Pilot's key file, with private_key and public_key")
	case file.Crv != "Ed25519" && file.Crv != "P-256":
		return Key{}, errAlgorithm(fmt.Sprintf("a JWK of type %.16q", strings.TrimSpace(file.Kty+" "+file.Crv)))
	}
	var jwk jose.JSONWebKey
	if jwk.UnmarshalJSON(text) != nil {
		seed, _ := wire.URL.Decode(file.D)
		x, _ := wire.URL.Decode(file.X)
		if file.Crv == "Ed25519" && len(seed) == ed25519.SeedSize && len(x) == ed25519.PublicKeySize {
			if _, err := newKey(ed25519.PrivateKey(append(seed, x...))); err != nil {
				return Key{}, err
			}
		}
		return Key{}, errMalformed("the JWK lacks a part, or has one that is invalid")
	}
	return newKey(jwk.Key)
}

func parsePilot(private, public string) (Key, error) {
	if private == "" {
		k, err := parseBare(public)
		k.bare = false // its name says what it is
		return k, err
	}
	raw, _ := wire.Std.Decode(private)
	if len(raw) != ed25519.PrivateKeySize {
		return Key{}, errMalformed("private_key must be 64 bytes in standard base64; 32 are never taken for a seed")
	}
	k, err := newKey(ed25519.PrivateKey(raw))
	if err == nil && public != "" && public != k.String() {
		return Key{}, ErrMismatch
	}
	return k, err
}

type xwingSeed []byte

// newKey checks whatever a parser found.
func newKey(parsed any) (k Key, err error) {
	var private crypto.PrivateKey
	switch key := parsed.(type) {
	case envelope.PublicKey:
		k = Key{typ: Ed25519, verify: key}
	case seal.PublicKey:
		k = Key{typ: map[seal.Version]Type{seal.V2: P256, seal.V3: XWing}[key.Version()], sealTo: key}
	case ed25519.PublicKey:
		k.typ = Ed25519
		k.verify, err = envelope.NewPublicKey(key)
	case *ed25519.PrivateKey:
		return newKey(*key)
	case ed25519.PrivateKey:
		if !ed25519.NewKeyFromSeed(key.Seed()).Equal(key) {
			return Key{}, ErrMismatch
		}
		k, err = newKey(key.Public())
		private = key
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return Key{}, errAlgorithm("on the curve " + key.Params().Name)
		}
		point, err := key.ECDH()
		if err != nil {
			return Key{}, errMalformed("it is not a point on the P-256 curve")
		}
		return newKey(point)
	case *ecdsa.PrivateKey:
		stated, err := newKey(&key.PublicKey)
		if err != nil {
			return Key{}, err
		}
		scalar, err := key.ECDH()
		if err != nil {
			return Key{}, errMalformed("its P-256 scalar is out of range")
		}
		if k, err = newKey(scalar); err == nil && k.sealTo != stated.sealTo {
			return Key{}, ErrMismatch
		}
		return k, err
	case *ecdh.PublicKey:
		if k.sealTo, err = seal.NewPublicKey(key); err != nil {
			return Key{}, errAlgorithm(fmt.Sprint(key.Curve()))
		}
		k.typ = P256
	case *ecdh.PrivateKey:
		if k, err = newKey(key.PublicKey()); err != nil {
			return Key{}, err
		}
		private = key
	case xwingSeed:
		var opener seal.PrivateKey
		opener, err = seal.NewXWingKey(key)
		k, private = Key{typ: XWing, sealTo: opener.PublicKey()}, key
	case ssh.PublicKey:
		// A security key has the same point, but signs something else.
		if inner, ok := key.(ssh.CryptoPublicKey); ok && !strings.HasPrefix(key.Type(), "sk-") {
			return newKey(inner.CryptoPublicKey())
		}
		return Key{}, errAlgorithm(key.Type())
	case *rsa.PublicKey, *rsa.PrivateKey:
		return Key{}, errAlgorithm("RSA")
	default:
		return Key{}, errAlgorithm("of another kind")
	}
	if err != nil {
		return Key{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if private != nil {
		k.private = func() crypto.PrivateKey { return private }
	}
	return k, nil
}
