package keyfile

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
)

// likeKey matches PEM, JSON, and 32 bytes or more in base64 or hex. It goes by
// looks, since a key that would not load is a secret too.
var likeKey = regexp.MustCompile(`-----BEGIN |\{\s*\\?"|^[\w+/=\s-]{43,}$`)

// Load reads the one key in a file, which may be a pipe.
func Load(path string) (Key, error) {
	f, err := os.Open(path)
	if err != nil {
		if likeKey.MatchString(path) { // err would print it
			return Key{}, fmt.Errorf("want the path of a key file, "+
				"and this looks like a key itself, so it is not shown: %w", errors.Unwrap(err))
		}
		return Key{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return Key{}, err
	}
	k, err := Parse(data)
	if err != nil {
		return Key{}, fmt.Errorf("%s: %w", path, err)
	}
	k.path = path
	return k, nil
}

// Generate makes a private key.
func Generate(typ Type) (Key, error) {
	seed := make([]byte, 32)
	rand.Read(seed)
	switch typ {
	case Ed25519:
		return newKey(ed25519.NewKeyFromSeed(seed))
	case XWing:
		return newKey(xwingSeed(seed))
	case P256:
		key, err := ecdh.P256().GenerateKey(rand.Reader)
		if err != nil {
			return Key{}, err
		}
		return newKey(key)
	}
	return Key{}, errAlgorithm("of an unknown type")
}

// WriteFile saves a private key as PEM, in a new file of mode 0600. If path
// exists, even as a dangling link, the error matches [fs.ErrExist].
func (k Key) WriteFile(path string) error {
	block, err := k.pemBlock()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and a key file is never overwritten", path, fs.ErrExist)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(f, block), f.Sync(), f.Close()); err != nil {
		os.Remove(path)
		return err
	}
	return nil
}

func (k Key) pemBlock() (*pem.Block, error) {
	if !k.IsPrivate() {
		return nil, k.withPath(ErrNotPrivate)
	}
	if seed, ok := k.private().(xwingSeed); ok {
		return &pem.Block{Type: xwingBlock, Bytes: seed}, nil
	}
	der, err := x509.MarshalPKCS8PrivateKey(k.private())
	return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, err
}
