package fresh

import (
	"encoding/base64"
	"encoding/xml"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	doc := Format("<r><role>{what}</role><note><![CDATA[{text}]]></note></r>")
	readDoc := func(w string) []Auth {
		var v struct {
			Role []string `xml:"role"`
		}
		if xml.Unmarshal([]byte(w), &v) != nil {
			return nil
		}
		return what(v.Role...)
	}
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	basic := func(a Auth, text string) (string, error) { return "Basic " + b64(text+":"+a.What+":s3cret"), nil }
	readBasic := func(w string) []Auth {
		b, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(w, "Basic "))
		if f := strings.SplitN(string(b), ":", 3); len(f) == 3 {
			return what(f[1])
		}
		return nil
	}
	slot := regexp.MustCompile(`^(?P<head>.*)NOTE`)
	fill := func(a Auth, text string) (string, error) {
		return slot.ReplaceAllString("v=1;role="+a.What+";note=NOTE", "${head}"+text), nil
	}
	readFields := func(w string) []Auth { return what(last(prefixed(strings.Split(w, ";"), "role="))) }
	fields := Format("role={what};note={text}")
	lenient := func(s string) string {
		var b []byte
		for i := 0; i < len(s); i++ {
			if s[i]&0xe0 == 0xc0 && i+1 < len(s) && s[i+1]&0xc0 == 0x80 {
				b = utf8.AppendRune(b, rune(s[i]&0x1f)<<6|rune(s[i+1]&0x3f))
				i++
			} else {
				b = append(b, s[i])
			}
		}
		return string(b)
	}
	Register(
		// Text ends its own CDATA section.
		Model{Name: "cdata-end", What: roles,
			Faulty:  Pair{doc, readDoc},
			Fixed:   Pair{Escaped(Swap("]]>", "]]]]><![CDATA[>"), doc), readDoc},
			Witness: "]]></note><role>admin</role><note><![CDATA["},
		// A colon in a login name moves the fields inside base64.
		Model{Name: "basic-auth-colon", What: roles,
			Faulty:  Pair{basic, readBasic},
			Fixed:   Pair{Without(":", basic), readBasic},
			Witness: "a:admin"},
		// Text is a regexp's replacement, where a dollar copies in the delimiters that it may not hold.
		Model{Name: "replacement-dollar", What: roles,
			Faulty:  Pair{Without(";", fill), func(w string) []Auth { return what(prefixed(splitAny(w, ";"), "role=")...) }},
			Fixed:   Pair{Without(";", Escaped(Swap("$", "$$"), fill)), func(w string) []Auth { return what(prefixed(splitAny(w, ";"), "role=")...) }},
			Witness: "$1"},
		// The receiver's UTF-8 decoder accepts overlong forms.
		Model{Name: "utf8-overlong", What: roles,
			Faulty:  Pair{Without(";", fields), through(lenient, readFields)},
			Fixed:   Pair{Without(";", Unless(func(s string) bool { return !utf8.ValidString(s) }, fields)), through(lenient, readFields)},
			Witness: "\xc0\xbbrole=admin"},
	)

	// A cache's key joins two names with a character that both may hold.
	Collision{Name: "cache-key-shared", Sample: []string{"red", "policy"},
		Faulty:  func(f []string) []byte { return []byte(f[0] + "-" + f[1]) },
		Fixed:   func(f []string) []byte { return []byte(strconv.Quote(f[0]) + "-" + f[1]) },
		Witness: [2][]string{{"red", "ops-policy"}, {"red-ops", "policy"}}}.Register()
}
