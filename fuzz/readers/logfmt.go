package readers

import (
	"errors"
	"strings"
)

// Logfmt reads lines of key=value, as slog's text handler and logrus write them. A
// CR or LF ends a line, even within quotes. A key may vanish or move.
var Logfmt = Reader{Name: "logfmt", Read: readLogfmt, Words: []string{" a=b", `" a="`, `\"`}}

func readLogfmt(s string) (lines []Token, err error) {
	for s != "" {
		var line string
		line, s = cutLine(s)
		record := Token{Kind: "line"}
		for {
			if line = line[span(line, isLogfmtSpace):]; line == "" {
				break
			}
			var key, value string
			if key, line, err = cutLogfmt(line, true); err == nil && strings.HasPrefix(line, "=") {
				value, line, err = cutLogfmt(line[1:], false)
			}
			if err != nil {
				return nil, err
			}
			record.Parts = append(record.Parts, pair("key", key, leaf("value", value)))
		}
		lines = append(lines, record)
	}
	return lines, nil
}

func isLogfmtSpace(c byte) bool { return c <= ' ' }

func cutLogfmt(s string, isKey bool) (word, rest string, err error) {
	ends := func(c byte) bool { return isLogfmtSpace(c) || isKey && c == '=' }
	n := span(s, func(c byte) bool { return !ends(c) && c != '"' })
	if strings.HasPrefix(s, `"`) {
		if n, err = quoted(s, backslash); err != nil {
			return "", "", err
		}
	}
	if n < len(s) && !ends(s[n]) {
		return "", "", errors.New("a quote stands within a key or a value")
	}
	return s[:n], s[n:], nil
}
