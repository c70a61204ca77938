package main

import (
	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/internal/cli"
)

func newAdapterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "adapter",
		Short:   "Answer corpus operations, one JSON line for each on standard input",
		Example: `  printf '%s\n' '{"op":"control.decode","in":{"wire":"ping\n"}}' | grantwire adapter`,
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return coreops.Table().Serve(cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
