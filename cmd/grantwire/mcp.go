package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Mint, list and revoke a session's grants, and decide on their calls",
		Example: `  grantwire mcp grant "$SESSION" "My Agent" observe 900`,
	}
	cmd.AddCommand(
		newGrantCommand(),
		withJSON(hostCommand(&cobra.Command{
			Use:   "list [--json] HOST",
			Short: "List the grants, one a line: id, state, scopes, expiry and label",
			Long: `List the grants, one a line: id, state, scopes, expiry and label.

The state is live, revoked or expired. --json prints {"grants":[...]}, each with
grant_id, label, scopes, created_at, expires_at, revoked and live.`,
			Example: `  grantwire mcp list "$SESSION"`,
		}, 0, 0, runList)),
		hostCommand(&cobra.Command{
			Use:     "revoke HOST ID",
			Short:   "Revoke one grant",
			Example: `  grantwire mcp revoke "$SESSION" VT-WQXscYuj6_yrOR0Wvjw`,
		}, 1, 1, func(cmd *cobra.Command, client controlproto.Client, args []string) error {
			id, err := controlproto.ParseGrantID(args[0])
			if err != nil {
				return cli.Usage(err)
			}
			return client.Revoke(cmd.Context(), id)
		}),
		hostCommand(&cobra.Command{
			Use:     "revoke-all HOST",
			Short:   "Revoke every grant",
			Example: `  grantwire mcp revoke-all "$SESSION"`,
		}, 0, 0, func(cmd *cobra.Command, client controlproto.Client, _ []string) error {
			return client.RevokeAll(cmd.Context())
		}),
		newPendingCommand(),
		newApproveCommand(),
		newDenyCommand(),
		newReviewCommand(),
		newRecordsCommand(),
	)
	return cmd
}

func runList(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	grants, err := client.List(cmd.Context())
	if err != nil {
		return err
	}
	type entry struct {
		ID        controlproto.GrantID `json:"grant_id"`
		Label     controlproto.Text    `json:"label"`
		Scopes    []controlproto.Scope `json:"scopes"`
		CreatedAt time.Time            `json:"created_at"`
		ExpiresAt time.Time            `json:"expires_at"`
		Revoked   bool                 `json:"revoked"`
		Live      bool                 `json:"live"`
	}
	var entries []entry
	var lines []string
	for _, g := range grants {
		entries = append(entries, entry(g))
		state := "expired"
		if g.Live {
			state = "live"
		} else if g.Revoked {
			state = "revoked"
		}
		// Only the label, which is last, may hold a space.
		scopes := cmp.Or(strings.ReplaceAll(joinScopes(g.Scopes), " ", `\x20`), "-")
		expires := g.ExpiresAt.UTC().Format(time.RFC3339)
		lines = append(lines, fmt.Sprintf("%s  %-7s  %-23s  %s  %s", g.ID, state, scopes, expires, g.Label))
	}
	return printResult(cmd, map[string][]entry{"grants": entries}, lines...)
}

func joinScopes(scopes []controlproto.Scope) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = scope.String()
	}
	return strings.Join(names, ",")
}
