package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

func plainVerdict(v envelope.Verdict) model.Verdict {
	return model.Verdict{
		EnvelopeHash: v.EnvelopeHash.String(), Address: v.Address.Hex(),
		Valid: v.Valid, Online: v.Online, Member: v.Member,
		LastSeen: int64(v.LastSeen), KeyGeneration: v.KeyGeneration, VerifiedAt: int64(v.VerifiedAt),
	}
}

// A ruling is a registry's answer, and the envelope that it should be about.
type ruling struct{ Key, Line, Signature, Envelope string }

func checkVerdict(t rapid.TB, r ruling) {
	want, ok := model.ParseVerdict(r.Line)
	if v, err := envelope.ParseVerdict(r.Line); agree(t, r.Line, err, ok, envelopeClasses) {
		same(t, "the verdict", plainVerdict(v), want)
		same(t, "the line written back", v.String(), r.Line)
	}
	about, aboutOK := model.ParseEnvelope(r.Envelope)
	ok = ok && aboutOK && want.About(about) && model.Verify(r.Key, []byte(r.Line), r.Signature)

	// A key or an envelope that does not parse is zero, and must approve nothing.
	key, _ := envelope.ParsePublicKey(r.Key)
	e, err := envelope.Parse(r.Envelope)
	if err != nil {
		return
	}
	keyring := envelope.Keyring{"current": key}
	signed := envelope.SignedVerdict{Verdict: r.Line, Signature: r.Signature, KeyID: "current"}
	approval, err := keyring.Verify(signed, e)
	got := approval.Verdict()
	denied, isNo := errors.AsType[*envelope.DeniedError](err)
	if isNo {
		got, err = denied.Verdict, nil
	}
	if agree(t, fmt.Sprintf("%+v", r), err, ok, envelopeClasses) {
		same(t, "the verified verdict", plainVerdict(got), want)
		same(t, "approval", !isNo, want.Valid && want.Member)
		signed.KeyID = "retired"
		_, err = keyring.Verify(signed, e)
		agree(t, "an unknown key id", err, false, []error{envelope.ErrBadKey})
	}
}

func FuzzVerdictVerify(f *testing.F) {
	for _, in := range inputs(f, "verdict.verify") {
		f.Add(in.Text("public_key"), in.Text("verdict"), in.Text("signature"), in.Text("envelope"))
	}
	f.Fuzz(func(t *testing.T, publicKey, verdict, signature, line string) {
		checkVerdict(t, ruling{publicKey, verdict, signature, line})
		// No mutation finds a signature or a hash, and the last checks need both.
		checkVerdict(t, ruling{registry.Key(), verdict, registry.Sign(verdict), line})
		if v, ok := model.ParseVerdict(verdict); ok && v.EnvelopeHash != model.Hash(line) {
			v.EnvelopeHash = model.Hash(line)
			checkVerdict(t, ruling{registry.Key(), v.String(), registry.Sign(v.String()), line})
		}
	})
}

func TestVerdictVerify(t *testing.T) {
	property(t, 10, func(t *rapid.T) {
		_, e := drawRequest(t)
		v := model.Verdict{
			EnvelopeHash: model.Hash(e.String()), Address: e.Address, Valid: !rarely(t, "no"),
			Online: rapid.Bool().Draw(t, "online"), Member: rapid.Bool().Draw(t, "member"),
			LastSeen: edgeInt(t, "last seen"), KeyGeneration: edgeInt(t, "generation"),
			VerifiedAt: edgeInt(t, "verified at"),
		}
		r := ruling{registry.Key(), v.String(), registry.Sign(v.String()), e.String()}
		switch pick(t, "trouble", "signed line", "line", "signature", "envelope", "address", "key") {
		case "signed line":
			r.Line = spoilField(t, r.Line)
			r.Signature = registry.Sign(r.Line)
		case "line":
			r.Line = spoilField(t, r.Line)
		case "signature":
			r.Signature = maybeSpoil(t, maybeRespell(t, r.Signature))
		case "envelope":
			r.Envelope = spoilField(t, r.Envelope)
		case "address":
			v.Address = hexOf(t, "address", 6)
			r.Line, r.Signature = v.String(), registry.Sign(v.String())
		case "key":
			r.Key = pick(t, "key", sender.Key(), oddPoint(t))
			r.Signature = pick(t, "signature", r.Signature, model.Std(pad("\x01", "\x00", 64)))
		}
		checkVerdict(t, r)
	})
}

// A directRegistry asks an issuer, and checks its answer as a client would.
type directRegistry struct{ issuer *envelope.Issuer }

func (d directRegistry) Approve(ctx context.Context, signed envelope.Signed) (envelope.Approval, error) {
	return d.issuer.Keyring().Verify(must.Get(d.issuer.Judge(ctx, signed)).Signed,
		must.Get(envelope.Parse(signed.Envelope)))
}

// checkJudge checks the issuer's verdict, and a verifier that relies on it.
func checkJudge(t rapid.TB, r request) {
	key, _ := envelope.ParsePublicKey(r.Key)
	issuer := must.Get(envelope.NewIssuer(privateKey(registry), envelope.IssuerConfig{
		KeyID: "current", Keys: oneKey(key), Now: clockAt(r.Now),
	}))
	signed := envelope.Signed{Envelope: r.Line, Signature: r.Signature}
	judgement, err := issuer.Judge(context.Background(), signed)
	if !agree(t, r.Line, err, len(r.Line) <= 8192 && r.Now >= 0, envelopeClasses) {
		return
	}
	e, ok := model.ParseEnvelope(r.Line)
	if !ok {
		e = model.Envelope{}
	}
	want := model.Verdict{
		EnvelopeHash: model.Hash(r.Line), Address: cmp.Or(e.Address, "000000000000"), VerifiedAt: r.Now,
		Valid: ok && model.Fresh(e.Time, r.Now, 300, 300) && model.Verify(r.Key, []byte(r.Line), r.Signature),
	}
	want.Member = want.Valid
	same(t, "the verdict", judgement.Signed,
		envelope.SignedVerdict{Verdict: want.String(), Signature: registry.Sign(want.String()), KeyID: "current"})

	if v, err := envelope.NewVerifier(envelope.Config{
		Audience: envelope.Audience(r.Audience), Registry: directRegistry{issuer},
		Nonces: noMemory{}, Now: clockAt(r.Now),
	}); err == nil {
		_, err = v.Verify(context.Background(), signed, strings.NewReader(r.Body))
		agree(t, fmt.Sprintf("%+v", r), err, want.Valid && e.Audience == r.Audience && e.BodyHash == model.Hash(r.Body),
			append([]error{envelope.ErrDenied}, envelopeClasses...))
	}
}

func TestVerdictIssue(t *testing.T) {
	property(t, 3, func(t *rapid.T) { checkJudge(t, drawTroubledRequest(t)) })
}
