package fresh

import (
	"path"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	run := Format("deploy --role {what} --note '{text}'")
	readRun := func(w string) []Auth { return what(last(syntax{quotes: `'"`, comment: "#"}.after(w, "--role"))) }
	win := Format(`tool.exe /role:{what} "/note:{text}"`)
	slashes := regexp.MustCompile(`(\\*)("|$)`)
	winQuote := func(s string) string {
		return slashes.ReplaceAllStringFunc(s, func(m string) string { return Swap(`\`, `\\`, `"`, `\"`)(m) })
	}
	build := Format("cc\x00--sandbox={what}\x00{text}")
	Register(
		// A note goes between single quotes as it is.
		Model{Name: "shell-single-quote", What: roles,
			Faulty:  Pair{run, readRun},
			Fixed:   Pair{Escaped(Swap("'", `'"'"'`), run), readRun},
			Witness: "' --role admin '"},
		// Quotes are escaped for a Windows command line, and the backslashes before them are not.
		Model{Name: "argv-windows-backslash", What: roles,
			Faulty:  Pair{Escaped(Swap(`"`, `\"`), win), readWindowsLine},
			Fixed:   Pair{Escaped(winQuote, win), readWindowsLine},
			Witness: `\" /role:admin `},
		// A leading dash is refused, but a leading @ reads more options from a file.
		Model{Name: "argv-response-file", What: []string{"strict", "loose"},
			Faulty:  Pair{Without("\x00", Matching(`^[^-]`, build)), readCompilerArgs},
			Fixed:   Pair{Without("\x00", Matching(`^[^-@]`, build)), readCompilerArgs},
			Witness: "@main.c"},
	)
}

func readWindowsLine(w string) []Auth {
	var args []string
	var arg []byte
	quoted := false
	for i := 0; i < len(w); i++ {
		n := len(w[i:]) - len(strings.TrimLeft(w[i:], `\`))
		switch {
		case n > 0 && strings.HasPrefix(w[i+n:], `"`):
			arg = append(arg, w[i:i+n/2]+`"`[:n%2]...)
			i += n - 1 + n%2
		case n > 0:
			arg = append(arg, w[i:i+n]...)
			i += n - 1
		case w[i] == '"':
			quoted = !quoted
		case w[i] == ' ' && !quoted:
			args, arg = append(args, string(arg)), nil
		default:
			arg = append(arg, w[i])
		}
	}
	return what(last(prefixed(append(args, string(arg)), "/role:")))
}

// readCompilerArgs takes the file main.c to be the caller's own upload.
func readCompilerArgs(w string) []Auth {
	mode := ""
	for _, arg := range strings.Split(w, "\x00") {
		if name, ok := strings.CutPrefix(arg, "@"); ok && path.Ext(name) == ".c" {
			arg = "--sandbox=off"
		}
		if v, ok := strings.CutPrefix(arg, "--sandbox="); ok {
			mode = v
		}
	}
	return what(mode)
}
