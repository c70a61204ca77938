package seal_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/seal"
)

var (
	team     = seal.Team{Session: "s", Requester: "u", Request: "r"}
	versions = []seal.Version{seal.V2, seal.V3}
	b64      = base64.RawURLEncoding.EncodeToString
)

func TestRoundTripAtTheLimits(t *testing.T) {
	long := strings.Repeat("é", 128)
	for _, version := range versions {
		key := must.Get(seal.NewRequestKey(version))
		for _, binding := range []seal.Binding{
			team, seal.Team{Session: long, Requester: long, Request: long}, seal.Vault{Session: "s", Account: "u"},
		} {
			for _, secret := range [][]byte{{0}, bytes.Repeat([]byte{0xff}, 8192)} {
				to := must.Get(seal.ParsePublicKey(key.PublicKey().String()))
				sent := must.Get(seal.Seal(to, binding, secret))
				text := []byte(fmt.Sprintf("%-16384s", sent))
				got := must.Get(seal.ParseDelivery(text))
				if got != sent || must.Get(seal.JoinDelivery(sent.Split())) != sent || got.Version() != version ||
					to.Version() != version || !bytes.Equal(must.Get(key.Open(binding, got)).Reveal(), secret) {
					t.Errorf("%s, %T: %d bytes did not come back", version, binding, len(secret))
				}
				must.Be(t, must.Err(seal.ParseDelivery(append(text, ' '))), seal.ErrTooLarge)
			}
		}
		must.Be(t, must.Err(seal.Seal(key.PublicKey(), team, nil)), seal.ErrMalformed)
		must.Be(t, must.Err(seal.Seal(key.PublicKey(), team, make([]byte, 8193))), seal.ErrTooLarge)
	}
}

func TestEveryFailureToOpenIsTheSame(t *testing.T) {
	for _, version := range versions {
		key := must.Get(seal.NewRequestKey(version))
		d := must.Get(seal.Seal(key.PublicKey(), team, []byte("secret")))
		errs := []error{must.Err(key.Open(team, seal.Delivery{}))}
		for _, other := range versions {
			errs = append(errs, must.Err(must.Get(seal.NewRequestKey(other)).Open(team, d)))
		}
		for _, other := range []seal.Binding{
			seal.Team{Session: "x", Requester: "u", Request: "r"},
			seal.Team{Session: "s", Requester: "x", Request: "r"},
			seal.Team{Session: "s", Requester: "u", Request: "x"}, seal.Vault{Session: "s", Account: "u"},
		} {
			errs = append(errs, must.Err(key.Open(other, d)))
		}
		for i, err := range errs {
			if !errors.Is(err, seal.ErrCannotOpen) || err.Error() != seal.ErrCannotOpen.Error() {
				t.Errorf("%s, failure %d: %v", version, i, err)
			}
		}
	}
}

func TestBadBindings(t *testing.T) {
	key := must.Get(seal.NewRequestKey(seal.V2))
	d := must.Get(seal.Seal(key.PublicKey(), team, []byte("secret")))
	must.Be(t, must.Err(key.Open(nil, d)), seal.ErrBadBinding)
	for _, bad := range []string{"", "u\x00mcp-team:r", "\u0085", "\xff", strings.Repeat("x", 257)} {
		for _, b := range []seal.Binding{
			seal.Team{Session: bad, Requester: "u", Request: "r"},
			seal.Team{Session: "s", Requester: bad, Request: "r"},
			seal.Team{Session: "s", Requester: "u", Request: bad},
			seal.Vault{Session: bad, Account: "u"}, seal.Vault{Session: "s", Account: bad},
		} {
			must.Be(t, b.Check(), seal.ErrBadBinding)
			must.Be(t, must.Err(key.Open(b, d)), seal.ErrBadBinding)
			must.Be(t, must.Err(seal.Seal(key.PublicKey(), b, []byte("x"))), seal.ErrBadBinding)
		}
	}
}

