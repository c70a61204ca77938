package signedhttp_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

var withHeaders = signedhttp.WithHeaders("If-Match", "Idempotency-Key")

func keyedRequest(base string) *http.Request {
	req := pinnedRequest(base)
	req.Header["idempotency-key"] = []string{" k1 "} // net/http sends any spelling, trimmed
	return req
}

// The second example of docs/http.md.
func TestHashedBytesWithHeaders(t *testing.T) {
	want := strings.TrimSuffix(pinnedBytes, "hello") +
		"\x00\x00\x00\x02" + "\x00\x00\x00\x12idempotency-key:k1" + "\x00\x00\x00\x08if-match" + "hello"
	e := envelopeOf(must.Get(signed(signer, withHeaders, keyedRequest("https://x"))))
	if e.BodyHash != sha256.Sum256([]byte(want)) || e.Audience != "api.example.com..http2" {
		t.Errorf("got %v", e)
	}
	if signedhttp.WithHeaders("IDEMPOTENCY-KEY", "if-match", "If-Match", "content-type") != withHeaders {
		t.Error("order, case or a repeat makes another form")
	}
	if signedhttp.WithHeaders() != (signedhttp.Form{}) {
		t.Error("no further header is not the default form")
	}
}

func TestEachFurtherHeaderChanged(t *testing.T) {
	s := newService(signedhttp.Config{Form: withHeaders}, nil)
	bothProtocols(t, func(t *testing.T, major int) {
		server := serve(t, major, s)
		expect(t, newClient(server, signedhttp.TransportConfig{Form: withHeaders}), keyedRequest(server.URL), 200)
	})
	server := serve(t, 1, s)
	for name, change := range map[string]func(http.Header){
		"changed":     func(h http.Header) { h.Set("Idempotency-Key", "k2") },
		"removed":     func(h http.Header) { h.Del("Idempotency-Key") },
		"repeated":    func(h http.Header) { h.Add("Idempotency-Key", "k2") },
		"moved":       func(h http.Header) { h.Del("Idempotency-Key"); h.Set("If-Match", "k1") },
		"added":       func(h http.Header) { h.Set("If-Match", "*") },
		"added empty": func(h http.Header) { h.Set("If-Match", "") },
		"for one hop": func(h http.Header) { h.Set("Connection", "close, idempotency-key") },
	} {
		t.Run(name, func(t *testing.T) {
			changed := must.Get(signed(signer, withHeaders, keyedRequest(server.URL)))
			original := pinnedRequest(server.URL)
			original.Header = changed.Header.Clone()
			change(changed.Header)
			expect(t, server.Client(), changed, 401)
			original.Header.Set("X-Other", "unsigned")
			expect(t, server.Client(), original, 200)
		})
	}
}

func TestOtherHeadersAreAnotherForm(t *testing.T) {
	forms := []signedhttp.Form{{}, signedhttp.BodyOnly(), signedhttp.WithHeaders("Idempotency-Key"), withHeaders}
	for _, theirs := range forms {
		s := newService(signedhttp.Config{Form: theirs}, nil)
		server := serve(t, 1, s)
		for _, ours := range forms {
			if ours == theirs {
				continue
			}
			expect(t, newClient(server, signedhttp.TransportConfig{Form: ours}), keyedRequest(server.URL), 401)
			if !strings.Contains(s.cause().Error(), "signedhttp.Form") {
				t.Errorf("%v to %v: %v", ours, theirs, s.cause())
			}
		}
	}

	// Nor can the part of a header that the service does not name pass as the body's start.
	server := serve(t, 1, newService(signedhttp.Config{Form: forms[2]}, nil))
	req := request("POST", server.URL+"/v1/a%2Fb?x=1", "\x00\x00\x00\x08if-matchhello")
	req.Header = must.Get(signed(signer, withHeaders, keyedRequest(server.URL))).Header
	expect(t, server.Client(), req, 401)
}

func TestHeadersThatCannotBeSigned(t *testing.T) {
	for _, name := range []string{"", "A B", "A:", "\u212aey", "host", "Content-Length", signedhttp.SignatureHeader} {
		form := signedhttp.WithHeaders("Idempotency-Key", name)
		_, transportErr := signedhttp.NewTransport(signedhttp.TransportConfig{
			Signer: signer, Audience: audience, URL: "https://x", Form: form,
		})
		_, handlerErr := signedhttp.NewHandler(signedhttp.Config{Form: form, Verifier: envelope.Config{
			Audience: audience, Keys: keys, Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{}),
		}}, http.NotFoundHandler())
		if transportErr == nil || handlerErr == nil {
			t.Errorf("%q: %v; %v", name, transportErr, handlerErr)
		}
	}
}

func TestHandlerIsToldTheKey(t *testing.T) {
	next := newSigner(address, 3)
	config := signedhttp.Config{}
	config.Verifier.Keys = envelope.StaticKeys{address: {signer.PublicKey(), next.PublicKey()}}
	server := serve(t, 1, newService(config, func(w http.ResponseWriter, r *http.Request) {
		sender, _ := signedhttp.SenderFrom(r.Context())
		fmt.Fprint(w, sender.Key)
	}))
	for _, by := range []*envelope.Signer{signer, next} {
		client := newClient(server, signedhttp.TransportConfig{Signer: by})
		if got := expect(t, client, request("GET", server.URL, ""), 200); got != by.PublicKey().String() {
			t.Errorf("got %q, want %s", got, by.PublicKey())
		}
	}
}
