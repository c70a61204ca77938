package signedhttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

func TestBodies(t *testing.T) {
	var zipped bytes.Buffer
	zw := gzip.NewWriter(&zipped)
	must.Get(zw.Write(make([]byte, 2<<20))) // over the limit, were it unpacked
	zw.Close()
	large := strings.Repeat("0123456789abcdef", 1<<16)
	bothProtocols(t, func(t *testing.T, major int) {
		server := serve(t, major, newService(signedhttp.Config{}, nil))
		client := newClient(server, signedhttp.TransportConfig{})
		check := func(client *http.Client, req *http.Request, want string) {
			t.Helper()
			if got := expect(t, client, req, 200); got != want {
				t.Errorf("the handler read %.40q, want %.40q", got, want)
			}
		}
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "TRACE"} {
			check(client, request(method, server.URL, ""), "")
		}
		check(client, &http.Request{URL: must.Get(url.Parse(server.URL))}, "")
		check(client, request("GET", server.URL, "hello"), "hello")
		check(client, request("POST", server.URL, large), large)
		check(client, request("POST", server.URL, zipped.String(), "Content-Encoding", "gzip"), zipped.String())
		stream := iotest.OneByteReader(strings.NewReader("a stream"))
		check(client, must.Get(http.NewRequest("POST", server.URL, stream)), "a stream")
		for _, body := range []string{"", large} {
			chunked := sign(request("POST", server.URL, body))
			chunked.Body, chunked.ContentLength = io.NopCloser(strings.NewReader(body)), -1
			check(server.Client(), chunked, body)
		}
	})
}

func TestTrailersAreDropped(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{}, func(w http.ResponseWriter, r *http.Request) {
		echo(w, r)
		fmt.Fprint(w, len(r.Trailer)) //nolint:gosec // no browser reads it
	}))
	resp, _ := sendRaw(t, server, "POST /", sign(request("POST", server.URL, "hello")),
		"Transfer-Encoding: chunked\r\nTrailer: Role\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nRole: admin\r\n\r\n")
	if got := must.Get(io.ReadAll(resp.Body)); string(got) != "hello0" {
		t.Errorf("got %q", got)
	}
}

func TestBodyLimit(t *testing.T) {
	bothProtocols(t, func(t *testing.T, major int) {
		server := serve(t, major, newService(signedhttp.Config{MaxBody: 5}, nil))
		for body, status := range map[string]int{"12345": 200, "123456": 413} {
			for _, length := range []int{len(body), -1} {
				req := sign(request("POST", server.URL, body))
				req.ContentLength = int64(length)
				expect(t, server.Client(), req, status)
			}
		}
		expect(t, newClient(server, signedhttp.TransportConfig{Signer: impostor}),
			request("POST", server.URL, "123456"), 401)
	})
}

// No body is ever sent, and the server would wait an hour for it.
func TestRefusedBeforeTheBody(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{BodyTimeout: time.Hour}, nil))
	forged := must.Get(signed(impostor, signedhttp.Form{}, request("POST", server.URL, "hello")))
	for _, rest := range []string{
		"Content-Length: 5", "Transfer-Encoding: chunked", "Content-Length: 5\r\nExpect: 100-continue",
	} {
		if resp, _ := sendRaw(t, server, "POST /", forged, rest+"\r\n\r\n"); resp.StatusCode != 401 {
			t.Errorf("%q: %s", rest, resp.Status)
		}
	}
	resp, _ := sendRaw(t, server, "POST /", sign(request("POST", server.URL, "")), "Content-Length: 1048577\r\n\r\n")
	if resp.StatusCode != 413 {
		t.Errorf("a byte over the default limit: %s", resp.Status)
	}

	server = serve(t, 2, newService(signedhttp.Config{BodyTimeout: time.Hour}, nil))
	forged = must.Get(signed(impostor, signedhttp.Form{}, request("POST", server.URL, "hello")))
	forged.Body, _ = io.Pipe()
	expect(t, &http.Client{Transport: server.Client().Transport, Timeout: hangTimeout}, forged, 401)
}

