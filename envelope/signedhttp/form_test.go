package signedhttp_test

import (
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

func envelopeOf(req *http.Request) envelope.Envelope {
	return must.Get(envelope.Parse(req.Header.Get(signedhttp.EnvelopeHeader)))
}

// The example of docs/http.md.
const (
	pinnedBytes = "\x00\x00\x00\x04POST" + "\x00\x00\x00\x09/v1/a%2Fb" + "\x00\x00\x00\x03x=1" +
		"\x00\x00\x00\x0atext/plain" + "\x00\x00\x00\x00" + "hello"
	pinnedHash = "cd843f1865c884b4c81c449f10159e136b98807ea1a9132413e7df40bfe479fa"
)

func pinnedRequest(base string) *http.Request {
	return request("POST", base+"/v1/a%2Fb?x=1", "hello", "Content-Type", "text/plain")
}

func TestHashedBytes(t *testing.T) {
	const base = "https://api.example.com"
	e := envelopeOf(sign(pinnedRequest(base)))
	if e.BodyHash != sha256.Sum256([]byte(pinnedBytes)) ||
		e.BodyHash.String() != pinnedHash || e.Audience != "api.example.com..http1" {
		t.Errorf("default form: %v", e)
	}
	e = envelopeOf(sign(request("GET", base, "", "Content-Encoding", " br ")))
	if e.BodyHash != sha256.Sum256([]byte("\x00\x00\x00\x03GET\x00\x00\x00\x01/\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02br")) {
		t.Errorf("no path, query or type: %v", e)
	}
	e = envelopeOf(must.Get(signed(signer, signedhttp.BodyOnly(), pinnedRequest(base))))
	if e.BodyHash != sha256.Sum256([]byte("hello")) || e.Audience != audience {
		t.Errorf("body-only form: %v", e)
	}
}

func TestEachCoveredPartChanged(t *testing.T) {
	changes := map[string]func(*http.Request){
		"method":          func(r *http.Request) { r.Method = "PUT" },
		"path":            func(r *http.Request) { r.URL.Path += "/" },
		"path's escaping": func(r *http.Request) { r.URL.RawPath = "" },
		"query":           func(r *http.Request) { r.URL.RawQuery = "x=2" },
		"no query":        func(r *http.Request) { r.URL.RawQuery = "" },
		"query into path": func(r *http.Request) {
			r.URL.RawPath = "/v1/a%2Fbx"
			r.URL.Path = "/v1/a/bx"
			r.URL.RawQuery = "=1"
		},
		"type":             func(r *http.Request) { r.Header.Set("Content-Type", "text/html") },
		"no type":          func(r *http.Request) { r.Header.Del("Content-Type") },
		"second type":      func(r *http.Request) { r.Header.Add("Content-Type", "text/html") },
		"encoding":         func(r *http.Request) { r.Header.Set("Content-Encoding", "gzip") },
		"second encoding":  func(r *http.Request) { r.Header["Content-Encoding"] = []string{"", "gzip"} },
		"second envelope":  func(r *http.Request) { r.Header.Add(signedhttp.EnvelopeHeader, "x") },
		"type for one hop": func(r *http.Request) { r.Header.Set("Connection", "Content-Type") },
		"body":             func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("jello")) },
		"no body":          func(r *http.Request) { r.Body, r.ContentLength = nil, 0 },
	}
	bothProtocols(t, func(t *testing.T, major int) {
		server := serve(t, major, newService(signedhttp.Config{}, nil))
		for name, change := range changes {
			if major == 2 && name == "type for one hop" { // HTTP/2 has no Connection header
				continue
			}
			t.Run(name, func(t *testing.T) {
				changed, original := sign(pinnedRequest(server.URL)), pinnedRequest(server.URL)
				original.Header = changed.Header.Clone()
				change(changed)
				expect(t, server.Client(), changed, 401)
				expect(t, server.Client(), original, 200) // so the refusal spent nothing
			})
		}
	})
}

// Where a path has a byte that should be escaped, URL.EscapedPath encodes all of
// it again, while routers that read URL.RawPath still see the %2F.
func TestPathIsHashedAsSent(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{}, nil))
	for target, status := range map[string]int{
		`/a/b%22`: 200, `http://x/a/b%22`: 200, `/a%2Fb"`: 401, `/a/b"`: 401,
		`http://x/a%2Fb"`: 401, `//x/a/b%22`: 401, `x:a/b%22`: 401,
	} {
		resp, _ := sendRaw(t, server, "GET "+target, sign(request("GET", server.URL+"/a/b%22", "")), "\r\n")
		if resp.StatusCode != status {
			t.Errorf("%s: got %s, want %d", target, resp.Status, status)
		}
	}
}

