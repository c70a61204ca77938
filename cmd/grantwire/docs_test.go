package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/adapter"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```$")
	prompted   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*\n)`)
	flagName   = regexp.MustCompile(`--([a-z][a-z-]*)`)
)

// docsSetup gives a page a home of its own, and what its commands expect of a
// clone. Only the go command sees the real ones.
const docsSetup = `set -eo pipefail
go() { GOBIN=$HOME/bin HOME=$REAL_HOME command go -C "$CLONE" "$@"; }
REAL_HOME=$HOME HOME=$PWD PATH=$PWD/bin:$PATH
export XDG_STATE_HOME=
ln -s "$CLONE/examples" .
mkdir -p .ssh testdata/corpus fuzz/testdata/fuzz/FuzzControlDecode
printf '%s\n' 'go test fuzz v1' '[]byte("mcp\tlist\n")' > fuzz/testdata/fuzz/FuzzControlDecode/582528ddfad69eb5
`

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Each command of an sh block must succeed, and a console block must print
// exactly what it shows.
func TestDocsRun(t *testing.T) {
	clone, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range []struct{ name, needs, before, after string }{
		{name: "commands.md", needs: "go"},
		{name: "corpus.md", needs: "node", after: "grantwire replay testdata/corpus >&2\n"},
		{name: "keys.md", needs: "ssh-keygen", before: "ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519\n"},
	} {
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(page.needs); err != nil || runtime.GOOS == "windows" {
				t.Skipf("needs bash and %s", page.needs)
			}
			script, want := "", ""
			for _, block := range shellBlock.FindAllStringSubmatch(readPage(t, page.name), -1) {
				if block[1] == "sh" {
					script += "{\n" + block[2] + "} >&2\n"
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
			bash := exec.CommandContext(t.Context(), "bash", "-c", docsSetup+page.before+script+page.after) //nolint:gosec // our own pages
			bash.Dir, bash.Stderr = t.TempDir(), &stderr
			bash.Env = append(bash.Environ(), "CLONE="+clone)
			if got, err := bash.Output(); err != nil || string(got) != want {
				t.Errorf("%v\ngot:\n%s\nwant:\n%s\nstandard error:\n%s", err, got, want, &stderr)
			}
		})
	}
}

func TestDocsNameWhatExists(t *testing.T) {
	pages := readPage(t, "commands.md") + readPage(t, "corpus.md") + readPage(t, "keys.md")
	var commands []*cobra.Command
	for queue := newRootCommand().Commands(); len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		commands = append(commands, queue[0])
		name := strings.TrimPrefix(queue[0].CommandPath(), "grantwire ")
		if !regexp.MustCompile("[|,] `" + name + "[ `]").MatchString(pages) {
			t.Errorf("no table has the command %s", name)
		}
	}
	for _, flag := range flagName.FindAllStringSubmatch(pages, -1) {
		exists := flag[1] == "help" || flag[1] == "version" // cobra adds these when it runs
		for _, cmd := range commands {
			exists = exists || cmd.Flags().Lookup(flag[1]) != nil
		}
		if !exists {
			t.Errorf("no command has the flag %s", flag[0])
		}
	}
	table := adapter.Core()
	for op := range table.Operations {
		if !strings.Contains(pages, "\n| `"+string(op)+"` |") {
			t.Errorf("no table has the operation %s", op)
		}
	}
	for _, refusal := range table.Refusals {
		if !strings.Contains(pages, "`"+string(refusal.Class)+"`") {
			t.Errorf("no page has the class %s", refusal.Class)
		}
	}
}
