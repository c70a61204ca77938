package strict_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/edwards25519"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/strict"
)

type ticket struct {
	Tenant   string
	Expires  time.Time
	Targets  []string
	Labels   map[string]string
	Note     string
	Priority int
}

var (
	ticketFields = []strict.Field[ticket]{
		strict.Required("tenant", func(t *ticket) *string { return &t.Tenant }, strict.Text(1, 64)),
		strict.Required("expires", func(t *ticket) *time.Time { return &t.Expires }, strict.Time()),
		strict.Required("targets", func(t *ticket) *[]string { return &t.Targets },
			strict.List(1, 16, strict.Text(1, 64))),
		strict.Optional("labels", func(t *ticket) *map[string]string { return &t.Labels },
			strict.Map(0, 4, strict.Text(1, 32), strict.Text(0, 64))),
		strict.Optional("note", func(t *ticket) *string { return &t.Note }, strict.Lines(0, 1<<16)),
	}
	priority = strict.Added("priority", func(t *ticket) *int { return &t.Priority }, strict.Int(1, 9))

	firstTicket = strict.Define("ticket-v1", ticketFields...)
	grownTicket = strict.Define("ticket-v1", append(ticketFields[:5:5], priority)...)
	nextTicket  = strict.Define("ticket-v2", ticketFields...)

	aTicket = ticket{
		Tenant: "acme", Expires: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Targets: []string{"web-1", "web-2"},
		Labels: map[string]string{"team": "billing", "env": "staging"}, Note: "Restart both.\n\tThen check.",
	}

	alice, alicePublic = keyPair(1)
	bob, bobPublic     = keyPair(2)
)

func keyPair(n byte) (ed25519.PrivateKey, ed25519.PublicKey) {
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
	return key, key.Public().(ed25519.PublicKey)
}

func TestSignedMessageFormat(t *testing.T) {
	signature := ed25519.Sign(alice, must.Get(firstTicket.SignedBytes(aTicket)))
	want := "ticket-v1 " + base64.StdEncoding.EncodeToString(alicePublic) + " " +
		base64.StdEncoding.EncodeToString(signature) + ` {"tenant":"acme","expires":"2030-01-02T03:04:05.000Z",` +
		`"targets":["web-1","web-2"],"labels":{"env":"staging","team":"billing"},` +
		`"note":"Restart both.\n\tThen check."}`
	for _, key := range []crypto.Signer{alice, &alice, remoteSigner{alicePublic, alice}} {
		if got, err := firstTicket.Sign(key, aTicket); string(got) != want {
			t.Errorf("%T: got %s, %v\nwant %s", key, got, err, want)
		}
	}
}

func TestVerifyTellsTheKeyAndTheVersion(t *testing.T) {
	reader := strict.Versions[ticket]{firstTicket, nextTicket}
	for _, m := range reader {
		for i, key := range []ed25519.PrivateKey{alice, bob} {
			got, err := reader.Verify(must.Get(m.Sign(key, aTicket)), alicePublic, bobPublic)
			want := strict.Verified[ticket]{Value: aTicket, Name: m.Name(), KeyIndex: i}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v, want %v", got, err, want)
			}
		}
	}
}

// The first would hide the second, and nobody would know until an added field is set.
func TestVersionsWithOneNameAreRefused(t *testing.T) {
	reader := strict.Versions[ticket]{firstTicket, nextTicket, strict.Define[ticket](firstTicket.Name())}
	_, err := reader.Verify(must.Get(firstTicket.Sign(alice, aTicket)), alicePublic)
	if err == nil || !strings.Contains(err.Error(), "two versions are named ticket-v1") {
		t.Error(err)
	}
}

