package envelope_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

var standing = envelope.Standing{Online: true, Member: true, LastSeen: 7, KeyGeneration: 3}

func newIssuer(s envelope.Standing, err error) *envelope.Issuer {
	return must.Get(envelope.NewIssuer(privateKey(9), envelope.IssuerConfig{
		KeyID: "k", Keys: config().Keys, Now: clockAt(epoch),
		Standing: func(context.Context, envelope.Address) (envelope.Standing, error) { return s, err },
	}))
}

func TestVerdictYes(t *testing.T) {
	issuer, signed := newIssuer(standing, nil), signAt(epoch-300)
	j := must.Get(issuer.Judge(t.Context(), signed))
	e, ring := must.Get(envelope.Parse(signed.Envelope)), issuer.Keyring()
	v := must.Get(ring.Verify(j.Signed, e)).Verdict()
	if j.Cause != nil || !v.Valid || v.Address != address || v.Standing != standing || v.VerifiedAt != epoch {
		t.Errorf("got %#v, %v", v, j.Cause)
	}

	wantErr(t, must.Err(ring.Verify(j.Signed, must.Get(envelope.Parse(signAt(epoch).Envelope)))),
		envelope.ErrWrongEnvelope)
	wantErr(t, must.Err(envelope.Keyring{"other": ring["k"]}.Verify(j.Signed, e)), envelope.ErrBadKey)
	wantErr(t, must.Err(envelope.Keyring{"k": newSigner(1).PublicKey()}.Verify(j.Signed, e)), envelope.ErrBadSignature)
	wantErr(t, must.Err(ring.Verify(envelope.SignedVerdict{Verdict: j.Signed.Verdict, KeyID: "k"}, e)),
		envelope.ErrMalformed)
	wantErr(t, must.Err(ring.Verify(envelope.SignedVerdict{Signature: j.Signed.Signature, KeyID: "k"}, e)),
		envelope.ErrMalformed)

	v.Address = envelope.NewAddress(1, 1)
	sig := base64.StdEncoding.EncodeToString(ed25519.Sign(privateKey(9), []byte(v.String())))
	wantErr(t, must.Err(ring.Verify(envelope.SignedVerdict{Verdict: v.String(), Signature: sig, KeyID: "k"}, e)),
		envelope.ErrWrongEnvelope)
}

func TestVerdictNoIsAnErrorAndTellsNothing(t *testing.T) {
	good := signAt(epoch)
	for cause, signed := range map[error]envelope.Signed{
		envelope.ErrMalformed:    {Envelope: good.Envelope},
		envelope.ErrBadSignature: must.Get(newSigner(3).Sign(t.Context(), audience, nil)),
		envelope.ErrStale:        signAt(epoch + 301),
		envelope.ErrDenied:       good,
	} {
		issuer := newIssuer(standing, envelope.ErrDenied)
		j := must.Get(issuer.Judge(t.Context(), signed))
		wantErr(t, j.Cause, cause)
		approval, err := issuer.Keyring().Verify(j.Signed, must.Get(envelope.Parse(signed.Envelope)))
		wantErr(t, err, envelope.ErrDenied)
		denied, ok := errors.AsType[*envelope.DeniedError](err)
		if !ok || approval.Verdict().Valid ||
			!strings.HasSuffix(denied.Verdict.String(), "|0001abcd1234|0|0|0|0|0|1790000000") {
			t.Errorf("%v: got %v", cause, j.Signed)
		}
	}
	j := must.Get(newIssuer(standing, nil).Judge(t.Context(), envelope.Signed{Envelope: strings.Repeat("x", 8192)}))
	if must.Get(envelope.ParseVerdict(j.Signed.Verdict)).Valid {
		t.Error("rubbish is valid")
	}

	// Another registry may say no about a member.
	issuer := newIssuer(standing, nil)
	v := must.Get(envelope.ParseVerdict(must.Get(issuer.Judge(t.Context(), good)).Signed.Verdict))
	v.Valid = false
	no := envelope.SignedVerdict{
		Verdict:   v.String(),
		Signature: base64.StdEncoding.EncodeToString(ed25519.Sign(privateKey(9), []byte(v.String()))), KeyID: "k",
	}
	wantErr(t, must.Err(issuer.Keyring().Verify(no, must.Get(envelope.Parse(good.Envelope)))), envelope.ErrDenied)
}

