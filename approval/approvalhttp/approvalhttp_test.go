package approvalhttp

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/internal/hostrpc"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

var (
	ann      = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	stranger = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	annKey   = must.Get(approval.NewApprover(ann)).PublicKey()
)

const argument = "for approvers only"

// A oneRequest is a host with one request.
type oneRequest struct {
	record approval.Record
	query  approval.Query // the last
	down   error
}

func newHost() *oneRequest {
	op := approval.Operation{Name: "pay", Arguments: []byte(`"` + argument + `"`)}
	request := must.Get(approval.Ask(op, approval.Terms{Service: "billing"}, ""))
	return &oneRequest{record: approval.Record{Request: request, State: lifecycle.Pending}}
}

func (h *oneRequest) Records(_ context.Context, query approval.Query) (approval.Page, error) {
	h.query = query
	return approval.Page{Records: []approval.Record{h.record}, Next: 7}, h.down
}

func (h *oneRequest) Record(_ context.Context, prefix string) (approval.Record, error) {
	if prefix == strings.Repeat("0", 32) {
		return approval.Record{}, approval.ErrNotFound
	}
	return h.record, nil // even for another prefix
}

func (h *oneRequest) Decide(_ context.Context, _ approval.Digest, d approval.Decision) error {
	_, err := h.record.Request.Verify(d, annKey)
	if err == nil {
		h.record.Decisions = append(h.record.Decisions, d)
	}
	return err
}

func newHandler(config Config) *Handler {
	config.Approvers, config.Logger = []envelope.PublicKey{annKey}, slog.New(slog.DiscardHandler)
	return must.Get(NewHandler(config))
}

// A balancer takes requests to its replicas in turn, and keeps the last.
type balancer struct {
	replicas []*Handler
	sent     int
	last     *http.Request
	body     []byte
}

func (b *balancer) RoundTrip(r *http.Request) (*http.Response, error) {
	b.last, b.body = r, must.Get(io.ReadAll(r.Body))
	b.sent++
	return b.repeatAt(b.replicas[b.sent%len(b.replicas)]).Result(), nil
}

func (b *balancer) repeatAt(h *Handler) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(b.last.Method, b.last.URL.Path, bytes.NewReader(b.body)), httptest.NewRecorder()
	r.Header = b.last.Header.Clone()
	h.ServeHTTP(w, r)
	return w
}

func (b *balancer) refusedAt(t *testing.T, h *Handler, what string) {
	t.Helper()
	if w := b.repeatAt(h); w.Code != http.StatusUnauthorized || strings.Contains(w.Body.String(), argument) {
		t.Errorf("%s: got %d %s", what, w.Code, w.Body)
	}
}

func connect(origin string, key crypto.Signer, replicas ...*Handler) (approval.Host, *balancer) {
	b := &balancer{replicas: replicas}
	return must.Get(NewClient(origin+replicas[0].Path(), key, b)), b
}

func list(t *testing.T, host approval.Host) error {
	_, err := host.Records(t.Context(), approval.Query{})
	return err
}

func TestReadAndDecideOverTLS(t *testing.T) {
	host := newHost()
	h := newHandler(Config{Host: host})
	server := httptest.NewTLSServer(h)
	defer server.Close()
	client := must.Get(NewClient(server.URL+h.Path()+"/", ann, server.Client().Transport))
	request := host.record.Request

	query := approval.Query{Open: true, Grant: "g", Call: request.Digest(), NewestFirst: true, After: 3, Limit: 5}
	page := must.Get(client.Records(t.Context(), query))
	if host.query != query || page.Next != 7 || page.Records[0].Request.Digest() != request.Digest() {
		t.Errorf("the host got %+v, and the client %+v", host.query, page)
	}
	for key, want := range map[*ed25519.PrivateKey]error{&ann: nil, &stranger: approval.ErrUnknownApprover} {
		decision := must.Get(must.Get(approval.NewApprover(key)).DenyBecause(t.Context(), request, "too\nmuch"))
		if err := client.Decide(t.Context(), request.Digest(), decision); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	votes := must.Get(must.Get(client.Record(t.Context(), request.Digest().String()[:32])).Votes())
	if len(votes) != 1 || votes[0].Reason != "too\nmuch" {
		t.Errorf("got %+v", votes)
	}

	if _, err := client.Record(t.Context(), strings.Repeat("0", 32)); !errors.Is(err, approval.ErrNotFound) {
		t.Errorf("a missing request: %v", err)
	}
	if _, err := client.Record(t.Context(), strings.Repeat("1", 32)); err == nil {
		t.Error("the host showed a request under another digest")
	}
	if _, err := client.Records(t.Context(), approval.Query{After: 7}); err == nil {
		t.Error("the host's list goes round")
	}
	host.down = errors.New("the database is down")
	if err := list(t, client); !errors.Is(err, envelope.ErrUnavailable) || !strings.Contains(err.Error(), "503") {
		t.Errorf("got %v", err)
	}
	untrusting := must.Get(NewClient(server.URL+h.Path(), ann, nil))
	if err := list(t, untrusting); err == nil || errors.Is(err, envelope.ErrUnavailable) {
		t.Errorf("an unknown certificate: %v", err)
	}
}

func TestNobodyElseReadsACall(t *testing.T) {
	h := newHandler(Config{Host: newHost(), PublicHosts: []string{"Tools.example.com:8443"}})
	client, b := connect("https://tools.EXAMPLE.com", ann, h)
	must.Succeed(t, list(t, client))
	annsPass := b.last.Header.Get(passHeader)

	client, b = connect("https://tools.example.com", stranger, h)
	if err := list(t, client); err == nil || errors.Is(err, envelope.ErrUnavailable) {
		t.Errorf("a stranger got %v", err)
	}
	b.last.Header.Set(passHeader, annsPass)
	b.refusedAt(t, h, "a copied pass, without its key")
	clear(b.last.Header)
	b.refusedAt(t, h, "no signature")
}

func TestRequestsHoldAtOneService(t *testing.T) {
	shared := func(id string, hosts ...string) *Handler {
		nonces := envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true})
		return newHandler(Config{Host: newHost(), ID: id, Nonces: nonces, PublicHosts: hosts})
	}
	client, b := connect("http://localhost:1", ann, shared("staging"))
	must.Succeed(t, list(t, client))
	b.refusedAt(t, shared("production"), "another ID")

	client, b = connect("https://other.example", ann, shared("production", "other.example"))
	must.Succeed(t, list(t, client))
	b.refusedAt(t, shared("production", "tools.example"), "a site that took our ID")

	client, b = connect("http://localhost:1", ann, newHandler(Config{Host: newHost()}))
	must.Succeed(t, list(t, client))
	b.refusedAt(t, b.replicas[0], "a replay")
	b.refusedAt(t, newHandler(Config{Host: newHost()}), "a replay after a restart in memory")
}