func TestStalledBody(t *testing.T) {
	config := signedhttp.Config{BodyTimeout: 20 * time.Millisecond}
	s := newService(config, nil)
	server := serve(t, 1, s)
	for _, by := range []*envelope.Signer{impostor, signer} {
		req := must.Get(signed(by, signedhttp.Form{}, request("POST", server.URL, "hello")))
		resp, conn := sendRaw(t, server, "POST /", req, "Content-Length: 5\r\n\r\nhe")
		if _, err := io.ReadAll(conn); resp.StatusCode != 401 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %s, and then %v, not the end of the connection", resp.Status, err)
		}
	}
	s2 := newService(config, nil)
	server = serve(t, 2, s2)
	req := sign(request("POST", server.URL, "hello"))
	req.Body, _ = io.Pipe()
	expect(t, &http.Client{Transport: server.Client().Transport, Timeout: hangTimeout}, req, 401)
	if !errors.Is(s.cause(), os.ErrDeadlineExceeded) || !errors.Is(s2.cause(), os.ErrDeadlineExceeded) {
		t.Errorf("causes: %v; %v", s.cause(), s2.cause())
	}
}

// Else the deadline would end the context of a handler that takes its time.
func TestDeadlineIsLiftedForTheHandler(t *testing.T) {
	w := &deadlineRecorder{ResponseWriter: httptest.NewRecorder()}
	newService(signedhttp.Config{}, nil).ServeHTTP(w, sign(request("POST", "https://x", "hello")))
	if !slices.Equal(w.set, []bool{true, false}) {
		t.Errorf("a deadline was set: %v", w.set)
	}
}

type deadlineRecorder struct {
	http.ResponseWriter
	set []bool
}

func (w *deadlineRecorder) SetReadDeadline(t time.Time) error {
	w.set = append(w.set, !t.IsZero())
	return nil
}

type keysFunc func() ([]envelope.PublicKey, error)

func (f keysFunc) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) { return f() }

type slowReader struct {
	io.Reader
	pause time.Duration
}

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(r.pause)
	return r.Reader.Read(p[:1])
}

// A recorder has no read deadline, like a ResponseWriter that was wrapped.
func TestBodyTimeoutCountsOnlyTheBody(t *testing.T) {
	for _, c := range []struct {
		lookup, eachByte time.Duration
		status           int
	}{{0, 2 * time.Second, 200}, {0, 2*time.Second + 1, 401}, {time.Minute, time.Second, 200}} {
		synctest.Test(t, func(t *testing.T) {
			s := newService(signedhttp.Config{
				Verifier: envelope.Config{Keys: keysFunc(func() ([]envelope.PublicKey, error) {
					time.Sleep(c.lookup)
					return keys[address], nil
				})},
			}, nil)
			req, w := sign(request("POST", "https://x", "hello")), httptest.NewRecorder()
			req.Body = io.NopCloser(slowReader{req.Body, c.eachByte})
			if s.ServeHTTP(w, req); w.Code != c.status {
				t.Errorf("%+v: got %d (%v)", c, w.Code, s.cause())
			}
		})
	}
}

