package fresh

import (
	"html"
	"net/url"
	"strings"

	"pgregory.net/rapid"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	search := Format("/search?tenant={who}&q={text}")
	readSearch := func(w string) []Auth { return who(last(prefixed(splitAny(w, "?&;"), "tenant="))) }
	item := Format("https://api.test/items/{text}?view={what}")
	readItem := func(w string) []Auth {
		u, err := url.Parse(w)
		if err != nil {
			return nil
		}
		return what(first(append(u.Query()["view"], "full")))
	}
	frame := func(q string) Encoder {
		return Escaped(html.EscapeString, Format("<iframe title="+q+"{text}"+q+` sandbox="{what}">`))
	}
	readFrame := func(w string) []Auth { return what(first(syntax{quotes: `"`, punct: "=<>"}.after(w, "sandbox", "="))) }
	Register(
		// Ampersands are escaped, and the receiver also splits at semicolons.
		Model{Name: "query-semicolon", Who: teams,
			Faulty:  Pair{Escaped(Swap("%", "%25", "&", "%26", "#", "%23", "?", "%3F", " ", "+"), search), readSearch},
			Fixed:   Pair{Escaped(url.QueryEscape, search), readSearch},
			Witness: "a;tenant=blue"},
		// A hash turns the restriction into a fragment.
		Model{Name: "url-fragment-drops", What: []string{"public", "summary"},
			Faulty:  Pair{Without("/?", item), readItem},
			Fixed:   Pair{Escaped(url.PathEscape, item), readItem},
			Witness: "a#"},
		// An attribute is escaped but has no quotes.
		Model{Name: "html-bare-attribute", What: []string{"allow-forms", "allow-scripts"},
			Faulty:  Pair{Matching(`^\S`, frame("")), readFrame},
			Fixed:   Pair{frame(`"`), readFrame},
			Witness: "a sandbox=allow-scripts"},
		// A suffix is checked against the host with no dot before it.
		Model{Name: "host-suffix-no-dot", Who: hosts, Ordinary: rapid.StringMatching(`[a-z]{2,8}\.`),
			Faulty:  Pair{Matching(`^[a-z0-9.-]+$`, Format("https://{text}{who}/callback")), readSite},
			Fixed:   Pair{Matching(`^[a-z0-9.-]+\.$`, Format("https://{text}{who}/callback")), readSite},
			Witness: "not"},
	)
}

func readSite(w string) []Auth {
	labels := strings.Split(before(strings.TrimPrefix(w, "https://"), "/"), ".")
	return who(strings.Join(labels[max(0, len(labels)-2):], "."))
}
