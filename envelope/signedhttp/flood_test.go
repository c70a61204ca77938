package signedhttp_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

func TestUnsignedFloodWritesLittleLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		h := must.Get(signedhttp.NewHandler(signedhttp.Config{
			Verifier: envelope.Config{Audience: audience, Keys: keys, Nonces: brokenStore{io.EOF}},
			Logger:   slog.New(slog.NewTextHandler(&log, nil)),
		}, http.NotFoundHandler()))
		for range 1000 {
			h.ServeHTTP(httptest.NewRecorder(), request("GET", "https://x", ""))
		}
		h.ServeHTTP(httptest.NewRecorder(), sign(request("GET", "https://x", "")))
		if got := log.String(); strings.Count(got, "\n") != 61 || !strings.Contains(got, "level=ERROR") {
			t.Errorf("want 60 warnings and the store's error, got %d lines", strings.Count(got, "\n"))
		}
	})
}

// A stalledBody delivers all but the end of a body, and then waits.
type stalledBody struct {
	stalled func()
	resume  chan struct{}
}

func (b stalledBody) Read([]byte) (int, error) {
	b.stalled()
	<-b.resume
	return 0, io.ErrUnexpectedEOF
}

func TestSlowBodiesHoldBoundedMemory(t *testing.T) {
	other := newSigner(envelope.NewAddress(1, 2), 3)
	large := strings.Repeat("x", 1<<20)
	for _, c := range []struct {
		name            string
		spent           bool
		envelopes, held int
		ownLarge        int // the status of the flooded sender's next large request
	}{
		{"spent envelopes", true, 150, 0, 200},
		{"one fresh envelope", false, 1, 1, 200}, {"many", false, 150, 130, 503},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newService(signedhttp.Config{Verifier: envelope.Config{Keys: envelope.StaticKeys{
				address: keys[address], envelope.NewAddress(1, 2): {other.PublicKey()},
			}}}, func(http.ResponseWriter, *http.Request) {})
			want := func(by *envelope.Signer, body string, status int) http.Header {
				t.Helper()
				req := must.Get(signed(by, signedhttp.Form{}, request("POST", "https://x", body)))
				w := httptest.NewRecorder()
				if s.ServeHTTP(w, req); w.Code != status {
					t.Errorf("%s: a body of %d bytes got %d (%v), want %d",
						c.name, len(body), w.Code, s.cause(), status)
				}
				return req.Header
			}
			var flood sync.WaitGroup
			var header http.Header
			held, resume := 0, make(chan struct{})
			for i := range 150 {
				if c.spent {
					header = want(signer, "", 200)
				} else if i < c.envelopes {
					header = sign(request("POST", "https://x", "")).Header
				}
				req := request("POST", "https://x", large)
				req.Header = header
				req.Body = io.NopCloser(io.MultiReader(strings.NewReader(large[1:]),
					stalledBody{func() { held++ }, resume}))
				flood.Go(func() { s.ServeHTTP(httptest.NewRecorder(), req) })
				synctest.Wait()
			}
			if held != c.held {
				t.Errorf("%s: %d bodies of 1 MiB are held, want %d", c.name, held, c.held)
			}
			want(other, large, 200)
			want(signer, "small", 200)
			want(signer, large, c.ownLarge)
			close(resume)
			flood.Wait()
			want(signer, large, 200)
		})
	}
}
