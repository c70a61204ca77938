//go:build linux || darwin

package main

import (
	"testing"

	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/internal/doctest"
)

func TestTeamsWalkThrough(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		t.Parallel()
		doctest.Page{
			Path: "docs/teams.md", Needs: []string{"curl", "jq"},
			Before: "go install ./cmd/grantwire ./grant/cmd/grantshell\nDB='" + database(t) + "'\n", After: "wait $SERVICE\n",
		}.Run(t)
	})
}