func TestVerifyRefusals(t *testing.T) {
	signed := string(must.Get(firstTicket.Sign(alice, aTicket)))
	edit := func(from, to string) string { return strings.Replace(signed, from, to, 1) }
	b64 := base64.StdEncoding.EncodeToString
	_, carolPublic := keyPair(3)
	for input, want := range map[string]error{
		"":                       strict.ErrMalformed,
		signed[:100]:             strict.ErrMalformed,
		strings.Repeat("x", 300): strict.ErrMalformed,
		edit(b64(alicePublic), b64(alicePublic[:31])): strict.ErrMalformed,
		edit("== {", "A= {"):                          strict.ErrMalformed,
		signed + "\n":                                 strict.ErrMalformed,
		edit(`"acme"`, `"\u0061cme"`):                 strict.ErrMalformed,
		edit(`"acme"`, `""`):                          strict.ErrInvalid,
		signed + strings.Repeat(" ", 1<<20):           strict.ErrTooLarge,
		edit("ticket-v1", "ticket-v3"):                strict.ErrOtherMessage,
		edit(b64(alicePublic), b64(carolPublic)):      strict.ErrUnknownKey,
		edit(b64(alicePublic), b64(bobPublic)):        strict.ErrBadSignature,
		edit("ticket-v1", "ticket-v2"):                strict.ErrBadSignature,
		edit("acme", "other"):                         strict.ErrBadSignature,
	} {
		got, err := strict.Versions[ticket]{firstTicket, nextTicket}.Verify([]byte(input), alicePublic, bobPublic)
		if !errors.Is(err, want) || got.Value.Tenant != "" {
			t.Errorf("%.300s: got %v, %v, want %v", input, got, err, want)
		}
	}
	if _, err := firstTicket.Verify([]byte(signed)); !errors.Is(err, strict.ErrUnknownKey) {
		t.Errorf("with no key: %v", err)
	}
	if _, err := firstTicket.Verify([]byte(signed), alicePublic, alicePublic[:31]); !errors.Is(err, strict.ErrBadKey) {
		t.Errorf("with a short key: %v", err)
	}
}

func TestLongestName(t *testing.T) {
	m := strict.Define[struct{}](strings.Repeat("n", 64))
	if _, err := m.Verify(must.Get(m.Sign(alice, struct{}{})), alicePublic); err != nil {
		t.Error(err)
	}
}

// Only the signer can make a text that verifies.
func FuzzVerify(f *testing.F) {
	signed := must.Get(firstTicket.Sign(alice, aTicket))
	for i := range signed {
		changed := bytes.Clone(signed)
		changed[i] ^= 1 << (i % 7)
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if _, err := grownTicket.Verify(input, alicePublic); (err == nil) != bytes.Equal(input, signed) {
			t.Errorf("%q: %v", input, err)
		}
	})
}

func TestAddedFieldKeepsOldSignatures(t *testing.T) {
	old := must.Get(firstTicket.Sign(alice, aTicket))
	if got := must.Get(grownTicket.Sign(alice, aTicket)); !bytes.Equal(got, old) {
		t.Errorf("got %s\nwant %s", got, old)
	}
	urgent := aTicket
	urgent.Priority = 9
	signed := must.Get(grownTicket.Sign(alice, urgent))
	if got, err := grownTicket.Verify(signed, alicePublic); err != nil || got.Value.Priority != 9 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := firstTicket.Verify(signed, alicePublic); !errors.Is(err, strict.ErrMalformed) {
		t.Errorf("the old reader: %v", err)
	}
	for _, forged := range [][]byte{
		bytes.Replace(signed, []byte(`,"priority":9`), nil, 1),
		append(old[:len(old)-1:len(old)-1], `,"priority":9}`...),
	} {
		if _, err := grownTicket.Verify(forged, alicePublic); !errors.Is(err, strict.ErrBadSignature) {
			t.Errorf("%s: %v", forged, err)
		}
	}
}

type remoteSigner struct {
	public ed25519.PublicKey
	key    ed25519.PrivateKey
}

func (s remoteSigner) Public() crypto.PublicKey { return s.public }

