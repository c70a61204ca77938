package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type outcome string

const (
	caught  outcome = "caught"
	hung    outcome = "hung"
	missed  outcome = "MISSED"
	invalid outcome = "invalid" // it does not compile
)

var brokenChange = regexp.MustCompile(`change-(\d+):[\d:]+ (.+)`)

// A test is one top-level test, with what it did when nothing was changed.
type test struct {
	pkg, name string
	short     bool
	took      time.Duration
	reaches   map[int]bool
}

// A trial tries each change alone, against the tests that reach it.
type trial struct {
	changes []change
	dir     string

	woven  *build
	inside map[int]bool   // the changes that are in it
	broken map[int]string // why a change does not compile
	tests  map[suite][]*test
}

// tryAll reports each change's outcome in order, with the test or error that
// decided it.
func tryAll(changes []change, workers int, report func(c change, result outcome, detail string)) error {
	dir, err := os.MkdirTemp("", "f") // short, to leave room for the tests' sockets
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := trial{changes: changes, dir: dir, broken: map[int]string{}, tests: map[suite][]*test{}}
	if err := t.build(); err != nil {
		return err
	}
	if err := t.trace(); err != nil {
		return err
	}
	results, next := make([]chan func() error, len(changes)), make(chan int, len(changes))
	for n := range changes {
		results[n] = make(chan func() error, 1)
		next <- n
	}
	close(next)
	var running sync.WaitGroup
	defer running.Wait()
	for range workers {
		running.Go(func() {
			var last *test
			for n := range next {
				result, detail, err := t.try(n, &last)
				results[n] <- func() error { report(changes[n], result, detail); return err }
			}
		})
	}
	for _, result := range results {
		err = errors.Join(err, (<-result)())
	}
	return err
}

// build weaves the changes, and leaves out those that the compiler refuses.
func (t *trial) build() error {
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
				known := len(t.broken)
				for _, m := range brokenChange.FindAllStringSubmatch(err.Error(), -1) {
					n, _ := strconv.Atoi(m[1])
					t.broken[n] = m[2]
				}
				if len(t.broken) == known {
					return err
				}
				return t.build()
			}
		}
	}
	return nil
}

// trace runs each test with no change chosen. One that failed even then would
// catch everything.
func (t *trial) trace() error {
	file := filepath.Join(t.dir, "trace")
	for _, c := range t.changes {
		for _, s := range c.suites {
			if t.tests[s] != nil {
				continue
			}
			names, err := t.woven.list(s)
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := os.WriteFile(file, nil, 0o600); err != nil {
					return err
				}
				one, start := &test{pkg: s.pkg, name: name, short: c.short, reaches: map[int]bool{}}, time.Now()
				if out, err := t.woven.run(one, 2*time.Minute, tracer+"="+file); err != nil {
					return fmt.Errorf("%s %s fails with nothing changed: %w\n%s", s.pkg, name, err, out)
				}
				one.took = time.Since(start)
				reached, err := os.ReadFile(file)
				if err != nil {
					return err
				}
				for field := range strings.FieldsSeq(string(reached)) {
					n, _ := strconv.Atoi(field)
					one.reaches[n] = true
				}
				t.tests[s] = append(t.tests[s], one)
			}
		}
	}
	return nil
}

// try runs the fastest tests first, but for the one that caught the last change,
// which is often beside this one.
func (t *trial) try(n int, last **test) (result outcome, detail string, err error) {
	c, b := t.changes[n], t.woven
	if t.broken[n] != "" {
		return invalid, t.broken[n], nil
	}
	var tests []*test
	for _, s := range c.suites {
		tests = append(tests, t.tests[s]...)
	}
	tests = slices.DeleteFunc(tests, func(one *test) bool { return t.inside[n] && !one.reaches[n] })
	cost := func(one *test) time.Duration {
		switch {
		case one == *last:
			return one.took / 16
		case one.pkg != c.suites[0].pkg && !t.inside[n]: // it must be built first
			return one.took + time.Minute
		}
		return one.took
	}
	slices.SortFunc(tests, func(a, b *test) int { return cmp.Compare(cost(a), cost(b)) })
	if !t.inside[n] {
		files := overlay{}
		files.set(c.file, c.within(0, len(c.text)))
		if b, err = newBuild(t.dir, files); err != nil {
			return "", "", err
		}
		defer os.RemoveAll(b.dir)
	}
	for _, one := range tests {
		out, err := b.run(one, 3*time.Second+5*one.took, fmt.Sprint(chooser, "=", n))
		if message, ok := errors.AsType[compileError](err); ok {
			return invalid, strings.Split(string(message)+"\n", "\n")[1], nil
		}
		if err == nil {
			continue
		}
		if _, ran := errors.AsType[failure](err); !ran {
			return "", "", fmt.Errorf("%s: %w", c.name, err)
		}
		if strings.Contains(out, "panic: test timed out") {
			return hung, one.pkg + " " + one.name, nil
		}
		*last = one
		return caught, one.pkg + " " + one.name, nil
	}
	line, _, _ := strings.Cut(c.text[strings.LastIndex(c.text[:c.at], "\n")+1:], "\n")
	return missed, fmt.Sprintf("%d tests reach it: %s", len(tests), strings.TrimSpace(line)), nil
}
