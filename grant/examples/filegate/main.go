//go:build unix

// Filegate puts the official MCP filesystem server behind the guard. A reader can
// read the files under one directory, and an editor can also write them, each time
// that a person approves. See docs/approvals.md, and docs/deploy.md for replicas.
//
//	filegate [FLAGS] --root DIR -- CMD...
//
// To guard another server on stdio, copy it and change roles. The file limits.go is only
// for this server, which reads a file of any size into memory.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/grantwire/grantwire/approval/approvalhttp"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// drainTime is how long running calls get to finish, once filegate is told to stop.
const drainTime = 5 * time.Second

func roles(dir string) policy.Roles {
	under := policy.Under(dir, os.DirFS("/"))
	lines := policy.Between(1, maxRead).Optional()
	reader := policy.Role{TTL: 8 * time.Hour, Tools: policy.Tools{
		"read_text_file":      {Args: policy.Args{"path": under, "head": lines, "tail": lines}},
		"read_multiple_files": {Args: policy.Args{"paths": policy.Each(under)}},
	}}
	editor := reader.With(policy.Tools{
		"write_file": {Ask: true, Args: policy.Args{"path": under, "content": policy.Any}},
	})
	return policy.Roles{"reader": reader, "editor": editor}
}

func main() {
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "filegate:", err)
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if err := run(ctx, stop, opts); err != nil && ctx.Err() == nil {
		log.Fatal("filegate: ", err)
	}
}

func run(ctx context.Context, stop func(), opts options) error {
	keys, err := opts.approverKeys()
	if err != nil {
		return err
	}
	if _, err := os.ReadDir(opts.root); err != nil {
		return err
	}
	session := controlproto.NewSessionID()
	bookConfig := grant.Config{Roles: roles(opts.root)}
	queueConfig := approvals.Config{Service: "filegate", Session: session, Approvers: keys}
	remoteConfig := approvalhttp.Config{Approvers: keys}
	if opts.db != "" {
		db, err := sqlbook.Open(ctx, opts.db)
		if err != nil {
			return err
		}
		defer db.Close()
		if isBelow(opts.root, opts.db) {
			return errors.New("--db is under --root, where any grant could read it")
		}
		bookConfig.Store, queueConfig.Store = db.Grants(), db.Requests()
		remoteConfig.ID, remoteConfig.Nonces = db.ID(), db.Nonces()
	}
	book := grant.NewBook(bookConfig)
	defer book.Close()
	queueConfig.Book = book
	queue, err := approvals.NewQueue(queueConfig)
	if err != nil {
		return err
	}

	transport, stopProcess, err := startProcess(opts.command)
	if err != nil {
		return fmt.Errorf("starting the filesystem server: %w", err)
	}
	defer stopProcess()
	started := context.AfterFunc(ctx, stopProcess) // in case it hangs at its start
	server, upstream, err := newRelay(ctx, transport, opts.root)
	if started(); err != nil {
		return fmt.Errorf("starting the filesystem server: %w", err)
	}
	guardConfig := mcpguard.Config{Book: book, Approver: queue, Hold: opts.hold}
	if opts.publicHost != "" {
		guardConfig.AllowHost = func(name string) bool { return name == opts.publicHost }
		remoteConfig.PublicHosts = []string{opts.publicHost}
	}
	guard, err := mcpguard.New(server, guardConfig)
	if err != nil {
		return err
	}
	remoteConfig.Host = queue
	remote, err := approvalhttp.NewHandler(remoteConfig)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", guard)
	mux.Handle(remote.Path(), remote)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	control := &controlproto.Server{
		Session: session, Grants: book, Verbs: append(book.Verbs(), queue.Verbs()...),
		Stop: func(context.Context) error { stop(); return nil },
	}

	socket, err := controlproto.Listen(cmp.Or(opts.socket, session.SocketPath()))
	if err != nil {
		return err
	}
	defer socket.Close()
	port, err := net.Listen("tcp", opts.listen)
	if err != nil {
		return err
	}
	origin := cmp.Or(opts.publicURL, "http://"+port.Addr().String())
	where := addresses{session.String(), socket.Addr().String(), origin + "/mcp", origin + remote.Path()}
	if err := announce(opts.asJSON, where); err != nil {
		return err
	}

	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(web.Serve(port)) }()
	go func() {
		fail(fmt.Errorf("the filesystem server ended: %w", cmp.Or(upstream.Wait(), os.ErrProcessDone)))
	}()
	fail(control.Serve(serving, socket))

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := cmp.Or(web.Shutdown(draining), queue.Drain(draining)); err != nil {
		log.Printf("filegate: stopping with calls that did not finish in %v", drainTime)
	}
	return context.Cause(serving)
}

type addresses struct {
	Session      string `json:"session"`
	Socket       string `json:"socket"`
	MCPURL       string `json:"mcp_url"`
	ApprovalsURL string `json:"approvals_url"`
}

func announce(asJSON bool, a addresses) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(a)
	}
	_, err := fmt.Printf(`Mint a bearer:    grantwire mcp grant --role editor %q "My Agent"
Give MCP clients: %s
Review calls:     grantwire mcp review %[1]q
Or by URL:        grantwire mcp review %[3]s
`, a.Socket, a.MCPURL, a.ApprovalsURL)
	return err
}
