package fresh

import (
	"net/url"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	page := Format(`<meta name="role" content="{what}"><script>note = "{text}"</script>`)
	script := regexp.MustCompile(`(?is)<script>.*?</script[\s/>]`)
	meta := regexp.MustCompile(`<meta name=["']?role["']? content=["']?(\w+)`)
	readPage := func(w string) (all []Auth) {
		for _, m := range meta.FindAllStringSubmatch(script.ReplaceAllString(w, ""), -1) {
			all = append(all, what(m[1])...)
		}
		return all
	}
	link := Format(`<https://{who}/{text}>; rel=preload`)
	target := regexp.MustCompile(`(?:^|,) *<https://([^/>]+)[^>]*>`)
	readLinks := func(w string) (all []Auth) {
		for _, m := range target.FindAllStringSubmatch(w, -1) {
			all = append(all, who(m[1])...)
		}
		return all
	}
	parts := Format("--part\r\nname=note\r\n\r\n{text}\r\n--part\r\nname=role\r\n\r\n{what}\r\n--part--")
	readParts := func(w string) []Auth {
		return what(first(prefixed(strings.Split(w, "\r\n--part\r\n"), "name=role\r\n\r\n")))
	}
	trimmed := func(w string) []Auth {
		all := readParts(w)
		for i := range all {
			all[i].What = before(all[i].What, "\r\n")
		}
		return all
	}
	bucket := Format("https://{text}.{who}/object")
	readBucket := func(w string) []Auth {
		u, err := url.Parse(w)
		if err != nil {
			return nil
		}
		labels := strings.Split(u.Hostname(), ".")
		return who(strings.Join(labels[max(0, len(labels)-2):], "."))
	}
	Register(
		// The exact closing tag is escaped, and a browser accepts others.
		Model{Name: "script-close-variant", What: roles,
			Faulty:  Pair{Escaped(Swap(`\`, `\\`, `"`, `\"`, "</script>", `<\/script>`), page), readPage},
			Fixed:   Pair{Escaped(Swap(`\`, `\\`, `"`, `\"`, "<", `\x3c`), page), readPage},
			Witness: "</SCRIPT><meta name=role content=admin>"},
		// A path ends its link and starts another.
		Model{Name: "link-header", Who: hosts,
			Faulty:  Pair{Without("\r\n\"", link), readLinks},
			Fixed:   Pair{Escaped(url.PathEscape, link), readLinks},
			Witness: "a>, <https://corp.test/b"},
		// The boundary is a constant, and a body can hold it.
		Model{Name: "multipart-fixed-boundary", What: roles,
			Faulty:  Pair{parts, trimmed},
			Fixed:   Pair{Unless(func(s string) bool { return strings.Contains(s, "--part") }, parts), trimmed},
			Witness: "a\r\n--part\r\nname=role\r\n\r\nadmin"},
		// Slash and at sign are refused in a subdomain, but a question mark ends a host too.
		Model{Name: "subdomain-query", Who: hosts,
			Faulty:  Pair{Without(`/\@:#`, bucket), readBucket},
			Fixed:   Pair{Matching(`^[a-z0-9-]+$`, bucket), readBucket},
			Witness: "corp.test?"},
	)
}
