// Package weburl holds the rules for where our HTTP clients send a credential.
package weburl

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Parse reads a service's base URL. Its errors do not repeat s, which may hold a
// password.
func Parse(s string) (*url.URL, error) {
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("want a URL like https://service.example.com")
	case u.User != nil || strings.ContainsAny(s, "?#"):
		return nil, errors.New("the URL can have no user, password, query or fragment")
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return nil, errors.New("the URL must be https, or http on loopback")
	}
	return u, nil
}

// IsLoopback reports whether a host's name or address means this machine. It
// takes "localhost" in lower case only, since net/http would send any other
// spelling to a proxy.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.Zone() == "" && addr.IsLoopback()
}

// Transport returns base or, if that is nil, a copy of [http.DefaultTransport]
// that keeps 256 idle connections. The original keeps two for each host, so a
// busy client would open a connection for most of its calls.
func Transport(base http.RoundTripper) http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if base != nil || !ok {
		return cmp.Or(base, http.DefaultTransport)
	}
	pooled := standard.Clone()
	pooled.MaxIdleConns, pooled.MaxIdleConnsPerHost = 256, 256
	return pooled
}

// Client returns a client on [Transport](base) that follows no redirect.
func Client(base http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     Transport(base),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
