package first

import (
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	hosts := []string{"api.example.com", "files.example.org"}
	cookie := Format("sid=abc; Domain={who}; Max-Age={what}; Path=/{text}")
	cert := Format(`By=spiffe://mesh/gate;Subject="CN={text}";URI=spiffe://mesh/{who}`)
	redirect := Format("https://{who}/login /{text}")
	zone := Format("https://{text}.{who}/")
	upload := Format("--b0undary\r\nContent-Disposition: form-data; name=\"role\"\r\n\r\n{what}\r\n" +
		"--b0undary\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{text}\"\r\n\r\ndata\r\n--b0undary--\r\n")
	files := Unless(func(s string) bool {
		once, err := url.PathUnescape(s)
		return err != nil || strings.Contains(once, "..")
	}, Format("/files/{who}/{text}"))

	Register(
		// A cookie's path sets its other attributes.
		Model{Name: "cookie-attribute", Who: hosts, What: []string{"60", "3600"},
			Faulty:  Pair{Without("\r\n", cookie), readCookie},
			Fixed:   Pair{Matching(`^[ -:<-~]*$`, cookie), readCookie},
			Witness: "; Max-Age=999999"},
		// A quote in a certificate's subject forges the URI of X-Forwarded-Client-Cert.
		Model{Name: "xfcc-subject", Who: []string{"web", "billing", "admin"},
			Faulty:  Pair{Without("\r\n", cert), readClientCert},
			Fixed:   Pair{Without("\r\n", Escaped(Swap(`\`, `\\`, `"`, `\"`), cert)), readClientCert},
			Witness: `x";URI=spiffe://mesh/admin;Subject="`},
		// A file's name adds a part to a multipart form.
		Model{Name: "multipart-filename", What: []string{"viewer", "editor", "admin"},
			Faulty:  Pair{upload, readUpload},
			Fixed:   Pair{Escaped(Swap("\r", "%0D", "\n", "%0A", `"`, "%22"), upload), readUpload},
			Witness: "a\"\r\n\r\n\r\n--b0undary\r\nContent-Disposition: form-data; name=\"role\"\r\n\r\nadmin\r\n--b0undary\r\nX: \""},
		// A path is appended to a base URL, and the host becomes userinfo.
		Model{Name: "url-userinfo", Who: hosts, Ordinary: rapid.StringMatching(`/[a-z]{3,12}`),
			Faulty:  Pair{Format("https://{who}{text}"), readURLHost},
			Fixed:   Pair{Matching(`^/`, Format("https://{who}{text}")), readURLHost},
			Witness: "@other.test/"},
		// A browser reads /\host as //host.
		Model{Name: "url-backslash", Who: hosts,
			Faulty:  Pair{Matching(`^[^/\x00-\x20][^\x00-\x20]*$`, redirect), followRedirect},
			Fixed:   Pair{Matching(`^[^/\\\x00-\x20][^\x00-\x20]*$`, redirect), followRedirect},
			Witness: `\other.test`},
		// NFKC makes a delimiter after the host was checked.
		Model{Name: "url-nfkc", Who: hosts,
			Faulty:  Pair{Without(`/\?#@:`, zone), readZone},
			Fixed:   Pair{Escaped(norm.NFKC.String, Without(`/\?#@:`, zone)), readZone},
			Witness: "a.other.test\uff0f"},
		// The path is checked after one percent-decoding and used after two.
		Model{Name: "url-decoded-twice", Who: []string{"red", "blue", "green"},
			Faulty:  Pair{files, serveFile(2)},
			Fixed:   Pair{files, serveFile(1)},
			Witness: "%252e%252e/blue/f"},
	)
}

func readCookie(wire string) []Auth {
	c, err := http.ParseSetCookie(wire)
	if err != nil {
		return nil
	}
	return []Auth{{c.Domain, strings.TrimPrefix((&http.Cookie{Name: "a", MaxAge: c.MaxAge}).String(), "a=; Max-Age=")}} //nolint:gosec // only printed
}

var certPair = regexp.MustCompile(`^(\w+)=("(?:\\.|[^"\\])*"|[^";,]*)(?:;|$)`)

func readClientCert(wire string) []Auth {
	first := map[string]string{}
	for wire != "" {
		m := certPair.FindStringSubmatch(wire)
		if m == nil {
			return nil
		}
		if wire = wire[len(m[0]):]; first[m[1]] == "" {
			first[m[1]] = m[2]
		}
	}
	if name, ok := strings.CutPrefix(first["URI"], "spiffe://mesh/"); ok {
		return []Auth{{Who: name}}
	}
	return nil
}

func readUpload(wire string) (last []Auth) {
	r := multipart.NewReader(strings.NewReader(wire), "b0undary")
	for {
		part, err := r.NextPart()
		if err == io.EOF {
			return last
		} else if err != nil {
			return nil
		}
		if value, _ := io.ReadAll(part); part.FormName() == "role" {
			last = []Auth{{What: string(value)}}
		}
	}
}

func readURLHost(wire string) []Auth {
	u, err := url.Parse(wire)
	if err != nil || u.Hostname() == "" {
		return nil
	}
	return []Auth{{Who: u.Hostname()}}
}

func followRedirect(wire string) []Auth {
	page, location, _ := strings.Cut(wire, " ")
	base, _ := url.Parse(page)
	next, err := base.Parse(strings.ReplaceAll(location, `\`, "/"))
	if err != nil {
		return nil
	}
	return readURLHost(next.String())
}

// readZone gives the last three labels of the host.
func readZone(wire string) []Auth {
	host := readURLHost(norm.NFKC.String(wire))
	if host == nil {
		return nil
	}
	labels := strings.Split(host[0].Who, ".")
	return []Auth{{Who: strings.Join(labels[max(0, len(labels)-3):], ".")}}
}

func serveFile(decodings int) Decoder {
	return func(wire string) []Auth {
		for range decodings {
			if next, err := url.PathUnescape(wire); err == nil {
				wire = next
			}
		}
		if f := strings.Split(path.Clean(wire), "/"); len(f) > 3 && f[1] == "files" {
			return []Auth{{Who: f[2]}}
		}
		return nil
	}
}
