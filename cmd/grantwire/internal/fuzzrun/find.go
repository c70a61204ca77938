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
)

// A Target is one fuzz function.
type Target struct {
	Package string `json:"package"`
	Name    string `json:"name"`
	dir     string
}

func (t Target) String() string { return t.Package + "." + t.Name }

// A BuildError holds what the go command printed when it failed.
type BuildError struct{ Output string }

func (*BuildError) Error() string { return "the packages do not build, or cannot list their tests" }

var (
	targetEntry   = regexp.MustCompile(`\{"(Fuzz[\pL\pN_]*)", _x?test\.`)
	packagePassed = regexp.MustCompile(`(?m)^(ok|\?) .*\n`)
)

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
	// The targets are read from the main package that the go command generates for
	// each test. What "go test -list" prints is mixed with the package's own output.
	const format = `{{.ImportPath}}{{"\t"}}{{.Dir}}{{"\t"}}{{if eq .Name "main"}}{{join .GoFiles "\t"}}{{end}}`
	listing, err := goOutput(ctx, append([]string{"list", "-test", "-f", format}, patterns...)...)
	if err != nil {
		return nil, err
	}
	if listing == "" {
		return nil, fmt.Errorf("no fuzz targets: no package matches %s", strings.Join(patterns, " "))
	}
	var targets []Target
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, isTest := strings.CutSuffix(fields[0], ".test")
		if !isTest || len(fields) != 3 || !filepath.IsAbs(fields[2]) {
			continue
		}
		source, err := os.ReadFile(fields[2])
		if err != nil {
			return nil, err
		}
		for _, m := range targetEntry.FindAllSubmatch(source, -1) {
			targets = append(targets, Target{path, string(m[1]), fields[1]})
		}
	}

	output, err := goOutput(ctx, append([]string{"test", "-list=^$"}, patterns...)...)
	if build, ok := errors.AsType[*BuildError](err); ok {
		build.Output += packagePassed.ReplaceAllString(output+"\n", "")
	}
	if err != nil {
		return nil, err
	}
	found := len(targets)
	if found == 0 {
		return nil, fmt.Errorf("no fuzz targets in %s", strings.Join(patterns, " "))
	}
	targets = slices.DeleteFunc(targets, func(t Target) bool { return !match.MatchString(t.Name) })
	if len(targets) == 0 {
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
