// Package doctest runs the commands that our pages show.
package doctest

import (
	"cmp"
	"errors"
	"fmt"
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
	prompted   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*\n)((?:(?:[^$\n].*|\$[^ \n].*)?\n)*)`) // and its output
)

// setup gives a page a home of its own. Only the go command sees the real one,
// and it runs in the clone.
const setup = `set -eo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
go() { GOBIN=$HOME/bin HOME=$REAL_HOME command go -C "${MODULE:-$CLONE}" "$@"; }
REAL_HOME=$HOME HOME=$PWD PATH=$PWD/bin:$PATH
succeeded() { [ "$1" = 0 ] || { echo "status $1 from: $2" >&2; exit 1; }; }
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
// succeed. A console block must print exactly what it shows, and a command in it
// may fail only if it shows output and has no &&.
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
	if err := p.run(t, Read(t, p.Path)); err != nil {
		t.Error(err)
	}
}

func (p Page) run(t *testing.T, text string) error {
	for i := 0; i < len(p.Edits); i += 2 {
		if !strings.Contains(text, p.Edits[i]) {
			return fmt.Errorf("the page no longer has %q", p.Edits[i])
		}
	}
	script, want := "", ""
	for _, block := range shellBlock.FindAllStringSubmatch(strings.NewReplacer(p.Edits...).Replace(text), -1) {
		if block[1] == "sh" {
			script += "{ :\n" + checkEach(block[2]) + "} >&2\n"
			continue
		}
		script += "set +e\n"
		for _, m := range prompted.FindAllStringSubmatch(block[2], -1) {
			command, output := m[1], m[2]
			script += "{ " + command + "} 2>&1\n"
			if output == "" || strings.Contains(command, " && ") {
				script += check(command)
			}
			want += output
		}
		script += "set -e\n"
	}
	if script == "" {
		return errors.New("found no command")
	}
	script = setup + checkEach(p.Before) + script + checkEach(p.After)
	var stderr strings.Builder
	bash := exec.CommandContext(t.Context(), "bash", "-c", script)
	bash.Dir, bash.Stderr, bash.WaitDelay = t.TempDir(), &stderr, time.Minute
	bash.Env = append(bash.Environ(), "CLONE="+Clone(), "GOWORK=")
	if got, err := bash.Output(); err != nil || string(got) != want {
		err = cmp.Or(err, errors.New("the output differs"))
		return fmt.Errorf("%w\ngot:\n%s\nwant:\n%s\nstandard error:\n%s", err, got, want, &stderr)
	}
	return nil
}

// checkEach follows each complete command of script with a check of its status.
// "set -e" alone goes on after a failure before && or behind !.
func checkEach(script string) (checked string) {
	command := ""
	for line := range strings.Lines(script) {
		if command += line; isComplete(command) {
			checked, command = checked+strings.TrimSuffix(command, "\n")+"\n"+check(command), ""
		}
	}
	return checked + command
}

func check(command string) string {
	return "succeeded $? '" + strings.ReplaceAll(strings.TrimSpace(command), "'", `'\''`) + "'\n"
}

// isComplete asks bash, which only warns of a heredoc that has not ended.
func isComplete(command string) bool {
	complaint, err := exec.Command("bash", "-n", "-c", command).CombinedOutput() //nolint:gosec // -n runs nothing
	return err == nil && len(complaint) == 0 && !strings.HasSuffix(command, "\\\n")
}
