package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
)

func sealV2(to PublicKey, binding, secret []byte) (Delivery, error) {
	sender, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return Delivery{}, err
	}
	aead, err := aeadV2(sender, to.raw)
	if err != nil {
		return Delivery{}, err
	}
	sealed := aead.Seal(nil, nil, secret, binding) //nolint:gosec // this AEAD draws its own nonce
	return Delivery{V2, string(sender.PublicKey().Bytes()), string(sealed)}, nil
}

func openV2(key ecdh.KeyExchanger, binding []byte, d Delivery) ([]byte, error) {
	aead, err := aeadV2(key, d.k)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, []byte(d.s), binding)
}

// aeadV2 returns a cipher that puts a random nonce before the ciphertext.
func aeadV2(ours ecdh.KeyExchanger, theirs string) (cipher.AEAD, error) {
	point, err := ecdh.P256().NewPublicKey([]byte(theirs))
	if err != nil {
		return nil, err
	}
	shared, err := ours.ECDH(point)
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, shared, nil, "shell.online session vault v2", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
