package registry_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/registry"
)

const audience = "api.example.com"

var (
	address  = envelope.NewAddress(1, 0xabcd1234)
	signer   = signerAt(address, 1, 0)
	impostor = signerAt(address, 2, 0)
	issuer   = newIssuer(3, envelope.IssuerConfig{})
)

func key(seed byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(append(make([]byte, 31), seed)) }

func now() time.Time { return time.Unix(1_800_000_000, 0) }

func signerAt(address envelope.Address, seed byte, offset time.Duration) *envelope.Signer {
	s := must.Get(envelope.NewSigner(address, key(seed)))
	s.Now = func() time.Time { return now().Add(offset) }
	return s
}

func sign(by *envelope.Signer) envelope.Signed {
	return must.Get(by.Sign(context.Background(), audience, strings.NewReader("hello")))
}

// newIssuer fills in what config lacks.
func newIssuer(seed byte, config envelope.IssuerConfig) *envelope.Issuer {
	if config.Now = now; config.Keys == nil {
		config.Keys = envelope.StaticKeys{address: {signer.PublicKey()}}
	}
	if config.KeyID == "" {
		config.KeyID = "k1"
	}
	return must.Get(envelope.NewIssuer(key(seed), config))
}

func withStanding(standing envelope.Standing, err error) *envelope.Issuer {
	return newIssuer(3, envelope.IssuerConfig{
		Standing: func(context.Context, envelope.Address) (envelope.Standing, error) { return standing, err },
	})
}

func newHandler(config registry.Config) (http.Handler, *strings.Builder) {
	log := new(strings.Builder)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	return must.Get(registry.NewHandler(config)), log
}

func toJSON[T any](v T) string { return string(must.Get(stdjson.Marshal(v))) }

func post(h http.Handler, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest("POST", "/api/v1/verify", strings.NewReader(body)))
	return w
}

// verdictFields is how a reply ends. Ed25519 signs a line the same way each time.
func verdictFields(by *envelope.Issuer, signed envelope.Signed) string {
	v := must.Get(by.Judge(context.Background(), signed)).Signed
	return fmt.Sprintf(`"verdict":%q,"verdict_sig":%q,"verdict_kid":%q}`, v.Verdict, v.Signature, v.KeyID)
}

func TestYes(t *testing.T) {
	for standing, fields := range map[envelope.Standing]string{
		{Online: true, LastSeen: 1_799_999_990, KeyGeneration: 2}: `"online":true,"network_member":false,"address":"1:0001.ABCD.1234","last_seen":"2027-01-15T07:59:50Z","last_seen_unix":1799999990,"key_generation":2`,
		{Member: true}:            `"online":false,"network_member":true,"address":"1:0001.ABCD.1234","last_seen_unix":0,"key_generation":0`,
		{LastSeen: math.MaxInt64}: `"online":false,"network_member":false,"address":"1:0001.ABCD.1234","last_seen_unix":9223372036854775807,"key_generation":0`,
	} {
		by, signed := withStanding(standing, nil), sign(signer)
		h, log := newHandler(registry.Config{Issuer: by, StaleThreshold: 180})
		want := fmt.Sprintf(`{"valid":true,%s,"stale_threshold_secs":180,"nonce":"%s",%s`,
			fields, must.Get(envelope.Parse(signed.Envelope)).Nonce, verdictFields(by, signed))
		for range 2 { // replay is not the registry's to check
			w := post(h, toJSON(signed))
			if w.Code != 200 || w.Body.String() != want ||
				w.Header().Get("Content-Type") != "application/json" || log.Len() > 0 {
				t.Errorf("got %d %s\nwant %s\nlogged %s", w.Code, w.Body, want, log)
			}
		}
	}
}

