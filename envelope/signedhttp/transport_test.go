package signedhttp_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

// An envelopeRecorder notes the envelope of each request, good or not.
type envelopeRecorder struct {
	next http.Handler
	mu   sync.Mutex
	seen []string
}

func (s *envelopeRecorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.seen = append(s.seen, r.Header.Get(signedhttp.EnvelopeHeader)+r.Header.Get(signedhttp.SignatureHeader))
	s.mu.Unlock()
	s.next.ServeHTTP(w, r)
}

func (s *envelopeRecorder) take() (seen []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, s.seen = s.seen, nil
	return seen
}

func TestCallersRetryIsSignedAgain(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{}, nil))
	client, req := newClient(server, signedhttp.TransportConfig{}), request("GET", server.URL, "")
	expect(t, client, req, 200)
	resp := must.Get(client.Do(req))
	resp.Body.Close()
	if resp.StatusCode != 200 || len(req.Header) != 0 || len(resp.Request.Header) != 0 {
		t.Errorf("got %s; the caller can see %v and %v", resp.Status, req.Header, resp.Request.Header)
	}
}

// The server spends the nonce, then hangs up a reused connection.
func TestResendOnHTTP1(t *testing.T) {
	for _, c := range []struct {
		method, body string
		header       []string
		resent       bool
	}{
		{"GET", "", nil, true},
		{"HEAD", "", nil, true},
		{"OPTIONS", "", nil, true},
		{"TRACE", "", nil, true},
		{"GET", "hello", nil, true},
		{"POST", "", []string{"Idempotency-Key", "1"}, true},
		{"POST", "hello", []string{"Idempotency-Key", "1"}, true},
		{"PUT", "", []string{"X-Idempotency-Key", "1"}, true},
		{"POST", "", nil, false},
		{"POST", "hello", nil, false},
		{"DELETE", "", nil, false},
	} {
		var hangUp atomic.Bool
		seen := &envelopeRecorder{next: newService(signedhttp.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if hangUp.Swap(false) {
				panic(http.ErrAbortHandler)
			}
			echo(w, r)
		})}
		server := serve(t, 1, seen)
		client := newClient(server, signedhttp.TransportConfig{})
		// On a busy machine, net/http may drop a connection rather than pool it.
		var pooled atomic.Bool
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
			pooled.Store(err == nil)
		}})
		for !pooled.Load() {
			expect(t, client, request("GET", server.URL, "").WithContext(ctx), 200)
		}
		hangUp.Store(true)
		seen.take()
		req := request(c.method, server.URL, c.body, c.header...)
		if c.resent {
			body, got := expect(t, client, req, 200), seen.take()
			if body != c.body || len(got) != 2 || got[0] == got[1] {
				t.Errorf("%+v: got %q after %q", c, body, got)
			}
		} else if _, err := client.Do(req); err == nil || len(seen.take()) != 1 {
			t.Errorf("%+v: it was sent again (%v)", c, err)
		}
	}
}

// A resetConn is a server's end of plain HTTP/2. It turns the HEADERS frames of
// its first answers into RST_STREAM, as a proxy might after the request has run.
type resetConn struct {
	net.Conn
	listener *resetListener
	pending  []byte
}

