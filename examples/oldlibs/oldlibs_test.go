// Package oldlibs runs the kit on releases of real libraries that have long-fixed
// faults. It is a module of its own, outside the workspace, so that no program gets
// these releases. See README.md.
package oldlibs

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", grantwire, "./cmd/grantwire").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"cookie", "js-cookie", "shell-quote", "url-parse"} {
		t.Run(name, func(t *testing.T) {
			adapter := fmt.Sprintf("node adapter.cjs %s %s", name, map[bool]string{false: "old", true: "fixed"}[*fixed])
			report, err := exec.Command(grantwire, "check", "text", "--against", adapter).CombinedOutput()
			if err == nil {
				report = nil
			}
			expect(t, string(report))
		})
	}
}