func TestBehindProxyAndStripPrefix(t *testing.T) {
	echoPath := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, " ") //nolint:gosec // no browser reads it
		must.Get(io.Copy(w, r.Body))
	}
	for name, h := range map[string]http.Handler{
		"prefix stripped first": http.StripPrefix("/api", newService(signedhttp.Config{}, echoPath)),
		"prefix stripped last": newService(signedhttp.Config{},
			http.StripPrefix("/api", http.HandlerFunc(echoPath)).ServeHTTP),
	} {
		t.Run(name, func(t *testing.T) {
			backend := serve(t, 1, h)
			front := serve(t, 2, &httputil.ReverseProxy{
				Transport: backend.Client().Transport, Rewrite: func(r *httputil.ProxyRequest) {
					r.SetURL(must.Get(url.Parse(backend.URL)))
					r.SetXForwarded()
				},
			})
			for _, server := range []*httptest.Server{backend, front} {
				client := newClient(server, signedhttp.TransportConfig{})
				for _, path := range []string{"/", "/a%2Fb", "/é b", "//a/../b", "/a;b=%7e", "/[a]"} {
					for method, body := range map[string]string{"GET": "", "DELETE": "", "POST": "hello"} {
						got := expect(t, client,
							request(method, server.URL+"/api"+path+"?b=%20&a=+", body, "Content-Type", "text/plain"),
							200)
						if want := must.Get(url.PathUnescape(path)) + " " + body; got != want {
							t.Errorf("got %q, want %q", got, want)
						}
					}
				}
				short := sign(request("GET", server.URL+"/a", ""))
				short.URL.Path = "/api/a"
				expect(t, server.Client(), short, 401)
			}
			// Rewrite drops what it cannot parse from a query.
			expect(t, newClient(backend, signedhttp.TransportConfig{}),
				request("GET", backend.URL+"/api/?a;b", ""), 200)
			expect(t, newClient(front, signedhttp.TransportConfig{}), request("GET", front.URL+"/api/?a;b", ""), 401)
		})
	}
}

func TestForwardedHeadersChangeNothing(t *testing.T) {
	server := serve(t, 1, newService(signedhttp.Config{}, nil))
	forward := func(req *http.Request, method, path string) *http.Request {
		for name, value := range map[string]string{
			"Forwarded": "host=x;proto=https", "X-Forwarded-Host": "x",
			"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1",
			"X-Forwarded-Prefix": path, "X-Forwarded-Uri": path, "X-Original-Url": path, "X-Rewrite-Url": path,
			"X-Forwarded-Method": method, "X-Http-Method-Override": method,
		} {
			req.Header.Set(name, value)
		}
		req.Host = "x"
		return req
	}
	expect(t, server.Client(), forward(sign(request("POST", server.URL+"/a", "")), "PUT", "/b"), 200)
	moved := sign(request("POST", server.URL+"/a", ""))
	moved.URL.Path = "/b"
	expect(t, server.Client(), forward(moved, "POST", "/a"), 401)
}

func TestRefusalsAreUniformAndTheirCausesLogged(t *testing.T) {
	s := newService(signedhttp.Config{}, func(http.ResponseWriter, *http.Request) {})
	server := serve(t, 1, s)
	post := func() *http.Request { return request("POST", server.URL, "hello") }
	withHeader := func(from *http.Request) *http.Request {
		req := post()
		req.Header = from.Header
		return req
	}
	late := newSigner(address, 1)
	late.Now = func() time.Time { return time.Now().Add(-time.Hour) }
	spent := sign(post())
	expect(t, server.Client(), spent, 200)

	var answers []string
	for _, c := range []struct {
		req   *http.Request
		cause error
	}{
		{post(), envelope.ErrMalformed},
		{request("POST", server.URL, "hello", signedhttp.EnvelopeHeader, "x"), envelope.ErrMalformed},
		{must.Get(signed(newSigner(envelope.NewAddress(1, 2), 1), signedhttp.Form{}, post())),
			envelope.ErrUnknownSender},
		{must.Get(signed(impostor, signedhttp.Form{}, post())), envelope.ErrBadSignature},
		{must.Get(signed(late, signedhttp.Form{}, post())), envelope.ErrStale},
		{must.Get(signed(signer, signedhttp.BodyOnly(), post())), envelope.ErrWrongAudience},
		{withHeader(sign(request("POST", server.URL, "jello"))), envelope.ErrWrongBody},
		{withHeader(spent), envelope.ErrReplay},
	} {
		answers = append(answers, answer(server, c.req))
		if got := answers[len(answers)-1]; got != answers[0] || !errors.Is(s.cause(), c.cause) {
			t.Errorf("%v: logged %v, and answered\n%s", c.cause, s.cause(), got)
		}
	}
	if !strings.HasPrefix(answers[0], "HTTP/1.1 401 ") ||
		!strings.Contains(answers[0], "Www-Authenticate: Pilot-Envelope\r\n") {
		t.Error(answers[0])
	}
}