func TestEveryNoIsTheSame(t *testing.T) {
	known := envelope.Standing{Online: true, Member: true, LastSeen: 5, KeyGeneration: 2}
	for _, c := range []struct {
		signed        envelope.Signed
		denial, cause error
	}{
		{envelope.Signed{Envelope: "x", Signature: "x"}, nil, envelope.ErrMalformed},
		{envelope.Signed{Envelope: sign(signer).Envelope, Signature: "x"}, nil, envelope.ErrMalformed},
		{sign(signerAt(envelope.NewAddress(1, 2), 1, 0)), nil, envelope.ErrUnknownSender},
		{sign(impostor), nil, envelope.ErrBadSignature},
		{sign(signerAt(address, 1, -301*time.Second)), nil, envelope.ErrStale},
		{sign(signer), envelope.ErrDenied, envelope.ErrDenied},
	} {
		by := withStanding(known, c.denial)
		h, log := newHandler(registry.Config{Issuer: by})
		w := post(h, toJSON(c.signed))
		want := `{"valid":false,"online":false,"network_member":false,"last_seen_unix":0,"key_generation":0,"stale_threshold_secs":0,` + verdictFields(by, c.signed)
		if w.Code != 200 || w.Body.String() != want || !strings.Contains(want, "|0|0|0|0|0|1800000000") {
			t.Errorf("%v: got %d %s", c.cause, w.Code, w.Body)
		}
		got := log.String()
		if !strings.Contains(got, "level=WARN") || !strings.Contains(got, `cause="`+c.cause.Error()) ||
			!strings.Contains(got, "client=192.0.2.1") {
			t.Errorf("%v: logged %s", c.cause, got)
		}
	}
}

func TestUnreadableRequests(t *testing.T) {
	good, long := toJSON(sign(signer)), strings.Repeat("x", 4000)
	for body, status := range map[string]int{
		fmt.Sprintf("%8192s", good):           200,
		`{"new":[1],` + good[1:]:              200,
		fmt.Sprintf("%-8193s", good):          413,
		"":                                    400,
		"{}":                                  400,
		"null":                                400,
		`{"envelope":"x"}`:                    400,
		`{"signature":"x"}`:                   400,
		"[]":                                  400,
		`{"envelope":1}`:                      400,
		"{\"envelope\":\"\xff\"}":             400,
		good + "{}":                           400,
		`{"envelope":"",` + good[1:]:          400,
		`{"` + long + `":1,"` + long + `":1}`: 400,
	} {
		h, log := newHandler(registry.Config{Issuer: issuer})
		w := post(h, body)
		if w.Code != status ||
			status != 200 && (w.Body.String() != `{"valid":false}` || !strings.Contains(log.String(), "malformed")) ||
			log.Len() > 500 {
			t.Errorf("%.40q: got %d %s, and logged %s", body, w.Code, w.Body, log)
		}
	}
}

// A pipeListener gives a server one connection, on synctest's clock.
type pipeListener struct {
	net.Listener
	conn net.Conn
}

func (*pipeListener) Close() error { return nil }

func (l *pipeListener) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func TestStalledRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := newHandler(registry.Config{Issuer: issuer})
		ours, theirs := net.Pipe()
		defer ours.Close()
		_ = (&http.Server{Handler: h, ReadHeaderTimeout: time.Hour}).Serve(&pipeListener{conn: theirs})
		start := time.Now()
		_ = ours.SetDeadline(start.Add(time.Hour))
		must.Get(io.WriteString(ours, "POST /api/v1/verify HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"))
		got, _ := io.ReadAll(ours)
		if !strings.HasPrefix(string(got), "HTTP/1.1 400 ") || time.Since(start) > 11*time.Second {
			t.Errorf("after %v: %s", time.Since(start), got)
		}
		time.Sleep(time.Minute) // net/http lingers
	})
}

type brokenKeys struct{}

func (brokenKeys) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) {
	return nil, errors.New("the database is down")
}

