package keyfile

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/grantwire/grantwire/internal/wire"
)

const (
	pemStart   = "-----BEGIN "
	xwingBlock = "GRANTWIRE X-WING PRIVATE KEY"
)

var errDamaged = errMalformed("its PEM block is damaged or cut short")

var (
	foldedBlock  = regexp.MustCompile(`(-----BEGIN [A-Z0-9 -]+?-----)(.+?)(-----END [A-Z0-9 -]+?-----)`)
	foldedBreaks = regexp.MustCompile(`(\\+[rn])+`)
)

// unfoldPEM restores the blocks of a line whose breaks became \n or spaces, as in
// an environment variable.
func unfoldPEM(line string) string {
	if !foldedBlock.MatchString(line) {
		return line
	}
	line = foldedBlock.ReplaceAllString(line, `\n$1\n$2\n$3\n`)
	return foldedBreaks.ReplaceAllString(line, "\n")
}

// parsePEM allows one key, which may come as both its halves, among blocks that
// are not keys.
func parsePEM(text string) (Key, error) {
	var found Key
	unread := strings.Count("\n"+text, "\n"+pemStart) // pem.Decode skips a damaged block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if unread--; !strings.HasSuffix(block.Type, " KEY") {
			continue
		}
		k, err := parseBlock(block)
		switch {
		case err != nil:
			return Key{}, err
		case found.typ == "" || found.String() == k.String():
			if !found.IsPrivate() {
				found = k
			}
		case found.IsPrivate() != k.IsPrivate():
			return Key{}, ErrMismatch
		default:
			return Key{}, errSeveral
		}
	}
	if unread > 0 {
		return Key{}, errDamaged
	}
	if found.typ == "" {
		return Key{}, errMalformed("none of its PEM blocks is a key; for a certificate, use openssl x509 -pubkey")
	}
	return found, nil
}

func parseBlock(block *pem.Block) (Key, error) {
	if block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return Key{}, fmt.Errorf("%w; save a plain copy with openssl pkey", ErrEncrypted)
	}
	switch block.Type {
	case xwingBlock:
		return newKey(xwingSeed(block.Bytes))
	case "OPENSSH PRIVATE KEY":
		return parseOpenSSH(block)
	case "PUBLIC KEY":
		var spki struct{ Algorithm pkix.AlgorithmIdentifier }
		_, _ = asn1.Unmarshal(block.Bytes, &spki)
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return Key{}, unreadable(spki.Algorithm.Algorithm, curveOf(spki.Algorithm))
		}
		return newKey(parsed)
	case "PRIVATE KEY":
		var outer pkcs8
		var inner sec1
		_, _ = asn1.Unmarshal(block.Bytes, &outer)
		_, _ = asn1.Unmarshal(outer.Private, &inner)
		parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		if err != nil {
			return Key{}, unreadable(outer.Algorithm.Algorithm, curveOf(outer.Algorithm))
		}
		return newKeyWithPoints(parsed, outer.Public, inner.Public)
	case "EC PRIVATE KEY":
		var key sec1
		_, _ = asn1.Unmarshal(block.Bytes, &key)
		parsed, err := x509.ParseECPrivateKey(block.Bytes)
		if err != nil {
			return Key{}, unreadable(oidEC, key.Curve)
		}
		return newKeyWithPoints(parsed, key.Public)
	case "RSA PRIVATE KEY", "RSA PUBLIC KEY", "DSA PRIVATE KEY":
		return Key{}, errAlgorithm(block.Type[:3])
	}
	return Key{}, errAlgorithm("in a PEM block of another kind")
}

// crypto/x509 does the parsing. These types get at two things that it keeps to
// itself: which algorithm it refused, and the public half that it ignored.
type (
	pkcs8 struct {
		Version    int
		Algorithm  pkix.AlgorithmIdentifier
		Private    []byte
		Attributes asn1.RawValue  `asn1:"optional,tag:0"`
		Public     asn1.BitString `asn1:"optional,tag:1"`
	}
	sec1 struct {
		Version int
		Private []byte
		Curve   asn1.ObjectIdentifier `asn1:"optional,explicit,tag:0"`
		Public  asn1.BitString        `asn1:"optional,explicit,tag:1"`
	}
)

var (
	oidEC      = asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}
	oidP256    = asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}
	oidEd25519 = asn1.ObjectIdentifier{1, 3, 101, 112}
)

func curveOf(algorithm pkix.AlgorithmIdentifier) (curve asn1.ObjectIdentifier) {
	_, _ = asn1.Unmarshal(algorithm.Parameters.FullBytes, &curve)
	return curve
}

func unreadable(algorithm, curve asn1.ObjectIdentifier) error {
	switch {
	case algorithm == nil || algorithm.Equal(oidEd25519):
		return errDamaged
	case !algorithm.Equal(oidEC):
		return errAlgorithm("of the algorithm with OID " + algorithm.String())
	case curve != nil && !curve.Equal(oidP256):
		return errAlgorithm("on the curve with OID " + curve.String())
	}
	return errMalformed("it is damaged, or has a compressed point or an unnamed curve; " +
		"for those, use openssl ec -conv_form uncompressed -param_enc named_curve")
}

func newKeyWithPoints(parsed any, stated ...asn1.BitString) (Key, error) {
	k, err := newKey(parsed)
	if err != nil {
		return Key{}, err
	}
	point, _ := wire.Std.Decode(k.String())
	compressed := point
	if k.typ == P256 {
		point, _ = wire.URL.Decode(k.String())
		compressed = append([]byte{2 | point[64]&1}, point[1:33]...)
	}
	for _, s := range stated {
		if len(s.Bytes) > 0 && !bytes.Equal(s.Bytes, point) && !bytes.Equal(s.Bytes, compressed) {
			return Key{}, ErrMismatch
		}
	}
	return k, nil
}

func parseOpenSSH(block *pem.Block) (Key, error) {
	var header struct {
		Cipher, KDF, Options string
		Keys                 uint32
		Public               []byte
		Rest                 []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(bytes.TrimPrefix(block.Bytes, []byte("openssh-key-v1\x00")), &header) != nil {
		return Key{}, errDamaged
	}
	public, err := ssh.ParsePublicKey(header.Public)
	if err != nil {
		return Key{}, errDamaged
	}
	stated, err := newKey(public)
	if err != nil {
		return Key{}, err
	}
	parsed, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(block))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return Key{}, fmt.Errorf("%w; take the passphrase off a copy with ssh-keygen -p", ErrEncrypted)
	}
	if err != nil {
		return Key{}, errMalformed("the OpenSSH key is damaged, or its halves do not match")
	}
	k, err := newKey(parsed)
	if err == nil && k.String() != stated.String() {
		return Key{}, ErrMismatch
	}
	return k, err
}
