package grantwire_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
)

var (
	fenced  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	top, _ := fs.Glob(os.DirFS("."), "*.md")
	docs, _ := fs.Glob(os.DirFS("."), "docs/*.md")
	if len(docs) == 0 {
		t.Fatal("found no page")
	}
	prose := func(page string) string { return fenced.ReplaceAllString(doctest.Read(t, page), "") }
	for _, page := range slices.Concat(top, docs) {
		if slices.Contains(docs, page) && !strings.Contains(prose("README.md"), "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, m := range link.FindAllStringSubmatch(prose(page), -1) {
			target := page
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(target), -1), func(h []string) bool {
				return strings.NewReplacer(" ", "-", "?", "", ":", "", ",", "", "'", "", "`", "").Replace(strings.ToLower(h[1])) == m[2]
			}) {
				t.Errorf("%s: %s has no heading %s", page, target, m[2])
			}
		}
	}
}

func TestPagesShowCompiledExamples(t *testing.T) {
	var examples string
	for _, file := range []string{
		"examples/oldlibs/gin_test.go", "examples/deploy/deploy.go", "examples/deploy/deploy_test.go",
		"examples/ticket/main.go",
		"grant/mcpguard/example_test.go", "grant/team/example_test.go",
	} {
		text := doctest.Read(t, file)
		examples += text + strings.ReplaceAll(text, "\n\t", "\n")
	}
	for _, page := range []string{"README.md", "docs/strict.md", "docs/grants.md", "docs/teams.md"} {
		for _, block := range fenced.FindAllStringSubmatch(doctest.Read(t, page), -1) {
			if block[1] == "go" && !strings.Contains(examples, block[2]) {
				t.Errorf("%s: no Go example has this:\n%s", page, block[2])
			}
		}
	}
}

// It follows the README in a new module, which must then have no database, MCP or
// terminal library in its graph. x/term is there, as x/crypto requires it.
func TestREADME(t *testing.T) {
	doctest.Page{
		Path: "README.md",
		Edits: []string{
			"go test work ", "# ", // this test is a part of it
			"To import the packages", "```sh\nGRANTWIRE=$CLONE MODULE=$PWD\ngo mod init example.com/importer\n```\n",
		},
		After: `grantshell --version >&2
echo 'package main; import (_ "github.com/grantwire/grantwire/controlproto"; _ "github.com/grantwire/grantwire/envelope"; _ "github.com/grantwire/grantwire/seal"); func main() {}' > main.go
go mod tidy && go build && go mod graph > graph && grep -q edwards25519 graph
! grep -E 'sqlite|pgx|modelcontextprotocol|charmbracelet|creack' graph
`,
	}.Run(t)
}
