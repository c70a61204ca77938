package registry_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/registry"
)

// dial serves h over TLS under a prefix, and returns a client that pins issuer.
func dial(t *testing.T, h http.Handler) *registry.Client {
	server := httptest.NewTLSServer(http.StripPrefix("/pilot", h))
	t.Cleanup(server.Close)
	return must.Get(registry.NewClient(registry.ClientConfig{
		URL: server.URL + "/pilot/", Keyring: issuer.Keyring(), Base: server.Client().Transport, Timeout: time.Minute,
	}))
}

func outcome(approval envelope.Approval, err error) string {
	unavailable, denied := errors.Is(err, envelope.ErrUnavailable), errors.Is(err, envelope.ErrDenied)
	switch empty := approval == (envelope.Approval{}); {
	case err == nil && approval.Verdict().Valid:
		return "yes"
	case empty && denied && !unavailable:
		return "no"
	case empty && unavailable && !denied:
		return "unavailable"
	}
	return fmt.Sprint(approval, err)
}

func TestVerifierStillChecksTheRest(t *testing.T) {
	h, _ := newHandler(registry.Config{Issuer: issuer, PerMinute: 3})
	verifier := must.Get(envelope.NewVerifier(envelope.Config{
		Audience: audience, Registry: dial(t, h), Now: now,
		Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}),
	}))
	good := sign(signer)
	for _, c := range []struct {
		signed envelope.Signed
		body   string
		want   error
	}{
		{must.Get(signer.Sign(t.Context(), "other.example.com", nil)), "", envelope.ErrWrongAudience},
		{sign(impostor), "hello", envelope.ErrDenied},
		{good, "jello", envelope.ErrWrongBody},
		{good, "hello", nil},
		{good, "hello", envelope.ErrReplay},
		{sign(signer), "hello", envelope.ErrUnavailable}, // the fourth yes
	} {
		sender, err := verifier.Verify(t.Context(), c.signed, strings.NewReader(c.body))
		if !errors.Is(err, c.want) || (sender.Address == address) != (c.want == nil) {
			t.Errorf("got %v and %v, want %v", sender, err, c.want)
		}
	}
}

// The two verdicts that the pinned key gives on fixed.
var (
	yes = "{" + verdictFields(issuer, fixed)
	no  = "{" + verdictFields(issuer, envelope.Signed{Envelope: fixed.Envelope})
)

func replies() map[string]string {
	return map[string]string{
		yes:                         "yes",
		fmt.Sprintf("%8192s", yes):  "yes",
		`{"valid":false,` + yes[1:]: "yes",
		no:                          "no",
		`{"valid":true,` + no[1:]:   "no",

		"":                                      "unavailable",
		"null":                                  "unavailable",
		`{"valid":true}`:                        "unavailable",
		`{"valid":false}`:                       "unavailable",
		yes + "{}":                              "unavailable",
		fmt.Sprintf("%-8193s", yes):             "unavailable",
		`{"verdict":"",` + yes[1:]:              "unavailable",
		strings.Replace(no, "|0|", "|1|", 1):    "unavailable",
		strings.Replace(yes, "|1|", "|0|", 1):   "unavailable",
		strings.Replace(yes, `"k1"`, `"k2"`, 1): "unavailable",

		"{" + verdictFields(newIssuer(4, envelope.IssuerConfig{}), fixed): "unavailable",
		"{" + verdictFields(issuer, sign(signer)):                         "unavailable",
		"{" + verdictFields(issuer, sign(impostor)):                       "unavailable",
	}
}

func TestOnlyTheSignedVerdictCounts(t *testing.T) {
	var reply atomic.Value
	client := dial(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply.Load()) }))
	for body, want := range replies() {
		reply.Store(body)
		if got := outcome(client.Approve(t.Context(), fixed)); got != want {
			t.Errorf("%.300q: got %s, want %s", body, got, want)
		}
	}
}

func TestTheRateLimitIsNamed(t *testing.T) {
	h, _ := newHandler(registry.Config{Issuer: issuer, PerMinute: 1})
	client := dial(t, h)
	must.Get(client.Approve(t.Context(), fixed))
	_, err := client.Approve(t.Context(), fixed)
	if !errors.Is(err, envelope.ErrUnavailable) || !strings.Contains(err.Error(), "rate limit") {
		t.Error(err)
	}
}

