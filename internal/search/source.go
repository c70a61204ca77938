package search

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const literal = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`\n]*`"

var (
	literalPattern = regexp.MustCompile(literal)
	tagPattern     = regexp.MustCompile("^`(\\w+:\")")
	verbPattern    = regexp.MustCompile(`%[sdqvx]|\$\{[^{}]*\}`)

	// comparedPattern matches where code in most languages has what it tests its
	// input against: a comparison, a constant or a list of them, a case, an index,
	// a map's key, a struct tag, a call that searches, or what stands between two
	// variables. Its last group takes any
	// other literal, so that nothing within one is mistaken for code.
	comparedPattern = regexp.MustCompile(
		`(?:=\s*(?:\[\]string\{|\[|\{|\()?|\bcase\s+|\bin\s+[(\[{]|[\w)\]]\[|\x60(?:json|xml|yaml|toml|form):)(?:` + literal + `)(?:,\s*(?:` + literal + `))*\x60?` +
			`|(?:` + literal + `)\s*(?:[=!]=|in\s|:)` +
			`|\b\w*(?i:prefix|suffix|with|contains|includes|cut|index|split|partition|equal|match|compile|get|has|lookup|trim|strip|replace|join|printf|update)\w*` +
			`\((?:` + literal + `|[^()\n]|\([^()\n]*\))*\)` +
			`|[\w\]] ?\+ ?(?:` + literal + `) ?\+|\x60[^\x60\n]*\}[^\x60\n]*\$\{[^\x60\n]*\x60` +
			`|(` + literal + `)`)
)

// SourceWords returns the strings that the code in these files compares its input
// with, in order. A decoder may know keys and syntax that no encoding shows. The
// values of fields and of other arguments, where test data stands, are left out.
// So is a file that cannot be read, or is not text.
func SourceWords(paths ...string) (words []string) {
	const maxWords, maxFiles, maxFile, maxLength = 1500, 100, 256 << 10, 24
	for _, path := range unique(paths, maxFiles) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || len(words) >= maxWords {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		source, _ := io.ReadAll(io.LimitReader(f, maxFile))
		f.Close()
		if slices.Contains(source, 0) {
			continue
		}
		for _, use := range comparedPattern.FindAllStringSubmatch(string(source), -1) {
			if use[1] != "" {
				continue
			}
			for _, quoted := range literalPattern.FindAllString(tagPattern.ReplaceAllString(use[0], "$1"), -1) {
				word, err := strconv.Unquote(quoted)
				if err != nil {
					if word, err = strconv.Unquote(`"` + quoted[1:len(quoted)-1] + `"`); err != nil {
						word = quoted[1 : len(quoted)-1]
					}
				}
				found := []string{word}
				if parts := verbPattern.Split(word, 8); len(parts) > 2 && len(word) <= 4*maxLength { // a format
					found = parts
				} else if len(word) > maxLength || strings.Contains(word, "(") && len(word) > 4 { // prose, or a regular expression
					found = slices.DeleteFunc(namePattern.FindAllString(word, 8), func(w string) bool { return len(w) < 2 || len(w) > maxLength })
				}
				for _, w := range found {
					if w != "" && !slices.Contains(words[max(0, len(words)-8):], w) {
						words = append(words, w)
					}
				}
			}
		}
	}
	return words[:min(len(words), maxWords)]
}
