package readers

import (
	"regexp"
	"strings"
)

// Path reads a file's path. The text must stay within its own segment, which may not
// become empty, "." or "..". A backslash also parts the segments of a Windows path:
// one that starts with a drive letter or a backslash.
var Path = Reader{
	Name: "path", Read: readPath, CanSpell: hasNoNUL,
	Words: []string{"..", ".", "../", `..\`, "....//", "%2e%2e", "%2f"},
}

var windowsPath = regexp.MustCompile(`^(?:[A-Za-z]:[\\/]|\\)`)

func readPath(s string) (tokens []Token, err error) {
	if !hasNoNUL(s) {
		return nil, errNUL
	}
	if windowsPath.MatchString(s) {
		s = strings.ReplaceAll(s, `\`, "/")
	}
	if strings.HasPrefix(s, "/") {
		tokens = append(tokens, Token{Kind: "root"})
	}
	for segment := range strings.SplitSeq(s, "/") {
		switch segment {
		case "", ".":
		case "..":
			tokens = append(tokens, Token{Kind: "parent directory"})
		default:
			tokens = append(tokens, leaf("segment", segment))
		}
	}
	return tokens, nil
}