// Each round has 32 calls in flight at once, and then none.
func TestConnectionsAreReused(t *testing.T) {
	const callers = 32
	var opened, round atomic.Int32
	var inFlight sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		inFlight.Done()
		if inFlight.Wait(); round.Load()%2 == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, yes)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := must.Get(registry.NewClient(registry.ClientConfig{
		URL: server.URL, Keyring: issuer.Keyring(), Timeout: time.Minute,
	}))
	for ; round.Load() < 10; round.Add(1) {
		var calls sync.WaitGroup
		inFlight.Add(callers)
		for range callers {
			calls.Go(func() { _, _ = client.Approve(t.Context(), fixed) })
		}
		calls.Wait()
	}
	if opened.Load() > 3*callers { // on a busy machine, net/http drops a few
		t.Errorf("%d connections for %d callers", opened.Load(), callers)
	}
}

func TestFaultyRegistries(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"fails": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, yes)
		},
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/pilot/moved", http.StatusTemporaryRedirect)
			}
			fmt.Fprint(w, yes)
		},
		"unpacks to too much": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zw := gzip.NewWriter(w)
			fmt.Fprintf(zw, "%100000s", yes)
			zw.Close()
		},
	} {
		if got := outcome(dial(t, h).Approve(t.Context(), fixed)); got != "unavailable" {
			t.Errorf("one that %s: %s", name, got)
		}
	}
}

func TestStaleConnectionIsRetried(t *testing.T) {
	var pooled, hangUp atomic.Bool
	client := dial(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if hangUp.Swap(false) {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, yes)
	}))
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
		pooled.Store(err == nil)
	}})
	for !pooled.Load() {
		must.Get(client.Approve(ctx, fixed))
	}
	hangUp.Store(true)
	if _, err := client.Approve(ctx, fixed); err != nil {
		t.Error(err)
	}
}

// A bodyFunc is a transport whose every reply is 200.
type bodyFunc func(*http.Request) io.Reader

func (f bodyFunc) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: 200, Body: io.NopCloser(f(r))}, nil
}

func (f bodyFunc) client(ring envelope.Keyring) *registry.Client {
	return must.Get(registry.NewClient(registry.ClientConfig{
		URL: "https://registry.example.com", Keyring: ring, Base: f,
	}))
}

func TestStalledReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := bodyFunc(func(r *http.Request) io.Reader {
			rest, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
			return io.MultiReader(strings.NewReader(yes), rest)
		}).client(issuer.Keyring()).Approve(t.Context(), fixed)
		if !errors.Is(err, envelope.ErrUnavailable) || time.Since(start) != 5*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestKeyringIsCopied(t *testing.T) {
	ring := issuer.Keyring()
	client := bodyFunc(func(*http.Request) io.Reader { return strings.NewReader(yes) }).client(ring)
	clear(ring)
	if _, err := client.Approve(t.Context(), fixed); err != nil {
		t.Error(err)
	}
}

func TestWhatCannotBeAskedIsNotSent(t *testing.T) {
	client := bodyFunc(func(*http.Request) io.Reader { panic("it was sent") }).client(issuer.Keyring())
	for _, signed := range []envelope.Signed{
		{}, {Envelope: fixed.Envelope}, {Envelope: fixed.Envelope, Signature: "\xff"},
		{Envelope: fixed.Envelope, Signature: strings.Repeat("A", 8192)},
	} {
		_, err := client.Approve(t.Context(), signed)
		if !errors.Is(err, envelope.ErrMalformed) || errors.Is(err, envelope.ErrUnavailable) {
			t.Errorf("%.40q: %v", signed.Signature, err)
		}
	}
}

func TestNewClientChecksItsConfig(t *testing.T) {
	ring := issuer.Keyring()
	for _, config := range []registry.ClientConfig{
		{Keyring: ring}, {URL: "http://registry.example.com", Keyring: ring}, {URL: "https://user@x", Keyring: ring},
		{URL: "https://x"}, {URL: "https://x", Keyring: envelope.Keyring{"k1": {}}},
		{URL: "https://x", Keyring: ring, Timeout: -1},
	} {
		if _, err := registry.NewClient(config); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		yes, no, `{"valid":true,` + no[1:], strings.Replace(no, "|0|", "|1|", 1), `{"verdict":"",` + yes[1:], "null",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		client := bodyFunc(func(*http.Request) io.Reader { return strings.NewReader(body) }).client(issuer.Keyring())
		got := outcome(client.Approve(t.Context(), fixed))
		if got == "unavailable" && body != yes && body != no {
			return
		}
		genuine, reply := members(map[string]string{"yes": yes, "no": no}[got]), members(body)
		for _, name := range []string{"verdict", "verdict_sig", "verdict_kid"} {
			if genuine == nil || reply[name] != genuine[name] || len(body) > 8192 {
				t.Fatalf("got %s, though %s is %v", got, name, reply[name])
			}
		}
	})
}
