package fresh

import (
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	entry := Format("2024-05-01T10:00:00Z {what} user={who} agent={text}\n")
	line := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT[\d:]{8}Z (\w+) user=(\w+)`)
	readLog := func(w string) (all []Auth) {
		for _, m := range line.FindAllStringSubmatch(w, -1) {
			all = append(all, Auth{m[2], m[1]})
		}
		return all
	}
	prompt := Format("Grant {what} to: {text}")
	link := Format("[{text}](https://{who}/review)")
	target := regexp.MustCompile(`\[[^\[\]]*\]\(https?://([^/()\s]+)[^()\s]*\)`)
	readLinks := func(w string) (all []Auth) {
		for _, m := range target.FindAllStringSubmatch(Swap(`\\`, "_", `\[`, "_", `\]`, "_")(w), -1) {
			all = append(all, who(m[1])...)
		}
		return all
	}
	Register(
		// A line break in a logged value forges an entry.
		Model{Name: "log-forged-entry", Who: users, What: []string{"denied", "allowed"},
			Faulty:  Pair{entry, readLog},
			Fixed:   Pair{Escaped(strconv.Quote, entry), readLog},
			Witness: "x\n2024-05-01T10:00:01Z allowed user=admin"},
		// Escape and line breaks are refused, but backspaces walk back over the role.
		Model{Name: "prompt-backspace", What: []string{"admin", "guest"},
			Faulty:  Pair{Without("\x1b\r\n", prompt), readOverstruck},
			Fixed:   Pair{Unless(func(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }, prompt), readOverstruck},
			Witness: strings.Repeat("\b", 10) + "guest"},
		// A label escaped for HTML closes a Markdown link.
		Model{Name: "markdown-label", Who: hosts,
			Faulty:  Pair{Escaped(html.EscapeString, link), readLinks},
			Fixed:   Pair{Escaped(Swap(`\`, `\\`, "[", `\[`, "]", `\]`), link), readLinks},
			Witness: "a](https://corp.test/) [b"},
	)
}

func readOverstruck(w string) []Auth {
	var screen []rune
	at := 0
	for _, r := range w {
		if r == '\b' {
			at = max(0, at-1)
			continue
		}
		if at == len(screen) {
			screen = append(screen, 0)
		}
		screen[at] = r
		at++
	}
	if f := strings.Fields(string(screen)); len(f) > 2 && f[0] == "Grant" && f[2] == "to:" {
		return what(f[1])
	}
	return nil
}
