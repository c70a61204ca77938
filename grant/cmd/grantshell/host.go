package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
	"github.com/grantwire/grantwire/internal/cli"
)

type hostFlags struct {
	config                     host.Config
	allowInput, readOnly, json bool
	log                        string
	hostWebFlags
	hostTeamFlags
}

func newHostCommand() *cobra.Command {
	var f hostFlags
	cmd := &cobra.Command{
		Use:   "host [flags] -- CMD...",
		Short: "Run a command in a terminal, and serve its control socket and MCP",
		Long: `Run a command in a terminal, and serve its control socket and MCP.

From a terminal, the host behaves like the command itself. Otherwise it runs
headless, and prints its addresses as one line of JSON. It exits with the
command's status, or with 0 after "grantwire control stop".`,
		Example: `  grantshell host -- top
  grantshell host --allow-input -- bash
  grantshell host --json -- make test > session.json &`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("want a command to run, as in: grantshell host -- bash")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // the command's flags are its own
	flags.StringVar(&f.config.Socket, "socket", "",
		"the control socket's `path`, in a directory of mode 0700 (default: under /tmp, by session id)")
	f.registerWeb(cmd)
	flags.BoolVar(&f.allowInput, "allow-input", false, "let control grants type; without it every grant only observes")
	flags.BoolVar(&f.readOnly, "read-only", false, "let no grant type, even with --allow-input")
	flags.BoolVar(&f.config.LegacyGrant, "legacy-grant", false, "also read the old \"mcp grant\" line")
	flags.StringVar(&f.log, "log", "", "append a JSON record of each MCP request, mint and fault to this `file`")
	flags.BoolVar(&f.json, "json", false, "print the addresses as one line of JSON, and no instructions")
	f.registerTeam(cmd)
	return cmd
}

func (f *hostFlags) run(cmd *cobra.Command, args []string) (err error) {
	config := &f.config
	config.Command, config.Input = args, f.allowInput && !f.readOnly
	config.Interactive = term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	config.Ready = func(where host.Addresses) error { return f.announce(cmd, where) }
	if err := f.checkWeb(cmd); err != nil {
		return err
	}
	if err := f.checkTeam(cmd); err != nil {
		return err
	}
	if err := f.openLog(cmd); err != nil {
		return err
	}
	status, err := host.Run(cmd.Context(), *config)
	if err == nil && status != 0 {
		os.Exit(status)
	}
	return f.explainTeam(err)
}

func (f *hostFlags) openLog(cmd *cobra.Command) error {
	switch {
	case f.log != "":
		file, err := os.OpenFile(f.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("--log: %w", err)
		}
		f.config.Logger = slog.New(slog.NewJSONHandler(file, nil))
		f.config.Decisions = f.config.Logger
	case f.config.Interactive && term.IsTerminal(int(os.Stderr.Fd())): // the screen is the command's
		f.config.Logger = slog.New(slog.DiscardHandler)
	default:
		f.config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	return nil
}

func (f *hostFlags) announce(cmd *cobra.Command, where host.Addresses) error {
	if where.NotJoined != nil {
		cmd.PrintErrf("grantshell: no team access for now, and the host keeps trying: %s\n",
			cli.Escape(where.NotJoined.Error()))
	}
	if !f.json {
		target := where.Session.String()
		if f.config.Socket != "" {
			target = "'" + strings.ReplaceAll(cli.Escape(where.Socket), "'", `'\''`) + "'"
		}
		scopes, input := "observe", "Input is off, so every grant only observes. --allow-input turns it on."
		if f.config.Input && f.ask {
			scopes, input = "control", "Input is on, for calls that you approve with: grantwire mcp review "+target
		} else if f.config.Input {
			scopes, input = "control", "Input is on: a control grant can run anything that you can."
		} else if f.readOnly {
			input = "The session is read-only, so every grant only observes."
		}
		cmd.PrintErrf(`grantshell: session %s
%s
  Mint a bearer:    grantwire mcp grant %s "My Agent" %s
  Give MCP clients: %s (Streamable HTTP)
  with the header:  Authorization: Bearer BEARER
  End all grants:   grantwire mcp revoke-all %[3]s
`, where.Session, input, target, scopes, cli.Escape(where.MCPURL))
		f.announceTeam(cmd, where)
		cmd.PrintErrln()
	}
	if f.json || !f.config.Interactive {
		return cli.PrintJSON(cmd.OutOrStdout(), where)
	}
	return nil
}
