// Grantwire searches code for injection faults, replays the corpus, signs, verifies and seals,
// manages a host's grants, and decides on its calls. See docs/commands.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
)

func main() { os.Exit(cli.Run(newRootCommand())) }

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "grantwire",
		Short: "Tools for the places where an agent's authority crosses a wire",
		Long: `Tools for the places where an agent's authority crosses a wire.

Exits with 0 for success, 1 for a refusal or failure, and 2 for bad usage.`,
		Example: `  grantwire replay
  grantwire mcp grant "$SESSION" "My Agent" observe 900`,
	}
	root.AddCommand(
		newCheckCommand(), newReplayCommand(), newAdapterCommand(), newFuzzCommand(),
		newCaseCommand(), newInspectCommand(),
		newKeygenCommand(), newPubkeyCommand(),
		newSignCommand(), newVerifyCommand(), newSealCommand(), newOpenCommand(),
		newMCPCommand(), newAuditCommand(), newControlCommand(),
	)
	return root
}

// withJSON gives cmd the flag that [printResult] obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print the result as one line of JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json")
	return on
}

// printResult prints value under --json, and else the lines, which must be safe
// for a terminal.
func printResult(cmd *cobra.Command, value any, lines ...string) error {
	if wantsJSON(cmd) {
		return cli.PrintJSON(cmd.OutOrStdout(), value)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}

func requiredFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	cobra.CheckErr(cmd.MarkFlagRequired(name))
}

// readStdinText reads text that no format allows to be near this long, so the
// parser refuses whatever was cut.
func readStdinText(cmd *cobra.Command) ([]byte, error) {
	text, err := corpus.ReadText(io.LimitReader(cmd.InOrStdin(), 64<<10))
	if err != nil {
		return nil, fmt.Errorf("reading standard input: %w", err)
	}
	return text, nil
}

// untilSignal is for a command that must clean up before it exits.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
