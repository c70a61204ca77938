package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
		replace[file] = filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		err = errors.Join(err, os.WriteFile(replace[file], []byte(text), 0o600))
	}
	list, jsonErr := json.Marshal(struct{ Replace map[string]string }{replace})
	return &build{dir, map[string]string{}}, errors.Join(err, jsonErr, os.WriteFile(filepath.Join(dir, "overlay"), list, 0o600))
}

func (b *build) binary(pkg string) (string, error) {
	if b.built[pkg] != "" {
		return b.built[pkg], nil
	}
	binary := filepath.Join(b.dir, filepath.Base(pkg)+".exe")
	out, err := exec.Command("go", "test", "-c", "-o", binary, "-vet=off", "-ldflags=-s", //nolint:gosec // the arguments are this program's own
		"-gcflags=github.com/grantwire/...=-e -dwarf=false", "-overlay", filepath.Join(b.dir, "overlay"), "./"+pkg).CombinedOutput()
	if err != nil && strings.Contains("\n"+string(out), "\n# ") {
		return "", compileError(out)
	} else if err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	b.built[pkg] = binary
	return binary, nil
}

// run runs a suite with one of the woven changes chosen, or none if it is -1.
func (b *build) run(s suite, chosen int, limit time.Duration) (output string, err error) {
	binary, err := b.binary(s.pkg)
	if err != nil {
		return "", err
	}
	cmd := exec.Command(binary, "-test.failfast", "-test.run", s.tests, "-test.timeout", limit.String()) //nolint:gosec // built just above
	// Tests that are cut short leave files behind.
	cmd.Env = append(os.Environ(), fmt.Sprint(chooser, "=", chosen), "RAPID_SHRINKTIME=1ms", "TMPDIR="+filepath.Dir(b.dir))
	cmd.Dir, cmd.WaitDelay = s.pkg, time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}
