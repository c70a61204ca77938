package envelope_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/hook"
	"github.com/grantwire/grantwire/strict"
)

const (
	audience = "api.example.com"
	epoch    = 1790000000
)

var (
	address = envelope.NewAddress(1, 0xabcd1234)
	errDown = errors.New("down")
)

func privateKey(n byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32))
}

func clockAt(t int64) func() time.Time { return func() time.Time { return time.Unix(t, 999e6) } }

func newSigner(n byte) *envelope.Signer {
	s := must.Get(envelope.NewSigner(address, privateKey(n)))
	s.Now = clockAt(epoch)
	return s
}

func signAt(t int64) envelope.Signed {
	s := newSigner(1)
	s.Now = clockAt(t)
	return must.Get(s.Sign(context.Background(), audience, nil))
}

func config() envelope.Config {
	return envelope.Config{
		Audience: audience,
		Keys:     envelope.StaticKeys{address: {{}, newSigner(1).PublicKey(), newSigner(2).PublicKey()}},
		Nonces:   envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}),
		Now:      clockAt(epoch),
	}
}

func verify(c envelope.Config, signed envelope.Signed, body io.Reader) error {
	return must.Err(must.Get(envelope.NewVerifier(c)).Verify(context.Background(), signed, body))
}

func TestOnlyAGoodRequestSpendsItsNonce(t *testing.T) {
	c, signed := config(), signAt(epoch)
	unread := iotest.ErrReader(errDown)
	with := func(change func(*envelope.Config)) envelope.Config { c := c; change(&c); return c }

	wantErr(t, verify(c, envelope.Signed{Signature: signed.Signature}, unread), envelope.ErrMalformed)
	wantErr(t, verify(c, envelope.Signed{Envelope: signed.Envelope}, unread), envelope.ErrMalformed)
	wantErr(t, verify(c, envelope.Signed{Envelope: signed.Envelope, Signature: signAt(epoch).Signature}, unread),
		envelope.ErrBadSignature)
	wantErr(t, verify(with(func(c *envelope.Config) { c.Keys = envelope.StaticKeys{} }), signed, unread),
		envelope.ErrUnknownSender)
	wantErr(t, verify(with(func(c *envelope.Config) { c.Now = clockAt(epoch + 301) }), signed, unread),
		envelope.ErrStale)
	wantErr(t, verify(with(func(c *envelope.Config) { c.Audience = "other" }), signed, unread),
		envelope.ErrWrongAudience)
	wantErr(t, verify(c, signed, unread), errDown)
	wantErr(t, verify(c, signed, strings.NewReader("x")), envelope.ErrWrongBody)

	got, err := must.Get(envelope.NewVerifier(c)).Verify(t.Context(), signed, strings.NewReader(""))
	nonce := must.Get(envelope.Parse(signed.Envelope)).Nonce
	want := envelope.Sender{Address: address, Time: epoch, Nonce: nonce, Key: newSigner(1).PublicKey()}
	if err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
	wantErr(t, verify(c, signed, nil), envelope.ErrReplay)
}

func TestEachRegisteredKeySigns(t *testing.T) {
	for n, want := range map[byte]error{1: nil, 2: nil, 3: envelope.ErrBadSignature} {
		wantErr(t, verify(config(), must.Get(newSigner(n).Sign(t.Context(), audience, nil)), nil), want)
	}
}

// The zero PublicKey is a point of order 4, so a quarter of these would hold.
func TestZeroKeyVerifiesNothing(t *testing.T) {
	forged := base64.StdEncoding.EncodeToString(append([]byte{1}, make([]byte, 63)...))
	for range 64 {
		wantErr(t, verify(config(), envelope.Signed{Envelope: signAt(epoch).Envelope, Signature: forged}, nil),
			envelope.ErrBadSignature)
	}
}