func (c *resetConn) Write(p []byte) (int, error) {
	const headerSize, headers, rstStream = 9, 1, 3
	for c.pending = append(c.pending, p...); len(c.pending) >= headerSize; {
		size := headerSize + int(binary.BigEndian.Uint32(c.pending)>>8)
		if len(c.pending) < size {
			break
		}
		frame := c.pending[:size]
		if c.pending = c.pending[size:]; frame[3] == headers && c.listener.resets.Add(-1) >= 0 {
			frame = slices.Concat([]byte{0, 0, 4, rstStream, 0}, frame[5:9], []byte{0, 0, 0, c.listener.code})
		}
		if _, err := c.Conn.Write(frame); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

type resetListener struct {
	net.Listener
	code   byte
	resets atomic.Int32
}

func (l *resetListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &resetConn{Conn: conn, listener: l}, err
}

func serveResets(t *testing.T, code byte, resets int32) (*httptest.Server, *http.Client, *envelopeRecorder) {
	// An answer is one frame, and adds nothing to the header table.
	s := newService(signedhttp.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Date"] = nil
		w.WriteHeader(http.StatusNoContent)
	})
	seen := &envelopeRecorder{next: s}
	server := httptest.NewUnstartedServer(seen)
	listener := &resetListener{Listener: server.Listener, code: code}
	listener.resets.Store(resets)
	server.Listener, server.Config.Protocols = listener, new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	client := newClient(server, signedhttp.TransportConfig{Base: &http.Transport{Protocols: server.Config.Protocols}})
	t.Cleanup(client.CloseIdleConnections)
	return server, client, seen
}

func TestResendOnHTTP2(t *testing.T) {
	const protocolError, refusedStream = 1, 7
	for _, code := range []byte{protocolError, refusedStream} {
		// The transport resends exactly where net/http does, which after a
		// PROTOCOL_ERROR is only before Go 1.27.
		server, _, _ := serveResets(t, code, 1)
		plain := &http.Client{Transport: &http.Transport{Protocols: server.Config.Protocols}}
		t.Cleanup(plain.CloseIdleConnections)
		resp, err := plain.Do(sign(request("GET", server.URL, "")))
		resends := err == nil
		if resends {
			resp.Body.Close()
		} else if code == refusedStream {
			t.Fatal(err)
		}

		for method, body := range map[string]string{"GET": "", "POST": "hello", "DELETE": ""} {
			server, client, seen := serveResets(t, code, 1)
			req := request(method, server.URL, body)
			switch {
			case !resends:
				if _, err := client.Do(req); err == nil || len(seen.take()) != 1 {
					t.Errorf("%s after code %d: want an error after one attempt, got %v", method, code, err)
				}
			case method == "DELETE": // with no body to ask for, it is resent as it is, and must not run twice
				expect(t, client, req, 401)
			default:
				expect(t, client, req, 204)
				if got := seen.take(); len(got) != 2 || got[0] == got[1] {
					t.Errorf("%s after code %d: %q", method, code, got)
				}
			}
		}
	}

	server, client, seen := serveResets(t, refusedStream, 100)
	if _, err := client.Get(server.URL); err == nil || len(seen.take()) != 8 {
		t.Errorf("want an error after 8 attempts, got %v", err)
	}
}

func TestRedirects(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) {
		switch to := r.URL.Query().Get("to"); {
		case to == "":
			echo(w, r)
		case r.URL.Path == "/see":
			http.Redirect(w, r, to, http.StatusSeeOther) //nolint:gosec // the test chooses where
		default:
			http.Redirect(w, r, to, http.StatusTemporaryRedirect) //nolint:gosec // the test chooses where
		}
	}
	ownSite := &envelopeRecorder{next: newService(signedhttp.Config{}, redirect)}
	otherSite := &envelopeRecorder{next: http.HandlerFunc(redirect)}
	home, other := serve(t, 2, ownSite), serve(t, 2, otherSite)
	client := newClient(home, signedhttp.TransportConfig{})

	for path, want := range map[string]string{
		"/?to=/b": "hello", "/see?to=/b": "", "/?to=" + home.URL + "/?to=/c": "hello",
	} {
		got := expect(t, client, request("POST", home.URL+path, "hello", "Content-Type", "text/plain"), 200)
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	ownSite.take()

	// A relay's request may still hold the pair that it came with.
	for _, header := range [][]string{nil, {signedhttp.EnvelopeHeader, "e", signedhttp.SignatureHeader, "s"}} {
		expect(t, client, request("POST", home.URL+"/?to="+other.URL+"/?to="+home.URL, "hello", header...), 401)
		there, here := otherSite.take(), ownSite.take()
		if !slices.Equal(there, []string{""}) || len(here) != 2 || here[1] != "" {
			t.Errorf("the other site saw %q, and ours %q", there, here)
		}
	}
}

// Over plain HTTP, a proxy lets the request run and then answers with a redirect.
func TestForgedRedirectGetsNoSignature(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		var ran atomic.Int32
		s := newService(signedhttp.Config{}, func(http.ResponseWriter, *http.Request) { ran.Add(1) })
		seen := &envelopeRecorder{next: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/pay" {
				s.ServeHTTP(w, r)
				return
			}
			s.ServeHTTP(httptest.NewRecorder(), r)
			http.Redirect(w, r, "/admin", status)
		})}
		server := serve(t, 1, seen)
		expect(t, newClient(server, signedhttp.TransportConfig{}), request("POST", server.URL+"/pay", "hello"), 401)
		if got := seen.take(); ran.Load() != 1 || len(got) != 2 || got[1] != "" {
			t.Errorf("%d: ran %d times, with %q", status, ran.Load(), got)
		}
	}
}

func TestEmptyRequestAnnouncesNoBody(t *testing.T) {
	bothProtocols(t, func(t *testing.T, major int) {
		s := newService(signedhttp.Config{}, nil)
		server := serve(t, major, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength != 0 {
				t.Errorf("%s has length %d", r.Method, r.ContentLength)
			}
			s.ServeHTTP(w, r)
		}))
		for _, method := range []string{"GET", "HEAD", "OPTIONS", "POST", "DELETE"} {
			expect(t, newClient(server, signedhttp.TransportConfig{}),
				request(method, server.URL, "", "Idempotency-Key", "1"), 200)
		}
	})
}

