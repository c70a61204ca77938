package seal_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/mlkem"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

type use struct{ Tenant, Operation string }

func defineUse(name string) *strict.Message[use] {
	return strict.Define(name,
		strict.Required("tenant", func(u *use) *string { return &u.Tenant }, strict.Text(1, 64)),
		strict.Required("operation", func(u *use) *string { return &u.Operation }, strict.Text(0, 64)),
	)
}

func TestNoTwoBindingsAreEqual(t *testing.T) {
	a, b := defineUse("a"), defineUse("b")
	bindings := []seal.Binding{
		team, seal.Vault{Session: "s", Account: "u"}, seal.Bind(strict.Empty, struct{}{}),
		seal.Bind(a, use{"s", "u"}), seal.Bind(a, use{"su", ""}),
		seal.Bind(a, use{"s", "delete"}), seal.Bind(b, use{"s", "u"}),
	}
	for _, version := range versions {
		key := must.Get(seal.NewRequestKey(version))
		for i, sealed := range bindings {
			d := must.Get(seal.Seal(key.PublicKey(), sealed, []byte("x")))
			for j, opened := range bindings {
				if _, err := key.Open(opened, d); (err == nil) != (i == j) {
					t.Errorf("%s: sealed under %d, opened under %d: %v", version, i, j, err)
				}
			}
		}
	}
	must.Be(t, seal.Bind(a, use{}).Check(), seal.ErrBadBinding)
	must.Be(t, seal.Bind(a, use{}).Check(), strict.ErrInvalid)
}

func TestEmbeddedBindingIsRefused(t *testing.T) {
	type withTeam struct {
		seal.Team
		Operation string
	}
	type withBinding struct {
		seal.Binding
		Operation string
	}
	key := must.Get(seal.NewRequestKey(seal.V2))
	d := must.Get(seal.Seal(key.PublicKey(), &team, []byte("x")))
	for _, b := range []seal.Binding{withTeam{team, "read"}, &withTeam{team, "read"}, withBinding{team, "read"}} {
		must.Be(t, must.Err(seal.Seal(key.PublicKey(), b, []byte("x"))), seal.ErrBadBinding)
		must.Be(t, must.Err(key.Open(b, d)), seal.ErrBadBinding)
	}
}

func TestDeclaredBindingOpensWithTheStandardLibrary(t *testing.T) {
	seed, message, value := make([]byte, 32), defineUse("a"), use{"t", "read"}
	recipient := must.Get(seal.NewXWingKey(seed)).PublicKey()
	k, s := must.Get(seal.Seal(recipient, seal.Bind(message, value), []byte("x"))).Split()
	sealed := append(must.Get(base64.RawURLEncoding.DecodeString(k)),
		must.Get(base64.RawURLEncoding.DecodeString(s[3:]))...)
	info := append([]byte("grantwire seal v3\x00"), must.Get(message.SignedBytes(value))...)
	got, err := hpke.Open(must.Get(hpke.MLKEM768X25519().NewPrivateKey(seed)),
		hpke.HKDFSHA256(), hpke.AES256GCM(), info, sealed)
	if string(got) != "x" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSmallOrderAgreesWithTheStandardLibrary(t *testing.T) {
	raw := must.Get(base64.RawURLEncoding.DecodeString(must.Get(seal.NewRequestKey(seal.V3)).PublicKey().String()[6:]))
	ours, refused := must.Get(ecdh.X25519().GenerateKey(rand.Reader)), 0
	top := strings.Repeat("ff", 30) + "7f"
	for _, spelling := range []string{
		"00", "01", "02", "09", "eb" + top, "ec" + top, "ed" + top, "ee" + top, "ef" + top,
		"e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
		"5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
	} {
		for _, topBit := range []byte{0, 0x80} {
			point := raw[1184:]
			clear(point)
			copy(point, must.Get(hex.DecodeString(spelling)))
			point[31] |= topBit
			_, want := ours.ECDH(must.Get(ecdh.X25519().NewPublicKey(point)))
			_, err := seal.Seal(must.Get(seal.ParsePublicKey("xwing."+b64(raw))), team, []byte("x"))
			if (err == nil) != (want == nil) {
				t.Errorf("%x: got %v, want %v", point, err, want)
			} else if err != nil {
				refused++
			}
		}
	}
	if refused != 14 {
		t.Errorf("%d points were refused, want 14", refused)
	}
}

// A sender can make a delivery whose X25519 half adds nothing to the key.
func TestDeliveryOfSmallOrderDoesNotOpen(t *testing.T) {
	key := must.Get(seal.NewRequestKey(seal.V3))
	raw := must.Get(base64.RawURLEncoding.DecodeString(key.PublicKey().String()[6:]))
	shared, k := must.Get(mlkem.NewEncapsulationKey768(raw[:1184])).Encapsulate()
	zero := make([]byte, 32)
	combined := sha3.Sum256(slices.Concat(shared, zero, zero, raw[1184:], []byte(`\.//^\`)))

	const suite = "HPKE-v1HPKE\x64\x7a\x00\x01\x00\x02" // RFC 9180, section 5.1
	extract := func(salt []byte, label string) []byte {
		return must.Get(hkdf.Extract(sha256.New, []byte(suite+label), salt))
	}
	context := "\x00" + string(extract(nil, "psk_id_hash")) +
		string(extract(nil, "info_hashgrantwire seal v3\x02\x00\x01s\x00\x01u"))
	expand := func(label string, size byte) []byte {
		return must.Get(hkdf.Expand(sha256.New, extract(combined[:], "secret"),
			string([]byte{0, size})+suite+label+context, int(size)))
	}
	sealed := must.Get(cipher.NewGCM(must.Get(aes.NewCipher(expand("key", 32))))).Seal(nil,
		expand("base_nonce", 12), []byte("x"), nil)
	d := must.Get(seal.JoinDelivery(b64(append(k, zero...)), "v3."+b64(sealed)))
	must.Be(t, must.Err(key.Open(seal.Vault{Session: "s", Account: "u"}, d)), seal.ErrCannotOpen)
}

func TestEqualKeysAreEqual(t *testing.T) {
	key := must.Get(seal.NewRequestKey(seal.V3)).PublicKey()
	if must.Get(seal.ParsePublicKey(key.String())) != key {
		t.Error("a key differs from its parsed form")
	}
}

func TestSecretsAreNotLostInJSON(t *testing.T) {
	key := must.Get(seal.NewRequestKey(seal.V2))
	secret := must.Get(key.Open(team, must.Get(seal.Seal(key.PublicKey(), team, []byte("x")))))
	if must.Err(json.Marshal(key)) == nil || must.Err(json.Marshal(secret)) == nil {
		t.Error("no error")
	}
	var out strings.Builder
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", key, "secret", secret)
	if want := fmt.Sprintf(`"key":%q,"secret":"[secret]"`, key); !strings.Contains(out.String(), want) {
		t.Errorf("got %s, want %s", &out, want)
	}
}
