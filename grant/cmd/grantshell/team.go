package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/seal"
)

func newTeamCommand() *cobra.Command {
	var account accountFlags
	var postQuantum, asJSON bool
	cmd := &cobra.Command{
		Use:     "team SESSION",
		Short:   "Ask to observe a teammate's session, wait, and print the bearer",
		Example: `  BEARER=$(grantshell team "$SESSION")`,
		Args:    cli.Args(1, 1),
	}
	account.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	cmd.Flags().BoolVar(&postQuantum, "post-quantum", false, "have the bearer sealed to an X-Wing key")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, err := controlproto.ParseSessionID(args[0])
		if err != nil {
			return cli.Usagef("SESSION: %w", err)
		}
		client, err := account.client()
		if err != nil {
			return err
		}
		version := seal.V2
		if postQuantum {
			version = seal.V3
		}
		got, err := askForGrant(cmd, client, session, version)
		switch {
		case errors.Is(err, team.ErrFull):
			return fmt.Errorf("%w: you have too many requests or grants, or the session has; "+
				"the owner can revoke some", err)
		case errors.Is(err, team.ErrGone):
			return fmt.Errorf("%w; if team access is still on and the host is running, ask again", err)
		case err != nil:
			return account.explain(err)
		case asJSON:
			return cli.PrintJSON(cmd.OutOrStdout(), struct {
				Bearer    string               `json:"bearer"`
				ID        controlproto.GrantID `json:"grant_id"`
				ExpiresAt time.Time            `json:"expires_at"`
			}{got.Bearer.Reveal(), got.ID, got.ExpiresAt.UTC()})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), got.Bearer.Reveal())
		return err
	}
	return cmd
}

func askForGrant(
	cmd *cobra.Command, client *team.Client, session controlproto.SessionID, version seal.Version,
) (team.Grant, error) {
	request, err := client.Ask(cmd.Context(), session, version)
	if err != nil {
		return team.Grant{}, err
	}
	notice := time.AfterFunc(2*time.Second, func() {
		cmd.PrintErrln("grantshell: waiting for the session's host, for up to 5 minutes")
	})
	defer notice.Stop()
	return request.Wait(cmd.Context(), func(err error) {
		cmd.PrintErrf("grantshell: waiting for the account service to come back: %s\n", cli.Escape(err.Error()))
	})
}
