package registry_test

import (
	"errors"
	"log/slog"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/registry"
)

// BenchmarkRelayBesideAForger shares one client, with default settings, between 32
// honest callers and 32 that pass on forged envelopes as fast as they can.
func BenchmarkRelayBesideAForger(b *testing.B) {
	server := httptest.NewServer(must.Get(registry.NewHandler(registry.Config{
		Issuer: issuer, Logger: slog.New(slog.DiscardHandler),
	})))
	defer server.Close()
	client := must.Get(registry.NewClient(registry.ClientConfig{URL: server.URL, Keyring: issuer.Keyring()}))
	honest, forged := sign(signer), sign(impostor)
	var served atomic.Int64
	var callers sync.WaitGroup
	b.ResetTimer()
	for i := range 64 {
		callers.Go(func() {
			for served.Load() < int64(b.N) && !b.Failed() {
				if i%2 == 0 {
					if _, err := client.Approve(b.Context(), forged); !errors.Is(err, envelope.ErrDenied) {
						b.Error("a forgery: ", err)
					}
				} else if _, err := client.Approve(b.Context(), honest); err != nil {
					b.Error(err)
				} else {
					served.Add(1)
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(served.Load())/b.Elapsed().Seconds(), "honest/s")
}
