package signedhttp_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

const audience = "api.example.com"

var (
	address  = envelope.NewAddress(1, 0xabcd1234)
	signer   = newSigner(address, 1)
	impostor = newSigner(address, 2)
	keys     = envelope.StaticKeys{address: {signer.PublicKey()}}
)

func newSigner(address envelope.Address, seed byte) *envelope.Signer {
	return must.Get(envelope.NewSigner(address, ed25519.NewKeyFromSeed(append(make([]byte, 31), seed))))
}

// A service is the wrapper around a handler, and the causes that it logged.
type service struct {
	http.Handler
	log causeLog
}

// newService fills in what config lacks. A nil next answers with the body.
func newService(config signedhttp.Config, next http.HandlerFunc) *service {
	s := new(service)
	config.Verifier.Audience, config.Logger = audience, slog.New(&s.log)
	if config.Verifier.Keys == nil {
		config.Verifier.Keys = keys
	}
	if config.Verifier.Nonces == nil {
		config.Verifier.Nonces = envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true})
	}
	if next == nil {
		next = echo
	}
	s.Handler = must.Get(signedhttp.NewHandler(config, next))
	return s
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	sender, ok := signedhttp.SenderFrom(r.Context())
	if err != nil || !ok || sender.Address != address || r.ContentLength != int64(len(body)) {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = w.Write(body)
}

type causeLog struct {
	slog.Handler
	mu   sync.Mutex
	last error
}

func (*causeLog) Enabled(context.Context, slog.Level) bool { return true }

func (l *causeLog) Handle(_ context.Context, r slog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for attr := range r.Attrs {
		if attr.Key == "cause" {
			l.last = attr.Value.Any().(error)
		}
	}
	return nil
}

func (s *service) cause() error {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.last
}

// serve starts a server, with TLS and HTTP/2 if major is 2.
func serve(t *testing.T, major int, h http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	if server.EnableHTTP2 = major == 2; server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

func bothProtocols(t *testing.T, test func(t *testing.T, major int)) {
	for major := 1; major <= 2; major++ {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) { test(t, major) })
	}
}

// hangTimeout turns a hang into a failure.
const hangTimeout = time.Minute

// newClient fills in what config lacks.
func newClient(server *httptest.Server, config signedhttp.TransportConfig) *http.Client {
	config.Audience, config.URL = audience, server.URL
	if config.Signer == nil {
		config.Signer = signer
	}
	if config.Base == nil {
		config.Base = server.Client().Transport
	}
	return &http.Client{Transport: must.Get(signedhttp.NewTransport(config)), Timeout: hangTimeout}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func request(method, url, body string, header ...string) *http.Request {
	req := must.Get(http.NewRequest(method, url, strings.NewReader(body)))
	for ; len(header) > 0; header = header[2:] {
		req.Header.Add(header[0], header[1])
	}
	return req
}

func expect(t *testing.T, client *http.Client, req *http.Request, status int) (body string) {
	t.Helper()
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body = string(must.Get(io.ReadAll(resp.Body)))
	if resp.StatusCode != status {
		t.Fatalf("%s %s: got %s %.80q, want %d", req.Method, req.URL, resp.Status, body, status)
	}
	return body
}

// signed returns req with the headers that a transport gives it, unsent.
func signed(by *envelope.Signer, form signedhttp.Form, req *http.Request) (out *http.Request, err error) {
	transport := must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: by, Audience: audience, URL: req.URL.String(), Form: form,
		Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			out = r
			return &http.Response{}, nil
		}),
	}))
	_, err = transport.RoundTrip(req)
	return out, err
}

func sign(req *http.Request) *http.Request { return must.Get(signed(signer, signedhttp.Form{}, req)) }

// sendRaw writes line, the pair of headers that from has, and rest.
func sendRaw(t *testing.T, server *httptest.Server, line string, from *http.Request, rest string) (*http.Response, net.Conn) {
	t.Helper()
	conn := must.Get(net.Dial("tcp", server.Listener.Addr().String()))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(hangTimeout))
	must.Get(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nPilot-Envelope: %s\r\nPilot-Signature: %s\r\n%s", line,
		from.Header.Get(signedhttp.EnvelopeHeader), from.Header.Get(signedhttp.SignatureHeader), rest))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	return resp, conn
}
