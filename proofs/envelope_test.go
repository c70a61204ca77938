package proofs_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

func parseEnvelope(line string) object {
	e, err := envelope.Parse(line)
	return object{
		"address": e.Address.String(), "time": int64(e.Time), "nonce": e.Nonce.String(),
		"body_hash": e.BodyHash.String(), "audience": string(e.Audience), "envelope": e.String(),
	}.unless(err)
}

func drawAudience(t *rapid.T) string {
	return maybeEdit(t, mostly(t, oneOf(t, "api.example.com", "z0-9", strings.Repeat("a", oneOf(t, 57, 58, 64))),
		"", "a..http", "a..http1", "..httpa", "a.http1", "a.", strings.Repeat("a", 65)))
}

func drawHex(t *rapid.T, size int) string {
	size = rarely(t, size, size-1, size+1)
	return fmt.Sprintf(rarely(t, "%x", "%X"), rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "bytes"))
}

func TestEnvelopes(t *testing.T) {
	ours := startGo(t)
	generated(t, 30, func(t *rapid.T, c comparison) {
		line := maybeEdit(t, strings.Join([]string{
			"pilot-req-v1", drawHex(t, 6), drawNumber(t, "1700000000", "0", "9223372036854775807"),
			drawHex(t, 8), drawHex(t, 32), drawAudience(t),
		}, "|"))
		c.same(t, "envelope.parse", object{"envelope": line}, parseEnvelope(line))

		a := envelope.NewAddress(rapid.Uint16().Draw(t, "network"), rapid.Uint32().Draw(t, "node"))
		in := object{
			"address": maybeEdit(t,
				oneOf(t, a.String(), strings.ToLower(a.String()), a.Hex(), drawHex(t, 6), "0"+a.String())),
		}
		c.same(t, "address.parse", in, ours("address.parse", in))
	})
}

func TestMutatedEnvelope(t *testing.T) {
	lean := startLean(t)
	hash := fmt.Sprintf("%x", sha256.Sum256(nil))
	mutated(t, []string{
		"pilot-req-v1|0001abcd1234|1700000000|0123456789abcdef|" + hash + "|api.example.com",
		"pilot-req-v1|ffff00000000|0|ffffffffffffffff|" + hash + "|a",
	}, parseEnvelope, func(line string) object { return lean("envelope.parse", object{"envelope": line}) })
}

// A recorder is a transport that keeps the request, and sends nothing.
type recorder struct{ *http.Request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.Request = req
	return httptest.NewRecorder().Result(), nil
}

// The transport must sign the specification's bytes, and the handler must take a signature of them.
func TestHTTP(t *testing.T) {
	const origin = "https://api.example.com"
	address := envelope.NewAddress(1, 1)
	signer := must.Get(envelope.NewSigner(address, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	targets := rapid.StringMatching(`(/([aZ0.~-]|%2[Ff]|%00|%22|%41|["é;+{]){1,6}){1,3}/?(\?[!$-~]{0,12})?`)
	values := rapid.StringMatching(`[ \t]?([!-~]{1,12}( [!-~])?)?[ \t]?`)
	generated(t, 5, func(t *rapid.T, c comparison) {
		// A long part fills more bytes of its length.
		target := targets.Draw(t, "target") + strings.Repeat("q", rarely(t, oneOf(t, 0, 0, 256), 1<<16))
		method := oneOf(t, "GET", "POST", "get", "M-SEARCH")
		contentType := values.Draw(t, "type")
		encoding := values.Draw(t, "encoding")
		audience, body := envelope.Audience(drawAudience(t)), drawText(t, 0, 40)
		form := oneOf(t, signedhttp.Form{}, signedhttp.Form{}, signedhttp.BodyOnly())
		specified := func(target string) object {
			in := object{"audience": string(audience), "body": body}
			if form != signedhttp.BodyOnly() {
				maps.Copy(in, object{
					"method": method, "target": target, "content_type": contentType, "content_encoding": encoding,
				})
			}
			return c.ask("http.signed", in)
		}
		withHeaders := func(req *http.Request) *http.Request {
			for name, value := range map[string]string{"Content-Type": contentType, "Content-Encoding": encoding} {
				if value != "" {
					req.Header.Set(name, value)
				}
			}
			return req
		}

		var sent recorder
		transport, transportErr := signedhttp.NewTransport(signedhttp.TransportConfig{
			Signer: signer, Audience: audience, URL: origin, Form: form, Base: &sent,
		})
		handler, handlerErr := signedhttp.NewHandler(signedhttp.Config{Form: form, Verifier: envelope.Config{
			Audience: audience, Keys: envelope.StaticKeys{address: {signer.PublicKey()}},
			Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 1, UnsafeSkipWarmUp: true}),
		}}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		want := specified(target)
		if (want == nil) != (transportErr != nil) || (want == nil) != (handlerErr != nil) {
			t.Fatalf("%s on the audience %q: %v, %v, %v", disagree, audience, transportErr, handlerErr, want)
		} else if want == nil {
			return
		}

		signed := must.Get(signer.SignBytes(t.Context(),
			envelope.Audience(want.text("audience")), []byte(want.text("hashed"))))
		received := withHeaders(httptest.NewRequest(method, target, strings.NewReader(body)))
		response := httptest.NewRecorder()
		received.Header.Set(signedhttp.EnvelopeHeader, signed.Envelope)
		received.Header.Set(signedhttp.SignatureHeader, signed.Signature)
		if handler.ServeHTTP(response, received); response.Code != http.StatusOK {
			t.Fatalf("%s: the handler answers %d to %q, signed as %v", disagree, response.Code, target, want)
		}

		// A client escapes the path before it sends it.
		outgoing := withHeaders(must.Get(http.NewRequest(method, origin+target, strings.NewReader(body))))
		must.Get(transport.RoundTrip(outgoing)).Body.Close()
		e := must.Get(envelope.Parse(sent.Header.Get(signedhttp.EnvelopeHeader)))
		want = specified(sent.URL.RequestURI())
		if string(e.Audience) != want.text("audience") || e.BodyHash != sha256.Sum256([]byte(want.text("hashed"))) {
			t.Fatalf("%s: the transport signs %q as %v, not %v", disagree, target, e, want)
		}
	})
}
