package main

import (
	"fmt"
	"os"
	"slices"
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
		if row := fmt.Sprintf("| %s | `%s` | `%s` `%s` |", p.name, p.file, p.test.pkg, p.test.tests); !strings.Contains(page, row) {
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
	var changes []change
	for _, m := range []mutation{
		{"CONDITIONALS_NEGATION", 6, 9}, {"CONDITIONALS_BOUNDARY", 6, 9}, {"ARITHMETIC_BASE", 10, 33}, {"ARITHMETIC_BASE", 3, 17},
	} {
		c, err := m.change("p/p.go", source)
		if err != nil {
			t.Fatal(err)
		}
		c.suites = []suite{{"p", "."}}
		changes = append(changes, c)
	}
	var got []outcome
	var details strings.Builder
	err := tryAll(changes, func(_ change, result outcome, detail string) {
		got = append(got, result)
		details.WriteString(detail + "\n")
	})
	if want := []outcome{caught, missed, invalid, caught}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v: %v\n%s", got, want, err, &details)
	}
}