func answer(server *httptest.Server, req *http.Request) string {
	resp := must.Get(server.Client().Do(req))
	defer resp.Body.Close()
	resp.Header.Del("Date")
	return string(must.Get(httputil.DumpResponse(resp, true)))
}

type brokenStore struct{ err error }

func (s brokenStore) Spend(context.Context, envelope.Claim) error { return s.err }

func TestUndecidedIs503(t *testing.T) {
	down := errors.New("the database is down")
	var answers []string
	for _, c := range []struct {
		config envelope.Config
		cause  error
	}{
		{envelope.Config{Keys: keysFunc(func() ([]envelope.PublicKey, error) { return nil, down })}, down},
		{envelope.Config{Nonces: brokenStore{down}}, down},
		{envelope.Config{Nonces: brokenStore{envelope.ErrStoreFull}}, envelope.ErrStoreFull},
		{envelope.Config{Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{})}, envelope.ErrUnavailable},
	} {
		s := newService(signedhttp.Config{Verifier: c.config}, func(http.ResponseWriter, *http.Request) {
			t.Error("the handler ran")
		})
		server := serve(t, 1, s)
		answers = append(answers, answer(server, sign(request("POST", server.URL, "hello"))))
		got := answers[len(answers)-1]
		if got != answers[0] || !strings.HasPrefix(got, "HTTP/1.1 503 ") || !errors.Is(s.cause(), c.cause) {
			t.Errorf("%v: logged %v, and answered\n%s", c.cause, s.cause(), got)
		}
	}
}

// Otherwise any client could cause an error line by disconnecting.
func TestACallerWhoLeavesIsNoError(t *testing.T) {
	for leaves, want := range map[bool]string{true: "level=WARN", false: "level=ERROR"} {
		var log strings.Builder
		ctx, leave := context.WithCancel(t.Context())
		h := must.Get(signedhttp.NewHandler(signedhttp.Config{
			Verifier: envelope.Config{Audience: audience, Nonces: brokenStore{},
				Keys: keysFunc(func() ([]envelope.PublicKey, error) {
					if leaves {
						leave()
					}
					return nil, context.Canceled
				})},
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		}, http.NotFoundHandler()))
		w := httptest.NewRecorder()
		h.ServeHTTP(w, sign(request("GET", "https://x", "")).WithContext(ctx))
		if w.Code != 503 || !strings.Contains(log.String(), want) {
			t.Errorf("got %d, and logged %s, want %s", w.Code, &log, want)
		}
		leave()
	}
}

func TestLogLine(t *testing.T) {
	var log strings.Builder
	h := must.Get(signedhttp.NewHandler(signedhttp.Config{
		Verifier: envelope.Config{Audience: audience, Keys: keys, Nonces: brokenStore{io.EOF}},
		Logger:   slog.New(slog.NewTextHandler(&log, nil)),
	}, http.NotFoundHandler()))
	long := strings.Repeat("x", 10000)
	good := sign(request("GET", "https://x/a?token=secret", ""))
	for req, want := range map[*http.Request]string{
		good: `level=ERROR msg="signed request refused" status=503 cause="unavailable: nonce store: EOF" claimed_address=1:0001.ABCD.1234 path=/a `,
		request(long, "https://x/"+long, "", signedhttp.EnvelopeHeader, long): `level=WARN msg="signed request refused" status=401 `,
	} {
		log.Reset()
		h.ServeHTTP(httptest.NewRecorder(), req)
		got := log.String()
		if !strings.Contains(got, want) || len(got) > 1000 || strings.Contains(got, "!ERROR") ||
			strings.Contains(got, "secret") || strings.Contains(got, good.Header.Get(signedhttp.SignatureHeader)) {
			t.Errorf("logged %.1000s", got)
		}
	}
}

