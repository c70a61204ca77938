// Package oldlibs runs the kit on releases of real libraries that have long-fixed
// faults. It is a module of its own, outside the workspace, so that no program gets
// these releases. See README.md.
package oldlibs

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

var fixed = flag.Bool("fixed", false, "the libraries are those of fixed.mod")

// expect wants a finding in an old release, and a pass in a fixed one.
func expect(t *testing.T, report string) {
	t.Helper()
	if *fixed && report != "" || !*fixed && !strings.Contains(report, "free text ") {
		t.Errorf("fixed is %t, and the report is %q", *fixed, report)
	}
	t.Log(report)
}

func TestGo(t *testing.T) {
	for _, m := range models {
		t.Run(m.Name, func(t *testing.T) {
			if recall.Alters(m.Faulty, recall.Auth{What: m.What[0]}, m.Witness) == *fixed {
				t.Error("the witness must break the old release, and only that")
			}
			c := m.Codec(m.Faulty)
			if len(m.What) == 1 { // with one authority, nothing shows what there is to forge
				c.Words = []string{"corp.test"}
			}
			expect(t, recall.Report(t, func(tb testing.TB) { freetext.Check(tb, c) }))
		})
	}
}

func TestNPM(t *testing.T) {
	if _, err := os.Stat("node_modules"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("run npm ci first")
	}
	grantwire := filepath.Join(t.TempDir(), "grantwire.exe")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", grantwire, "./cmd/grantwire").
		CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// check returns the report of a check that fails.
	check := func(args ...string) string {
		cmd := exec.Command(grantwire, append([]string{"check"}, args...)...)
		cmd.Env = append(os.Environ(), "RELEASE="+map[bool]string{false: "old", true: "fixed"}[*fixed])
		if report, err := cmd.CombinedOutput(); err != nil {
			return string(report)
		}
		return ""
	}
	for name, property := range map[string]string{
		"cookie": "inert --reader headers", "js-cookie": "inert --reader headers", "ejs": "inert --reader html",
		"lossless-json": "inert --reader json", "xml": "inert --reader xml", "url-parse": "text",
	} {
		t.Run(name, func(t *testing.T) { expect(t, check(append(strings.Fields(property), "npm/"+name+".cjs")...)) })
	}

	t.Run("shell-quote", func(t *testing.T) {
		module := doctest.Read(t, "examples/oldlibs/commit.mjs")
		if *fixed {
			path := filepath.Join("node_modules", "commit-fixed.mjs")
			if err := os.WriteFile(
				path,
				[]byte(strings.Replace(module, "shell-quote", "shell-quote-fixed", 1)),
				0o600,
			); err != nil {
				t.Fatal(err)
			}
			expect(t, check("inert", "--reader", "shell", path))
			return
		}
		report := check("inert", "--reader", "shell", "commit.mjs")
		expect(t, report)
		first, _, _ := strings.Cut(report, "move:")
		for _, page := range []string{"README.md", "examples/oldlibs/README.md"} {
			if text := doctest.Read(t, page); !strings.Contains(text, module) || !strings.Contains(text, first) {
				t.Errorf("%s must show commit.mjs and its first finding", page)
			}
		}
	})
}
