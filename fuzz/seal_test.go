package fuzz

import (
	"crypto/ecdh"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/internal/model"
	"github.com/grantwire/grantwire/seal"
)

var sealClasses = []error{seal.ErrMalformed, seal.ErrTooLarge, seal.ErrBadKey, seal.ErrBadBinding, seal.ErrCannotOpen}

func newBinding(session, requester, request string, vault bool) model.Binding {
	if vault {
		return model.Binding{session, requester}
	}
	return model.Binding{session, requester, request}
}

func realBinding(b model.Binding) seal.Binding {
	if len(b) == 2 {
		return seal.Vault{Session: b[0], Account: b[1]}
	}
	return seal.Team{Session: b[0], Requester: b[1], Request: b[2]}
}

func realKey(k model.SealKey) (seal.PrivateKey, error) {
	if k.XWing {
		return seal.NewXWingKey(k.Private)
	}
	key, _ := ecdh.P256().NewPrivateKey(k.Private) // nil if it is none, which NewP256Key refuses
	return seal.NewP256Key(key)
}

// checkOpen returns the secret, or "" if the delivery is rightly refused.
func checkOpen(t rapid.TB, k model.SealKey, b model.Binding, delivery string) string {
	want, ok := model.ParseDelivery(delivery)
	data := []byte(delivery)
	d, err := seal.ParseDelivery(data)
	same(t, "the caller's bytes", string(data), delivery)
	if agree(t, delivery, err, ok, sealClasses) {
		same(t, "the delivery written back", d.String(), want.String())
	}
	checkJoin(t, delivery)
	key, err := realKey(k)
	if !agree(t, fmt.Sprint(k), err, k.Valid(), sealClasses) {
		return ""
	}
	secret, ok := k.Open(b, delivery)
	got, err := key.Open(realBinding(b), d)
	agree(t, fmt.Sprint(b, " ", delivery), err, ok, sealClasses)
	same(t, "the secret", string(got.Reveal()), secret)
	return secret
}

// checkJoin takes what looks like k and s out of the JSON, quotes and all, and
// checks that neither can spell a part of the other.
func checkJoin(t rapid.TB, delivery string) {
	k, s, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(delivery, `{"k":"`), `"}`), `","s":"`)
	want, ok := model.ParseDelivery(`{"k":` + model.Quote(k) + `,"s":` + model.Quote(s) + `}`)
	if d, err := seal.JoinDelivery(k, s); agree(t, k+" "+s, err, ok, sealClasses) {
		same(t, "the joined delivery", d.String(), want.String())
		same(t, "its parts", fmt.Sprintln(d.Split()), fmt.Sprintln(k, s))
	}
}

func FuzzSealOpen(f *testing.F) {
	for _, in := range inputs(f, "seal.open") {
		f.Add([]byte(in.Text("private_key")), in.Text("key_type") == "xwing",
			in.Text("session"), in.Text("requester"), in.Text("request"),
			!in.Has("request"), []byte(in.Text("delivery")))
	}
	f.Fuzz(func(t *testing.T, privateKey []byte, xwing bool, session, requester, request string, vault bool, delivery []byte) {
		checkOpen(t, model.SealKey{Private: privateKey, XWing: xwing},
			newBinding(session, requester, request, vault), string(delivery))
	})
}

// checkSeal seals with each implementation and opens with both, under the
// binding and under another.
func checkSeal(t rapid.TB, k model.SealKey, b, other model.Binding, secret string) {
	recipient := k.Recipient()
	public := must.Get(realKey(k)).PublicKey()
	same(t, "the public key", public.String(), recipient.String())

	ok := b.Valid() && 1 <= len(secret) && len(secret) <= 8192
	deliveries := []string{recipient.Seal(b, secret).String()}
	d, err := seal.Seal(public, realBinding(b), []byte(secret))
	if agree(t, fmt.Sprint(b, len(secret)), err, ok, sealClasses) {
		deliveries = append(deliveries, d.String())
		first, _ := model.ParseDelivery(d.String())
		second, _ := model.ParseDelivery(must.Get(seal.Seal(public, realBinding(b), []byte(secret))).String())
		if first.K == second.K || first.S[:12] == second.S[:12] {
			t.Fatalf("two seals share a key or a nonce: %v and %v", first, second)
		}
	} else {
		secret = ""
	}
	for _, d := range deliveries {
		same(t, "the secret", checkOpen(t, k, b, d), secret)
		if !slices.Equal(b, other) && checkOpen(t, k, other, d) != "" {
			t.Fatalf("sealed under %q, opened under %q", b, other)
		}
	}
}

