package proofs_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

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
			"pilot-req-v1", drawHex(t, 6), drawNumber(t, "1700000000", "0", "9223372036854775807"), drawHex(t, 8), drawHex(t, 32), drawAudience(t),
		}, "|"))
		c.same(t, "envelope.parse", object{"envelope": line}, parseEnvelope(line))

		a := envelope.NewAddress(rapid.Uint16().Draw(t, "network"), rapid.Uint32().Draw(t, "node"))
		in := object{"address": maybeEdit(t, oneOf(t, a.String(), strings.ToLower(a.String()), a.Hex(), drawHex(t, 6), "0"+a.String()))}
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

// A recorder is a transport that keeps the envelope, and sends nothing.
type recorder struct{ envelope.Envelope }

func (r *recorder) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	r.Envelope, err = envelope.Parse(req.Header.Get(signedhttp.EnvelopeHeader))
	return httptest.NewRecorder().Result(), err
}

func TestHTTP(t *testing.T) {
	const origin = "https://api.example.com"
	signer := must(envelope.NewSigner(envelope.NewAddress(1, 1), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	paths := rapid.StringMatching(`(/([a-zA-Z0-9._~-]|%2[Ff]|%00){0,6}){1,3}`)
	values := rapid.StringMatching(`([!$-~]{1,12}( ?[!$-~])?)?`)
	generated(t, 5, func(t *rapid.T, c comparison) {
		// A long part fills more bytes of its length.
		query := strings.ReplaceAll(values.Draw(t, "query"), " ", "+") + strings.Repeat("q", rarely(t, oneOf(t, 0, 256), 1<<16))
		route := object{
			"method": oneOf(t, "GET", "POST", "get", "M-SEARCH"), "path": paths.Draw(t, "path"), "query": query,
			"content_type": values.Draw(t, "type"), "content_encoding": values.Draw(t, "encoding"),
		}
		in, form := route, signedhttp.Form{}
		if oneIn(t, 4) {
			in, form = object{}, signedhttp.BodyOnly()
		}
		in["audience"], in["body"] = drawAudience(t), drawText(t, 0, 40)

		var sent recorder
		transport, err := signedhttp.NewTransport(signedhttp.TransportConfig{
			Signer: signer, Audience: envelope.Audience(in.text("audience")), URL: origin, Form: form, Base: &sent,
		})
		if err == nil {
			req := must(http.NewRequest(route.text("method"), origin+route.text("path")+"?"+query, strings.NewReader(in.text("body"))))
			req.Header.Set("Content-Type", route.text("content_type"))
			req.Header.Set("Content-Encoding", route.text("content_encoding"))
			must(transport.RoundTrip(req)).Body.Close()
		}
		theirs := c.ask("http.signed", in)
		if (theirs == nil) != (err != nil) || err == nil &&
			(string(sent.Audience) != theirs.text("audience") || sent.BodyHash != sha256.Sum256([]byte(theirs.text("hashed")))) {
			t.Fatalf("%s: %v\n  Go: %v, %v\nLean: %v", disagree, in, sent, err, theirs)
		}
	})
}
