// Refunds is one replica of the service that docs/deploy.md builds. People sign in, a
// refund above 100 waits for an approver, and the database keeps a record of it.
//
//	DATABASE_URL=... refunds --url URL --issuer URL --socket PATH [FLAGS] APPROVER.pub...
package main

import (
	"context"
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
	"github.com/grantwire/grantwire/grant/oidcauth"
	"github.com/grantwire/grantwire/grant/sqlbook"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/weburl"
)

var (
	publicURL = flag.String("url", "", "the `URL` of the load balancer (required)")
	issuer    = flag.String("issuer", "", "the `URL` of the identity provider (required)")
	socket    = flag.String("socket", "", "the control socket's `path` (required)")
	listen    = flag.String("listen", "127.0.0.1:8081", "the `address` to serve plain HTTP on")
	hold      = flag.Duration("hold", 45*time.Second, "how long a call waits before the agent is told to repeat it")
)

func main() {
	if flag.Parse(); *socket == "" || flag.NArg() == 0 || os.Getenv("DATABASE_URL") == "" {
		log.Fatal("usage: DATABASE_URL=... refunds --url URL --issuer URL --socket PATH [FLAGS] APPROVER.pub...")
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := run(ctx); err != nil {
		log.Fatal("refunds: ", err)
	}
}

func run(ctx context.Context) error {
	public, err := weburl.Parse(*publicURL)
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	approvers, err := keyfile.LoadVerifyKeys(flag.Args()...)
	if err != nil {
		return err
	}

	db, err := sqlbook.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	book := grant.NewBook(grant.Config{Roles: roles, Store: db.Grants()})
	defer book.Close()
	queue, err := approvals.NewQueue(approvals.Config{
		Service: "refunds", Approvers: approvers, Book: book, Store: db.Requests(),
		Lifetime: 30 * time.Minute, KeepRecords: 400 * 24 * time.Hour,
	})
	if err != nil {
		return err
	}

	signIn, err := oidcauth.New(ctx, oidcauth.Config{
		Issuer: *issuer, Resource: public.JoinPath("mcp").String(), Scopes: []string{"refunds"}, Role: roleOf,
	})
	if err != nil {
		return err
	}
	guard, err := mcpguard.New(newServer(), mcpguard.Config{Book: book, Approver: queue, SignIn: signIn, Hold: *hold})
	if err != nil {
		return err
	}

	remote, err := approvalhttp.NewHandler(approvalhttp.Config{
		Host: queue, Approvers: approvers, PublicHosts: []string{public.Host}, ID: db.ID(), Nonces: db.Nonces(),
	})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", guard) // which also serves the metadata for signing in
	mux.Handle(remote.Path(), remote)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})

	web := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	verbs := append(book.Verbs(), queue.Verbs()...)
	control := &controlproto.Server{Session: controlproto.NewSessionID(), Grants: book, Verbs: verbs}
	if err := serve(ctx, web, control, public.JoinPath(remote.Path()).String()); err != nil {
		return err
	}

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	return errors.Join(web.Shutdown(draining), queue.Drain(draining))
}

// serve prints the approvers' URL once both servers listen, and returns when ctx ends.
func serve(ctx context.Context, web *http.Server, control *controlproto.Server, approvalsURL string) error {
	local, err := controlproto.Listen(*socket)
	if err != nil {
		return err
	}
	defer local.Close()
	port, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Println(approvalsURL)
	ended := make(chan error, 2)
	go func() { ended <- web.Serve(port) }()
	go func() { ended <- control.Serve(ctx, local) }()
	return <-ended
}
