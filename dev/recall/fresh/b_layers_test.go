package fresh

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	lowBytes := func(s string) string {
		var b []byte
		for _, r := range s {
			b = append(b, byte(r)) //nolint:gosec // the fault
		}
		return string(b)
	}
	head := Format("Role: {what}\nAgent: {text}\n")
	readHead := func(w string) []Auth { return what(last(prefixed(strings.Split(w, "\n"), "Role: "))) }
	claims := Format("role={what};name={text}")
	readClaims := func(w string) []Auth { return what(last(prefixed(strings.Split(w, ";"), "role="))) }
	tag := Format(`<user name="{text}" role="{what}">`)
	readTag := func(w string) []Auth { return what(first(syntax{quotes: `"`, punct: "=<>"}.after(w, "role", "="))) }
	inJSON := func(s string) string {
		b, _ := json.Marshal(map[string]string{"body": s})
		return hex.EncodeToString(b)
	}
	outJSON := func(w string) string {
		var v struct{ Body string }
		b, _ := hex.DecodeString(w)
		json.Unmarshal(b, &v) //nolint:errcheck // a bad wire has no claims
		return v.Body
	}
	padded := func(a Auth, text string) (string, error) {
		return fmt.Sprintf("%02d%s%02d%s", len(text), text, len(a.What), a.What), nil
	}
	Register(
		// Each character is cut to its low byte after line breaks were refused.
		Model{Name: "rune-low-byte", What: roles,
			Faulty:  Pair{Without("\r\n", Escaped(lowBytes, head)), readHead},
			Fixed:   Pair{Escaped(lowBytes, Without("\r\n", head)), readHead},
			Witness: "a\u010aRole: admin"},
		// To avoid escaping twice, entities are left alone; a later stage decodes them before parsing.
		Model{Name: "entity-survives", What: roles,
			Faulty:  Pair{Without(`"<>`, tag), through(html.UnescapeString, readTag)},
			Fixed:   Pair{Without(`"<>`, Escaped(Swap("&", "&amp;"), tag)), through(html.UnescapeString, readTag)},
			Witness: "&quot; role=&quot;admin"},
		// The outer layers are sound, and the claims inside them are joined raw.
		Model{Name: "claims-in-hex-json", What: roles,
			Faulty:  Pair{wrapped(inJSON, claims), through(outJSON, readClaims)},
			Fixed:   Pair{wrapped(inJSON, Escaped(url.QueryEscape, claims)), through(outJSON, readClaims)},
			Witness: "a;role=admin"},
		// A two-digit length grows a third digit.
		Model{Name: "length-extra-digit", What: roles,
			Faulty:  Pair{padded, readTwoDigits},
			Fixed:   Pair{Unless(func(s string) bool { return len(s) > 99 }, padded), readTwoDigits},
			Witness: "aaaaaaaaa05admin" + strings.Repeat("a", 84)},
	)

	// Neither text may hold a whole comment, but one can open it and the other close it.
	comment := regexp.MustCompile(`/\*.*?\*/`)
	TwoTexts{Name: "comment-across-fields", What: []string{"readonly", "writable"},
		Encode: func(fixed bool, a Auth, title, footer string) (string, error) {
			if fixed {
				title, footer = url.QueryEscape(title), url.QueryEscape(footer)
			}
			if comment.MatchString(title) || comment.MatchString(footer) || strings.Contains(title+footer, ";") {
				return "", ErrRefused
			}
			return "title " + title + "; " + a.What + "; footer " + footer + ";", nil
		},
		Decode: func(w string) []Auth {
			if strings.Contains(comment.ReplaceAllString(w, ""), "; readonly;") {
				return what("readonly")
			}
			return what("writable")
		},
		Witness: [2]string{"/*", "*/"}}.Register()
}

func readTwoDigits(w string) []Auth {
	field := ""
	for range 2 {
		n, err := strconv.ParseUint(w[:min(len(w), 2)], 10, 8)
		if err != nil || len(w) < 2+int(n) {
			return nil
		}
		field, w = w[2:2+n], w[2+n:]
	}
	return what(field)
}
