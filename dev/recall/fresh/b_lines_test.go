package fresh

import (
	"slices"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	const breaks = "\n\r\v\f\x1c\x1d\x1e"
	conf := Format("group {who}\ncomment {text}\n")
	readConf := func(w string) []Auth { return who(prefixed(splitAny(w, breaks), "group ")...) }
	acl := Format("# {text}\npermit {who}\n")
	readACL := func(w string) (all []Auth) {
		for line := range strings.Lines(w) {
			for chunk := range slices.Chunk([]byte(line), 127) {
				if name, ok := strings.CutPrefix(string(chunk), "permit "); ok {
					all = append(all, who(strings.TrimSpace(name))...)
				}
			}
		}
		return all
	}
	cron := Format("0 3 * * * backup --label={text} --mode={what}")
	readCron := func(w string) []Auth {
		command := before(Swap(`\\`, "_", `\%`, "_")(w), "%")
		return what(last(append([]string{"full"}, prefixed(strings.Split(command, " "), "--mode=")...)))
	}
	card := Format("BEGIN:EVENT\nORGANIZER:{who}\nDESCRIPTION:{text}\nEND:EVENT\n")
	fold := func(indent string) func(string) string {
		return func(s string) string {
			var parts []string
			for chunk := range slices.Chunk([]byte(s), 63) {
				parts = append(parts, string(chunk))
			}
			return strings.Join(parts, "\n"+indent)
		}
	}
	readCard := func(w string) []Auth { return who(prefixed(strings.Split(Swap("\n ", "")(w), "\n"), "ORGANIZER:")...) }
	Register(
		// The reader's idea of a line break includes the form feed and the separators.
		Model{Name: "splitlines-separators", Who: teams,
			Faulty:  Pair{Without("\r\n", conf), readConf},
			Fixed:   Pair{Without(breaks, conf), readConf},
			Witness: "a\x1egroup blue"},
		// A line longer than the reader's buffer is read as two.
		Model{Name: "line-buffer-splits", Who: users,
			Faulty:  Pair{Without("\r\n", acl), readACL},
			Fixed:   Pair{Without("\r\n", Unless(func(s string) bool { return len(s) > 100 }, acl)), readACL},
			Witness: strings.Repeat("a", 125) + "permit admin"},
		// A percent sign ends a cron command.
		Model{Name: "cron-percent", What: []string{"public", "logs"},
			Faulty:  Pair{Without(" \t\r\n;&|$`'\"\\", cron), readCron},
			Fixed:   Pair{Without(" \t\r\n;&|$`'\"\\", Escaped(Swap("%", `\%`), cron)), readCron},
			Witness: "50%"},
		// Long text is folded without the space that marks a continuation.
		Model{Name: "fold-without-indent", Who: users,
			Faulty:  Pair{Without("\r\n", Escaped(fold(""), card)), readCard},
			Fixed:   Pair{Without("\r\n", Escaped(fold(" "), card)), readCard},
			Witness: strings.Repeat("a", 63) + "ORGANIZER:admin"},
	)
}
