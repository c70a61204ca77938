package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A suite is those tests of a package whose names match.
type suite struct{ pkg, tests string }

// A build is the module as an overlay changes it, in a directory of its own.
type build struct {
	dir   string
	built map[string]string // each package's test binary
}

// A compileError holds the compiler's output.
type compileError string

func (e compileError) Error() string { return string(e) }

func newBuild(root string, files overlay) (*build, error) {
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return nil, err
	}
	replace := map[string]string{}
	for file, text := range files {
		original, absErr := filepath.Abs(file)
		replace[original] = filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		err = errors.Join(err, absErr, os.WriteFile(replace[original], []byte(text), 0o600))
	}
	list, jsonErr := json.Marshal(struct{ Replace map[string]string }{replace})
	writeErr := os.WriteFile(filepath.Join(dir, "overlay"), list, 0o600)
	return &build{dir, map[string]string{}}, errors.Join(err, jsonErr, writeErr)
}

func (b *build) binary(pkg string) (string, error) {
	if b.built[pkg] != "" {
		return b.built[pkg], nil
	}
	binary := filepath.Join(b.dir, strings.ReplaceAll(pkg, "/", "-")+".exe")
	//nolint:gosec // the arguments are this program's own
	cmd := exec.Command("go", "test", "-c", "-o", binary, "-vet=off", "-ldflags=-s",
		"-gcflags=github.com/grantwire/...=-e -dwarf=false", "-overlay", filepath.Join(b.dir, "overlay"), "./"+pkg)
	out, err := cmd.CombinedOutput()
	if err != nil && strings.Contains("\n"+string(out), "\n# ") {
		return "", compileError(out)
	} else if err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	b.built[pkg] = binary
	return binary, nil
}

func (b *build) list(s suite) ([]string, error) {
	if strings.Contains(s.tests, "/") { // one subtest, which cannot be listed
		return []string{strings.Trim(s.tests, "^$")}, nil
	}
	cmd := exec.Command(b.built[s.pkg], "-test.list", s.tests) //nolint:gosec // our own build
	cmd.Dir = s.pkg
	out, err := cmd.Output()
	names := topLevelTest.FindAllString(string(out), -1)
	if err == nil && names == nil {
		err = fmt.Errorf("%s has no test that matches %s", s.pkg, s.tests)
	}
	return names, err
}

var topLevelTest = regexp.MustCompile(`(?m)^(Test|Fuzz|Example)\w*$`)

// A failure is a test that ran, and did not pass.
type failure = *exec.ExitError

func (b *build) run(one *test, limit time.Duration, env string) (output string, err error) {
	binary, err := b.binary(one.pkg)
	if err != nil {
		return "", err
	}
	// A change can hang a process before the test's own timeout is set.
	ctx, cancel := context.WithTimeout(context.Background(), limit+5*time.Second)
	defer cancel()
	//nolint:gosec // built just above
	cmd := exec.CommandContext(ctx, binary, "-test.failfast", "-test.run", "^"+one.name+"$",
		"-test.timeout", limit.String(), fmt.Sprint("-test.short=", one.short))
	// Tests that are cut short leave files behind.
	cmd.Env = append(os.Environ(), env, "RAPID_SEED=1", "RAPID_SHRINKTIME=1ms", "RAPID_NOFAILFILE=true",
		"TMPDIR="+filepath.Dir(b.dir))
	// A test that builds a command must get the change too.
	cmd.Env = append(cmd.Env, "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+filepath.Join(b.dir, "overlay"))
	cmd.Dir, cmd.WaitDelay = one.pkg, time.Second
	out, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrWaitDelay) { // it passed, and left a child behind
		err = nil
	}
	return string(out), err
}
