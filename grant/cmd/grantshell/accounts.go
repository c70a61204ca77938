package main

import (
	"context"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/webserver"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
	"github.com/grantwire/grantwire/internal/cli"
)

const dbUsage = "a SQLite file's `path`, or a postgres:// URL"

type serviceFlags struct {
	db, audience      setting
	listen            listenFlags
	behindProxy, json bool
}

func newAccountsCommand() *cobra.Command {
	var f serviceFlags
	cmd := &cobra.Command{
		Use:   "accounts --db PATH|URL",
		Short: "Run the account service of team grants",
		Long: `Run the account service of team grants, until SIGINT or SIGTERM.

It logs to standard error, and answers GET /healthz. Give PostgreSQL's password
in ~/.pgpass or PGPASSWORD, not on the command line.`,
		Example: `  grantshell accounts --db team.db --listen 127.0.0.1:8470
  grantshell accounts --db 'postgres://grantwire@db/grantwire?sslmode=verify-full' \
    --listen :8470 --behind-tls-proxy --audience accounts.example.com`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.db = newSetting(cmd, "db", dbUsage)
	f.listen.register(cmd, "the `address` to serve; any but loopback needs TLS and --audience")
	f.audience = newSetting(cmd, "audience",
		"the host `name` that clients have in their URL; by default, the loopback address")
	cmd.Flags().BoolVar(&f.behindProxy, "behind-tls-proxy", false,
		"serve plain HTTP, because a proxy in front ends TLS")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the URL as one line of JSON")
	return cmd
}

func (f *serviceFlags) run(cmd *cobra.Command) error {
	if err := require(f.db); err != nil {
		return err
	}
	address, certificate, err := f.listen.check()
	audience := envelope.Audience(f.audience.value())
	switch {
	case err != nil:
		return err
	case !f.listen.loopback && certificate == nil && !f.behindProxy:
		return cli.Usagef("--listen: off loopback, hosts' tokens need TLS; give --tls-cert and --tls-key, " +
			"or --behind-tls-proxy")
	case audience == "" && (!f.listen.loopback || f.behindProxy):
		return cli.Usagef("off loopback or behind a proxy, want --audience: " +
			"the host name that clients have in their URL")
	case audience != "" && audience.Check() != nil:
		return cli.Usagef("--audience: %w", audience.Check())
	}

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	store, err := sqlstore.Open(ctx, f.db.value())
	if err != nil {
		return err
	}
	defer store.Close()
	port, base, err := webserver.Listen(address, certificate)
	if err != nil {
		return err
	}
	defer port.Close()
	if u, err := url.Parse(base); err == nil && audience == "" {
		audience = audienceOf(u.Hostname())
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	signed := accounts.Signed(signedhttp.Config{
		Verifier: envelope.Config{Audience: audience, Keys: store, Nonces: store}, Logger: logger,
	})
	service, err := accounts.New(accounts.Config{Store: store, Logger: logger, Authenticate: signed})
	if err != nil {
		return err
	}
	logger.Info("account service listening", "url", base, "audience", audience)
	if f.json {
		if err := cli.PrintJSON(cmd.OutOrStdout(), map[string]string{"url": base}); err != nil {
			return err
		}
	}

	web := webserver.New(service, logger)
	running, fail := context.WithCancelCause(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { fail(web.Serve(port)) })
	work.Go(func() { service.Run(running) })
	<-running.Done()
	if ctx.Err() == nil {
		err = context.Cause(running)
	}
	stop() // a second signal ends the process at once
	webserver.ShutDown(web, 5*time.Second)
	return err
}
