package fresh

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"path"
	"slices"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func cookieUser(unquote bool) Reader {
	return func(b []byte) (string, bool) {
		quoted := false
		parts := strings.FieldsFunc(string(b), func(r rune) bool { quoted = quoted != (unquote && r == '"'); return r == ';' && !quoted })
		v := last(prefixed(parts, "user="))
		return v, slices.Contains(users, v)
	}
}

func xmlName(wholeText bool) Reader {
	return func(b []byte) (string, bool) {
		var name string
		if xml.Unmarshal(b, &name) != nil {
			return "", false
		}
		if wholeText {
			return name, true
		}
		d, depth := xml.NewDecoder(bytes.NewReader(b)), 0
		for {
			t, err := d.Token()
			if err != nil {
				return "", false
			}
			if _, ok := t.(xml.StartElement); ok {
				depth++
			}
			if text, ok := t.(xml.CharData); ok && depth == 1 {
				return string(text), true
			}
		}
	}
}

func accountExact(b []byte) (string, bool) {
	var v struct{ Account int64 }
	err := json.Unmarshal(b, &v)
	return strconv.FormatInt(v.Account, 10), err == nil
}

func accountFloat(b []byte) (string, bool) {
	var v struct{ Account float64 }
	err := json.Unmarshal(b, &v)
	return strconv.FormatFloat(v.Account, 'f', 0, 64), err == nil
}

func pathTenant(clean bool) Reader {
	return func(b []byte) (string, bool) {
		p := string(b)
		if clean {
			p = path.Clean(p)
		}
		rest, ok := strings.CutPrefix(p, "/t/")
		return before(rest, "/"), ok && slices.Contains(teams, before(rest, "/"))
	}
}

func init() {
	for _, m := range []Disagreement{
		{Name: "cookie-quotes",
			Faulty:  [2]Reader{cookieUser(true), cookieUser(false)},
			Fixed:   [2]Reader{cookieUser(false), cookieUser(false)},
			Samples: []string{`user=bob; theme="dark"`, "user=admin"},
			Witness: `user=bob; theme="a; user=admin; b"`},
		{Name: "xml-comment-splits",
			Faulty:  [2]Reader{xmlName(true), xmlName(false)},
			Fixed:   [2]Reader{xmlName(true), xmlName(true)},
			Samples: []string{"<name>bob</name>", "<name>carol</name>"},
			Witness: "<name>admin<!---->istrator</name>"},
		{Name: "json-number-rounds",
			Faulty:  [2]Reader{accountExact, accountFloat},
			Fixed:   [2]Reader{accountExact, accountExact},
			Samples: []string{`{"account":1042}`, `{"account":7}`},
			Witness: `{"account":9007199254740993}`},
		{Name: "path-raw-or-clean",
			Faulty:  [2]Reader{pathTenant(false), pathTenant(true)},
			Fixed:   [2]Reader{pathTenant(true), pathTenant(true)},
			Samples: []string{"/t/red/report", "/t/blue/a/b"},
			Witness: "/t/red/../blue/a"},
	} {
		m.Register()
	}
}
