package fuzz

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

var (
	envelopeClasses = []error{
		envelope.ErrMalformed, envelope.ErrBadKey, envelope.ErrBadSignature, envelope.ErrStale,
		envelope.ErrWrongAudience, envelope.ErrWrongBody, envelope.ErrWrongEnvelope,
	}

	sender, registry = model.NewSigner([32]byte{1}), model.NewSigner([32]byte{2})
)

func privateKey(s model.Signer) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s.Seed()) }

func clockAt(now int64) func() time.Time { return func() time.Time { return time.Unix(now, 0) } }

// oneKey is registered for every address.
type oneKey envelope.PublicKey

func (k oneKey) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) {
	return []envelope.PublicKey{envelope.PublicKey(k)}, nil
}

// noMemory leaves freshness to the verifier, whose faults a real store would hide.
type noMemory struct{}

func (noMemory) Spend(context.Context, envelope.Claim) error { return nil }

// A request is all that reaches a verifier.
type request struct {
	Key, Line, Signature, Audience, Body string
	Now                                  int64
}

func (r request) verify() (envelope.Sender, error) {
	key, err := envelope.ParsePublicKey(r.Key)
	if err != nil {
		return envelope.Sender{}, err
	}
	v, err := envelope.NewVerifier(envelope.Config{
		Audience: envelope.Audience(r.Audience), Keys: oneKey(key), Nonces: noMemory{}, Now: clockAt(r.Now),
	})
	if err != nil {
		return envelope.Sender{}, err
	}
	return v.Verify(context.Background(),
		envelope.Signed{Envelope: r.Line, Signature: r.Signature}, strings.NewReader(r.Body))
}

func checkVerify(t rapid.TB, r request) {
	want, ok := model.ParseEnvelope(r.Line)
	if e, err := envelope.Parse(r.Line); agree(t, r.Line, err, ok, envelopeClasses) {
		same(t, "the envelope", model.Envelope{
			Address: e.Address.Hex(), Time: int64(e.Time), Nonce: e.Nonce.String(),
			BodyHash: e.BodyHash.String(), Audience: string(e.Audience),
		}, want)
		same(t, "the line written back", e.String(), r.Line)
	}
	ok = ok && model.Fresh(want.Time, r.Now, 300, 300) && want.Audience == r.Audience &&
		want.BodyHash == model.Hash(r.Body) && model.Verify(r.Key, []byte(r.Line), r.Signature)
	if from, err := r.verify(); agree(t, fmt.Sprintf("%+v", r), err, ok, envelopeClasses) {
		same(t, "the sender", fmt.Sprintln(from.Address.Hex(), from.Time, from.Nonce),
			fmt.Sprintln(want.Address, want.Time, want.Nonce))
	}
}

func FuzzEnvelopeVerify(f *testing.F) {
	for _, in := range inputs(f, "envelope.verify") {
		now, _ := strconv.ParseInt(in.Text("now"), 10, 64)
		f.Add(in.Text("public_key"), in.Text("envelope"), in.Text("signature"),
			in.Text("audience"), []byte(in.Text("body")), now)
	}
	f.Fuzz(func(t *testing.T, publicKey, line, signature, audience string, body []byte, now int64) {
		checkVerify(t, request{publicKey, line, signature, audience, string(body), now})
		// A changed line has lost its signature, and needs one to get any further.
		resigned := request{sender.Key(), line, sender.Sign(line), audience, string(body), now}
		checkVerify(t, resigned)
		checkJudge(t, resigned)
	})
}

func hexOf(t *rapid.T, label string, n int) string {
	return hex.EncodeToString([]byte(bytesOf(t, label, n)))
}

func drawAudience(t *rapid.T) string {
	return pad(rapid.StringOfN(rapid.RuneFrom([]rune("az09.-")), 1, 8, -1).Draw(t, "audience"),
		"x", pick(t, "length", 0, 64))
}

