//go:build linux || darwin

package main

import (
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
)

func TestGrantsWalkThrough(t *testing.T) {
	t.Parallel()
	doctest.Page{
		Path: "docs/grants.md", Needs: []string{"curl", "jq"}, Before: `ln -s "$CLONE/grant" .` + "\n",
		Edits: []string{
			"--allow-input -- bash\n", `--allow-input -- bash > host.json &
until [ -s host.json ]; do sleep 0.1; done
SESSION=$(jq -r .session host.json) URL=$(jq -r .mcp_url host.json)
`,
			"call shell_screen ", "call shell_screen | jq -e .result.structuredContent.cols ",
			"call shell_send ", "call shell_send | grep 'lacks the scope input' ",
		},
		After: "wait $!; call shell_wait | grep -q 'expired or revoked'\n",
	}.Run(t)
}

func TestTeamsWalkThrough(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		t.Parallel()
		doctest.Page{
			Path: "docs/teams.md", Needs: []string{"curl", "jq"},
			Before: "go install ./cmd/grantwire ./grant/cmd/grantshell\nDB='" + database(t) + "'\n",
			After:  "wait $SERVICE\n",
		}.Run(t)
	})
}
