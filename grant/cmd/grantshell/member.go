package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/keyfile"
)

func newMemberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "member",
		Short:   "Add, remove and list a team's members, even while the service runs",
		Example: `  grantshell member add --db team.db 1:0001.0000.0001 owner.pub`,
	}
	cmd.AddCommand(
		memberCommand(addMember, 2, &cobra.Command{
			Use:     "add --db PATH|URL ADDRESS KEYFILE",
			Short:   "Add a member, with their Ed25519 public key",
			Example: `  grantshell member add --db team.db --team ops 1:0001.0000.0002 mate.pub`,
		}),
		memberCommand(removeMember, 1, &cobra.Command{
			Use:     "remove --db PATH|URL ADDRESS",
			Short:   "Remove a member, and end their team grants and the team's access to their sessions",
			Example: `  grantshell member remove --db team.db 1:0001.0000.0002`,
		}),
		newMemberListCommand(),
	)
	return cmd
}

// A memberCall has the checked flags and ADDRESS of a member command.
type memberCall struct {
	*cobra.Command
	accounts.Membership
	db string
}

func memberCommand(run func(memberCall, []string) error, args int, cmd *cobra.Command) *cobra.Command {
	call := memberCall{Command: cmd}
	db := newSetting(cmd, "db", dbUsage)
	cmd.Flags().StringVar((*string)(&call.Team), "team", "default", "the team's `name`")
	cmd.Args = cli.Args(args, args)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := require(db); err != nil {
			return err
		}
		if err := call.Team.Check(); err != nil {
			return cli.Usagef("--team: %w", err)
		}
		if call.db = db.value(); len(args) > 0 {
			address, err := envelope.ParseAddress(args[0])
			if err != nil {
				return cli.Usagef("ADDRESS: %w", err)
			}
			call.Member = team.MemberAt(address)
		}
		return run(call, args)
	}
	return cmd
}

// withStore makes no file unless asked to, or a mistyped path would pass for an
// empty team.
func (c memberCall) withStore(create bool, do func(context.Context, *sqlstore.Store) error) error {
	if _, err := os.Stat(c.db); err != nil && !create && !sqldb.IsURL(c.db) {
		return fmt.Errorf("--db: %w", err)
	}
	store, err := sqlstore.Open(c.Context(), c.db)
	if err != nil {
		return err
	}
	return errors.Join(do(c.Context(), store), store.Close())
}

func loadMemberKey(path string) (envelope.PublicKey, error) {
	key, err := keyfile.Load(path)
	if err != nil {
		return envelope.PublicKey{}, err
	}
	return key.VerifyKey()
}

func addMember(c memberCall, args []string) (err error) {
	if c.Key, err = loadMemberKey(args[1]); err != nil {
		return err
	}
	err = c.withStore(true, func(ctx context.Context, store *sqlstore.Store) error {
		return store.AddMember(ctx, c.Membership)
	})
	if errors.Is(err, team.ErrConflict) {
		return fmt.Errorf("%s has another key; to change it, first remove the member from each team", c.Member)
	}
	return err
}

func removeMember(c memberCall, _ []string) error {
	return c.withStore(false, func(ctx context.Context, store *sqlstore.Store) error {
		err := store.RemoveMember(ctx, c.Team, c.Member, time.Now())
		if errors.Is(err, team.ErrNotMember) {
			return fmt.Errorf("%s is not in team %s; see \"member list --all-teams\"", c.Member, c.Team)
		}
		if err != nil {
			return err
		}
		members, err := store.Members(ctx)
		for _, m := range members {
			if m.Member == c.Member {
				c.PrintErrf("grantshell: %s is still in team %s\n", m.Member, cli.Escape(string(m.Team)))
			}
		}
		return errors.Join(err, c.awaitHosts(ctx, store))
	})
}

// awaitHosts waits one poll for the hosts to take the member out of their consent.
// From then on, restoring the database cannot bring the member's access back.
func (c memberCall) awaitHosts(ctx context.Context, store *sqlstore.Store) error {
	for deadline := time.Now().Add(6 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		sessions, err := store.PendingRemovals(ctx, c.Member)
		if err != nil || len(sessions) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			c.PrintErrf("grantshell: the member is removed, "+
				"but the hosts of these sessions have not confirmed it: %s. "+
				"Until they reach the service, restoring a backup would undo the removal there; "+
				"their owners can turn team access off\n", sessions)
			return nil
		}
	}
}

func newMemberListCommand() *cobra.Command {
	var all, asJSON bool
	cmd := memberCommand(func(c memberCall, _ []string) error {
		return c.withStore(false, func(ctx context.Context, store *sqlstore.Store) error {
			members, err := store.Members(ctx)
			if err != nil {
				return err
			}
			members = slices.DeleteFunc(members, func(m accounts.Membership) bool { return !all && m.Team != c.Team })
			return printMembers(c.OutOrStdout(), members, asJSON)
		})
	}, 0, &cobra.Command{
		Use:     "list --db PATH|URL",
		Short:   "Print each member's address, public key and team",
		Example: `  grantshell member list --db team.db --all-teams`,
	})
	cmd.Flags().BoolVar(&all, "all-teams", false, "list every team's members")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	cmd.MarkFlagsMutuallyExclusive("team", "all-teams")
	return cmd
}

func printMembers(w io.Writer, members []accounts.Membership, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(w, members)
	}
	for _, m := range members {
		if _, err := fmt.Fprintf(w, "%s  %s  %s\n", m.Member, m.Key, cli.Escape(string(m.Team))); err != nil {
			return err
		}
	}
	return nil
}