func sealKey(name string, xwing bool) model.SealKey {
	private := sha256.Sum256([]byte(name))
	private[0] &= 0x7f // below the order of P-256
	return model.SealKey{Private: private[:], XWing: xwing}
}

// recut spells the binding as version 2 does, and cuts that at other places.
func recut(b model.Binding, first, second int) model.Binding {
	all := strings.Join(b, "")
	if second%2 == 1 { // with the separators, as a part that holds a NUL would
		all = strings.Join(b[:2], "\x00") + strings.Join(append([]string{""}, b[2:]...), "\x00mcp-team:")
		session, account, _ := strings.Cut(all, "\x00")
		return model.Binding{session, account}
	}
	first %= len(all) + 1
	second = first + second/2%(len(all)-first+1)
	return newBinding(all[:first], all[first:second], all[second:], second == len(all))
}

func FuzzSealBothWays(f *testing.F) {
	for i, in := range inputs(f, "seal.seal") {
		f.Add("key", i%2 == 0, in.Text("session"), in.Text("requester"),
			in.Text("request"), !in.Has("request"), in.Text("secret"), uint16(1), uint16(2))
	}
	f.Fuzz(func(t *testing.T, key string, xwing bool, session, requester, request string, vault bool, secret string, first, second uint16) {
		b := newBinding(session, requester, request, vault)
		checkSeal(t, sealKey(key, xwing), b, recut(b, int(first), int(second)), secret)
	})
}

func drawSealKey(t *rapid.T) model.SealKey {
	return sealKey(bytesOf(t, "key", 2), rapid.Bool().Draw(t, "X-Wing"))
}

func drawBinding(t *rapid.T) model.Binding {
	return newBinding(validText(t, "session", 256), validText(t, "requester", 256),
		validText(t, "request", 256), rapid.Bool().Draw(t, "vault"))
}

func TestSealBothWays(t *testing.T) {
	property(t, 2, func(t *rapid.T) {
		b := drawBinding(t)
		part := rapid.IntRange(0, len(b)-1).Draw(t, "part")
		if rarely(t, "any text") {
			b[part] = pick(t, "text", text(t, "text", 256), "", "a\x00b", pad("", "x", 257))
		}
		other := slices.Clone(b)
		switch pick(t, "other binding", "changed", "recut", "other kind", "swapped") {
		case "changed":
			other[part] = spoil(t, other[part])
		case "recut":
			other = recut(b, rapid.IntRange(0, 600).Draw(t, "first"), rapid.IntRange(0, 600).Draw(t, "second"))
		case "other kind":
			other = newBinding(b[0], b[1], "x", len(b) == 3)
		case "swapped":
			other[0], other[part] = other[part], other[0]
		}
		checkSeal(t, drawSealKey(t), b, other, pad("", "s\x00\xff", pick(t, "size", 14, 1, 8192, 8193, 0)))
	})
}

// Any change to k or s must fail. A change to their spelling need not.
func TestSealOpen(t *testing.T) {
	property(t, 5, func(t *rapid.T) {
		k, b := drawSealKey(t), drawBinding(t)
		sealed := k.Recipient().Seal(b, "secret")
		d := sealed
		switch pick(t, "change", "spelling", "s", "k", "move", "version", "key") {
		case "s":
			d.S = spoil(t, d.S)
		case "k":
			d.K = spoil(t, d.K)
		case "move":
			at := len(d.K) + pick(t, "by", 1, -1)
			d.K, d.S = (d.K + d.S)[:at], (d.K + d.S)[at:]
		case "version":
			d.Version = pick(t, "version", "v2", "v3", "v1", "V2", "")
		case "key":
			k = drawSealKey(t)
		}
		json := jsonObject(t, member{"k", jsonString(t, maybeRespell(t, model.URL(d.K)))},
			member{"s", jsonString(t, d.Version+"."+maybeRespell(t, model.URL(d.S)))})
		if rarely(t, "space up to the limit") {
			json = pad(json, " ", 16384+pick(t, "over", 0, 1))
		}
		if parsed, _ := model.ParseDelivery(json); checkOpen(t, k, b, json) != "" && parsed != sealed {
			t.Fatalf("%v was changed to %s, and still opens", sealed, json)
		}
	})
}
