package fuzzrun

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/grantwire/grantwire/internal/cli"
)

// A Status is how a target ended.
type Status string

const (
	Passed  Status = "ok"
	Failed  Status = "fail"
	Skipped Status = "skip" // the target skipped itself
	Slow    Status = "slow" // an input was still running at the end, and no hang was found
)

// A Result is the outcome of one target.
type Result struct {
	Target `json:",inline"`
	Status Status `json:"status"`
	Execs  int64  `json:"execs,omitzero"` // of one that passed; 0 if its corpus took all its time

	// After a failure:
	Output []string `json:"output,omitempty"`
	Input  string   `json:"input,omitempty"`  // the file that holds the failing input, if one does
	Replay string   `json:"replay,omitempty"` // a shell command
}

// failure describes a failure on the named input or, without one, of the target as a whole.
func (t Target) failure(log *transcript, input string) Result {
	r := Result{Target: t, Status: Failed, Output: slices.Concat(log.head, log.tail)}
	// The engine's own advice works only in the package's directory.
	r.Output = slices.DeleteFunc(r.Output, func(line string) bool {
		line = strings.TrimSpace(line)
		return line == "" || line == "FAIL" || line == "To re-run:" ||
			strings.HasPrefix(line, "go test -run="+t.Name+"/")
	})
	r.Replay = goTestCommand("-run " + cli.ShellQuote(runPattern(t.Name, input)) + " " + t.Package)

	if slices.Contains(t.stored(), input) {
		r.Input = filepath.Join(t.storeDir(), input)
		if here, err := os.Getwd(); err == nil {
			r.Input = strings.TrimPrefix(r.Input, here+string(filepath.Separator))
		}
	}
	return r
}

// runPattern picks one input of a target or, without one, the whole target.
func runPattern(target, input string) string {
	pattern := "^" + regexp.QuoteMeta(target) + "$"
	if input != "" {
		pattern += "/^" + regexp.QuoteMeta(input) + "$"
	}
	return pattern
}

// goTestCommand carries GOFLAGS along: without the same -race or -tags, the
// command may pass.
func goTestCommand(args string) string {
	switch flags := os.Getenv("GOFLAGS"); {
	case flags == "":
		return "go test " + args
	case runtime.GOOS == "windows":
		return "go test " + flags + " " + args // its shells share no way to set a variable
	default:
		return "GOFLAGS=" + cli.ShellQuote(flags) + " go test " + args
	}
}
