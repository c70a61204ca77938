package approval_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

func keyOf(name string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(name + strings.Repeat(" ", ed25519.SeedSize-len(name))))
}

var (
	first, second, outsider = must.Get(approval.NewApprover(keyOf("1"))), must.Get(approval.NewApprover(keyOf("2"))), must.Get(approval.NewApprover(keyOf("3")))

	allTerms = approval.Terms{Service: "here", Session: "s", Grant: "g", Role: "r", Subject: "u", Definition: []byte("d")}
)

var run = approval.Operation{Name: "run", Arguments: []byte("{}")}

func newGate() *approval.Gate {
	return must.Get(approval.NewGate(envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}), first.PublicKey(), second.PublicKey()))
}

func ask(arguments string) approval.Request {
	return must.Get(approval.Ask(approval.Operation{Name: "run", Arguments: []byte(arguments), Extra: []byte(`{"state": 1}`)}, allTerms, "agent"))
}

// tamper changes one member of a stored request.
func tamper(r approval.Request, key string, value any) (changed approval.Request, _ error) {
	var stored map[string]any
	must.Get(0, json.Unmarshal(must.Get(r.MarshalText()), &stored))
	stored[key] = value
	err := changed.UnmarshalText(must.Get(json.Marshal(stored)))
	return changed, err
}

func b64(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }

func failsWith(t *testing.T, err, class error, text string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, class, text)
	}
}

