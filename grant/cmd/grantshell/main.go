// Grantshell is the reference host: it runs a command in a terminal that MCP
// clients reach with grants. It is also the account service of team grants. See
// docs/grantshell.md and docs/teams.md.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/grantops"
	"github.com/grantwire/grantwire/internal/cli"
)

func main() { os.Exit(cli.Run(newRootCommand())) }

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "grantshell",
		Short: "A terminal that MCP clients reach with grants",
		Long: `A terminal that MCP clients reach with grants.

Exits with 0 for success, 1 for a refusal or failure, and 2 for bad usage.
A host exits with the status of its command.`,
		Example: `  grantshell host --allow-input -- bash`,
	}
	root.AddCommand(
		newHostCommand(),
		newPermissionsCommand(),
		newTeamCommand(),
		newAccountsCommand(),
		newMemberCommand(),
		newAdapterCommand(),
	)
	return root
}

func newAdapterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "adapter",
		Short:   "Answer the corpus operations of grants, one JSON line for each on standard input",
		Example: `  grantwire replay --against 'grantshell adapter' grant/testdata/corpus`,
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return grantops.Table().Serve(cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
