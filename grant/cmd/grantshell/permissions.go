package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
)

// localTimeout leaves time to try the service when the host is stopped.
const localTimeout = 5 * time.Second

type permissionsFlags struct {
	account         accountFlags
	on              *bool // nil to show
	members, accept []string
	json            bool
	confirmed       []team.Member
}

func newPermissionsCommand() *cobra.Command {
	var f permissionsFlags
	cmd := &cobra.Command{
		Use:   "permissions [--mcp-team-access=true|false] SESSION",
		Short: "Let your team observe a session of yours, stop that, or show who may",
		Long: `Let your team observe a session of yours, stop that, or show who may.

Turning access on covers the team's members and keys of that moment, and lists
them. It shows new members first, and on a terminal asks before covering them.
A script takes a team's first list. After that it must name each new member with
--accept-key. This machine remembers each key, and refuses one that has changed.

Turning access off succeeds only once the host has revoked every team grant. On
the host's machine, that and showing need neither the service nor a key. There,
SESSION can also be the path of the host's socket.`,
		Example: `  grantshell permissions --mcp-team-access=true "$SESSION"
  grantshell permissions --mcp-team-access=true --member 1:0001.0000.0002=mate.pub "$SESSION"`,
		Args: cli.Args(1, 1),
		RunE: f.run,
	}
	f.account.register(cmd)
	flags := cmd.Flags()
	// Not a boolean flag, which would read "--mcp-team-access false" as true.
	flags.Func("mcp-team-access", "whether the team may observe: `true|false`", func(s string) error {
		value, err := strconv.ParseBool(s)
		if f.on = &value; err != nil {
			return errors.New("want true or false")
		}
		return nil
	})
	flags.StringArrayVar(&f.members, "member", nil,
		"cover only the members named so, as `ADDRESS=KEYFILE`, and not the service's list")
	flags.StringArrayVar(&f.accept, "accept-key", nil, "accept a new member or a changed key, as `ADDRESS=KEYFILE`")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON")
	cmd.MarkFlagsMutuallyExclusive("member", "accept-key")
	return cmd
}

func (f *permissionsFlags) run(cmd *cobra.Command, args []string) error {
	allow, withdraw := f.on != nil && *f.on, f.on != nil && !*f.on
	if !allow && len(f.members)+len(f.accept) > 0 {
		return cli.Usagef("--member and --accept-key need --mcp-team-access=true; turning access off is for everyone")
	}
	socket := args[0]
	session, err := controlproto.ParseSessionID(args[0])
	byPath := err != nil
	if !byPath {
		socket = session.SocketPath()
	} else if info, statErr := os.Stat(socket); statErr != nil || info.Mode().Type() != os.ModeSocket {
		return cli.Usagef("SESSION: %w; or give the path of a host's socket", err)
	}

	f.account.confirm = func(members []team.NewMember) error { return f.confirm(cmd, members) }
	var consent team.Consent
	var localErr error
	if byPath || !allow {
		consent, localErr = f.askLocalHost(cmd.Context(), socket, withdraw)
		if err = localErr; byPath {
			session = consent.Session
		}
	}
	if session != (controlproto.SessionID{}) && (allow || err != nil) {
		consent, err = f.askThroughService(cmd.Context(), session)
	}
	switch {
	case err == nil:
		return f.print(cmd, consent)
	case !withdraw:
		return err
	case errors.Is(localErr, os.ErrNotExist) || errors.Is(localErr, syscall.ECONNREFUSED):
		return fmt.Errorf("this session has no host running on this machine. "+
			"If it has one elsewhere, team access may still be on, "+
			"and this command works there without the service: %w", err)
	}
	if !byPath {
		err = fmt.Errorf("on this machine: %w; through the service: %w", localErr, err)
	}
	return fmt.Errorf(`team access may still be on ("grantwire mcp revoke-all" ends every grant): %w`, err)
}

