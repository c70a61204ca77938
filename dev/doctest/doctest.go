// Package doctest runs the commands that our pages show.
package doctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```$")
	prompted   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*\n)`)
)

// setup gives a page a home of its own. Only the go command sees the real one,
// and it runs in the clone.
const setup = `set -eo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
go() { GOBIN=$HOME/bin HOME=$REAL_HOME command go -C "${MODULE:-$CLONE}" "$@"; }
REAL_HOME=$HOME HOME=$PWD PATH=$PWD/bin:$PATH
export XDG_STATE_HOME=
`

// Clone returns the root of the repository.
func Clone() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			break
		}
	}
	return dir
}

// Read returns a file of the repository.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Clone(), path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// A Page is run by bash, in an empty folder. Each command of an sh block must
// succeed, and a console block must print exactly what it shows.
type Page struct {
	Path          string
	Needs         []string // programs
	Before, After string   // more script

	// Edits are pairs of a text on the page, and what to run in its place.
	Edits []string
}

// Run runs the page.
func (p Page) Run(t *testing.T) {
	for _, program := range append(p.Needs, "bash") {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" || runtime.GOOS == "windows" {
			t.Skipf("needs Unix and %s", program)
		}
	}
	text := Read(t, p.Path)
	for i := 0; i < len(p.Edits); i += 2 {
		if !strings.Contains(text, p.Edits[i]) {
			t.Fatalf("the page no longer has %q", p.Edits[i])
		}
	}
	script, want := "", ""
	for _, block := range shellBlock.FindAllStringSubmatch(strings.NewReplacer(p.Edits...).Replace(text), -1) {
		if block[1] == "sh" {
			script += "{ :\n" + block[2] + "} >&2\n"
			continue
		}
		script += "set +e\n"
		for _, command := range prompted.FindAllStringSubmatch(block[2], -1) {
			script += "{ " + command[1] + "} 2>&1\n"
		}
		script += "set -e\n"
		want += prompted.ReplaceAllString(block[2], "")
	}
	if script == "" {
		t.Fatal("found no command")
	}
	var stderr strings.Builder
	bash := exec.CommandContext(t.Context(), "bash", "-c", setup+p.Before+script+p.After) //nolint:gosec // our own pages
	bash.Dir, bash.Stderr, bash.WaitDelay = t.TempDir(), &stderr, time.Minute
	bash.Env = append(bash.Environ(), "CLONE="+Clone(), "GOWORK=")
	if got, err := bash.Output(); err != nil || string(got) != want {
		t.Errorf("%v\ngot:\n%s\nwant:\n%s\nstandard error:\n%s", err, got, want, &stderr)
	}
}
