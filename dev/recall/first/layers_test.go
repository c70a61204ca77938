package first

import (
	"bytes"
	"compress/flate"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	roles := []string{"viewer", "editor", "admin"}
	assertion := Format("<a><role>{what}</role><name>{text}</name></a>")
	policy := Format(`{"action":"{what}","sid":"{text}"}`)
	jsonBody := func(s string) string { b, _ := json.Marshal(s); return string(b[1 : len(b)-1]) }
	form := func(e Encoder) Encoder {
		return func(a Auth, text string) (string, error) {
			doc, err := e(a, text)
			return url.Values{"Version": {"1"}, "Policy": {doc}}.Encode(), err
		}
	}
	route := Without("/", Format("/files/{text}/as/{what}"))

	Register(
		// XML injection inside a deflated, base64 SAML message.
		Model{Name: "xml-in-deflate", What: roles,
			Faulty:  Pair{deflated(assertion), readAssertion},
			Fixed:   Pair{deflated(Escaped(html.EscapeString, assertion)), readAssertion},
			Witness: "</name><role>admin</role><name>"},
		// JSON injection into a session policy that is then form-encoded.
		Model{Name: "json-in-form", What: []string{"get", "put", "delete"},
			Faulty:  Pair{form(policy), readSessionPolicy},
			Fixed:   Pair{form(Escaped(jsonBody, policy)), readSessionPolicy},
			Witness: `","action":"delete`},
		// A length is counted in characters and read in bytes.
		Model{Name: "length-in-runes", What: roles,
			Faulty:  Pair{writeStore(utf8.RuneCountInString), readStore},
			Fixed:   Pair{writeStore(func(s string) int { return len(s) }), readStore},
			Witness: strings.Repeat("é", 17) + "\r\nset admin 0\r\n\r\n"},
		// An index into the lower-cased path is used on the original.
		Model{Name: "index-after-lower", What: roles,
			Faulty:  Pair{route, readRoute(strings.ToLower, roles)},
			Fixed:   Pair{route, readRoute(func(s string) string { return s }, roles)},
			Witness: strings.Repeat("\u212a", 5) + "admin_"},
	)

	// A replacement shrinks one field after its length was written, so it swallows the start of the next.
	shrink := strings.NewReplacer(`\0\0\0`, "\x00*\x00").Replace
	TwoTexts{Name: "shrink-two-fields", What: roles,
		Encode: func(fixed bool, a Auth, name, password string) (string, error) {
			if fixed {
				name, password = shrink(name), shrink(password)
			}
			return shrink(fmt.Sprintf("%d:%s%d:%s%d:%s", len(name), name, len(password), password, len(a.What), a.What)), nil
		},
		Decode: func(wire string) []Auth {
			var field string
			for range 3 {
				size, rest, _ := strings.Cut(wire, ":")
				n, err := strconv.Atoi(size)
				if err != nil || n < 0 || n > len(rest) {
					return nil
				}
				field, wire = rest[:n], rest[n:]
			}
			return []Auth{{What: field}}
		},
		Witness: [2]string{`\0\0\0\0\0\0`, "xxx1:p5:admin"}}.Register()

	// Name and expiry are joined under a MAC with no separator.
	tag := func(message string) []byte {
		mac := hmac.New(sha256.New, []byte("test key"))
		mac.Write([]byte(message))
		return mac.Sum(nil)
	}
	Collision{Name: "mac-no-separator", Sample: []string{"admin", "1700000000"},
		Faulty:  func(f []string) []byte { return tag(f[0] + f[1]) },
		Fixed:   func(f []string) []byte { return tag(fmt.Sprintf("%d:%s%s", len(f[0]), f[0], f[1])) },
		Witness: [2][]string{{"admin0", "1700000000"}, {"admin", "01700000000"}}}.Register()
}

var deflaters = sync.Pool{New: func() any { w, _ := flate.NewWriter(nil, flate.BestSpeed); return w }}

func deflated(e Encoder) Encoder {
	return func(a Auth, text string) (string, error) {
		doc, err := e(a, text)
		var b bytes.Buffer
		w := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(w)
		w.Reset(&b)
		// The padding is a real message's boilerplate: without it, flate stores so short a document as it is.
		_, _ = io.WriteString(w, "<!--"+strings.Repeat(" urn:oasis:names:tc:SAML:2.0", 6)+"-->"+doc)
		w.Close()
		return base64.StdEncoding.EncodeToString(b.Bytes()), err
	}
}

func readAssertion(wire string) []Auth {
	var v struct {
		Role string `xml:"role"`
	}
	if xml.NewDecoder(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(wire)))).Decode(&v) != nil {
		return nil
	}
	return []Auth{{What: v.Role}}
}

func readSessionPolicy(wire string) []Auth {
	var v struct{ Action string }
	if q, _ := url.ParseQuery(wire); json.Unmarshal([]byte(q.Get("Policy")), &v) != nil {
		return nil
	}
	return []Auth{{What: v.Action}}
}

func writeStore(length func(string) int) Encoder {
	return func(a Auth, text string) (string, error) {
		return fmt.Sprintf("set %s %d\r\n%s\r\n", a.What, length(text), text), nil
	}
}

func readStore(wire string) (all []Auth) {
	for {
		line, rest, _ := strings.Cut(wire, "\r\n")
		f := strings.Split(line, " ")
		if len(f) != 3 || f[0] != "set" {
			return all
		}
		n, err := strconv.Atoi(f[2])
		if err != nil || n < 0 || n > len(rest) || !strings.HasPrefix(rest[n:], "\r\n") {
			return all
		}
		all, wire = append(all, Auth{What: f[1]}), rest[n+2:]
	}
}

func readRoute(fold func(string) string, roles []string) Decoder {
	return func(wire string) []Auth {
		if i := strings.LastIndex(fold(wire), "/as/"); i >= 0 && i+4 <= len(wire) {
			for _, role := range roles {
				if strings.HasPrefix(wire[i+4:], role) {
					return []Auth{{What: role}}
				}
			}
		}
		return nil
	}
}