func TestFreshness(t *testing.T) {
	for _, c := range []struct {
		past, future envelope.Seconds
		time         int64
		want         string
	}{
		{0, 0, epoch - 300, "<nil>"},
		{300, 300, epoch + 300, "<nil>"},
		{0, 5, epoch - 301, "too old: 301 s, and the limit is 300 s"},
		{5, 0, epoch + 301, "in the future: by 301 s, and the limit is 300 s; check the clocks"},
		{60, 5, epoch - 60, "<nil>"},
		{60, 5, epoch - 61, "too old"},
		{60, 5, epoch + 5, "<nil>"},
		{60, 5, epoch + 6, "in the future"},
		{0, 0, 0, "too old"},
		{0, 0, epoch*1000 + 999, "milliseconds"},
		{0, 0, epoch * 500, "check the clocks"},
		{0, 0, epoch + 1<<55, "check the clocks"},
		{0, 0, math.MaxInt64, "check the clocks"},
	} {
		cfg := config()
		cfg.PastSkew, cfg.FutureSkew = c.past, c.future
		if got := fmt.Sprint(verify(cfg, signAt(c.time), nil)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestTimeSpentOnTheBodyCounts(t *testing.T) {
	now := int64(epoch)
	clock := func() time.Time { return time.Unix(now, 0) }
	slow := readerFunc(func([]byte) (int, error) { now += 61; return 0, io.EOF })
	s, c := newSigner(1), config()
	s.Now, c.Now, c.PastSkew = clock, clock, 60
	signed := must.Get(s.Sign(t.Context(), audience, slow))
	wantErr(t, verify(c, signed, nil), nil)
	wantErr(t, verify(c, signed, slow), envelope.ErrStale)
}

// failing is a key lookup and a nonce store.
type failing struct{ err error }

func (f failing) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) {
	return []envelope.PublicKey{newSigner(1).PublicKey()}, f.err
}

func (f failing) Spend(context.Context, envelope.Claim) error { return f.err }

func TestUnavailableIsNoRefusal(t *testing.T) {
	for _, c := range []struct{ keys, nonces, want error }{
		{errDown, nil, envelope.ErrUnavailable},
		{nil, errDown, envelope.ErrUnavailable},
		{envelope.ErrUnknownSender, nil, envelope.ErrUnknownSender},
		{nil, envelope.ErrStale, envelope.ErrStale},
		{nil, envelope.ErrStoreFull, envelope.ErrUnavailable},
	} {
		cfg := config()
		cfg.Keys, cfg.Nonces = failing{c.keys}, failing{c.nonces}
		err := verify(cfg, signAt(epoch), nil)
		if wantErr(t, err, c.want); !errors.Is(err, c.keys) && !errors.Is(err, c.nonces) {
			t.Errorf("%v hides its cause", err)
		}
		if strings.Count(fmt.Sprint(err), "unavailable") > 1 {
			t.Errorf("%v repeats itself", err)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for name, change := range map[string]func(*envelope.Config){
		"no audience": func(c *envelope.Config) { c.Audience = "" },
		"no keys":     func(c *envelope.Config) { c.Keys = nil },
		"both":        func(c *envelope.Config) { c.Registry = registryFunc(nil) },
		"no store":    func(c *envelope.Config) { c.Nonces = nil },
		"past":        func(c *envelope.Config) { c.PastSkew = 301 },
		"future":      func(c *envelope.Config) { c.FutureSkew = 301 },
	} {
		c := config()
		if change(&c); must.Err(envelope.NewVerifier(c)) == nil {
			t.Errorf("took a config with %s", name)
		}
	}
}

// opaque hides the key's type, as a KMS client would.
type opaque struct{ crypto.Signer }

func TestKeysThatLiveElsewhere(t *testing.T) {
	c := config()
	c.Now = nil
	remote := func(sign envelope.SignFunc) (envelope.Signed, error) {
		return must.Get(envelope.NewRemoteSigner(address, newSigner(1).PublicKey(), sign)).Sign(t.Context(),
			audience, nil)
	}
	with := func(n byte) envelope.SignFunc {
		return func(ctx context.Context, message []byte) ([]byte, error) {
			if ctx != t.Context() {
				t.Error("the context was not passed on")
			}
			return ed25519.Sign(privateKey(n), message), nil
		}
	}
	wantErr(t, verify(c, must.Get(remote(with(1))), nil), nil)
	opaqueSigner := must.Get(envelope.NewSigner(address, opaque{privateKey(1)}))
	wantErr(t, verify(c, must.Get(opaqueSigner.Sign(t.Context(), audience, nil)), nil), nil)
	wantErr(t, must.Err(remote(with(2))), envelope.ErrBadKey)
	wantErr(t, must.Err(remote(func(context.Context, []byte) ([]byte, error) { return nil, nil })), envelope.ErrBadKey)
	wantErr(t, must.Err(remote(func(context.Context, []byte) ([]byte, error) { return nil, errDown })),
		envelope.ErrUnavailable)
	wantErr(t, must.Err(envelope.NewRemoteSigner(address, envelope.PublicKey{}, with(1))), envelope.ErrBadKey)
	wantErr(t, must.Err(envelope.NewRemoteSigner(address, newSigner(1).PublicKey(), nil)), envelope.ErrBadKey)
}

func TestSignerRefusals(t *testing.T) {
	mismatched := ed25519.PrivateKey(append(privateKey(1).Seed(), privateKey(2)[32:]...))
	for _, key := range []crypto.Signer{nil, privateKey(1)[:32], mismatched, &mismatched, (*ed25519.PrivateKey)(nil)} {
		wantErr(t, must.Err(envelope.NewSigner(address, key)), envelope.ErrBadKey)
	}
	wantErr(t, must.Err(envelope.NewSigner(envelope.Address{}, privateKey(1))), envelope.ErrMalformed)
	wantErr(t, must.Err(new(envelope.Signer).Sign(t.Context(), audience, nil)), envelope.ErrBadKey)
	s := newSigner(1)
	wantErr(t, must.Err(s.Sign(t.Context(), "a|b", nil)), envelope.ErrMalformed)
	wantErr(t, must.Err(s.Sign(t.Context(), audience, iotest.ErrReader(errDown))), errDown)
	s.Now = clockAt(-1)
	wantErr(t, must.Err(s.Sign(t.Context(), audience, nil)), envelope.ErrMalformed)
}

func TestKeysNeverPrint(t *testing.T) {
	seed := []byte("thirty-two bytes, all secret....")
	key := ed25519.NewKeyFromSeed(seed)
	leaktest.Check(t, must.Get(envelope.NewSigner(address, key)), seed)
	c := envelope.IssuerConfig{KeyID: "k", Keys: envelope.StaticKeys{}}
	leaktest.Check(t, must.Get(envelope.NewIssuer(key, c)), seed)
	for _, holder := range []any{must.Get(envelope.NewSigner(address, key)), must.Get(envelope.NewIssuer(key, c))} {
		if _, err := json.Marshal(holder); err == nil {
			t.Errorf("a %T was marshaled", holder)
		}
	}
}

// Unlike a reader, the same slice can be passed any number of times.
func TestBytesAreCoveredEachTime(t *testing.T) {
	body, v := []byte("pay 1"), must.Get(envelope.NewVerifier(config()))
	for range 2 {
		signed := must.Get(newSigner(1).SignBytes(t.Context(), audience, body))
		for _, other := range [][]byte{nil, []byte("pay 9")} {
			wantErr(t, must.Err(v.VerifyBytes(t.Context(), signed, other)), envelope.ErrWrongBody)
		}
		wantErr(t, must.Err(v.VerifyBytes(t.Context(), signed, body)), nil)
	}
}

func TestTheAcceleratorIsAsked(t *testing.T) {
	c := config()
	c.Accelerator = hook.NewAccelerator(func([32]byte, []byte, [64]byte) bool { return false })
	wantErr(t, verify(c, signAt(epoch), nil), envelope.ErrBadSignature)
}

func TestASignerKeepsItsOwnCopyOfTheKey(t *testing.T) {
	key := privateKey(1)
	s := must.Get(envelope.NewSigner(address, key))
	s.Now = clockAt(epoch)
	clear(key)
	wantErr(t, verify(config(), must.Get(s.SignBytes(t.Context(), audience, nil)), nil), nil)
}

type withPublic struct {
	crypto.Signer
	public crypto.PublicKey
}

func (w withPublic) Public() crypto.PublicKey { return w.public }

func TestASignersPublicKeyIsChecked(t *testing.T) {
	for want, public := range map[string]crypto.PublicKey{
		"want an Ed25519 key, not": "text", "of 32 bytes": ed25519.PublicKey{1},
		"small order": make(ed25519.PublicKey, 32),
	} {
		err := must.Err(envelope.NewSigner(address, withPublic{public: public}))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSignMessage(t *testing.T) {
	note := strict.Define("note-v1", strict.Required("text", func(s *string) *string { return s }, strict.Text(1, 9)))
	local := newSigner(1)
	remote := func(key byte, err error) *envelope.Signer {
		return must.Get(envelope.NewRemoteSigner(address, local.PublicKey(),
			func(_ context.Context, b []byte) ([]byte, error) {
				return ed25519.Sign(privateKey(key), b), err
			}))
	}
	for signer, want := range map[*envelope.Signer]error{
		local: nil, remote(1, nil): nil, remote(2, nil): strict.ErrBadKey, remote(1, errDown): envelope.ErrUnavailable,
		new(envelope.Signer): strict.ErrBadKey,
	} {
		signed, err := envelope.SignMessage(t.Context(), signer, note, "hello")
		wantErr(t, err, want)
		if want == nil && must.Get(note.Verify(signed, local.PublicKey().Ed25519())).Value != "hello" {
			t.Errorf("it signed %s", signed)
		}
	}
}
