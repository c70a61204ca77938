package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
)

func TestEveryFaultStillApplies(t *testing.T) {
	t.Chdir("../..")
	if changes, err := planted(); err != nil || len(changes) < 25 {
		t.Fatalf("got %d faults, want at least 25: %v", len(changes), err)
	}
}

func TestThreatModelHasEveryPromise(t *testing.T) {
	t.Chdir("../..")
	if _, err := promises(); err != nil {
		t.Error(err)
	}
	_, page, _ := strings.Cut(doctest.Read(t, "docs/threat-model.md"), "## Promises")
	for _, p := range promised {
		row := fmt.Sprintf("| %s | `%s` | `%s` `%s` |", p.name, p.file, p.test.pkg, p.test.tests)
		if !strings.Contains(page, row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
	if rows := strings.Count(page, "` |\n"); rows != len(promised) {
		t.Errorf("the page has %d promises, and %d are tried", rows, len(promised))
	}
}

func TestOutcomes(t *testing.T) {
	const source = `package p

const limit = 3 + 4

func small(n int) (ok bool) {
	ok = n < limit
	if n < 0 || ok {
		n++
	}
	return
}

func name() string { return "a" + "b" }
`
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "off")
	if err := os.Mkdir("p", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"go.mod":      "module github.com/grantwire/m\n",
		"p/p.go":      source,
		"p/p_test.go": "package p\nimport \"testing\"\nfunc TestSmall(t *testing.T) { if !small(1) { t.Fail() } }\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	changes, err := mutate(change{file: "p/p.go", text: source, suites: []suite{{"p", "."}}})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err = tryAll(changes, 2, func(c change, result outcome, _ string) { fmt.Fprintln(&got, c.name, result) })
	want := `p/p.go:3:17 + to - caught
p/p.go:6:2 statement deleted caught
p/p.go:6:9 < to <= MISSED
p/p.go:6:9 < to >= caught
p/p.go:7:5 check removed MISSED
p/p.go:7:5 term of || removed MISSED
p/p.go:7:7 < to <= MISSED
p/p.go:7:7 < to >= MISSED
p/p.go:7:11 || to && MISSED
p/p.go:7:14 term of || removed MISSED
p/p.go:8:3 statement deleted MISSED
p/p.go:8:4 ++ to -- MISSED
p/p.go:13:33 + to - invalid
`
	if err != nil || got.String() != want {
		t.Errorf("%v: got\n%swant\n%s", err, &got, want)
	}
}