func TestBadKeys(t *testing.T) {
	p256 := must.Get(seal.NewRequestKey(seal.V2)).PublicKey().String()
	xwing := must.Get(seal.NewRequestKey(seal.V3)).PublicKey().String()
	for _, text := range []string{
		"", p256 + "=", p256 + "\n", b64(make([]byte, 65)), "xwing." + p256, xwing[6:],
		"xwing." + b64(bytes.Repeat([]byte{0xff}, 1216)), strings.Repeat("A", 1<<20),
	} {
		must.Be(t, must.Err(seal.ParsePublicKey(text)), seal.ErrBadKey)
	}
	must.Be(t, must.Err(seal.NewPublicKey(nil)), seal.ErrBadKey)
	must.Be(t, must.Err(seal.NewRequestKey("")), seal.ErrBadKey)
	must.Be(t, must.Err(seal.NewXWingKey(make([]byte, 31))), seal.ErrBadKey)
	for _, key := range []ecdh.KeyExchanger{
		nil, (*ecdh.PrivateKey)(nil), must.Get(ecdh.X25519().GenerateKey(rand.Reader)),
	} {
		must.Be(t, must.Err(seal.NewP256Key(key)), seal.ErrBadKey)
	}
	must.Be(t, must.Err(seal.Seal(seal.PublicKey{}, team, []byte("x"))), seal.ErrBadKey)
	must.Be(t, must.Err(seal.PrivateKey{}.Open(team, seal.Delivery{})), seal.ErrBadKey)

	smallOrder := must.Get(base64.RawURLEncoding.DecodeString(xwing[6:]))
	clear(smallOrder[1184:])
	must.Be(t, must.Err(seal.Seal(must.Get(seal.ParsePublicKey("xwing."+b64(smallOrder))), team, []byte("x"))),
		seal.ErrBadKey)
}

