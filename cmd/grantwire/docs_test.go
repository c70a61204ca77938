package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/dev/doctest"
)

var flagName = regexp.MustCompile(`--([a-z][a-z-]*)`)

func TestDocsRun(t *testing.T) {
	for _, page := range []doctest.Page{
		{Path: "docs/commands.md"},
		{Path: "docs/corpus.md", Needs: []string{"node"}, After: "grantwire replay testdata/corpus >&2\n", Before: `ln -s "$CLONE/examples" .
mkdir -p testdata/corpus fuzz/testdata/fuzz/FuzzControlDecode
printf '%s\n' 'go test fuzz v1' '[]byte("mcp\tlist\n")' > fuzz/testdata/fuzz/FuzzControlDecode/582528ddfad69eb5
`},
		{Path: "docs/keys.md", Needs: []string{"ssh-keygen"}, Before: "mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519\n"},
		{Path: "CONTRIBUTING.md"},
	} {
		t.Run(page.Path, func(t *testing.T) {
			t.Parallel()
			page.Run(t)
		})
	}
}

func TestDocsNameWhatExists(t *testing.T) {
	pages := doctest.Read(t, "docs/commands.md") + doctest.Read(t, "docs/corpus.md") + doctest.Read(t, "docs/keys.md") + doctest.Read(t, "docs/kit.md")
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
	table := coreops.Table()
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
