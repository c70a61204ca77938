package signedhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

// BenchmarkBody times one client's POST over loopback, with and without both wrappers.
func BenchmarkBody(b *testing.B) {
	discard := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
	plain := httptest.NewServer(http.HandlerFunc(discard))
	signed := httptest.NewServer(newService(signedhttp.Config{}, discard))
	defer plain.Close()
	defer signed.Close()
	for _, size := range []int{100, 100 << 10, 1 << 20} {
		body := strings.Repeat("x", size)
		run := func(name string, client *http.Client, url string) {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					resp := must.Get(client.Do(request("POST", url, body)))
					if resp.Body.Close(); resp.StatusCode != http.StatusOK {
						b.Fatal(resp.Status)
					}
				}
			})
		}
		run("unsigned", plain.Client(), plain.URL)
		run("signed", newClient(signed, signedhttp.TransportConfig{}), signed.URL)
	}
}
