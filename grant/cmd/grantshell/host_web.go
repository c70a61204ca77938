package main

import (
	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/cli"
)

type hostWebFlags struct{ listen listenFlags }

func (f *hostFlags) registerWeb(cmd *cobra.Command) {
	f.listen.register(cmd, "the `address` for MCP; any but loopback needs TLS")
}

func (f *hostFlags) checkWeb() (err error) {
	config := &f.config
	if config.Listen, config.Certificate, err = f.listen.check(); err != nil {
		return err
	}
	if config.Certificate == nil && !f.listen.loopback {
		return cli.Usagef("--listen: off loopback, bearers need TLS; give --tls-cert and --tls-key")
	}
	return nil
}