func TestHeaderKeysInAnyCaseAreSigned(t *testing.T) {
	bothProtocols(t, func(t *testing.T, major int) {
		server := serve(t, major, newService(signedhttp.Config{}, nil))
		client, req := newClient(server, signedhttp.TransportConfig{}), request("POST", server.URL, "hello")
		req.Header = http.Header{
			"content-type": {"text/plain"}, "CONTENT-ENCODING": {"identity"}, "pilot-envelope": {"a relay's"},
		}
		expect(t, client, req, 200)
		req = request("POST", server.URL, "", "Content-Type", "a")
		req.Header["content-type"] = []string{"b"}
		if _, err := client.Do(req); !errors.Is(err, envelope.ErrMalformed) {
			t.Errorf("two spellings of one key: %v", err)
		}
	})
}

func TestUpgradedConnectionStaysOpen(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		must.Get(io.WriteString(conn,
			"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"))
		_, _ = io.CopyN(conn, conn, 5)
	}))
	transport := newClient(server, signedhttp.TransportConfig{}).Transport
	resp := must.Get(transport.RoundTrip(request("GET", server.URL, "", "Connection", "Upgrade", "Upgrade", "echo")))
	defer resp.Body.Close()
	must.Get(io.WriteString(resp.Body.(io.Writer), "hello"))
	if got := must.Get(io.ReadAll(resp.Body)); string(got) != "hello" {
		t.Errorf("got %q", got)
	}
}

// Nor does a hop within the site sign again what another site has steered.
func TestRedirectStaysUnsignedAfterAnotherOrigin(t *testing.T) {
	hops := []string{
		"https://api.example.com/", "https://API.example.com:443/a",
		"http://api.example.com/", "https://api.example.com/b", "https://api.example.com/c",
	}
	var got []bool
	client := &http.Client{Transport: must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: audience, URL: hops[0],
		Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if got = append(got, r.Header.Get(signedhttp.SignatureHeader) != ""); len(got) == len(hops) {
				return &http.Response{StatusCode: 200}, nil
			}
			return &http.Response{StatusCode: 302, Header: http.Header{"Location": {hops[len(got)]}}}, nil
		}),
	}))}
	expect(t, client, request("GET", hops[0], ""), 200)
	if !slices.Equal(got, []bool{true, true, false, false, false}) {
		t.Errorf("signed: %v", got)
	}
}

type closeCounter struct {
	io.Reader
	closed int
}

func (c *closeCounter) Close() error { c.closed++; return nil }

func TestTransportRefuses(t *testing.T) {
	transport := must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: audience, URL: "https://x", MaxBody: 5,
		Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("sent") }),
	}))
	short := request("POST", "https://x", "1234")
	short.ContentLength = 5
	for req, want := range map[*http.Request]string{
		request("POST", "https://x", "12345"):  "sent",
		request("POST", "https://x", "123456"): "at most 5 bytes",
		request("POST", "https://y", "1"):      "signs for https://x:443 only",
		request("POST", "https://x.y", "1"):    "signs for",
		request("POST", "https://x:444", "1"):  "signs for",
		request("POST", "http://x:443", "1"):   "signs for",
		short:                                  "ContentLength is 5",
		request("POST", "https://x", "1", "Content-Type", "a", "Content-Type", "b"): "more than one Content-Type",
	} {
		body := &closeCounter{Reader: req.Body}
		req.Body = body
		if _, err := transport.RoundTrip(req); err == nil || !strings.Contains(err.Error(), want) || body.closed != 1 {
			t.Errorf("%s: got %v, want %q; closed %d times", req.URL, err, want, body.closed)
		}
	}
}

func TestCancelEndsAStalledBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
		defer cancel()
		body, _ := io.Pipe()
		_, err := signed(signer, signedhttp.Form{},
			must.Get(http.NewRequestWithContext(ctx, "POST", "https://x", body)))
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}

func TestNewTransportChecksItsConfig(t *testing.T) {
	for _, config := range []signedhttp.TransportConfig{
		{URL: "https://x"}, {Signer: signer}, {Signer: signer, URL: "x"}, {Signer: signer, URL: "ftp://x"},
		{Signer: signer, URL: "https://:443"}, {Signer: signer, URL: "https://x", MaxBody: -1},
	} {
		config.Audience = audience
		if _, err := signedhttp.NewTransport(config); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
}