func TestUndecidedIs503(t *testing.T) {
	for cause, by := range map[string]*envelope.Issuer{
		"the database is down": newIssuer(3, envelope.IssuerConfig{Keys: brokenKeys{}}),
		"standing: EOF":        withStanding(envelope.Standing{}, io.EOF),
		"cannot be negative":   withStanding(envelope.Standing{LastSeen: -1}, nil),
	} {
		h, log := newHandler(registry.Config{Issuer: by})
		w := post(h, toJSON(sign(signer)))
		if w.Code != 503 || w.Body.String() != "Service Unavailable\n" ||
			!strings.Contains(log.String(), "level=ERROR") || !strings.Contains(log.String(), cause) {
			t.Errorf("%s: got %d %s, and logged %s", cause, w.Code, w.Body, log)
		}
	}
}

// Otherwise any client could cause an error line by disconnecting.
func TestACallerWhoLeavesIsNoError(t *testing.T) {
	h, log := newHandler(registry.Config{Issuer: withStanding(envelope.Standing{}, context.Canceled)})
	gone, leave := context.WithCancel(t.Context())
	leave()
	for ctx, want := range map[context.Context]string{gone: "level=WARN", t.Context(): "level=ERROR"} {
		log.Reset()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "POST",
			"/api/v1/verify", strings.NewReader(toJSON(sign(signer)))))
		if w.Code != 503 || !strings.Contains(log.String(), want) {
			t.Errorf("got %d, and logged %s, want %s", w.Code, log, want)
		}
	}
}

type countingKey struct {
	crypto.Signer
	signatures int
}

func (k *countingKey) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	k.signatures++
	return k.Signer.Sign(random, message, opts)
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remote := &countingKey{Signer: key(3)}
		by := must.Get(envelope.NewIssuer(remote, envelope.IssuerConfig{
			KeyID: "k", Keys: envelope.StaticKeys{address: {signer.PublicKey()}}, Now: now,
		}))
		h, _ := newHandler(registry.Config{Issuer: by, PerMinute: 6})
		honest, forged := toJSON(sign(signer)), toJSON(sign(impostor))
		want := func(n int, body string, status int) {
			t.Helper()
			for range n {
				if w := post(h, body); w.Code != status || status == 429 && w.Header().Get("Retry-After") != "10" {
					t.Fatalf("got %d %v, want %d", w.Code, w.Header(), status)
				}
			}
		}
		want(6, forged, 200)
		if want(20, forged, 429); remote.signatures != 6 {
			t.Errorf("%d verdicts were signed, want 6", remote.signatures)
		}
		want(5, honest, 200)
		want(1, "unreadable, but counted", 400)
		want(1, honest, 429)
		time.Sleep(10 * time.Second)
		want(1, honest, 200)
		want(1, honest, 429)
	})
}

// The clock stands still, so this is more than any second can bring.
func TestDefaultsCarryARelayBesideAForger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, log := newHandler(registry.Config{Issuer: issuer})
		honest, forged := toJSON(sign(signer)), toJSON(sign(impostor))
		for i := range 1000 {
			a, b := post(h, forged), post(h, honest)
			if a.Code != 200 || !strings.HasPrefix(b.Body.String(), `{"valid":true`) {
				t.Fatalf("request %d: the forger got %d, and the sender %d", i, a.Code, b.Code)
			}
		}
		if lines := strings.Count(log.String(), "\n"); lines != 60 {
			t.Errorf("the forger wrote %d lines of log", lines)
		}
	})
}

