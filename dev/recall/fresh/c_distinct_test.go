package fresh

import (
	"encoding/base64"
	"net/url"
	"path"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func each(f func(string) string) func([]string) []byte {
	return func(list []string) (b []byte) {
		for _, s := range list {
			b = append(b, f(s)...)
		}
		return b
	}
}

func init() {
	for _, m := range []Collision{
		{Name: "path-joined",
			Faulty:  func(l []string) []byte { return []byte(path.Join(l...)) },
			Fixed:   framed,
			Sample:  []string{"red", "docs", "report"},
			Witness: [2][]string{{"a", ".", "b"}, {"a", "b", "."}}},
		{Name: "percent-not-escaped",
			Faulty:  each(func(s string) string { return Swap("&", "%26")(s) + "&" }),
			Fixed:   each(func(s string) string { return url.QueryEscape(s) + "&" }),
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{"a&b", "c"}, {"a%26b", "c"}}},
		{Name: "base64-run-together",
			Faulty:  each(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
			Fixed:   each(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) + "." }),
			Sample:  []string{"blue", "carol"},
			Witness: [2][]string{{"abcdef", "g"}, {"abc", "defg"}}},
		{Name: "length-one-byte",
			Faulty:  each(func(s string) string { return string([]byte{byte(len(s))}) + s }), //nolint:gosec // the fault
			Fixed:   framed,
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{strings.Repeat("\x00", 256), ""}, {"", strings.Repeat("\x00", 256)}}},
	} {
		m.Register()
	}
}
