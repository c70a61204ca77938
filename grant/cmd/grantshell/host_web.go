package main

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/keyfile"
)

type hostWebFlags struct {
	listen                 listenFlags
	publicHosts, approvers []string
	ask                    bool
}

func (f *hostFlags) registerWeb(cmd *cobra.Command) {
	f.listen.register(cmd, "the `address` for MCP; any but loopback needs TLS")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.publicHosts, "public-host", nil,
		"accept this `name` in the Host header, behind a proxy that ends TLS; may be repeated")
	flags.BoolVar(&f.ask, "ask", false, "hold each call that types or interrupts until a person approves it")
	flags.DurationVar(&f.config.Hold, "hold", 45*time.Second,
		"with --ask, how long a call waits before the agent is told to repeat it")
	flags.StringArrayVar(&f.approvers, "approver", nil,
		"with --ask, the key `file` of someone who may decide; may be repeated (default: your own key)")
}

func (f *hostFlags) checkWeb(cmd *cobra.Command) (err error) {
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
	switch {
	case !f.ask && (cmd.Flags().Changed("hold") || f.approvers != nil):
		return cli.Usagef("--hold and --approver need --ask")
	case !f.ask:
		return nil
	case !f.allowInput:
		return cli.Usagef("--ask needs --allow-input; without it no grant can type")
	case config.Hold <= 0:
		return cli.Usagef("--hold: want a positive duration, such as 45s")
	case f.approvers == nil:
		return f.addApprover(keyfile.DefaultApprover())
	}
	for _, path := range f.approvers {
		if err := f.addApprover(keyfile.Load(path)); err != nil {
			return err
		}
	}
	return nil
}

func (f *hostFlags) addApprover(key keyfile.Key, loadErr error) error {
	public, err := key.VerifyKey()
	if err := cmp.Or(loadErr, err); err != nil {
		return fmt.Errorf("the approver's key: %w", err)
	}
	f.config.Approvers = append(f.config.Approvers, public)
	return nil
}
