package fuzzrun

import (
	"context"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/internal/cli"
)

// Rerun runs a target of the package in dir on one of its stored inputs. The
// status is Skipped if that did not run. Unless it is Passed, the report has the
// command and what it printed. The only error is that of ctx.
func Rerun(ctx context.Context, dir, target, input string) (status Status, report string, err error) {
	pattern := runPattern(target, input)
	var printed strings.Builder
	args := []string{"test", "-count=1", "-v", "-run=" + pattern, "."}
	err = child{path: "go", dir: dir, args: args, stdout: &printed, stderr: &printed}.run(ctx)
	output := printed.String()
	status = Skipped
	switch {
	case ctx.Err() != nil:
		return "", "", context.Cause(ctx)
	case err == nil && strings.Contains(output, "--- PASS: "+target+"/"+input+" "):
		return Passed, "", nil
	case err != nil && strings.Contains(output, "=== RUN   "+target+"\n"):
		status = Failed
	case output == "":
		output = fmt.Sprint(err)
	}
	command := goTestCommand("-C " + cli.ShellQuote(dir) + " -run " + cli.ShellQuote(pattern))
	return status, fmt.Sprintf("%s\n%.4000s", command, output), nil
}
