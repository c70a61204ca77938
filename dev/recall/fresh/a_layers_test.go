package fresh

import (
	"encoding/base64"
	"net/url"
	"path"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	b64 := func(s string) string { return "sso=" + base64.RawURLEncoding.EncodeToString([]byte(s)) }
	login := Format("name={text}&role={what}&v=2")
	readLogin := func(w string) []Auth {
		b, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(w, "sso="))
		q, _ := url.ParseQuery(string(b))
		return what(q.Get("role"))
	}
	record := func(a Auth, text string) (string, error) {
		return string([]byte{'R', byte(len(a.What))}) + a.What + string([]byte{'N', byte(len(text))}) + text, nil //nolint:gosec // the fault
	}
	quote, cut := Swap(`\`, `\\`, `"`, `\"`), func(s string) string { return s[:min(len(s), 48)] }
	job := Format(`title="{text}" queue={what} # rack 19" row 2`)
	readJob := func(w string) []Auth {
		all := syntax{quotes: `"`, punct: "=", comment: "#", backslash: true}
		if all.lex(w) == nil {
			return nil
		}
		if q := all.after(w, "queue", "="); q != nil {
			return what(q...)
		}
		return what("default")
	}
	Register(
		// A name goes raw into a query string that is then base64.
		Model{Name: "query-in-base64", What: roles,
			Faulty:  Pair{wrapped(b64, login), readLogin},
			Fixed:   Pair{wrapped(b64, Escaped(url.QueryEscape, login)), readLogin},
			Witness: "a&role=admin"},
		// A one-byte length wraps, and the rest of the text is read as records.
		Model{Name: "length-byte-wraps", What: roles,
			Faulty:  Pair{record, readRecords},
			Fixed:   Pair{Unless(func(s string) bool { return len(s) > 255 }, record), readRecords},
			Witness: "R\x05admin" + "N\x7f" + strings.Repeat("x", 127) + "N\x76" + strings.Repeat("x", 118)},
		// Text is cut after it was escaped, which can leave half an escape.
		Model{Name: "escape-then-cut", What: []string{"untrusted", "review"},
			Faulty:  Pair{Escaped(quote, Escaped(cut, job)), readJob},
			Fixed:   Pair{Escaped(cut, Escaped(quote, job)), readJob},
			Witness: strings.Repeat("a", 47) + `"`},
	)

	// Each of two texts is checked for dot-dot, and then they are joined.
	TwoTexts{Name: "stem-and-extension", Who: teams,
		Encode: func(fixed bool, a Auth, stem, ext string) (string, error) {
			if strings.Contains(stem, "..") || strings.Contains(ext, "..") || fixed && strings.Contains(stem+ext, "..") {
				return "", ErrRefused
			}
			return "/srv/" + a.Who + "/" + stem + ext, nil
		},
		Decode: func(w string) []Auth {
			if f := strings.Split(path.Clean(w), "/"); len(f) > 2 {
				return who(f[2])
			}
			return nil
		},
		Witness: [2]string{".", "./blue/f"}}.Register()
}

func readRecords(w string) []Auth {
	role := ""
	for len(w) >= 2 && len(w) >= 2+int(w[1]) {
		end := 2 + int(w[1])
		if w[0] == 'R' {
			role = w[2:end]
		}
		w = w[end:]
	}
	return what(role)
}
