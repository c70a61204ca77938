package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/keyfile"
)

type hostFlags struct {
	config  host.Config
	listen  listenFlags
	account accountFlags

	allowInput, readOnly, ask, json bool
	publicHosts, approvers          []string
	log                             string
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
	f.listen.register(cmd, "the `address` for MCP; any but loopback needs TLS")
	flags.StringArrayVar(&f.publicHosts, "public-host", nil,
		"accept this `name` in the Host header, behind a proxy that ends TLS; may be repeated")
	flags.BoolVar(&f.ask, "ask", false, "hold each call that types or interrupts until a person approves it")
	flags.DurationVar(&f.config.Hold, "hold", 45*time.Second,
		"with --ask, how long a call waits before the agent is told to repeat it")
	flags.StringArrayVar(&f.approvers, "approver", nil,
		"with --ask, the key `file` of someone who may decide; may be repeated (default: your own key)")
	flags.BoolVar(&f.allowInput, "allow-input", false, "let control grants type; without it every grant only observes")
	flags.BoolVar(&f.readOnly, "read-only", false, "let no grant type, even with --allow-input")
	flags.BoolVar(&f.config.LegacyGrant, "legacy-grant", false, "also read the old \"mcp grant\" line")
	flags.StringVar(&f.log, "log", "", "append a JSON record of each MCP request, mint and fault to this `file`")
	flags.BoolVar(&f.json, "json", false, "print the addresses as one line of JSON, and no instructions")
	f.account.register(cmd)
	flags.StringVar((*string)(&f.config.Team), "team", "", "the `team` that the session is for, if you are in several")
	return cmd
}

func (f *hostFlags) run(cmd *cobra.Command, args []string) error {
	config := &f.config
	config.Command, config.Input = args, f.allowInput && !f.readOnly
	config.Interactive = term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	config.Ready = func(where host.Addresses) error { return f.announce(cmd, where) }
	if err := f.checkListen(); err != nil {
		return err
	}
	if err := f.checkAsk(cmd); err != nil {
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
	if errors.Is(err, team.ErrWhichTeam) {
		return fmt.Errorf("%w, with --team", err)
	}
	return f.account.explain(err)
}

func (f *hostFlags) checkListen() (err error) {
	config := &f.config
	if config.Listen, config.Certificate, err = f.listen.check(); err != nil {
		return err
	}
	if config.Certificate == nil && !f.listen.loopback {
		return cli.Usagef("--listen: off loopback, bearers need TLS; give --tls-cert and --tls-key")
	}
	for _, name := range f.publicHosts {
		u, err := url.Parse("//" + name)
		if err != nil || u.Host != name || u.Hostname() == "" || strings.Contains(name, "*") {
			return cli.Usagef("--public-host: want a name such as shell.example.com, with no scheme, path or wildcard")
		}
		config.PublicHosts = append(config.PublicHosts, strings.ToLower(u.Hostname()))
	}
	return nil
}

func (f *hostFlags) checkAsk(cmd *cobra.Command) (err error) {
	switch {
	case !f.ask && (cmd.Flags().Changed("hold") || f.approvers != nil):
		return cli.Usagef("--hold and --approver need --ask")
	case !f.ask:
		return nil
	case !f.allowInput:
		return cli.Usagef("--ask needs --allow-input; without it no grant can type")
	case f.config.Hold <= 0:
		return cli.Usagef("--hold: want a positive duration, such as 45s")
	}
	if f.config.Approvers, err = loadApprovers(f.approvers); err != nil {
		return fmt.Errorf("the approver's key: %w", err)
	}
	return nil
}

func loadApprovers(paths []string) ([]envelope.PublicKey, error) {
	if len(paths) > 0 {
		return keyfile.LoadVerifyKeys(paths...)
	}
	own, err := keyfile.DefaultApprover()
	if err != nil {
		return nil, err
	}
	key, err := own.VerifyKey()
	return []envelope.PublicKey{key}, err
}

func (f *hostFlags) checkTeam(cmd *cobra.Command) (err error) {
	if name := f.config.Team; name != "" && name.Check() != nil {
		return cli.Usagef("--team: %w", name.Check())
	}
	given := slices.ContainsFunc([]string{"key", "address", "audience", "team"}, cmd.Flags().Changed)
	if given || f.account.url.value() != "" {
		f.config.Owner, err = f.account.client()
	}
	return err
}

func (f *hostFlags) openLog(cmd *cobra.Command) error {
	switch {
	case f.log != "":
		file, err := os.OpenFile(f.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("--log: %w", err)
		}
		f.config.Logger = newJSONLogger(file)
		f.config.RequestLog = f.config.Logger
	case f.config.Interactive && term.IsTerminal(int(os.Stderr.Fd())): // the screen is the command's
		f.config.Logger = slog.New(slog.DiscardHandler)
	default:
		f.config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	return nil
}

// newJSONLogger escapes all that is invisible, since a log is read on a terminal too.
// The handler alone lets C1 controls and changes of direction through.
func newJSONLogger(w io.Writer) *slog.Logger {
	escape := func(_ []string, a slog.Attr) slog.Attr {
		switch value := a.Value.Any().(type) {
		case string, error:
			a.Value = slog.AnyValue(json.RawMessage(wire.QuoteVisible(fmt.Sprint(value))))
		}
		return a
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: escape}))
}

func (f *hostFlags) announce(cmd *cobra.Command, where host.Addresses) error {
	if where.NotJoined != nil {
		cmd.PrintErrf("grantshell: no team access for now, and the host keeps trying: %s\n",
			cli.Escape(where.NotJoined.Error()))
	}
	if !f.json {
		f.printInstructions(cmd, where)
	}
	if f.json || !f.config.Interactive {
		return cli.PrintJSON(cmd.OutOrStdout(), where)
	}
	return nil
}

func (f *hostFlags) printInstructions(cmd *cobra.Command, where host.Addresses) {
	target := where.Session.String()
	if f.config.Socket != "" {
		target = cli.ShellQuote(cli.Escape(where.Socket))
	}
	scopes, input := "observe", "Input is off, so every grant only observes. --allow-input turns it on."
	switch {
	case f.readOnly:
		input = "The session is read-only, so every grant only observes."
	case f.ask:
		review := "grantwire mcp review "
		if f.approvers != nil {
			review += "--key KEY "
		}
		scopes, input = "control", "Input is on, for calls that you approve with: "+review+target
	case f.allowInput:
		scopes, input = "control", "Input is on: a control grant can run anything that you can."
	}
	cmd.PrintErrf(`grantshell: session %s
%s
  Mint a bearer:    grantwire mcp grant %s "My Agent" %s
  Give MCP clients: %s (Streamable HTTP)
  with the header:  Authorization: Bearer BEARER
  End all grants:   grantwire mcp revoke-all %[3]s
`, where.Session, input, target, scopes, cli.Escape(where.MCPURL))
	if f.config.Owner != nil {
		cmd.PrintErrf("  Let the team see: grantshell permissions --mcp-team-access=true %s\n", where.Session)
	}
	cmd.PrintErrln()
}
