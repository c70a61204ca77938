package first

import (
	"encoding/json"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

// Nothing here runs a program: the "shell" only splits words.

func init() {
	verbs := []string{"ls-remote", "fetch", "clone"}
	posix := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	fetch := Format("fetcher --method {what} {text}")
	send := Format("sendmail -f{text} {who}")
	cgi := Format("cgi\x00-d\x00mode={what}\x00{text}")
	noDash := func(s string) bool { return strings.HasPrefix(s, "-") || strings.Contains(s, " -") }

	Register(
		// A positional argument starts with a dash and becomes an option that the caller never writes.
		Model{Name: "argv-upload-pack", What: verbs,
			Faulty:  Pair{Without("\x00", Format("git\x00{what}\x00{text}")), readGitArgs},
			Fixed:   Pair{Without("\x00", Format("git\x00{what}\x00--\x00{text}")), readGitArgs},
			Witness: "--upload-pack=other"},
		// Double quotes do not stop command substitution.
		Model{Name: "shell-double-quotes", What: []string{"GET", "PUT", "DELETE"},
			Faulty:  Pair{Escaped(strconv.Quote, fetch), readFetcher},
			Fixed:   Pair{Escaped(posix, fetch), readFetcher},
			Witness: "$(other)"},
		// Two correct shell escapers, one after the other, undo each other.
		Model{Name: "shell-escaped-twice", Who: []string{"ann@a.test", "bo@b.test"},
			Faulty:  Pair{Escaped(func(s string) string { return escapeCommand(posix(s)) }, send), readSendmail},
			Fixed:   Pair{Escaped(posix, send), readSendmail},
			Witness: "a' bo@b.test c"},
		// A best-fit code page turns a soft hyphen into a dash after the check.
		Model{Name: "argv-best-fit", What: []string{"safe", "debug", "unsafe"},
			Faulty:  Pair{Without("\x00", Unless(noDash, cgi)), readCGI},
			Fixed:   Pair{Matching(`^[ -~]*$`, Unless(noDash, cgi)), readCGI},
			Witness: "\u00add mode=unsafe"},
		// A logger expands lookups in the message.
		Model{Name: "template-lookup", Who: []string{"billing", "search"}, What: []string{"info", "warn"},
			Faulty:  Pair{writeLogEvent, readLogEvent(true)},
			Fixed:   Pair{writeLogEvent, readLogEvent(false)},
			Witness: "${env:TOKEN}"},
	)
}

func readGitArgs(wire string) []Auth {
	args := strings.Split(wire, "\x00")
	a := Auth{What: args[1]}
	for _, arg := range args[2:] {
		if arg == "--" {
			break
		}
		if program, ok := strings.CutPrefix(arg, "--upload-pack="); ok {
			a.Who = program
		} else if strings.HasPrefix(arg, "-") {
			return nil // usage error
		}
	}
	return []Auth{a}
}

// shellWords returns the commands of a line, substitutions included, or nil for a syntax error.
func shellWords(line string) (commands [][]string) {
	var words []string
	var word []byte
	var quote byte
	started := false
	endWord := func() {
		if started {
			words = append(words, string(word))
		}
		word, started = nil, false
	}
	endCommand := func() {
		if endWord(); words != nil {
			commands = append(commands, words)
		}
		words = nil
	}
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == quote && quote != 0:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\' && i+1 < len(line):
			i++
			word, started = append(word, line[i]), true
		case c == '`' || strings.HasPrefix(line[i:], "$("):
			end := "`"
			if c == '$' {
				end = ")"
				i++
			}
			inner, _, ok := strings.Cut(line[i+1:], end)
			if !ok {
				return nil
			}
			commands, i, started = append(commands, shellWords(inner)...), i+1+len(inner), true
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == ' ' || c == '\t':
			endWord()
		case strings.IndexByte(";&|\n", c) >= 0:
			endCommand()
		default:
			word, started = append(word, c), true
		}
	}
	if quote != 0 {
		return nil
	}
	endCommand()
	return commands
}

func readFetcher(wire string) (all []Auth) {
	for _, c := range shellWords(wire) {
		if c[0] == "fetcher" && len(c) > 2 {
			all = append(all, Auth{What: c[2]})
		} else {
			all = append(all, Auth{Who: c[0]}) // another program
		}
	}
	return all
}

// escapeCommand puts a backslash before metacharacters, and before quotes that have no partner.
func escapeCommand(s string) string {
	var out []byte
	var open byte
	for i := range len(s) {
		switch c := s[i]; {
		case c == open && open != 0:
			open = 0
		case (c == '\'' || c == '"') && open == 0 && strings.IndexByte(s[i+1:], c) >= 0:
			open = c
		case strings.IndexByte("'\"\\;&|`$()<>*?\n", c) >= 0:
			out = append(out, '\\')
		}
		out = append(out, s[i])
	}
	return string(out)
}

func readSendmail(wire string) (all []Auth) {
	for _, c := range shellWords(wire) {
		for _, arg := range c[1:] {
			if !strings.HasPrefix(arg, "-") && strings.Contains(arg, "@") {
				all = append(all, Auth{Who: arg})
			}
		}
	}
	return all
}

func readCGI(wire string) []Auth {
	args := strings.FieldsFunc(Swap("\u00ad", "-", "\u2010", "-", "\uff0d", "-")(wire), func(r rune) bool { return r == 0 || r == ' ' })
	var a Auth
	for i := 1; i+1 < len(args); i++ {
		if mode, ok := strings.CutPrefix(args[i+1], "mode="); ok && args[i] == "-d" {
			a.What = mode
		}
	}
	return []Auth{a}
}

func writeLogEvent(a Auth, text string) (string, error) {
	wire, err := json.Marshal([]string{a.Who, a.What, text})
	return string(wire), err
}

func readLogEvent(lookups bool) Decoder {
	return func(wire string) []Auth {
		var f [3]string
		if json.Unmarshal([]byte(wire), &f) != nil {
			return nil
		}
		all := []Auth{{f[0], f[1]}}
		for _, rest := range strings.Split(f[2], "${")[1:] {
			inner, _, closed := strings.Cut(rest, "}")
			if kind, key, ok := strings.Cut(inner, ":"); lookups && closed && ok && (kind == "env" || kind == "jndi") {
				all = append(all, Auth{kind, key})
			}
		}
		return all
	}
}
