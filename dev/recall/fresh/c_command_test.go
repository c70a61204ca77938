package fresh

import (
	"strings"
	"unicode"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	ps := Format("Add-Member -Note '{text}' -Role {what}")
	readPS := through(Swap("\u2018", "'", "\u2019", "'"), func(w string) []Auth {
		return what(first(syntax{quotes: "'", comment: "#", doubled: true}.after(w, "-Role")))
	})
	sync := Format("sync --as={what} --name={text}")
	readSync := func(w string) []Auth { return what(last(prefixed(strings.Fields(w), "--as="))) }
	option := Format("export\x00--scope={what}\x00{text}")
	readOptions := func(w string) []Auth {
		scope := ""
		for _, arg := range strings.Split(w, "\x00") {
			if k, v, ok := strings.Cut(arg, "="); ok && len(k) > 2 && strings.HasPrefix("--scope", k) {
				scope = v
			}
		}
		return what(scope)
	}
	Register(
		// The shell takes typographic quotes for quotes.
		Model{Name: "shell-typographic-quote", What: roles,
			Faulty:  Pair{Escaped(Swap("'", "''"), ps), readPS},
			Fixed:   Pair{Escaped(Swap("'", "''", "\u2018", "\u2018\u2018", "\u2019", "\u2019\u2019"), ps), readPS},
			Witness: "a\u2019 -Role admin #"},
		// Spaces are refused, and the line is split at any white space.
		Model{Name: "argv-split-at-tab", What: roles,
			Faulty:  Pair{Without(" \r\n", sync), readSync},
			Fixed:   Pair{Unless(func(s string) bool { return strings.ContainsFunc(s, unicode.IsSpace) }, sync), readSync},
			Witness: "a\t--as=admin"},
		// An option is refused by its full name, and the program accepts any prefix of it.
		Model{Name: "option-abbreviated", What: []string{"own", "all"},
			Faulty:  Pair{Without("\x00", Unless(func(s string) bool { return strings.HasPrefix(s, "--scope") }, option)), readOptions},
			Fixed:   Pair{Without("\x00", Unless(func(s string) bool { return strings.HasPrefix(s, "-") }, option)), readOptions},
			Witness: "--sc=all"},
	)
}
