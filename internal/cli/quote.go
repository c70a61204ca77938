package cli

import (
	"runtime"
	"strings"
)

// ShellQuote makes s one word of a command that is printed for a user to run.
func ShellQuote(s string) string {
	if runtime.GOOS == "windows" {
		return `"` + strings.ReplaceAll(s, `"`, `\"`) + `"` // cmd.exe has no single quotes
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
