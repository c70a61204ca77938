package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
)

type hostTeamFlags struct{ account accountFlags }

func (f *hostFlags) registerTeam(cmd *cobra.Command) {
	f.account.register(cmd)
	cmd.Flags().StringVar((*string)(&f.config.Team), "team", "",
		"the `team` that the session is for, if you are in several")
}

func (f *hostFlags) checkTeam(cmd *cobra.Command) (err error) {
	config := &f.config
	if config.Team != "" && config.Team.Check() != nil {
		return cli.Usagef("--team: %w", config.Team.Check())
	}
	if f.account.url.value() != "" ||
		slices.ContainsFunc([]string{"key", "address", "audience", "team"}, cmd.Flags().Changed) {
		if config.Owner, err = f.account.client(); err != nil {
			return err
		}
	}
	return nil
}

func (f *hostFlags) explainTeam(err error) error {
	if errors.Is(err, team.ErrWhichTeam) {
		return fmt.Errorf("%w, with --team", err)
	}
	return f.account.explain(err)
}

func (f *hostFlags) announceTeam(cmd *cobra.Command, where host.Addresses) {
	if f.config.Owner != nil {
		cmd.PrintErrf("  Let the team see: grantshell permissions --mcp-team-access=true %s\n", where.Session)
	}
}
