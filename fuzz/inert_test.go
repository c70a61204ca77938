package fuzz

import (
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/internal/cli"
)

func TestTextIsInertInMessages(t *testing.T) {
	freetext.Inert(t, readers.Terminal, func(text string) string { return "grantwire: " + cli.Escape(text) + "\n" })
}

func TestTextIsInertInPrintedJSON(t *testing.T) {
	longtest.Skip(t)
	for _, reader := range []readers.Reader{readers.JSON, readers.Terminal} {
		freetext.Inert(t, reader, func(text string) (string, error) {
			var b strings.Builder
			err := cli.PrintJSON(&b, map[string]string{"label": text})
			return b.String(), err
		})
	}
}

func TestTextIsInertInSuggestedCommands(t *testing.T) {
	if longtest.Skip(t); runtime.GOOS == "windows" {
		t.Skip("the quoting is for cmd.exe")
	}
	freetext.Inert(t, readers.Shell, func(text string) string { return "grantwire replay " + cli.ShellQuote(text) })
}

func TestTextIsInertInAnApproversDisplay(t *testing.T) {
	longtest.Skip(t)
	freetext.Inert(t, readers.Terminal, func(text string) (string, error) {
		var arguments strings.Builder
		if err := cli.PrintJSON(&arguments, map[string]string{text: text}); err != nil {
			return "", err
		}
		terms := approval.Terms{Service: "billing", Session: "s", Grant: "g", Role: "r"}
		request, err := approval.Ask(
			approval.Operation{Name: "pay", Arguments: []byte(arguments.String())},
			terms,
			text,
		)
		if err != nil {
			return "", err
		}
		// Text may take more rows, but only within the frame.
		return strings.NewReplacer("\n│", "│", "\n├", "├").Replace(request.Display(80)), nil
	})
}

func TestTextIsInertInTheLogOfRefusals(t *testing.T) {
	longtest.Skip(t)
	verifier := envelope.Config{
		Audience: "api.test",
		Keys:     envelope.StaticKeys{},
		Nonces:   envelope.NewMemoryStore(envelope.MemoryConfig{}),
	}
	freetext.Inert(t, readers.Logfmt, func(text string) (string, error) {
		var log strings.Builder
		config := signedhttp.Config{Verifier: verifier, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		handler, err := signedhttp.NewHandler(config, http.NotFoundHandler())
		if err != nil {
			return "", err
		}
		handler.ServeHTTP(httptest.NewRecorder(), &http.Request{
			Method: http.MethodGet, URL: &url.URL{Path: "/" + text}, Body: http.NoBody, RemoteAddr: text,
		})
		return log.String(), nil
	})
}

// wireRecorder writes a request as it would be sent, and sends nothing.
type wireRecorder struct{ io.Writer }

var errRecorded = errors.New("recorded")

func (w wireRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Write(w); err != nil {
		return nil, err
	}
	return nil, errRecorded
}

func TestTextIsInertInASignedRequest(t *testing.T) {
	longtest.Skip(t)
	signer, err := envelope.NewSigner(envelope.NewAddress(1, 2), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must.Succeed(t, err)
	var wire strings.Builder
	transport, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: "api.test", URL: "https://api.test",
		Form: signedhttp.WithHeaders("Tenant"), Base: wireRecorder{&wire},
	})
	must.Succeed(t, err)
	freetext.Inert(t, readers.Headers, func(text string) (string, error) {
		wire.Reset()
		_, err := transport.RoundTrip(&http.Request{
			Method: http.MethodGet, URL: &url.URL{Scheme: "https", Host: "api.test", Path: "/" + text},
			Header: http.Header{"Tenant": {text}},
		})
		if !errors.Is(err, errRecorded) {
			return "", err
		}
		return wire.String(), nil
	})
}
