// Package weburl holds the rules for where our HTTP clients send a credential.
package weburl

import (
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

// Client returns a client that follows no redirect. A nil base means
// [http.DefaultTransport].
func Client(base http.RoundTripper) *http.Client {
	return &http.Client{Transport: base, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