// confirm shows the members that only the service vouches for. A script cannot be
// asked, so it takes only a team's first list, as ssh does with accept-new.
func (f *permissionsFlags) confirm(cmd *cobra.Command, members []team.NewMember) error {
	var text strings.Builder
	for _, m := range members {
		// Any other spelling could pass for a known member's address.
		if address, _ := envelope.ParseAddress(string(m.Member.Text())); team.MemberAt(address) != m.Member {
			return fmt.Errorf(`the service lists a member "%s", which is not an address; `+
				"name the members with --member", m.Member)
		}
		why := "new"
		if m.Removed {
			why = "was removed, and is listed again"
		}
		fmt.Fprintf(&text, "grantshell: on the service's word: %s  %s  (%s)\n", m.Member, m.Key, why)
		f.confirmed = append(f.confirmed, m.Member)
	}
	if _, err := fmt.Fprint(cmd.ErrOrStderr(), text.String()); err != nil {
		return err
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		if members[0].FirstList {
			return nil
		}
		return fmt.Errorf("%w, so nothing was changed. Run this on a terminal, or get each one's key file from them "+
			"and add --accept-key %s=KEYFILE", team.ErrUnconfirmed, members[0].Member)
	}
	cmd.PrintErr("Let them read this session? (yes/no) ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "yes" && answer != "y" {
		return errors.New("nothing was changed; to cover only some members, name them with --member")
	}
	return nil
}

func (f *permissionsFlags) askLocalHost(ctx context.Context, socket string, withdraw bool) (team.Consent, error) {
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	address, _ := envelope.ParseAddress(f.account.address.value()) // optional here
	host := team.Local{Socket: controlproto.NewClient(socket), Owner: team.MemberAt(address)}
	if withdraw {
		return host.Withdraw(ctx)
	}
	return host.Consent(ctx)
}

func (f *permissionsFlags) askThroughService(
	ctx context.Context, session controlproto.SessionID,
) (consent team.Consent, err error) {
	defer func() { err = f.account.explain(err) }()
	client, err := f.account.client()
	if err != nil {
		return consent, err
	}
	switch {
	case f.on == nil:
		return client.Consent(ctx, session)
	case !*f.on:
		return client.Withdraw(ctx, session)
	}
	named, err := loadTeammates(slices.Concat(f.members, f.accept))
	if err != nil {
		return consent, err
	}
	seen, err := client.Consent(ctx, session)
	if err != nil {
		return consent, err
	}
	if len(f.members) > 0 {
		return client.AllowOnly(ctx, session, seen.Version, named)
	}
	consent, err = client.Allow(ctx, session, seen.Version, named...)
	if changed, ok := errors.AsType[*team.KeyChangedError](err); ok {
		err = fmt.Errorf("%w. Nothing was changed. Get their key file from them, not from the service, "+
			"and add --accept-key %s=KEYFILE", err, changed.Member)
	}
	return consent, err
}

func loadTeammates(pairs []string) (teammates []team.Teammate, _ error) {
	for _, pair := range pairs {
		name, path, _ := strings.Cut(pair, "=")
		address, err := envelope.ParseAddress(name)
		if err != nil || path == "" {
			return nil, cli.Usagef("want a member as ADDRESS=KEYFILE, like 1:0001.0000.0002=mate.pub")
		}
		key, err := loadMemberKey(path)
		if err != nil {
			return nil, fmt.Errorf("the key of %s: %w", address, err)
		}
		teammates = append(teammates, team.Teammate{Member: team.MemberAt(address), Key: key})
	}
	return teammates, nil
}

func (f *permissionsFlags) print(cmd *cobra.Command, consent team.Consent) error {
	if f.json {
		return cli.PrintJSON(cmd.OutOrStdout(), struct {
			On      bool            `json:"mcp_team_access"`
			Team    team.Name       `json:"team"`
			Version team.Version    `json:"version"`
			Members []team.Teammate `json:"members"`
			New     []team.Member   `json:"new_members,omitempty"`
		}{consent.On, consent.Team, consent.Version, consent.Members, f.confirmed})
	}
	var text strings.Builder
	name := "team " + string(consent.Team)
	if consent.Team == "" {
		name = "any team"
	}
	if consent.On {
		fmt.Fprintf(&text, "Team access is on: while they are in %s, "+
			"these members may read this session's screen and output. None can type.\n", name)
	} else {
		fmt.Fprintf(&text, "Team access is off: nobody in %s has a team grant that works, or can get one.\n", name)
	}
	for _, m := range consent.Members {
		note := ""
		if slices.Contains(f.confirmed, m.Member) {
			note = "  (new)"
		}
		fmt.Fprintf(&text, "  %s  %s%s\n", m.Member, m.Key, note)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}
