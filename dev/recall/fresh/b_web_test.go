package fresh

import (
	"mime"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	to := Format("To: {text} <{who}>")
	readTo := func(w string) (all []Auth) {
		s, err := new(mime.WordDecoder).DecodeHeader(w)
		if err != nil {
			return nil
		}
		for _, part := range strings.Split(s, "<")[1:] {
			all = append(all, who(before(part, ">"))...)
		}
		return all
	}
	route := Format("/app/{who}/{text}")
	climbs := func(s string) bool { return slices.Contains(strings.Split(s, "/"), "..") }
	parameters := regexp.MustCompile(`;[^/]*`)
	readRoute := func(w string) []Auth {
		if f := strings.Split(path.Clean(parameters.ReplaceAllString(w, "")), "/"); len(f) > 2 && f[1] == "app" {
			return who(f[2])
		}
		return nil
	}
	redirect := Format("Host: {who}\nLocation: /{text}")
	readRedirect := func(w string) []Auth {
		host, location, _ := strings.Cut(strings.TrimPrefix(w, "Host: "), "\nLocation: ")
		if strings.HasPrefix(location, "//") {
			return who(first(splitAny(location, "/?#")))
		}
		return who(host)
	}
	dropTabs := Swap("\t", "", "\r", "", "\n", "")
	csp := Format("img-src https://cdn.test/{text}; script-src {who}")
	readCSP := func(w string) []Auth {
		return who(strings.Fields(first(prefixed(strings.Split(w, ";"), "script-src ")))...)
	}
	Register(
		// Encoded words are decoded before the address list is parsed.
		Model{Name: "mime-encoded-word", Who: []string{"bob@red.example", "carol@blue.example"},
			Faulty:  Pair{Without("<>,\"\r\n", to), readTo},
			Fixed:   Pair{Without("<>,\"\r\n?", to), readTo},
			Witness: "=?utf-8?q?=3Ca@corp.test=3E?="},
		// The back end drops path parameters, which turns "..;" into "..".
		Model{Name: "path-parameter", Who: teams,
			Faulty:  Pair{Unless(climbs, route), readRoute},
			Fixed:   Pair{Unless(climbs, Escaped(Swap(";", "%3B"), route)), readRoute},
			Witness: "..;/blue/f"},
		// A second slash is refused, but browsers drop a tab before it.
		Model{Name: "redirect-dropped-tab", Who: hosts,
			Faulty:  Pair{Without("\r\n", Matching(`^[^/\\]`, redirect)), func(w string) []Auth { return readRedirect(Swap("\t", "")(w)) }},
			Fixed:   Pair{Escaped(dropTabs, Matching(`^[^/\\]`, redirect)), func(w string) []Auth { return readRedirect(Swap("\t", "")(w)) }},
			Witness: "\t/corp.test"},
		// The first directive of a name wins in a content policy.
		Model{Name: "csp-directive", Who: hosts,
			Faulty:  Pair{Without("\r\n", csp), readCSP},
			Fixed:   Pair{Escaped(url.QueryEscape, csp), readCSP},
			Witness: "a; script-src corp.test"},
	)
}
