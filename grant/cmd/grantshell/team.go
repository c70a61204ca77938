package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/seal"
)

// A sessionCall is a person's command about one session.
type sessionCall struct {
	*cobra.Command
	client  *team.Client
	session controlproto.SessionID
	json    bool
}

func onSession(cmd *cobra.Command, run func(sessionCall) error) *cobra.Command {
	var account accountFlags
	call := sessionCall{Command: cmd}
	account.register(cmd)
	cmd.Flags().BoolVar(&call.json, "json", false, "print one line of JSON")
	cmd.Args = cli.Args(1, 1)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if call.session, err = controlproto.ParseSessionID(args[0]); err != nil {
			return cli.Usagef("SESSION: %w", err)
		}
		if call.client, err = account.client(); err != nil {
			return err
		}
		return account.explain(run(call))
	}
	return cmd
}

func newPermissionsCommand() *cobra.Command {
	var on *bool
	cmd := onSession(&cobra.Command{
		Use:   "permissions [--mcp-team-access=true|false] SESSION",
		Short: "Let your team observe a session of yours, stop that, or show which it is",
		Long: `Let your team observe a session of yours, stop that, or show which it is.

Turning access off ends every team grant at once, and turning it on again
brings none back.`,
		Example: `  grantshell permissions --mcp-team-access=true "$SESSION"`,
	}, func(c sessionCall) error {
		consent, err := c.setConsent(on)
		if on != nil && !*on && (errors.Is(err, team.ErrUnavailable) || errors.Is(err, team.ErrUnauthorized)) {
			return fmt.Errorf("team access may still be on (\"grantwire mcp revoke-all\" and stopping the host need no service): %w", err)
		}
		if err != nil {
			return err
		}
		if c.json {
			return cli.PrintJSON(c.OutOrStdout(), struct {
				On      bool         `json:"mcp_team_access"`
				Team    team.Name    `json:"team"`
				Version team.Version `json:"version"`
			}{consent.On, consent.Team, consent.Version})
		}
		text := "Team access is off: nobody in team %s has a team grant that works, or can get one.\n"
		if consent.On {
			text = "Team access is on: any member of team %s, now or later, may read this session's screen and output, past output included. None can type.\n"
		}
		_, err = fmt.Fprintf(c.OutOrStdout(), text, consent.Team)
		return err
	})
	// Not a boolean flag, which would read "--mcp-team-access false" as true.
	cmd.Flags().Func("mcp-team-access", "whether the team may observe: `true|false`", func(s string) error {
		value, err := strconv.ParseBool(s)
		if on = &value; err != nil {
			return errors.New("want true or false")
		}
		return nil
	})
	return cmd
}

func (c sessionCall) setConsent(on *bool) (team.Consent, error) {
	if on != nil && !*on {
		return c.client.Withdraw(c.Context(), c.session)
	}
	seen, err := c.client.Consent(c.Context(), c.session)
	if err != nil || on == nil {
		return seen, err
	}
	return c.client.Allow(c.Context(), c.session, seen.Version)
}

func newTeamCommand() *cobra.Command {
	var postQuantum bool
	cmd := onSession(&cobra.Command{
		Use:     "team SESSION",
		Short:   "Ask to observe a teammate's session, wait, and print the bearer",
		Example: `  BEARER=$(grantshell team "$SESSION")`,
	}, func(c sessionCall) error {
		version := seal.V2
		if postQuantum {
			version = seal.V3
		}
		request, err := c.client.Ask(c.Context(), c.session, version)
		if errors.Is(err, team.ErrFull) {
			return fmt.Errorf("%w: the session or the service has all the team requests that it takes; "+
				"the owner can free the session's by turning team access off and on", err)
		}
		if err != nil {
			return err
		}
		c.PrintErrln("grantshell: waiting for the session's host to mint the grant; it looks every 5 s, and has 5 minutes")
		got, err := request.Wait(c.Context(), func(err error) {
			c.PrintErrf("grantshell: waiting for the account service to come back: %s\n", cli.Escape(err.Error()))
		})
		if errors.Is(err, team.ErrGone) {
			return fmt.Errorf("%w; if team access is still on and the host is running, ask again", err)
		}
		if err != nil {
			return err
		}
		if c.json {
			return cli.PrintJSON(c.OutOrStdout(), struct {
				Bearer    string               `json:"bearer"`
				ID        controlproto.GrantID `json:"grant_id"`
				ExpiresAt time.Time            `json:"expires_at"`
			}{got.Bearer.Reveal(), got.ID, got.ExpiresAt.UTC()})
		}
		_, err = fmt.Fprintln(c.OutOrStdout(), got.Bearer.Reveal())
		return err
	})
	cmd.Flags().BoolVar(&postQuantum, "post-quantum", false, "have the bearer sealed to an X-Wing key")
	return cmd
}