func TestANodeOutsideItsNetworkIsDenied(t *testing.T) {
	ask := func(issuer *envelope.Issuer) error {
		c := config()
		c.Keys, c.Registry = nil, registryFunc(func(s envelope.Signed) (envelope.Approval, error) {
			return issuer.Keyring().Verify(must.Get(issuer.Judge(t.Context(), s)).Signed,
				must.Get(envelope.Parse(s.Envelope)))
		})
		return verify(c, signAt(epoch), nil)
	}
	for _, s := range []envelope.Standing{
		{}, {Online: true}, {LastSeen: 1}, {KeyGeneration: 1}, {Online: true, LastSeen: epoch, KeyGeneration: 3},
	} {
		err := ask(newIssuer(s, nil))
		if wantErr(t, err, envelope.ErrDenied); !strings.Contains(fmt.Sprint(err), "not a member") {
			t.Errorf("%v does not name the cause", err)
		}
		s.Member = true
		wantErr(t, ask(newIssuer(s, nil)), nil)
	}
	noStanding := envelope.IssuerConfig{KeyID: "k", Keys: config().Keys, Now: clockAt(epoch)}
	wantErr(t, ask(must.Get(envelope.NewIssuer(privateKey(9), noStanding))), nil)
}

func TestNoVerdictAtAll(t *testing.T) {
	wantErr(t, must.Err(newIssuer(standing, errDown).Judge(t.Context(), signAt(epoch))), envelope.ErrUnavailable)
	tooLong := envelope.Signed{Envelope: strings.Repeat("x", 8193)}
	wantErr(t, must.Err(newIssuer(standing, nil).Judge(t.Context(), tooLong)), envelope.ErrMalformed)
	for _, s := range []envelope.Standing{{LastSeen: -1}, {KeyGeneration: -1}} {
		wantErr(t, must.Err(newIssuer(s, nil).Judge(t.Context(), signAt(epoch))), envelope.ErrMalformed)
	}
	for _, c := range []envelope.IssuerConfig{{KeyID: "k"}, {Keys: envelope.StaticKeys{}}} {
		if must.Err(envelope.NewIssuer(privateKey(9), c)) == nil {
			t.Errorf("took %+v", c)
		}
	}
	wantErr(t, must.Err(envelope.NewIssuer(nil, envelope.IssuerConfig{KeyID: "k", Keys: envelope.StaticKeys{}})),
		envelope.ErrBadKey)
}

func TestJudgeIfSignsNothingThatIsNotAllowed(t *testing.T) {
	j, err := newIssuer(standing, nil).JudgeIf(t.Context(), signAt(epoch+301), func(cause error) error { return cause })
	if wantErr(t, err, envelope.ErrStale); j.Signed != (envelope.SignedVerdict{}) {
		t.Errorf("got %v", j)
	}
}

type offlineKey struct{ crypto.Signer }

func (offlineKey) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return nil, errDown }

func TestNoVerdictWithoutTheKey(t *testing.T) {
	issuer := must.Get(envelope.NewIssuer(offlineKey{privateKey(9)},
		envelope.IssuerConfig{KeyID: "k", Keys: config().Keys}))
	wantErr(t, must.Err(issuer.Judge(t.Context(), signAt(epoch))), envelope.ErrUnavailable)
}

type registryFunc func(envelope.Signed) (envelope.Approval, error)

func (f registryFunc) Approve(_ context.Context, s envelope.Signed) (envelope.Approval, error) {
	return f(s)
}

func TestVerifierWithARegistry(t *testing.T) {
	issuer := newIssuer(standing, nil)
	honest := func(s envelope.Signed) (envelope.Approval, error) {
		return issuer.Keyring().Verify(must.Get(issuer.Judge(t.Context(), s)).Signed,
			must.Get(envelope.Parse(s.Envelope)))
	}
	c, signed := config(), signAt(epoch)
	c.Keys, c.Registry = nil, registryFunc(honest)
	wantErr(t, verify(c, must.Get(newSigner(3).Sign(t.Context(), audience, nil)), nil), envelope.ErrDenied)
	wantErr(t, verify(c, must.Get(newSigner(1).Sign(t.Context(), "other", nil)), nil), envelope.ErrWrongAudience)
	wantErr(t, verify(c, signed, strings.NewReader("x")), envelope.ErrWrongBody)
	wantErr(t, verify(c, signAt(epoch-301), nil), envelope.ErrStale)
	wantErr(t, verify(c, signed, nil), nil)
	wantErr(t, verify(c, signed, nil), envelope.ErrReplay)

	for _, faulty := range []registryFunc{
		func(envelope.Signed) (envelope.Approval, error) { return envelope.Approval{}, nil },
		func(envelope.Signed) (envelope.Approval, error) { return honest(signed) },
		func(envelope.Signed) (envelope.Approval, error) { return envelope.Approval{}, errDown },
	} {
		c.Registry = faulty
		wantErr(t, verify(c, signAt(epoch), nil), envelope.ErrUnavailable)
	}
}