// drawRequest draws one that is valid.
func drawRequest(t *rapid.T) (request, model.Envelope) {
	body := rapid.String().Draw(t, "body")
	e := model.Envelope{
		Address: hexOf(t, "address", 6), Time: pick(t, "time", 1_800_000_000, edgeInt(t, "edge")),
		Nonce: hexOf(t, "nonce", 8), BodyHash: model.Hash(body), Audience: drawAudience(t),
	}
	return request{sender.Key(), e.String(), sender.Sign(e.String()), e.Audience, body, e.Time}, e
}

// spoilField changes one field of a line, or moves the bar after it.
func spoilField(t *rapid.T, line string) string {
	fields := strings.Split(line, "|")
	i := rapid.IntRange(0, len(fields)-1).Draw(t, "field")
	switch how := pick(t, "how", "spoil", "numeral", "zero", "longer", "move"); {
	case how == "numeral":
		fields[i] = numeral(t, "numeral")
	case how == "zero":
		fields[i] = "0" + fields[i]
	case how == "longer":
		fields[i] += pick(t, "suffix", "0", "|", "|0", "\n")
	case how == "move" && i > 0:
		fields[i-1], fields[i] = fields[i-1]+fields[i][:1], fields[i][1:]
	default:
		fields[i] = spoil(t, fields[i])
	}
	return strings.Join(fields, "|")
}

// drawTroubledRequest changes one thing about a valid request.
func drawTroubledRequest(t *rapid.T) request {
	r, e := drawRequest(t)
	switch pick(t, "trouble", "clock", "signed line", "line", "signature", "key", "audience", "body", "anyone's key") {
	case "clock":
		// A Duration wraps round at 2^55 seconds, and the clock may be in milliseconds.
		skew := pick[int64](t, "skew", 300, 301, 0, 299, 1<<55, 1<<32, math.MinInt64, e.Time-e.Time/1000)
		r.Now += skew * pick[int64](t, "sign", 1, -1)
	case "signed line":
		r.Line = spoilField(t, r.Line)
		r.Signature = sender.Sign(r.Line)
	case "line":
		r.Line = spoilField(t, r.Line)
	case "signature":
		r.Signature = maybeSpoil(t, maybeRespell(t, r.Signature))
	case "key":
		r.Key = maybeRespell(t, pick(t, "key", r.Key, registry.Key()))
	case "audience":
		r.Audience = spoil(t, r.Audience)
	case "body":
		r.Body = spoil(t, r.Body)
	case "anyone's key": // R is the identity and S is zero, which holds for a key of small order
		r.Key, r.Signature = oddPoint(t), model.Std(pad("\x01", "\x00", 64))
	}
	return r
}

func TestEnvelopeVerify(t *testing.T) {
	property(t, 15, func(t *rapid.T) { checkVerify(t, drawTroubledRequest(t)) })
}

func TestEnvelopeSign(t *testing.T) {
	property(t, 1, func(t *rapid.T) {
		r, want := drawRequest(t)
		key := model.NewSigner([32]byte([]byte(bytesOf(t, "seed", 32))))
		signer := must.Get(envelope.NewSigner(must.Get(envelope.ParseAddress(want.Address)), privateKey(key)))
		signer.Now = clockAt(r.Now)
		want.Audience = maybeSpoil(t, want.Audience)
		last := ""
		for range 2 {
			signed, err := signer.Sign(t.Context(), envelope.Audience(want.Audience), strings.NewReader(r.Body))
			if !agree(t, want.Audience, err, model.Audience.MatchString(want.Audience), envelopeClasses) {
				return
			}
			got, _ := model.ParseEnvelope(signed.Envelope)
			if want.Nonce = got.Nonce; got.Nonce == last {
				t.Fatalf("no fresh nonce in %q", signed.Envelope)
			}
			same(t, "the request", signed, envelope.Signed{Envelope: want.String(), Signature: key.Sign(want.String())})
			last = got.Nonce
		}
	})
}
