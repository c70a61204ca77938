package seal

import (
	"crypto/hpke"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

func sealV3(to PublicKey, parts []part, secret []byte) (Delivery, error) {
	key, err := xwing().NewPublicKey([]byte(to.raw))
	if err != nil {
		return Delivery{}, err
	}
	out, err := hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), info(parts), secret)
	if err != nil {
		// An X25519 half of small order shows only when it is used.
		return Delivery{}, fmt.Errorf("%w: %w", ErrBadKey, err)
	}
	return Delivery{V3, string(out[:xwingEncSize]), string(out[xwingEncSize:])}, nil
}

func openV3(key hpke.PrivateKey, parts []part, d Delivery) ([]byte, error) {
	return hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), info(parts), []byte(d.k+d.s))
}

func info(parts []part) []byte {
	b := cryptobyte.NewBuilder([]byte("grantwire seal v3"))
	b.AddUint8(uint8(len(parts))) //nolint:gosec // two or three
	for _, p := range parts {
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(p.text)) })
	}
	return b.BytesOrPanic() // fails only for a part of 64 KiB
}
