package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type outcome string

const (
	caught  outcome = "caught"
	hung    outcome = "hung"
	missed  outcome = "MISSED"
	invalid outcome = "invalid" // it does not compile
)

var (
	failedTest   = regexp.MustCompile(`--- FAIL: \S+|panic: test timed out|panic: |fatal error: `)
	brokenChange = regexp.MustCompile(`change-(\d+):[\d:]+ (.+)`)
)

// A trial tries changes one at a time.
type trial struct {
	changes []change
	dir     string

	woven  *build
	inside []int                   // the changes that are in it
	broken map[int]string          // why a change does not compile
	limits map[suite]time.Duration // after which a suite has hung
}

// tryAll reports each change's outcome, with the test or error that decided it.
func tryAll(changes []change, report func(c change, result outcome, detail string)) error {
	dir, err := os.MkdirTemp("", "f") // short, to leave room for the tests' sockets
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := trial{changes: changes, dir: dir, broken: map[int]string{}, limits: map[suite]time.Duration{}}
	for {
		known := len(t.broken)
		err := t.prepare()
		if err == nil {
			break
		}
		for _, m := range brokenChange.FindAllStringSubmatch(err.Error(), -1) {
			n, _ := strconv.Atoi(m[1])
			t.broken[n] = m[2]
		}
		if len(t.broken) == known {
			return err
		}
	}
	for n, c := range changes {
		result, detail, err := t.try(n)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		report(c, result, detail)
	}
	return nil
}

// prepare builds the suites, and times each with no change chosen. One that
// failed even then would catch everything.
func (t *trial) prepare() error {
	files, inside, err := weave(t.changes, t.broken)
	if err != nil {
		return err
	}
	t.inside = inside
	if t.woven, err = newBuild(t.dir, files); err != nil {
		return err
	}
	for _, c := range t.changes {
		for _, s := range c.suites {
			if _, err := t.woven.binary(s.pkg); err != nil {
				return err
			}
		}
	}
	for _, c := range t.changes {
		for _, s := range c.suites {
			if start := time.Now(); t.limits[s] == 0 {
				if out, err := t.woven.run(s, -1, 4*time.Minute); err != nil {
					return fmt.Errorf("%s fails with nothing changed: %w\n%s", s.pkg, err, out)
				}
				t.limits[s] = 5*time.Second + 4*time.Since(start)
			}
		}
	}
	return nil
}

func (t *trial) try(n int) (result outcome, detail string, err error) {
	c, b := t.changes[n], t.woven
	if t.broken[n] != "" {
		return invalid, t.broken[n], nil
	}
	if !slices.Contains(t.inside, n) {
		files := overlay{}
		files.set(c.file, c.within(0, len(c.text)))
		if b, err = newBuild(t.dir, files); err != nil {
			return "", "", err
		}
		defer os.RemoveAll(b.dir)
	}
	for _, s := range c.suites {
		out, err := b.run(s, n, t.limits[s])
		if message, ok := errors.AsType[compileError](err); ok {
			return invalid, strings.Split(string(message)+"\n", "\n")[1], nil
		}
		switch failure := failedTest.FindString(out); {
		case err == nil:
		case failure == "":
			return "", "", fmt.Errorf("%w\n%s", err, out)
		case failure == "panic: test timed out":
			return hung, s.pkg, nil
		default:
			return caught, s.pkg + " " + strings.Trim(strings.TrimPrefix(failure, "--- FAIL"), ": "), nil
		}
	}
	from := strings.LastIndex(c.text[:c.at], "\n") + 1
	line, _, _ := strings.Cut(c.within(from, len(c.text)), "\n")
	return missed, strings.TrimSpace(line), nil
}