func TestFormsRefuseEachOther(t *testing.T) {
	whole := newService(signedhttp.Config{}, nil)
	bodyOnly := newService(signedhttp.Config{Form: signedhttp.BodyOnly()}, nil)
	wholeServer, bodyOnlyServer := serve(t, 1, whole), serve(t, 1, bodyOnly)

	// In both directions the hashes agree, and only the audience differs.
	req := pinnedRequest(wholeServer.URL)
	asBody := request("POST", wholeServer.URL, pinnedBytes, "Content-Type", "text/plain")
	req.Header = must.Get(signed(signer, signedhttp.BodyOnly(), asBody)).Header
	expect(t, wholeServer.Client(), req, 401)
	req = request("POST", bodyOnlyServer.URL, pinnedBytes)
	req.Header = sign(pinnedRequest(bodyOnlyServer.URL)).Header
	expect(t, bodyOnlyServer.Client(), req, 401)
	if !errors.Is(whole.cause(), envelope.ErrWrongAudience) || !errors.Is(bodyOnly.cause(), envelope.ErrWrongAudience) {
		t.Errorf("causes: %v; %v", whole.cause(), bodyOnly.cause())
	}

	req = request("PUT", bodyOnlyServer.URL+"/elsewhere", "hello")
	req.Header = must.Get(signed(signer, signedhttp.BodyOnly(), pinnedRequest(bodyOnlyServer.URL))).Header
	expect(t, bodyOnlyServer.Client(), req, 200)
}

func TestAudienceRule(t *testing.T) {
	for a, want := range map[string][2]bool{ // the default form, then body-only
		"":                      {false, false},
		"a..http1":              {false, false},
		"a..http2":              {false, false},
		"a.http1":               {true, true},
		strings.Repeat("a", 57): {true, true},
		strings.Repeat("a", 58): {false, true},
	} {
		for i, form := range []signedhttp.Form{{}, signedhttp.BodyOnly()} {
			_, transportErr := signedhttp.NewTransport(signedhttp.TransportConfig{
				Signer: signer, Audience: envelope.Audience(a), URL: "https://x", Form: form,
			})
			_, handlerErr := signedhttp.NewHandler(signedhttp.Config{Form: form, Verifier: envelope.Config{
				Audience: envelope.Audience(a), Keys: keys, Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{}),
			}}, http.NotFoundHandler())
			if (transportErr == nil) != want[i] || (handlerErr == nil) != want[i] {
				t.Errorf("%q in %+v: %v; %v", a, form, transportErr, handlerErr)
			}
		}
	}
}

// parts is a request as it stands on the wire.
type parts struct{ method, path, query, contentType, encoding, body string }

// splitParts takes one string, so that a mutation can move a boundary.
func splitParts(s string) (p parts, ok bool) {
	f := append(strings.SplitN(s, "|", 6), make([]string, 6)...)
	p = parts{f[0], "/" + f[1], f[2], strings.Trim(f[3], " \t\r\n"), strings.Trim(f[4], " \t\r\n"), f[5]}
	_, err := url.ParseRequestURI(p.path + "?" + p.query)
	return p, err == nil && p.method != "" && !strings.Contains(p.path, "?") && len(p.body) <= 1<<20
}

func (p parts) request() *http.Request {
	return &http.Request{
		Method: p.method, RequestURI: p.path + "?" + p.query, Body: io.NopCloser(strings.NewReader(p.body)),
		// Opaque is sent as it is, and behind the host it may start with two slashes.
		URL:    &url.URL{Scheme: "https", Host: "x", Opaque: "//x" + p.path, RawQuery: p.query},
		Header: http.Header{"Content-Type": {p.contentType}, "Content-Encoding": {p.encoding}},
	}
}

func FuzzChangedRequest(f *testing.F) {
	f.Add("POST|a|x=1|text/plain|gzip|hello", "POST|a|x=1|text/plain|gzip|hello")
	f.Add("POST|ab||||", "POST|a|b|||")
	f.Add("POST|||a||", "POST||||a|")
	f.Add("POST||||a|", "POST|||||a")
	f.Add("GET|a/b%22||||", `GET|a%2Fb"||||`)
	f.Add("GET|/x/a||||", "GET|a||||")
	f.Add("GET|||\x00\x00\x00\x00||", "GET|||||\x00\x00\x00\x00")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, okA := splitParts(first)
		b, okB := splitParts(second)
		if !okA || !okB {
			t.Skip()
		}
		signedA, signedB := sign(a.request()), sign(b.request())
		if same := envelopeOf(signedA).BodyHash == envelopeOf(signedB).BodyHash; same != (a == b) {
			t.Fatalf("%q and %q: same hash is %v", a, b, same)
		}
		s := newService(signedhttp.Config{}, nil)
		for _, p := range []parts{b, a} {
			req, w := p.request(), httptest.NewRecorder()
			for _, name := range []string{signedhttp.EnvelopeHeader, signedhttp.SignatureHeader} {
				req.Header[name] = signedA.Header[name]
			}
			s.ServeHTTP(w, req)
			if p == a && w.Code == 200 && w.Body.String() == a.body {
				return
			}
			if p == a || w.Code != 401 {
				t.Fatalf("signed %q, sent %q: %d %q (%v)", a, p, w.Code, w.Body, s.cause())
			}
		}
	})
}
