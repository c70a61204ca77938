// Package jsadapter_test holds the JavaScript implementation and ours to each other.
package jsadapter_test

import (
	"bufio"
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/seal"
)

func needNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	// The go command repeats a cached pass unless a file that the test opened has changed.
	for _, name := range append(must.Get(filepath.Glob("*.mjs")), "../../strict/js/strict.mjs") {
		must.Get(os.ReadFile(name))
	}
}

func TestCorpus(t *testing.T) {
	needNode(t)
	replay := exec.CommandContext(t.Context(), "go", "run", "../../cmd/grantwire",
		"replay", "--json", "--timeout=1m", "--against", "node adapter.mjs")
	var stderr bytes.Buffer
	replay.Stderr = &stderr
	out, err := replay.Output()
	var report struct{ Cases []struct{ ID, Status string } }
	if json.Unmarshal(out, &report) != nil {
		t.Fatalf("%v: %s%s", err, out, &stderr)
	}
	status := map[string]string{}
	for _, c := range report.Cases {
		status[c.ID] = c.Status
	}
	for _, c := range must.Get(corpus.Builtin()) {
		xwing := c.In.Text("key_type") == "xwing" ||
			strings.HasPrefix(c.In.Text("recipient")+c.In.Text("public_key"), "xwing.")
		if got := status[c.ID]; got != "passed" && (got != "unsupported" || !xwing) {
			t.Errorf("%s: %s", c.ID, got)
		}
	}
	if err != nil {
		t.Errorf("%v: %s", err, &stderr)
	}
}

type inputs = map[string]string

type answer struct {
	Out    map[string]any
	Reject string
}

func (a answer) text(name string) string {
	if h, ok := a.Out[name+"_hex"].(string); ok {
		return string(must.Get(hex.DecodeString(h)))
	}
	s, _ := a.Out[name].(string)
	return s
}

// startAdapter returns a function that asks the adapter for one operation.
func startAdapter(t *testing.T) func(op string, in inputs) answer {
	needNode(t)
	node := exec.CommandContext(t.Context(), "node", "adapter.mjs")
	node.Stderr = t.Output()
	stdin, stdout := must.Get(node.StdinPipe()), bufio.NewReader(must.Get(node.StdoutPipe()))
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() }) // the end of the context has killed it
	return func(op string, in inputs) (a answer) {
		must.Get(fmt.Fprintf(stdin, "%s\n", must.Get(json.Marshal(map[string]any{"op": op, "in": in}))))
		if err := json.Unmarshal(must.Get(stdout.ReadBytes('\n')), &a); err != nil {
			panic(err)
		}
		return a
	}
}

func TestSealsBothWays(t *testing.T) {
	ask := startAdapter(t)
	part := rapid.StringMatching(`\PC{1,64}`)
	rapid.Check(t, func(t *rapid.T) {
		raw := must.Get(ecdh.P256().GenerateKey(rand.Reader))
		key := must.Get(seal.NewP256Key(raw))
		secret := rapid.SliceOfN(rapid.Byte(), 1, 8192).Draw(t, "secret")
		in := inputs{
			"recipient": key.PublicKey().String(), "private_key_hex": hex.EncodeToString(raw.Bytes()),
			"session": part.Draw(t, "session"), "requester": part.Draw(t, "requester"),
			"secret_hex": hex.EncodeToString(secret),
		}
		var binding seal.Binding = seal.Vault{Session: in["session"], Account: in["requester"]}
		if rapid.Bool().Draw(t, "team") {
			in["request"] = part.Draw(t, "request")
			binding = seal.Team{Session: in["session"], Requester: in["requester"], Request: in["request"]}
		}

		theirs := must.Get(seal.ParseDelivery([]byte(ask("seal.seal", in).text("delivery"))))
		if got := must.Get(key.Open(binding, theirs)).Reveal(); !bytes.Equal(got, secret) {
			t.Errorf("their seal opens to %x", got)
		}

		in["delivery"] = string(must.Get(must.Get(seal.Seal(key.PublicKey(), binding, secret)).MarshalText()))
		if got := ask("seal.open", in); got.text("secret") != string(secret) {
			t.Errorf("they open our seal to %+v", got)
		}
		if other := part.Draw(t, "other session"); other != in["session"] {
			in["session"] = other
			if got := ask("seal.open", in); got.Reject != "cannot-open" {
				t.Errorf("in another session, they open our seal to %+v", got)
			}
		}
	})
}

func TestSignaturesBothWays(t *testing.T) {
	ask, ctx := startAdapter(t), t.Context()
	audiences := rapid.StringMatching(`[a-z0-9.-]{1,64}`)
	rapid.Check(t, func(t *rapid.T) {
		_, key, _ := ed25519.GenerateKey(nil)
		address := envelope.NewAddress(rapid.Uint16().Draw(t, "network"), rapid.Uint32().Draw(t, "node"))
		audience := envelope.Audience(audiences.Draw(t, "audience"))
		body := rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		now := time.Now()
		signer := must.Get(envelope.NewSigner(address, key))
		keys := envelope.StaticKeys{address: {signer.PublicKey()}}
		in := inputs{
			"seed_hex": hex.EncodeToString(key.Seed()), "public_key": signer.PublicKey().String(),
			"address": address.String(), "audience": string(audience), "body_hex": hex.EncodeToString(body),
			"time": strconv.FormatInt(now.Unix(), 10), "now": strconv.FormatInt(now.Unix(), 10),
			"nonce": fmt.Sprintf("%016x", rapid.Uint64().Draw(t, "nonce")),
		}

		got := ask("envelope.sign", in)
		verifier := must.Get(envelope.NewVerifier(envelope.Config{
			Audience: audience, Keys: keys,
			Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}),
		}))
		theirs := envelope.Signed{Envelope: got.text("envelope"), Signature: got.text("signature")}
		if sender, err := verifier.Verify(ctx, theirs, bytes.NewReader(body)); err != nil || sender.Address != address {
			t.Errorf("their envelope %+v is from %v, %v", got, sender.Address, err)
		}

		ours := must.Get(signer.Sign(ctx, audience, bytes.NewReader(body)))
		in["envelope"], in["signature"] = ours.Envelope, ours.Signature
		if got := ask("envelope.verify", in); got.text("address") != address.String() {
			t.Errorf("they verify our envelope as %+v", got)
		}

		// The sender's key serves as the registry's too.
		issuer := must.Get(envelope.NewIssuer(key, envelope.IssuerConfig{KeyID: "k", Keys: keys}))
		got = ask("verdict.issue", in)
		verdict := envelope.SignedVerdict{Verdict: got.text("verdict"), Signature: got.text("signature"), KeyID: "k"}
		// The operation signs MEMBER=0, so a genuine VALID=1 comes back as a denial.
		_, err := issuer.Keyring().Verify(verdict, must.Get(envelope.Parse(ours.Envelope)))
		if denied, ok := errors.AsType[*envelope.DeniedError](err); !ok || !denied.Verdict.Valid {
			t.Errorf("their verdict %+v: %v", got, err)
		}

		verdict = must.Get(issuer.Judge(ctx, ours)).Signed
		in["verdict"], in["signature"] = verdict.Verdict, verdict.Signature
		if got := ask("verdict.verify", in); got.Out["valid"] != true {
			t.Errorf("they verify our verdict as %+v", got)
		}
		if got := ask("envelope.verify", in); got.Reject != "bad-signature" {
			t.Errorf("under a verdict's signature, they verify our envelope as %+v", got)
		}
	})
}
