package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/strict"
)

func newGrantCommand() *cobra.Command {
	cmd := withJSON(hostCommand(&cobra.Command{
		Use:   "grant [--json] (HOST LABEL SCOPES | --role NAME HOST LABEL) [TTL]",
		Short: "Mint a grant, and print its bearer",
		Long: `Mint a grant, and print its bearer. If that cannot be printed, the grant is revoked.

SCOPES is observe, control or controlInterrupt, or a comma list of observe, input
and interrupt that equals one of them. --role takes its place, on a host with roles
of its own. TTL is in seconds; without it, or with 0, the host picks.

--json prints bearer, and id if the host tells it.`,
		Example: `  BEARER=$(grantwire mcp grant "$SESSION" "My Agent" observe 900)
  BEARER=$(grantwire mcp grant --role editor "$SESSION" "My Agent")`,
	}, 1, 3, runGrant))
	cmd.Flags().String("role", "", "the `name` of one of the host's roles")
	return cmd
}

func runGrant(cmd *cobra.Command, client controlproto.Client, args []string) error {
	role, _ := cmd.Flags().GetString("role")
	var scopes controlproto.Scopes
	var scopesErr error
	switch byRole := cmd.Flags().Changed("role"); {
	case byRole && len(args) > 2:
		return cli.Usagef("too many arguments: --role takes the place of SCOPES")
	case !byRole && len(args) < 2:
		return cli.Usagef("too few arguments")
	case !byRole:
		scopes, scopesErr = controlproto.ParseScopes(args[1])
		role, args = scopes.String(), append(args[:1:1], args[2:]...)
	}
	label, labelErr := controlproto.ParseLabel(args[0])
	ttl, ttlErr := controlproto.ParseTTL(append(args, "0")[1])
	if err := cmp.Or(labelErr, scopesErr, ttlErr); err != nil {
		return cli.Usage(err)
	}

	// Neither a signal nor a closed pipe may end the command with the grant live.
	ctx, cancel := untilSignal(cmd)
	defer cancel()
	signal.Ignore(syscall.SIGPIPE)
	start := time.Now()
	minted, err := mint(ctx, client, mcpverbs.RoleGrant{Role: role, Label: label, TTL: ttl}, scopes, wantsJSON(cmd))
	if err != nil {
		return err
	}
	printed := make(chan error, 1)
	go func() {
		printed <- printResult(cmd, struct {
			Bearer string `json:"bearer"`
			ID     string `json:"id,omitempty"`
		}{minted.Bearer.Reveal(), minted.ID.String()}, minted.Bearer.Reveal())
	}()
	select {
	case err = <-printed:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	if revokeErr := revokeUnprinted(context.WithoutCancel(ctx), client, minted.ID, label, start); revokeErr != nil {
		return fmt.Errorf("%w; the grant may still be live, so revoke it: %w", err, revokeErr)
	}
	return fmt.Errorf("%w; the grant was revoked", err)
}

// mint asks for a preset by grant-v2, which every host knows, unless the id is
// wanted and the host can tell it.
func mint(
	ctx context.Context, client controlproto.Client, ask mcpverbs.RoleGrant, preset controlproto.Scopes, wantID bool,
) (minted mcpverbs.Minted, err error) {
	if preset == 0 || wantID {
		minted, err = mcpverbs.GrantRole.Call(ctx, client, ask)
		switch {
		case errors.Is(err, strict.ErrInvalid) && !errors.Is(err, controlproto.ErrMalformed):
			return minted, cli.Usage(err)
		case !errors.Is(err, controlproto.ErrUnknownCommand):
			return minted, err
		case preset == 0:
			return minted, fmt.Errorf("this host has no roles: %w", err)
		}
	}
	minted.Bearer, err = client.Grant(ctx, controlproto.Grant{Label: ask.Label, Scopes: preset, TTL: ask.TTL})
	return minted, err
}

// revokeUnprinted revokes id or, as grant-v2 tells none, each grant with this label
// that was made since the command asked.
func revokeUnprinted(
	ctx context.Context, client controlproto.Client, id controlproto.GrantID, label controlproto.Label, since time.Time,
) error {
	if id != (controlproto.GrantID{}) {
		return client.Revoke(ctx, id)
	}
	grants, err := client.List(ctx)
	found := false
	for _, g := range grants {
		inWholeSeconds := g.CreatedAt.Equal(since.Truncate(time.Second))
		if g.Label == label.Text() && (inWholeSeconds || !g.CreatedAt.Before(since)) {
			found, err = true, errors.Join(err, client.Revoke(ctx, g.ID))
		}
	}
	if !found {
		return cmp.Or(err, errors.New("the host does not list it"))
	}
	return err
}
