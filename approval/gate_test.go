package approval_test

import (
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

func TestARequestNamesItsService(t *testing.T) {
	for _, terms := range []approval.Terms{{}, {Session: "thread-7", Role: "billing"}} {
		if _, err := approval.Ask(run, terms, ""); err == nil || !strings.Contains(err.Error(), "Terms.Service") {
			t.Errorf("got %v", err)
		}
	}
}

func TestVerifyRefusesANo(t *testing.T) {
	r := ask("{}")
	must.Be(t, newGate().Verify(t.Context(), r, must.Get(first.Deny(t.Context(), r))), approval.ErrDenied)
	no := must.Get(first.DenyBecause(t.Context(), r, "Too much.\nAsk for 100."))
	_, err := newGate().Spend(t.Context(), r, no, allTerms)
	if must.Be(t, err, approval.ErrDenied); !strings.Contains(err.Error(), `"Too much.\nAsk for 100."`) {
		t.Errorf("got %v", err)
	}
}

func TestANoWithoutAReasonQuotesNone(t *testing.T) {
	r := ask("{}")
	err := newGate().Verify(t.Context(), r, must.Get(first.Deny(t.Context(), r)))
	if err == nil || err.Error() != approval.ErrDenied.Error() {
		t.Errorf("got %v", err)
	}
}

// A late yes can still run after the expiry, so a no must still be able to withdraw it.
func TestANoCountsAfterTheExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, r := newGate(), must.Get(approval.Ask(run, allTerms, "", approval.Lifetime(time.Second)))
		time.Sleep(time.Second)
		yes := must.Get(first.Approve(t.Context(), r))
		time.Sleep(time.Second)
		must.Be(t, gate.Verify(t.Context(), r, yes), nil)
		no := must.Get(first.Deny(t.Context(), r))
		must.Be(t, must.Err(gate.Spend(t.Context(), r, no, allTerms)), approval.ErrDenied)
		must.Be(t, must.Err(gate.Spend(t.Context(), r, yes, allTerms)), approval.ErrSpent)
	})
}

func TestAGateSpendsNoRequestOfAHost(t *testing.T) {
	r := must.Get(approval.Ask(run, allTerms, "", approval.RecordedBy(outsider.PublicKey())))
	must.Be(t, must.Err(newGate().Spend(t.Context(), r, must.Get(first.Approve(t.Context(), r)), allTerms)), approval.ErrMalformed)
	two := allTerms
	two.Quorum = 2
	must.Be(t, must.Err(approval.Ask(run, two, "")), approval.ErrMalformed)
}

func TestASpentRequestStaysSpentForAWeek(t *testing.T) {
	for _, lifetime := range []time.Duration{0, -time.Hour, approval.MaxLifetime + time.Second} {
		must.Be(t, must.Err(approval.Ask(run, allTerms, "", approval.Lifetime(lifetime))), approval.ErrMalformed)
	}
	dir := filepath.Join(t.TempDir(), "spent")
	synctest.Test(t, func(t *testing.T) {
		spend := func(r approval.Request, d approval.Decision) error { // each time in a new process
			store := must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: dir}))
			return must.Err(must.Get(approval.NewGate(store, first.PublicKey())).Spend(t.Context(), r, d, allTerms))
		}
		week := func() (approval.Request, approval.Decision) {
			r := must.Get(approval.Ask(run, allTerms, "", approval.Lifetime(approval.MaxLifetime)))
			return r, must.Get(first.Approve(t.Context(), r))
		}
		spent, spentYes := week()
		kept, keptYes := week()
		must.Be(t, spend(spent, spentYes), nil)
		for range 7 {
			time.Sleep(24 * time.Hour)
			other := ask("{}")
			must.Be(t, spend(other, must.Get(first.Approve(t.Context(), other))), nil)
			must.Be(t, spend(spent, spentYes), approval.ErrSpent)
		}
		// A store without its history cannot rule out that an earlier process ran it.
		forgetful := must.Get(approval.NewGate(envelope.NewMemoryStore(envelope.MemoryConfig{Start: kept.AskedAt()}), first.PublicKey()))
		must.Be(t, must.Err(forgetful.Spend(t.Context(), kept, keptYes, allTerms)), envelope.ErrUnavailable)
		must.Be(t, spend(kept, keptYes), nil)
		time.Sleep(time.Second)
		must.Be(t, spend(kept, keptYes), approval.ErrExpired)
	})
}