func TestWhoSharesARateLimit(t *testing.T) {
	forwarded := func(r *http.Request) netip.Addr { return netip.MustParseAddr(r.Header.Get("X-Forwarded-For")) }
	for _, c := range []struct {
		peers  [2]string
		by     func(*http.Request) netip.Addr
		shared bool
	}{
		{[2]string{"192.0.2.1:1", "192.0.2.1:2"}, nil, true},
		{[2]string{"192.0.2.1:1", "192.0.2.2:1"}, nil, false},
		{[2]string{"192.0.2.1:1", "[::ffff:192.0.2.1]:1"}, nil, true},
		{[2]string{"[::ffff:192.0.2.1]:1", "[::ffff:192.0.2.2]:1"}, nil, false},
		{[2]string{"[2001:db8::1]:1", "[2001:db8::8000:0:0:2%eth0]:1"}, nil, true},
		{[2]string{"[2001:db8::1]:1", "[2001:db8:0:1::1]:1"}, nil, false},
		{[2]string{"@", ""}, nil, true},
		{[2]string{"192.0.2.1:1", "192.0.2.1:1"}, forwarded, false},
	} {
		h, _ := newHandler(registry.Config{Issuer: issuer, PerMinute: 1, ClientAddr: c.by})
		for i, peer := range c.peers {
			req, w := httptest.NewRequest("POST", "/api/v1/verify", nil), httptest.NewRecorder()
			req.RemoteAddr = peer
			req.Header.Set("X-Forwarded-For", fmt.Sprint("198.51.100.", i))
			if h.ServeHTTP(w, req); (w.Code == 429) != (i == 1 && c.shared) {
				t.Errorf("%v: request %d got %d", c.peers, i, w.Code)
			}
		}
	}
}

func TestRoutes(t *testing.T) {
	h, _ := newHandler(registry.Config{Issuer: issuer})
	for route, want := range map[string]string{
		"GET /api/v1/verify/keys": `200 {"keys":[{"kid":"k1","algo":"ed25519","public_key":"` +
			issuer.Keyring()["k1"].String() + `"}]}`,
		"POST /api/v1/verify/keys": "405 Method Not Allowed\n",
		"GET /api/v1/verify":       "405 Method Not Allowed\n",
		"POST /api/v1/verify/":     "404 404 page not found\n",
	} {
		method, path, _ := strings.Cut(route, " ")
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, httptest.NewRequest(method, path, nil)); fmt.Sprint(w.Code, " ", w.Body) != want {
			t.Errorf("%s: got %d %s", route, w.Code, w.Body)
		}
	}
}

func TestNewHandlerChecksItsConfig(t *testing.T) {
	for _, config := range []registry.Config{
		{}, {Issuer: issuer, PerMinute: -1},
		{Issuer: newIssuer(3, envelope.IssuerConfig{KeyID: "\xff"})}, {Issuer: new(envelope.Issuer)},
	} {
		if _, err := registry.NewHandler(config); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
}

// fixed is one good request, the same in each of the fuzzer's processes.
var fixed = func() envelope.Signed {
	line := envelope.Envelope{Address: address, Time: envelope.UnixTime(now().Unix()), Audience: audience}.String()
	return envelope.Signed{Envelope: line, Signature: strings.Trim(toJSON(ed25519.Sign(key(1), []byte(line))), `"`)}
}()

// members reads an object with another parser than the package's.
func members(data string) (m map[string]any) {
	decoder := stdjson.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&m)
	return m
}

func FuzzRequest(f *testing.F) {
	good := toJSON(fixed)
	for _, seed := range []string{
		good, strings.Replace(good, "envelope", "Envelope", 1),
		`{"envelope":"x",` + good[1:], good + "x", "null", `{"envelope":"\ud800"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		h, _ := newHandler(registry.Config{Issuer: issuer})
		w := post(h, body)
		if w.Code != 200 {
			if body == good || w.Code != 400 && w.Code != 413 || w.Body.String() != `{"valid":false}` {
				t.Fatalf("got %d %s", w.Code, w.Body)
			}
			return
		}
		asked, reply := members(body), members(w.Body.String())
		line, _ := asked["envelope"].(string)
		want := line == fixed.Envelope && asked["signature"] == fixed.Signature
		v := must.Get(envelope.ParseVerdict(reply["verdict"].(string)))
		if len(body) > 8192 || !stdjson.Valid([]byte(body)) ||
			v.EnvelopeHash != sha256.Sum256([]byte(line)) || v.Valid != want || reply["valid"] != want {
			t.Fatalf("got %s", w.Body)
		}
	})
}
