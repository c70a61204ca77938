// Package fuzzrun runs all the fuzz targets of some packages within one budget
// of time, which "go test -fuzz" cannot: it takes one target a run.
package fuzzrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Target is one fuzz function.
type Target struct {
	Package string `json:"package"`
	Name    string `json:"name"`
	dir     string
}

func (t Target) String() string { return t.Package + "." + t.Name }

// A BuildError holds what the go command said when it failed.
type BuildError struct{ Output string }

func (*BuildError) Error() string { return "the packages do not build, or cannot list their tests" }

var targetName = regexp.MustCompile(`^Fuzz[\pL\pN_]*$`)

// Find returns the targets in the packages whose names match. It builds the
// tests of every package, so that a broken one cannot pass for one without targets.
func Find(ctx context.Context, patterns []string, match *regexp.Regexp) ([]Target, error) {
	if len(patterns) == 0 {
		patterns = []string{"./..."}
		// The root of a workspace need not be in a module, and then has no "./...".
		env, err := goOutput(ctx, "env", "GOMOD", "GOWORK")
		if err != nil {
			return nil, err
		}
		if module, work, _ := strings.Cut(env, "\n"); module == os.DevNull && filepath.IsAbs(work) {
			patterns = []string{"work"}
		}
	}
	listing, err := goOutput(ctx, append([]string{"list", "-f", "{{.ImportPath}} {{.Dir}}"}, patterns...)...)
	if err != nil {
		return nil, err
	}
	dirs := map[string]string{}
	for line := range strings.Lines(listing) {
		path, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		dirs[path] = dir
	}
	if len(dirs) == 0 {
		return nil, fmt.Errorf("no fuzz targets: no package matches %s", strings.Join(patterns, " "))
	}

	events, err := goOutput(ctx, append([]string{"test", "-json", "-list=^Fuzz"}, patterns...)...)
	var (
		targets []Target
		said    strings.Builder
	)
	for line := range strings.Lines(events) {
		var event struct{ Package, Output string }
		if json.Unmarshal([]byte(line), &event) != nil {
			event.Output = line
		}
		switch name := strings.TrimSpace(event.Output); {
		case targetName.MatchString(name):
			targets = append(targets, Target{event.Package, name, dirs[event.Package]})
		case !strings.HasPrefix(name, "ok ") && !strings.HasPrefix(name, "? "):
			said.WriteString(event.Output)
		}
	}
	if build, ok := errors.AsType[*BuildError](err); ok {
		build.Output += said.String()
	}
	if err != nil {
		return nil, err
	}
	found := len(targets)
	if found == 0 {
		return nil, fmt.Errorf("no fuzz targets in %s", strings.Join(patterns, " "))
	}
	if targets = slices.DeleteFunc(targets, func(t Target) bool { return !match.MatchString(t.Name) }); len(targets) == 0 {
		return nil, fmt.Errorf("no fuzz targets match %s, of %d found", match, found)
	}
	slices.SortStableFunc(targets, func(a, b Target) int { return strings.Compare(a.Package, b.Package) })
	return targets, nil
}

// goOutput runs the go command and returns its standard output, even if it fails.
func goOutput(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := child{path: "go", args: args, stdout: &stdout, stderr: &stderr}.run(ctx)
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case exited(err):
		err = &BuildError{stderr.String()}
	}
	return strings.TrimSpace(stdout.String()), err
}
