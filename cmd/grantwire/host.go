package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

const hostHelp = `HOST is a socket's path, or a session id of 32 characters, whose ID.sock is in
/tmp/grantwire-UID or /tmp/shell-online-UID. Flags come before HOST, and -- before
an id that starts with a dash. Whatever follows HOST is taken as it stands.`

type hostFunc func(cmd *cobra.Command, client controlproto.Client, args []string) error

// hostCommand completes a command whose first argument is HOST, and which takes
// from least to most after it.
func hostCommand(cmd *cobra.Command, least, most int, run hostFunc) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := findHost(args[0])
		if err != nil {
			return err
		}
		return run(cmd, client, args[1:])
	}
	return withHostArgument(cmd, least, most)
}

func withHostArgument(cmd *cobra.Command, least, most int) *cobra.Command {
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + hostHelp
	cmd.Flags().SetInterspersed(false)
	cmd.DisableFlagsInUseLine = true
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a HOST that starts with a dash", cmd.Root().FlagErrorFunc()(cmd, err))
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := cli.Args(1+least, 1+most)(cmd, args)
		if len(args) > 1+most && strings.HasPrefix(args[len(args)-1], "-") {
			return fmt.Errorf("%w; flags come before HOST", err)
		}
		return err
	}
	return cmd
}
