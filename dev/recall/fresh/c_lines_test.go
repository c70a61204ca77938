package fresh

import (
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	event := Format("event: {what}\ndata: {text}\n\n")
	readEvents := func(w string) (all []Auth) {
		for _, line := range splitAny(w, "\r\n") {
			if v, ok := strings.CutPrefix(line, "event: "); ok {
				all = append(all, what(v)...)
			}
		}
		return all
	}
	patch := Format("{text}\n\nApproved-by: {who}\n---\n")
	readPatch := func(w string) []Auth {
		paragraphs := strings.Split(strings.TrimRight(before(w, "\n---\n"), "\n"), "\n\n")
		return who(prefixed(strings.Split(last(paragraphs), "\n"), "Approved-by: ")...)
	}
	command := Format("USER {who}\nSTOR {text}\n")
	sevenBit := func(s string) string {
		b := []byte(s)
		for i := range b {
			b[i] &= 0x7f
		}
		return string(b)
	}
	readCommands := through(sevenBit, func(w string) []Auth { return who(prefixed(strings.Split(w, "\n"), "USER ")...) })
	Register(
		// Each line feed starts a new data line, but a carriage return ends a line too.
		Model{Name: "event-stream-cr", What: []string{"chat", "logout"},
			Faulty:  Pair{Escaped(Swap("\n", "\ndata: "), event), readEvents},
			Fixed:   Pair{Escaped(Swap("\n", "\ndata: ", "\r", "\ndata: "), event), readEvents},
			Witness: "a\revent: logout"},
		// A message may have many lines, and one of them is the mark that ends it.
		Model{Name: "trailer-after-divider", Who: users,
			Faulty:  Pair{patch, readPatch},
			Fixed:   Pair{Escaped(Swap("\n", "\n> "), patch), readPatch},
			Witness: "a\n\nApproved-by: admin\n---\nb"},
		// A seven-bit channel clears the top bit of each byte.
		Model{Name: "seven-bit-channel", Who: users,
			Faulty:  Pair{Without("\r\n", command), readCommands},
			Fixed:   Pair{Matching(`^[ -~]*$`, command), readCommands},
			Witness: "\u00caUSER admin"},
	)
}
