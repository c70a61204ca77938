package fresh

import (
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	notify := Format("notify --level {what} {text}")
	readCommands := func(w string) (all []Auth) {
		for _, command := range splitAny(w, ";&|\n`") {
			if f := strings.Fields(command); len(f) > 2 && f[0] == "notify" && f[1] == "--level" {
				all = append(all, what(f[2])...)
			} else if len(f) > 0 {
				all = append(all, who(f[0])...)
			}
		}
		return all
	}
	mount := Format("--mount=type=bind,mode={what},target=/mnt/{text}")
	readMount := func(w string) []Auth { return what(last(prefixed(strings.Split(w, ","), "mode="))) }
	batch := Format(`run.cmd "{text}" /as:{what}`)
	sed := Format("s/@TITLE@/{text}/;w /out/{who}")
	sequential := func(a Auth, text string) (string, error) {
		s := strings.ReplaceAll(`job --title "{title}" --queue {queue}`, "{title}", text)
		return strings.ReplaceAll(s, "{queue}", `"`+a.What+`"`), nil
	}
	readJob := func(w string) []Auth {
		f := syntax{quotes: `"`}.lex(w)
		if len(f) < 5 {
			return nil
		}
		return what(f[4].text)
	}
	Register(
		// The list of refused shell characters forgets the backquote.
		Model{Name: "shell-backquote", What: []string{"info", "warn"},
			Faulty:  Pair{Without(";&|\n$<>()'\"", notify), readCommands},
			Fixed:   Pair{Matching(`^[\w .-]*$`, notify), readCommands},
			Witness: "`id`"},
		// One argument is itself a list of options.
		Model{Name: "mount-option-comma", What: []string{"ro", "rw"},
			Faulty:  Pair{Without("/ ", mount), readMount},
			Fixed:   Pair{Without("/ ,", mount), readMount},
			Witness: "a,mode=rw"},
		// Quotes are refused, but a batch file's variable expands to one.
		Model{Name: "batch-variable", What: roles,
			Faulty:  Pair{Without("\"\r\n", batch), readBatch},
			Fixed:   Pair{Without("\"\r\n", Escaped(Swap("%", "%%"), batch)), readBatch},
			Witness: "%Q% /as:admin %Q%"},
		// The delimiter of a substitution is not escaped.
		Model{Name: "sed-delimiter", Who: teams,
			Faulty:  Pair{Without("\n", Escaped(Swap(`\`, `\\`, "&", `\&`), sed)), readSed},
			Fixed:   Pair{Without("\n", Escaped(Swap(`\`, `\\`, "&", `\&`, "/", `\/`), sed)), readSed},
			Witness: "a/;w /out/blue;s/a/b"},
		// Placeholders are filled one after another, so text can hold a later one, and gains its quotes.
		Model{Name: "placeholder-in-text", What: []string{"slow", "fast"},
			Faulty:  Pair{Without(`"`, sequential), readJob},
			Fixed:   Pair{Without(`"`, Format(`job --title "{text}" --queue "{what}"`)), readJob},
			Witness: "{queue}fast"},
	)
}

var batchVariable = regexp.MustCompile(`%\w*%`)

func readBatch(w string) []Auth {
	w = batchVariable.ReplaceAllStringFunc(w, func(v string) string {
		return map[string]string{"%%": "%", "%Q%": `"`, "%CMDCMDLINE%": `"cmd.exe`}[strings.ToUpper(v)]
	})
	var bare []string
	for _, t := range (syntax{quotes: `"`}).lex(w) {
		if !t.quoted {
			bare = append(bare, t.text)
		}
	}
	return what(first(prefixed(bare, "/as:")))
}

var sedCommand = regexp.MustCompile(`^(?:s/(?:[^/\\]|\\.)*/(?:[^/\\]|\\.)*/g?|w /out/(\w+))(?:;|$)`)

func readSed(w string) (all []Auth) {
	for w != "" {
		m := sedCommand.FindStringSubmatch(w)
		if m == nil {
			return nil
		}
		all, w = append(all, who(m[1])...), w[len(m[0]):]
	}
	return all
}