func (s remoteSigner) Sign(_ io.Reader, data []byte, _ crypto.SignerOpts) ([]byte, error) {
	if s.key == nil {
		return nil, io.ErrClosedPipe
	}
	return ed25519.Sign(s.key, data), nil
}

func TestSignRefusesABadKey(t *testing.T) {
	for _, key := range []crypto.Signer{
		nil, alice[:32], (*ed25519.PrivateKey)(nil), remoteSigner{alicePublic, bob},
		must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
	} {
		if got, err := firstTicket.Sign(key, aTicket); got != nil || !errors.Is(err, strict.ErrBadKey) {
			t.Errorf("%T: got %s, %v", key, got, err)
		}
	}
	if _, err := firstTicket.Sign(remoteSigner{public: alicePublic}, aTicket); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the signer's error is lost: %v", err)
	}
}

// smallOrderKeys returns every spelling of the eight points that anyone can sign for.
func smallOrderKeys(t *testing.T) (keys []ed25519.PublicKey) {
	t.Helper()
	ofOrder8 := must.Get(base64.StdEncoding.DecodeString("JuiVj8KyJ7BFw/SJ8u+Y8NXfrAXTxjM5sTgCiG1T/AU="))
	generator, p := must.Get(new(edwards25519.Point).SetBytes(ofOrder8)), edwards25519.NewIdentityPoint()
	for i := range 8 {
		if p.Add(p, generator); (p.Equal(edwards25519.NewIdentityPoint()) == 1) != (i == 7) {
			t.Fatal("the generator's order is not 8")
		}
		keys = append(keys, p.Bytes())
	}
	for _, low := range []byte{0xed, 0xee} { // p and p+1
		keys = append(keys, append([]byte{low}, bytes.Repeat([]byte{0xff}, 31)...))
	}
	for _, key := range keys {
		keys = append(keys, append(key[:31:31], key[31]^0x80))
	}
	return keys
}

func forgedFor(key ed25519.PublicKey) []byte {
	identity := append(edwards25519.NewIdentityPoint().Bytes(), make([]byte, 32)...)
	b64 := base64.StdEncoding.EncodeToString
	return []byte("empty " + b64(key) + " " + b64(identity) + " {}")
}

func TestKeyOfSmallOrderVerifiesNothing(t *testing.T) {
	for _, key := range smallOrderKeys(t) {
		if _, err := strict.Empty.Verify(forgedFor(key), key); !errors.Is(err, strict.ErrBadKey) {
			t.Errorf("%x: %v", key, err)
		}
	}
}

// Each call takes turns with the bare signature of the same bytes, so that both
// meet the same load.
func BenchmarkSigned(b *testing.B) {
	long, russian := aTicket, aTicket
	long.Note = strings.Repeat("Roll back if the error rate is high, then tell Zoë.\n", 300)
	russian.Note = strings.Repeat("Откатите, если доля ошибок высока.\n", 250)
	for name, value := range map[string]ticket{"ticket": aTicket, "16KB": long, "16KB-Russian": russian} {
		data, signed := must.Get(firstTicket.SignedBytes(value)), must.Get(firstTicket.Sign(alice, value))
		signature := ed25519.Sign(alice, data)
		b.Run("sign/"+name, func(b *testing.B) {
			compare(b, func() { must.Get(firstTicket.Sign(alice, value)) }, func() { ed25519.Sign(alice, data) })
		})
		b.Run("verify/"+name, func(b *testing.B) {
			compare(b, func() { must.Get(firstTicket.Verify(signed, bobPublic, alicePublic)) },
				func() { ed25519.Verify(alicePublic, data, signature) })
		})
	}
}

// compare reports the ratio of the medians.
func compare(b *testing.B, ours, bare func()) {
	b.Helper()
	var times [2][]time.Duration
	for b.Loop() {
		for i, call := range [...]func(){ours, bare} {
			start := time.Now()
			call()
			times[i] = append(times[i], time.Since(start))
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	b.ReportMetric(float64(times[0][b.N/2])/float64(times[1][b.N/2]), "times-bare")
}