func TestReplicasAndRestartsRefuseReplays(t *testing.T) {
	dir := t.TempDir() + "/nonces"
	start := func() *Handler {
		nonces := must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: dir}))
		return newHandler(Config{Host: newHost(), ID: "billing", Nonces: nonces})
	}
	client, b := connect("http://127.0.0.1:1", ann, start(), start())
	for range 4 {
		must.Succeed(t, list(t, client))
		b.refusedAt(t, b.replicas[0], "a replay")
		b.refusedAt(t, b.replicas[1], "a replay")
		b.replicas[0] = start()
		b.refusedAt(t, b.replicas[0], "a replay after a restart")
	}
}

type countingKey struct {
	ed25519.PrivateKey
	signed int
}

func (k *countingKey) Sign(rand io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	k.signed++
	return k.PrivateKey.Sign(rand, message, opts)
}

func TestTheApproverSignsOnceAWorkingDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := &countingKey{PrivateKey: ann}
		client, _ := connect("http://localhost", key, newHandler(Config{Host: newHost()}))
		for range 24 * 6 {
			must.Succeed(t, list(t, client))
			time.Sleep(10 * time.Minute)
		}
		if key.signed != 3 {
			t.Errorf("a day of polling took %d signatures", key.signed)
		}
	})
}

func TestBadPassesAreRefused(t *testing.T) {
	h := newHandler(Config{Host: newHost(), PublicHosts: []string{"tools.example"}})
	url, now := "https://tools.example"+h.Path(), time.Now().Truncate(time.Second)
	for p, ok := range map[pass]bool{
		{annKey, url, now.Add(time.Hour)}:                               true,
		{annKey, url, now}:                                              false,
		{annKey, url, now.Add(13 * time.Hour)}:                          false,
		{annKey, "http://tools.example" + h.Path(), now.Add(time.Hour)}: false,
	} {
		ctx := context.WithValue(t.Context(), passKey{}, string(must.Get(passMessage.Sign(ann, p))))
		if _, err := h.passes.Lookup(ctx, envelope.Address{}); (err == nil) != ok {
			t.Errorf("%v: got %v", p, err)
		}
	}
}

func TestBadConfig(t *testing.T) {
	host, keys, nonces := newHost(), []envelope.PublicKey{annKey}, envelope.NewMemoryStore(envelope.MemoryConfig{})
	for _, config := range []Config{
		{Approvers: keys},
		{Host: host},
		{Host: host, Approvers: make([]envelope.PublicKey, 1)},
		{Host: host, Approvers: keys, ID: "a"},
		{Host: host, Approvers: keys, Nonces: nonces},
		{Host: host, Approvers: keys, Nonces: nonces, ID: "a/b"},
		{Host: host, Approvers: keys, PublicHosts: []string{"https://tools.example"}},
	} {
		if _, err := NewHandler(config); err == nil {
			t.Errorf("%+v was taken", config)
		}
	}
	if _, err := NewClient("http://tools.example/approvals/a", ann, nil); err == nil {
		t.Error("plain HTTP was taken off loopback")
	}
	if _, err := NewClient("https://tools.example/approvals/a", ann[:32], nil); err == nil {
		t.Error("a short key was taken")
	}
}

// FuzzMessages gives any bytes to the reader at each end.
func FuzzMessages(f *testing.F) {
	f.Add([]byte(`{"method":"record","digest":"` + strings.Repeat("a", 32) + `"}`))
	f.Add([]byte(`{"method":"decide","digest":"` + strings.Repeat("a", 64) + `","decision":"e30"}`))
	f.Add([]byte(`{"error":"\u001b[2J","class":"expired"}`))
	f.Add([]byte(`{"records":[` + string(must.Get(newHost().record.MarshalJSON())) + `,null],"next":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if request, err := hostrpc.Message.Decode(data); err == nil {
			host := newHost()
			if _, _, err := hostrpc.Serve(t.Context(), host, request); err != nil || len(host.record.Decisions) > 0 {
				t.Errorf("%v, and %d decisions", err, len(host.record.Decisions))
			}
		}
		client := hostrpc.Client(func(context.Context, hostrpc.Request) ([]byte, error) { return data, nil })
		page, _ := client.Records(t.Context(), approval.Query{})
		for _, r := range page.Records {
			if shown := r.Display(80, approval.Surroundings{SameGrant: page.Records}); strings.Contains(shown, "\x1b") {
				t.Errorf("the host's text drives the terminal: %q", shown)
			}
		}
	})
}
