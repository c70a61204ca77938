package weburl

import (
	"net"
	"net/url"
	"strings"
	"testing"
)

var accepted = map[string]bool{
	"https://example.com": true, "https://example.com:8443/base/": true, "HTTP://127.0.0.1:80": true,
	"http://localhost:1": true, "http://[::1]:1": true, "http://127.8.8.8": true,

	"": false, "example.com": false, "127.0.0.1:80": false,
	"ftp://127.0.0.1": false, "https://": false, "https://:443": false,
	"http://example.com": false, "http://127.0.0.1.example.com": false, "http://localhost.example.com": false,
	"http://0.0.0.0": false, "http://[::1%25lo]": false,
	"http://LOCALHOST": false, "http://127.0.0.1@example.com": false,
	"https://u:hunter2@example.com": false, "https://u:hunter2@example.com:x": false,
	"https://example.com?": false, "https://example.com/#": false,
}

func TestParse(t *testing.T) {
	for s, want := range accepted {
		if _, err := Parse(s); (err == nil) != want || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", s, err)
		}
	}
}

// Plain HTTP never leaves the machine, whatever path is joined on.
func FuzzParse(f *testing.F) {
	for s := range accepted {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		base, err := Parse(s)
		if err != nil {
			return
		}
		u, err := url.Parse(base.JoinPath("api").String())
		if err != nil {
			return // no request can be made
		}
		if u.User != nil || u.Scheme != "https" && u.Hostname() != "localhost" &&
			!net.ParseIP(u.Hostname()).IsLoopback() {
			t.Errorf("%q leads to %q", s, u)
		}
	})
}
