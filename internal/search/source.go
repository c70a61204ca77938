package search

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const literal = `(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`\n]*`)"

var (
	literalPattern = regexp.MustCompile(literal)
	tagPattern     = regexp.MustCompile("^`(\\w+:\")")
	verbPattern    = regexp.MustCompile(`%[sdqvx]|\$\{[^{}]*\}`)

	// usePattern matches where code in most languages has what it tests its input
	// against, or joins it with.
	usePattern = regexp.MustCompile(strings.Join([]string{
		// a comparison, a constant or a list of them, a case, an index, a struct tag
		`(?:(?:=|\brange|\bof)\s*(?:\[\]string\{|\[|\{|\()?|\bcase\s+|\bin\s+[(\[{]|[\w)\]]\[|` +
			`\x60(?:json|xml|yaml|toml|form):)` + literal + `(?:,\s*` + literal + `)*\x60?`,
		// the other side of a comparison, a map's key
		literal + `\s*(?:[=!]=|in\s|:)`,
		// a call that searches or writes
		`\b\w*(?i:prefix|suffix|with|contains|includes|cut|index|split|partition|equal|match|compile|get|has|lookup|` +
			`trim|strip|replace|join|printf|update|write)\w*\((?:` + literal + `|[^()\n]|\([^()\n]*\))*\)`,
		// a table of replacements, whatever the call's name
		literal + `(?:,\s*` + literal + `)+\)`,
		// what stands beside a variable
		`[\w\]] ?\+ ?` + literal, literal + ` ?\+ ?\w+ ?[^.\w]`, `\x60[^\x60\n]*\}[^\x60\n]*\$\{[^\x60\n]*\x60`,
		// any other literal, so that nothing within one is mistaken for code
		`(` + literal + `)`,
		// a number that may be a size
		`(?:[=<>(\[:]|\w,) ?([1-9]\d{1,4})\b`,
	}, "|"))
)

// SourceWords returns the strings that the code in these files compares its input
// with, in order. A decoder may know keys and syntax that no encoding shows. The
// values of fields and of other arguments, where test data stands, are left out.
// So is a file that cannot be read, or is not text.
//
// The number of words is bounded. The longest files give up theirs first.
func SourceWords(paths ...string) []string {
	const maxWords, maxFiles, maxBytes = 1500, 200, 1 << 20
	paths = unique(paths, maxFiles)
	byFile, longest := make([][]string, len(paths)), 0
	for i, left := 0, maxBytes; i < len(paths); i++ {
		source := readText(paths[i], max(left/4, 4<<10))
		byFile[i], left = wordsInSource(source), left-len(source)
		longest = max(longest, len(byFile[i]))
	}
	for ; ; longest -= 1 + longest/16 {
		var words []string
		for _, own := range byFile {
			words = append(words, atMost(longest, own)...)
		}
		if len(words) <= maxWords {
			return words
		}
	}
}

// readText returns the start of a text file, or "".
func readText(path string, most int) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, int64(most)))
	if slices.Contains(text, 0) {
		return ""
	}
	return string(text)
}

func wordsInSource(source string) (words []string) {
	for _, use := range usePattern.FindAllStringSubmatch(source, -1) {
		if use[1] != "" {
			continue
		}
		found := []string{use[2]}
		for _, quoted := range literalPattern.FindAllString(tagPattern.ReplaceAllString(use[0], "$1"), -1) {
			found = append(found, wordsInLiteral(quoted)...)
		}
		for _, word := range found {
			if word != "" && !slices.Contains(words[max(0, len(words)-8):], word) {
				words = append(words, word)
			}
		}
	}
	return words
}

func wordsInLiteral(quoted string) []string {
	const maxLength = 24
	word, err := strconv.Unquote(quoted)
	if inner := quoted[1 : len(quoted)-1]; err != nil {
		if word, err = strconv.Unquote(`"` + inner + `"`); err != nil {
			word = inner
		}
	}
	switch parts := verbPattern.Split(word, 8); {
	case len(parts) > 2 && len(word) <= 4*maxLength: // a format
		return parts
	case len(word) > maxLength || strings.Contains(word, "(") && len(word) > 8: // prose, or a regular expression
		names := namePattern.FindAllString(word, 8)
		return slices.DeleteFunc(names, func(name string) bool { return len(name) < 2 || len(name) > maxLength })
	}
	return []string{word}
}