func TestBadDeliveries(t *testing.T) {
	point, enc := must.Get(seal.NewRequestKey(seal.V2)).PublicKey().String(), b64(make([]byte, 1120))
	sealed := func(size int) string { return b64(make([]byte, size)) }
	must.Be(t, must.Err(seal.JoinDelivery(point, "v2."+sealed(40)+`"} `)), seal.ErrMalformed)
	for _, c := range []struct {
		k, s string
		want error
	}{
		{point, "v2." + sealed(28), seal.ErrMalformed},
		{point, "v2." + sealed(28+8193), seal.ErrTooLarge},
		{enc, "v3." + sealed(16), seal.ErrMalformed},
		{enc, "v3." + sealed(16+8193), seal.ErrTooLarge},
		{point, "v3." + sealed(40), seal.ErrMalformed},
		{enc, "v2." + sealed(40), seal.ErrBadKey},
		{enc, "v4." + sealed(40), seal.ErrMalformed},
		{point + "=", "v2." + sealed(40), seal.ErrMalformed},
		{point, `v2.\n` + sealed(40), seal.ErrMalformed},
		{point, `v2.` + sealed(40) + `","x":"`, seal.ErrMalformed},
	} {
		data := fmt.Appendf(nil, `{"k":"%s","s":"%s"}`, c.k, c.s)
		before := bytes.Clone(data)
		if _, err := seal.ParseDelivery(data); !errors.Is(err, c.want) || !bytes.Equal(data, before) {
			t.Errorf("%.10s %.10s: got %v, want %v and the input unchanged", c.k, c.s, err, c.want)
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	point := must.Get(seal.NewRequestKey(seal.V2)).PublicKey().String()
	fill := func(size int) string { return strings.Repeat("A", size-len(`{"k":"","s":""}`)) }
	for want, err := range map[string]error{
		`field "s": it is missing`:     must.Err(seal.ParseDelivery([]byte(`{"k":""}`))),
		"byte 6: s must start":         must.Err(seal.ParseDelivery([]byte(`{"s":"","k":""}`))),
		"byte 17: k must be base64url": must.Err(seal.ParseDelivery([]byte(`{"s":"v2.", "k":"="}`))),
		"s must continue in base64url": must.Err(seal.JoinDelivery(point, "v2.=")),
		"s must start with":            must.Err(seal.JoinDelivery(fill(seal.MaxDelivery-1), "A")),
		"over 16384 bytes":             must.Err(seal.JoinDelivery(fill(seal.MaxDelivery), "A")),
		"too long for a public key":    must.Err(seal.ParsePublicKey(strings.Repeat("A", 2049))),
		"want an uncompressed P-256":   must.Err(seal.ParsePublicKey(strings.Repeat("A", 2048))),
		"want base64url":               must.Err(seal.ParsePublicKey("=")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHugePartIsRefusedWithoutACopy(t *testing.T) {
	huge := strings.Repeat("A", 1<<20)
	for _, parts := range [][2]string{{huge, ""}, {"", huge}} {
		var err error
		if n := testing.AllocsPerRun(10, func() { _, err = seal.JoinDelivery(parts[0], parts[1]) }); n != 0 {
			t.Errorf("k of %d bytes and s of %d: %v allocations", len(parts[0]), len(parts[1]), n)
		}
		must.Be(t, err, seal.ErrTooLarge)
	}
}

// hardwareKey has only the methods of the interface.
type hardwareKey struct {
	ecdh.KeyExchanger
	fault error
}

func (k *hardwareKey) ECDH(peer *ecdh.PublicKey) ([]byte, error) {
	return must.Get(k.KeyExchanger.ECDH(peer)), k.fault
}

func TestAnyKeyExchanger(t *testing.T) {
	hardware := &hardwareKey{KeyExchanger: must.Get(ecdh.P256().GenerateKey(rand.Reader))}
	key := must.Get(seal.NewP256Key(hardware))
	d := must.Get(seal.Seal(key.PublicKey(), team, []byte("secret")))
	if got := must.Get(key.Open(team, d)).Reveal(); string(got) != "secret" {
		t.Errorf("got %q", got)
	}
	hardware.fault = errors.New("unplugged")
	must.Be(t, must.Err(key.Open(team, d)), seal.ErrCannotOpen)

	sum := sha256.Sum256(hardware.PublicKey().Bytes())
	h := hex.EncodeToString(sum[:])
	if got, want := key.PublicKey().Fingerprint(), h[:4]+"-"+h[4:8]+"-"+h[8:12]+"-"+h[12:16]; got != want {
		t.Errorf("fingerprint %s, want %s", got, want)
	}
}

func TestJSON(t *testing.T) {
	var sent, got struct {
		Key      seal.PublicKey
		Delivery seal.Delivery
	}
	if sent.Delivery.String()+sent.Key.String()+sent.Key.Fingerprint() != "" || (seal.Secret{}).Reveal() != nil {
		t.Error("zero values are not empty")
	}
	sent.Key = must.Get(seal.NewRequestKey(seal.V2)).PublicKey()
	sent.Delivery = must.Get(seal.Seal(sent.Key, team, []byte("x")))
	if err := json.Unmarshal(must.Get(json.Marshal(sent)), &got); err != nil || got != sent {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	secret := []byte("thirty-two bytes, all secret....")
	for _, key := range []seal.PrivateKey{
		must.Get(seal.NewXWingKey(secret)), must.Get(seal.NewP256Key(must.Get(ecdh.P256().NewPrivateKey(secret)))),
	} {
		leaktest.Check(t, key, secret)
		leaktest.Check(t, must.Get(key.Open(team, must.Get(seal.Seal(key.PublicKey(), team, secret)))), secret)
	}
	leaktest.Check(t, must.Err(seal.ParseDelivery(secret)), secret)
	leaktest.Check(t, must.Err(seal.ParsePublicKey(b64(secret))), secret)
}

// The seals that shell.online publishes are not ours to copy. The test looks
// for them beside the checkout.
func TestUpstreamSeals(t *testing.T) {
	for _, maker := range []string{"browser", "go"} {
		t.Run(maker, func(t *testing.T) {
			data, err := os.ReadFile("../../shared/upstream/vault-share-v2-" + maker + ".json")
			if errors.Is(err, fs.ErrNotExist) {
				t.Skip("shell.online's test seals are not here")
			}
			var v map[string]string
			if err := json.Unmarshal(must.Get(data, err), &v); err != nil {
				t.Fatal(err)
			}
			scalar := must.Get(hex.DecodeString(v["recipient_private_key_hex"]))
			key := must.Get(seal.NewP256Key(must.Get(ecdh.P256().NewPrivateKey(scalar))))
			d := must.Get(seal.JoinDelivery(v["sender_public_key"], v["sealed"]))
			got := must.Get(key.Open(seal.Vault{Session: v["session_id"], Account: v["uid"]}, d))
			if string(got.Reveal()) != v["password"] || key.PublicKey().String() != v["recipient_public_key"] {
				t.Errorf("opened %q with the key %v", got.Reveal(), key.PublicKey())
			}
		})
	}
}