func TestNewHandlerChecksItsConfig(t *testing.T) {
	verifier := envelope.Config{Audience: audience, Keys: keys, Nonces: brokenStore{}}
	for _, config := range []signedhttp.Config{
		{Verifier: envelope.Config{Audience: audience, Keys: keys}},
		{Verifier: verifier, MaxBody: -1}, {Verifier: verifier, BodyTimeout: -1},
	} {
		if _, err := signedhttp.NewHandler(config, http.NotFoundHandler()); err == nil {
			t.Errorf("accepted %+v", config)
		}
	}
	if _, err := signedhttp.NewHandler(signedhttp.Config{Verifier: verifier}, nil); err == nil {
		t.Error("accepted a nil handler")
	}
	if _, ok := signedhttp.SenderFrom(t.Context()); ok {
		t.Error("a plain context has a sender")
	}
}

// Middleware in front can drain a body into the request's forms, and leave the
// empty one that was signed.
func TestFormsParsedInFrontAreDropped(t *testing.T) {
	s := newService(signedhttp.Config{}, func(w http.ResponseWriter, r *http.Request) {
		//nolint:gosec // no browser reads it
		fmt.Fprint(w, r.FormValue("q"), r.FormValue("role"), r.PostFormValue("role"))
		if r.MultipartForm != nil {
			fmt.Fprint(w, len(r.MultipartForm.Value)) //nolint:gosec // the same
		}
	})
	server := serve(t, 1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.FormValue("csrf")
		s.ServeHTTP(w, r)
	}))
	for kind, body := range map[string]string{
		"application/x-www-form-urlencoded": "role=admin", multipartType: multipartBody(`name="role"`),
	} {
		req := request("POST", server.URL+"/?q=signed", body)
		req.Header = sign(request("POST", req.URL.String(), "", "Content-Type", kind)).Header
		if got := expect(t, server.Client(), req, 200); got != "signed" {
			t.Errorf("%s: the handler saw %q", kind, got)
		}
	}
}

const multipartType = "multipart/form-data; boundary=b"

func multipartBody(names string) string {
	return "--b\r\nContent-Disposition: form-data; " + names + "\r\n\r\nadmin\r\n--b--\r\n"
}

// net/http removes the files of its own request only, and the handler gets a copy.
func TestUploadedFilesAreRemoved(t *testing.T) {
	var name string
	s := newService(signedhttp.Config{}, func(_ http.ResponseWriter, r *http.Request) {
		if err := r.ParseMultipartForm(0); err != nil { //nolint:gosec // the wrapper bounds it
			t.Fatal(err)
		}
		file := must.Get(r.MultipartForm.File["f"][0].Open())
		defer file.Close()
		name = file.(*os.File).Name()
	})
	s.ServeHTTP(httptest.NewRecorder(),
		sign(request("POST", "https://x", multipartBody(`name="f"; filename="f"`), "Content-Type", multipartType)))
	if err := os.Remove(name); name == "" || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%q was left behind (%v)", name, err)
	}
}

func TestCausesNameTheMistake(t *testing.T) {
	var whole signedhttp.Form
	for _, c := range []struct {
		client, server signedhttp.Form
		path, body     string
		want           string
	}{
		{signedhttp.BodyOnly(), whole, "/", "", "Form"},
		{whole, signedhttp.BodyOnly(), "/", "", "Form"},
		{whole, whole, "/rewritten", "", "path"},
		{signedhttp.BodyOnly(), signedhttp.BodyOnly(), "/", "changed", "the one that was signed."},
	} {
		s, req := newService(signedhttp.Config{Form: c.server}, nil), request("POST", "https://x"+c.path, c.body)
		req.Header = must.Get(signed(signer, c.client, request("POST", "https://x/", ""))).Header
		if s.ServeHTTP(httptest.NewRecorder(), req); !strings.Contains(fmt.Sprint(s.cause(), "."), c.want) {
			t.Errorf("%+v: %v", c, s.cause())
		}
	}
}