func TestOneForm(t *testing.T) {
	const want = `{"z":1.0,"a":[9007199254740993,1E2,-0],"s":"é<\n/"}`
	r := ask(` { "z" : 1.0, "a":[9007199254740993, 1E2, -0], "\u0073":"\u00e9\u003c\u000a\/" } `)
	op := must.Get(newGate().Spend(t.Context(), r, must.Get(first.Approve(t.Context(), r)), allTerms))
	if op.Name != "run" || string(op.Arguments) != want || string(op.Extra) != `{"state":1}` || r.Describe().Arguments != want {
		t.Errorf("got %s", op)
	}
	clear(op.Arguments)
	if clear(op.Extra); r.Describe().Arguments != want || r.Describe().Extra != `{"state":1}` {
		t.Error("the runner changed the request")
	}
	for _, bad := range []string{
		"", "{", `{} {}`, `{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `[{"path":1,"Path":2}]`, `{"s":1,"ſ":2}`, `"\ud800"`, "\"\xff\"",
		`"` + strings.Repeat("a", approval.MaxJSON-2) + `" `,
	} {
		must.Be(t, must.Err(approval.Ask(approval.Operation{Name: "run", Arguments: []byte(bad)}, allTerms, "")), approval.ErrMalformed)
		if bad != "" {
			must.Be(t, must.Err(approval.Ask(approval.Operation{Name: "run", Arguments: []byte("1"), Extra: []byte(bad)}, allTerms, "")), approval.ErrMalformed)
			must.Be(t, must.Err(tamper(r, "arguments", b64(bad))), approval.ErrMalformed)
		}
	}
	ask(`"` + strings.Repeat("a", approval.MaxJSON-2) + `"`)
	for want, arguments := range map[string]string{"over 4 MiB": strings.Repeat(" ", approval.MaxJSON+1), "differ only in case": `{"a":1,"A":1}`} {
		if _, err := approval.Ask(approval.Operation{Name: "run", Arguments: []byte(arguments)}, allTerms, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	must.Be(t, must.Err(approval.Ask(approval.Operation{Name: "a\nb", Arguments: []byte("1")}, allTerms, "")), approval.ErrMalformed)
	if err := r.UnmarshalText([]byte("{}")); !errors.Is(err, approval.ErrMalformed) || !strings.Contains(err.Error(), "missing") || r.Digest() != (approval.Digest{}) {
		t.Errorf("got %v, and the digest %v", err, r.Digest())
	}
}

func TestAskSaysWhichPartIsMalformed(t *testing.T) {
	good, bad := []byte("{}"), []byte(`{"a":1,"A":2}`)
	for want, op := range map[string]approval.Operation{
		"arguments: ": {Name: "run", Arguments: bad, Extra: good},
		"extra: ":     {Name: "run", Arguments: good, Extra: bad},
	} {
		err := must.Err(approval.Ask(op, allTerms, ""))
		failsWith(t, err, approval.ErrMalformed, want)
		failsWith(t, err, approval.ErrMalformed, "differ only in case")
	}
}

func TestADigestIs64HexDigits(t *testing.T) {
	digest := ask("{}").Digest()
	text := digest.String()
	if got := must.Get(approval.ParseDigest(text)); got != digest {
		t.Errorf("got %v, want %v", got, digest)
	}
	for _, bad := range []string{"", text[:62], text[:63], text[:63] + "g", text + "0", text + "00", text + "\n"} {
		if got, err := approval.ParseDigest(bad); err == nil {
			t.Errorf("%q is read as %v", bad, got)
		}
	}
}

// The second form of loopjacking: the stored operation changes after the yes.
func TestChangeAfterTheYesRunsNothing(t *testing.T) {
	gate, r := newGate(), ask(`{"to":"ann"}`)
	yes := must.Get(first.Approve(t.Context(), r))
	for key, value := range map[string]any{
		"id": b64("another sixteen."), "session": "x", "grant": "x", "role": "x", "definition": b64(strings.Repeat("x", 32)),
		"name": "x", "arguments": b64(`{"to":"bob"}`), "extra": b64(`{}`), "label": "x", "expires": r.ExpiresAt().Unix() + 1,
		"service": "x", "asked": r.AskedAt().Unix() - 1, "subject": "x", "previous": b64(strings.Repeat("x", 32)),
	} {
		changed := must.Get(tamper(r, key, value))
		must.Be(t, must.Err(gate.Spend(t.Context(), changed, yes, allTerms)), approval.ErrWrongRequest)
	}
	for _, change := range []func(*approval.Terms){
		func(t *approval.Terms) { t.Service = "elsewhere" },
		func(t *approval.Terms) { t.Service = "" },
		func(t *approval.Terms) { t.Session = "" },
		func(t *approval.Terms) { t.Grant = "" },
		func(t *approval.Terms) { t.Role = "" },
		func(t *approval.Terms) { t.Subject = "" },
		func(t *approval.Terms) { t.Definition = nil },
		func(t *approval.Terms) { t.Quorum = 2 },
		func(t *approval.Terms) { t.Approvers = []envelope.PublicKey{second.PublicKey()} },
	} {
		now := allTerms
		change(&now)
		must.Be(t, must.Err(gate.Spend(t.Context(), r, yes, now)), approval.ErrChanged)
	}
	no := must.Get(first.Deny(t.Context(), r))
	no.Approved = true
	must.Be(t, must.Err(gate.Spend(t.Context(), r, no, allTerms)), approval.ErrWrongRequest)
	must.Get(gate.Spend(t.Context(), r, yes, allTerms)) // none of that spent it
}

func TestOnlyAnApproverDecides(t *testing.T) {
	gate, r := newGate(), ask("{}")
	must.Be(t, must.Err(gate.Spend(t.Context(), r, approval.Decision{Approved: true}, allTerms)), approval.ErrUnknownApprover)
	must.Be(t, must.Err(gate.Spend(t.Context(), r, must.Get(outsider.Approve(t.Context(), r)), allTerms)), approval.ErrUnknownApprover)

	borrowed := must.Get(outsider.Approve(t.Context(), r))
	borrowed.By = first.PublicKey()
	must.Be(t, must.Err(gate.Spend(t.Context(), r, borrowed, allTerms)), approval.ErrUnknownApprover)

	named := allTerms
	named.Approvers = []envelope.PublicKey{second.PublicKey(), outsider.PublicKey()}
	r = must.Get(approval.Ask(run, named, ""))
	for approver, want := range map[*approval.Approver]error{
		first: approval.ErrUnknownApprover, outsider: approval.ErrUnknownApprover, second: nil,
	} {
		must.Be(t, gate.Verify(t.Context(), r, must.Get(approver.Approve(t.Context(), r))), want)
	}

	short := keyOf("1")[:31]
	for _, key := range []crypto.Signer{
		must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), short, &short, (*ed25519.PrivateKey)(nil), nil,
	} {
		must.Be(t, must.Err(approval.NewApprover(key)), envelope.ErrBadKey)
	}
	if must.Err(approval.NewGate(nil, first.PublicKey())) == nil || must.Err(approval.NewGate(envelope.NewMemoryStore(envelope.MemoryConfig{}))) == nil {
		t.Error("a gate needs neither a store nor a key")
	}
}

func TestTheApproversOfTermsAreASet(t *testing.T) {
	named := func(keys ...envelope.PublicKey) approval.Terms {
		return approval.Terms{Service: "here", Approvers: keys}
	}
	a, b := first.PublicKey(), second.PublicKey()
	r := must.Get(approval.Ask(run, named(a, b), ""))
	if !r.HasTerms(named(b, a)) || !r.HasTerms(named(a, b, a)) {
		t.Error("the order of the approvers counts, or a repeat does")
	}
	if r.HasTerms(named(a, a)) || r.HasTerms(named(a, b, outsider.PublicKey())) {
		t.Error("other approvers count as the same")
	}
}

func TestRequestIsSpentOnceHoweverManyDecisions(t *testing.T) {
	gate, r, denied := newGate(), ask("{}"), ask("{}")
	must.Get(gate.Spend(t.Context(), r, must.Get(first.Approve(t.Context(), r)), allTerms))
	must.Be(t, must.Err(gate.Spend(t.Context(), denied, must.Get(first.Deny(t.Context(), denied)), approval.Terms{})), approval.ErrDenied)
	for _, approver := range []*approval.Approver{first, second} {
		for _, r := range []approval.Request{r, denied} {
			must.Be(t, must.Err(gate.Spend(t.Context(), r, must.Get(approver.Approve(t.Context(), r)), allTerms)), approval.ErrSpent)
		}
	}
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, r, late, spent := newGate(), ask("1"), ask("2"), ask("3")
		must.Get(gate.Spend(t.Context(), spent, must.Get(first.Approve(t.Context(), spent)), allTerms))
		for seconds, want := range map[int64]error{300: nil, 301: approval.ErrMalformed} {
			ahead := must.Get(tamper(r, "expires", r.ExpiresAt().Unix()+seconds))
			ahead = must.Get(tamper(ahead, "asked", r.AskedAt().Unix()+seconds))
			must.Be(t, gate.Verify(t.Context(), ahead, must.Get(first.Approve(t.Context(), ahead))), want)
		}
		early := must.Get(first.Approve(t.Context(), late))

		time.Sleep(5 * time.Minute)
		yes, again, lastMoment := must.Get(first.Approve(t.Context(), r)), must.Get(first.Approve(t.Context(), spent)), must.Get(first.Approve(t.Context(), late))
		time.Sleep(time.Second)
		must.Be(t, must.Err(first.Approve(t.Context(), late)), approval.ErrExpired)
		must.Be(t, must.Err(gate.Spend(t.Context(), late, early, allTerms)), approval.ErrExpired)
		must.Be(t, gate.Verify(t.Context(), late, lastMoment), nil)
		must.Be(t, gate.Verify(t.Context(), late, approval.SignYesAt(first, late, time.Now())), approval.ErrExpired)

		time.Sleep(5*time.Minute - time.Second)
		must.Get(gate.Spend(t.Context(), r, yes, allTerms))
		must.Be(t, must.Err(gate.Spend(t.Context(), spent, again, allTerms)), approval.ErrSpent)
		time.Sleep(time.Second)
		must.Be(t, must.Err(gate.Spend(t.Context(), spent, again, allTerms)), approval.ErrExpired)
	})
}

type failingStore struct{ err error }

func (s failingStore) Spend(context.Context, envelope.Claim) error { return s.err }

func TestNothingRunsUnlessItIsRecorded(t *testing.T) {
	r := ask("{}")
	yes := must.Get(first.Approve(t.Context(), r))
	for store, want := range map[envelope.NonceStore]error{
		failingStore{io.ErrShortWrite}: envelope.ErrUnavailable, failingStore{envelope.ErrStale}: approval.ErrExpired,
		envelope.NewMemoryStore(envelope.MemoryConfig{}): envelope.ErrUnavailable, // an earlier process could have run it
	} {
		must.Be(t, must.Err(must.Get(approval.NewGate(store, first.PublicKey())).Spend(t.Context(), r, yes, allTerms)), want)
	}
}

// BenchmarkApproval takes turns between a whole approval and its signature work,
// which includes hashing the arguments.
func BenchmarkApproval(b *testing.B) {
	for name, arguments := range map[string]string{
		"small": `{"path":"/srv/site/index.html","content":"<h1>Hello</h1>"}`,
		"100KB": `{"path":"/srv/site/index.html","content":"` + strings.Repeat(`<p>Hello, world</p>\n`, 5000) + `"}`,
	} {
		b.Run(name, func(b *testing.B) {
			gate, key, data := newGate(), keyOf("1"), []byte(arguments)
			var ours, floor time.Duration
			for b.Loop() {
				start := time.Now()
				r := must.Get(approval.Ask(approval.Operation{Name: "write_file", Arguments: data}, allTerms, "agent"))
				must.Get(gate.Spend(b.Context(), r, must.Get(first.Approve(b.Context(), r)), allTerms))
				middle := time.Now()
				if hash := sha256.Sum256(data); !ed25519.Verify(ed25519.PublicKey(key[32:]), hash[:], ed25519.Sign(key, hash[:])) {
					b.Fatal("bad signature")
				}
				ours, floor = ours+middle.Sub(start), floor+time.Since(middle)
			}
			b.ReportMetric(float64(ours)/float64(floor), "approval/signature")
		})
	}
}

// A question is only read, and its schema can name both http_proxy and HTTP_PROXY.
func TestAQuestionsKeysMayDifferOnlyInCase(t *testing.T) {
	askAfter := func(question string) (approval.Request, error) {
		return approval.Ask(run, allTerms, "", approval.After(ask("1").Digest(), []byte(question)))
	}
	if r, err := askAfter(`{"a": 1, "A": 2}`); r.Describe().Question != `{"a":1,"A":2}` {
		t.Errorf("got %q, %v", r.Describe().Question, err)
	}
	_, err := askAfter(`{"a":1,"a":2}`)
	failsWith(t, err, approval.ErrMalformed, "question")
}