// The file was written by a release, at the time at which synctest's clock starts.
func TestVersion1StillOpens(t *testing.T) {
	var stored struct {
		Request approval.Request
		Digest  string
		Yes, No approval.Decision
	}
	must.Get(0, json.Unmarshal(must.Get(os.ReadFile("testdata/version1.json")), &stored))
	r, terms := stored.Request, approval.Terms{Session: "s", Grant: "g", Role: "r", Definition: []byte("d")}
	if vote := must.Get(r.Verify(stored.Yes, second.PublicKey(), first.PublicKey())); r.Digest().String() != stored.Digest ||
		!vote.Approved || vote.By != first.PublicKey() || !vote.At.Equal(r.AskedAt()) {
		t.Errorf("got %v for %v", vote, r.Digest())
	}
	synctest.Test(t, func(t *testing.T) {
		gate, turned := newGate(), stored.No
		turned.Approved = true
		must.Be(t, gate.Verify(t.Context(), r, stored.No), approval.ErrDenied)
		must.Be(t, gate.Verify(t.Context(), r, turned), approval.ErrWrongRequest)
		must.Be(t, must.Err(r.Verify(stored.Yes, outsider.PublicKey())), approval.ErrUnknownApprover)
		if op := must.Get(gate.Spend(t.Context(), r, stored.Yes, terms)); string(op.Arguments) != `{"order":9007199254740993,"amount":12.50}` {
			t.Errorf("got %s", op)
		}
		must.Be(t, must.Err(gate.Spend(t.Context(), r, must.Get(second.Approve(t.Context(), r)), terms)), approval.ErrSpent)
	})
}

func TestVersion1DecidesOnlyARequestWithoutAService(t *testing.T) {
	type yes struct {
		digest   []byte
		approved bool
	}
	message := strict.Define("approval-decision-v1",
		strict.Required("digest", func(y *yes) *[]byte { return &y.digest }, strict.Bytes(32, 32)),
		strict.Required("approved", func(y *yes) *bool { return &y.approved }, strict.Bool()),
	)
	var old struct{ Request approval.Request }
	must.Succeed(t, json.Unmarshal(must.Get(os.ReadFile("testdata/version1.json")), &old))
	synctest.Test(t, func(t *testing.T) {
		signer, current := must.Get(envelope.NewSigner(envelope.NewAddress(0, 1), keyOf("1"))), ask("{}")
		for r, want := range map[*approval.Request]error{&old.Request: nil, &current: approval.ErrUnknownApprover} {
			digest := r.Digest()
			body := must.Get(message.SignedBytes(yes{digest[:], true}))
			signed := must.Get(signer.SignBytes(t.Context(), "approval.grantwire.invalid", body))
			d := approval.Decision{Approved: true, Envelope: signed.Envelope, Signature: signed.Signature}
			must.Be(t, must.Err(r.Verify(d, first.PublicKey())), want)
		}
	})
}

// Nothing would vouch for the members of the other version.
func TestADecisionIsOfOneVersion(t *testing.T) {
	r := ask("{}")
	yes := must.Get(first.Approve(t.Context(), r))
	withEnvelope, withSignature := yes, yes
	withEnvelope.Envelope, withSignature.Signature = "x", "x"
	must.Be(t, must.Err(r.Verify(withEnvelope, first.PublicKey())), approval.ErrUnknownApprover)
	must.Be(t, must.Err(r.Verify(withSignature, first.PublicKey())), approval.ErrUnknownApprover)
}

func TestFingerprint(t *testing.T) {
	seen := map[approval.Digest]int{must.Get(approval.Fingerprint("other", []byte("0"))): -1}
	for group, spellings := range [][]string{
		{`{"a":1,"b":[{"c":2,"d":"é"}]}`, ` { "b": [{"\u0064":"\u00e9", "c":2.0}], "a":1e0 }`},
		{`0`, `-0`, `0.00`, `0e7`}, {`12.5`, `12.50`, `125E-1`, `0.125e+2`}, {`-12.5`}, {`125`}, {`1200`, `12e2`}, {`"12.5"`},
		{`9007199254740993`}, {`9007199254740992`}, {`1e99999999999`}, {`[1,2]`}, {`[2,1]`}, {`[12]`}, {`[[1],2]`}, {`["a b"]`}, {`["a","b"]`},
		{`"ann"`}, {`"bob"`}, {`true`}, {`false`}, {`null`}, {`[]`}, {`{}`}, {`{"a":1}`}, {`{"b":1}`},
		{`1e99999999998`}, {`1e-99999999999`},
	} {
		want := must.Get(approval.Fingerprint("run", []byte(spellings[0])))
		if other, taken := seen[want]; taken {
			t.Errorf("%s is taken for group %d", spellings[0], other)
		}
		seen[want] = group
		for _, spelling := range spellings {
			if must.Get(approval.Fingerprint("run", []byte(spelling))) != want {
				t.Errorf("%s is not taken for %s", spelling, spellings[0])
			}
		}
	}
	must.Be(t, must.Err(approval.Fingerprint("run", []byte(`{"a":1,"A":2}`))), approval.ErrMalformed)
}

// Hosts store fingerprints, so a repeat after an upgrade must get the same one.
func TestAFingerprintNeverChanges(t *testing.T) {
	got := must.Get(approval.Fingerprint("run", []byte(`{"to":"ann","amount":12.50}`)))
	if got != sha256.Sum256([]byte(`"run" { "amount" 125e-1 ,"to" :"ann" } `)) {
		t.Errorf("got %v", got)
	}
}

func TestAnApproverCannotSignALateYes(t *testing.T) {
	r := ask("{}")
	must.Be(t, must.Err(r.Verify(approval.SignYesAt(first, r, r.ExpiresAt()), first.PublicKey())), nil)
	late := approval.SignYesAt(first, r, r.ExpiresAt().Add(time.Second))
	must.Be(t, must.Err(r.Verify(late, first.PublicKey())), approval.ErrExpired)
}
