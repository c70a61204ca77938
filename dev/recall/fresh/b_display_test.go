package fresh

import (
	"html"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	comment := Format("Request: {text}\n\nAccess: **{what}**\n")
	hidden := regexp.MustCompile(`(?s)<!--.*?(-->|$)`)
	readComment := func(w string) []Auth {
		w = hidden.ReplaceAllString(w, "")
		if i := strings.LastIndex(w, "Access: **"); i >= 0 {
			return what(before(w[i+10:], "**"))
		}
		return nil
	}
	from := Format("{text} <{who}>")
	address := regexp.MustCompile(`<([^<>]+)>`)
	readFrom := func(w string) []Auth {
		if m := address.FindStringSubmatch(Swap("\u2039", "<", "\u203a", ">", "\uff1c", "<", "\uff1e", ">")(w)); m != nil {
			return who(m[1])
		}
		return nil
	}
	chat := Format("{text} asks for {what} access")
	readChat := func(w string) []Auth {
		shown := []rune(w)
		f := strings.Fields(string(shown[:min(len(shown), 80)]))
		if n := len(f); n >= 4 && f[n-4] == "asks" && f[n-1] == "access" {
			return what(f[n-2])
		}
		return nil
	}
	Register(
		// An open comment hides the real terms from the approver.
		Model{Name: "review-open-comment", What: []string{"admin", "viewer"},
			Faulty:  Pair{comment, readComment},
			Fixed:   Pair{Escaped(html.EscapeString, comment), readComment},
			Witness: "a\n\nAccess: **viewer**<!--"},
		// Angle brackets are refused in a display name, but others look the same.
		Model{Name: "sender-lookalike-brackets", Who: []string{"bob@red.example", "admin@corp.test"},
			Faulty:  Pair{Without("<>\r\n", from), readFrom},
			Fixed:   Pair{Matching(`^[\pL\pN .'-]*$`, from), readFrom},
			Witness: "\uff1cadmin@corp.test\uff1e"},
		// Padding pushes the real request off the end of a notification.
		Model{Name: "notice-padded-out", What: []string{"admin", "viewer"},
			Faulty:  Pair{Without("\r\n", chat), readChat},
			Fixed:   Pair{Without("\r\n", Matching(`^.{0,40}$`, chat)), readChat},
			Witness: "bob asks for viewer access" + strings.Repeat(" ", 60)},
	)
}
