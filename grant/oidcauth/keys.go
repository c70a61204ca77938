package oidcauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/grantwire/grantwire/weburl"
)

const (
	keyLifetime  = 5 * time.Minute
	fetchTimeout = 4 * time.Second
	maxDocument  = 1 << 20
)

// A keyCache replaces its key set now and then. The library's would keep a withdrawn
// key until some token named an unknown one.
type keyCache struct {
	fresh func() oidc.KeySet

	mu      sync.Mutex
	keys    oidc.KeySet
	expires time.Time
}

func discoverKeys(ctx context.Context, issuer string, base http.RoundTripper) (*keyCache, error) {
	client := weburl.Client(&limitedTransport{weburl.Transport(base), rate.NewLimiter(1, 2)})
	client.Timeout = fetchTimeout
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	withoutQuery, _, _ := strings.Cut(metadata.Keys, "?") // some providers name a tenant there
	if _, err := weburl.Parse(withoutQuery); err != nil {
		return nil, fmt.Errorf("its jwks_uri: %w", err)
	}
	return &keyCache{fresh: func() oidc.KeySet {
		return oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), client), metadata.Keys)
	}}, nil
}

func (c *keyCache) current() oidc.KeySet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); !now.Before(c.expires) {
		c.keys, c.expires = c.fresh(), now.Add(keyLifetime)
	}
	return c.keys
}

// An attempt checks one token's signature, and notes if the keys could not be fetched.
// The library's verifier reports that just as it does a bad token.
type attempt struct {
	keys        oidc.KeySet
	unavailable error
}

func (a *attempt) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	payload, err := a.keys.VerifySignature(ctx, token)
	if cause := errors.Unwrap(err); cause != nil { // only a failed fetch has a cause
		a.unavailable = fmt.Errorf("the provider's keys cannot be fetched: %.300s", cause.Error())
	}
	return payload, err
}

// A limitedTransport spaces requests out, since anyone can cause one with a made-up token.
// Tokens that arrive meanwhile share the request that waits.
type limitedTransport struct {
	base    http.RoundTripper
	limiter *rate.Limiter
}

func (t *limitedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := t.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	response, err := t.base.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxDocument)
	}
	return response, err
}
