package mcpguard_test

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// A server of one's own, whose grants "grantwire mcp" mints and revokes.
func Example() {
	server := mcp.NewServer(&mcp.Implementation{Name: "clock"}, nil)
	now := func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: time.Now().String()}}}, nil, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "now"}, now)

	book := grant.NewBook(grant.Config{})
	guarded, err := mcpguard.New(server, mcpguard.Config{
		Book:  book,
		Tools: map[string]controlproto.Scope{"now": controlproto.ScopeObserve},
	})
	if err != nil {
		log.Fatal(err)
	}

	control := &controlproto.Server{Session: controlproto.NewSessionID(), Grants: book, Rotate: book.Rotate}
	socket, err := controlproto.Listen(control.Session.SocketPath())
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(control.Serve(context.Background(), socket)) }()
	log.Printf("grantwire mcp grant %s Agent observe", control.Session)
	web := &http.Server{
		Addr: "127.0.0.1:8080", Handler: guarded, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute,
	}
	log.Fatal(web.ListenAndServe())
}

// Two roles for a server with the tools of the filesystem server.
func Example_roles() {
	site := policy.Under("/srv/site", os.DirFS("/"))
	reader := policy.Role{TTL: 8 * time.Hour, Tools: policy.Tools{
		"read_text_file":      {Args: policy.Args{"path": site}},
		"read_multiple_files": {Args: policy.Args{"paths": policy.Each(site)}},
	}}
	editor := reader.With(policy.Tools{
		"write_file": {Ask: true, Args: policy.Args{"path": site, "content": policy.Any}},
	})
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"reader": reader, "editor": editor}})
	defer book.Close()
}

// A refund above 100 waits for a person.
func Example_decide() {
	type Refund struct {
		Customer string  `json:"customer"`
		Amount   float64 `json:"amount"`
	}
	support := policy.Role{Tools: policy.Tools{"refund": {
		Args: policy.Args{"customer": policy.Any, "amount": policy.Between(0, 10_000)},
		Decide: policy.By(func(_ context.Context, _ policy.Caller, in Refund) policy.Decision {
			if in.Amount > 100 {
				return policy.Decision{Verdict: policy.Ask}
			}
			return policy.Decision{Verdict: policy.Allow}
		}),
	}}}
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"support": support}})
	defer book.Close()
}

// One replica of a server whose grants are in a database, and whose users sign in.
func ExampleSignIn() {
	var ( // from your own program
		ctx       context.Context // ends on SIGTERM
		server    *mcp.Server
		roles     policy.Roles
		approvers []envelope.PublicKey
		verify    auth.TokenVerifier
	)

	db, err := sqlbook.Open(ctx, "postgres://gate@db.example/gate?sslmode=verify-full") // or a SQLite file's path
	if err != nil {
		log.Fatal(err)
	}
	book := grant.NewBook(grant.Config{Roles: roles, Store: db.Grants()})
	queue, err := approvals.NewQueue(approvals.Config{Approvers: approvers, Book: book, Store: db.Requests()})
	if err != nil {
		log.Fatal(err)
	}

	guarded, err := mcpguard.New(server, mcpguard.Config{Book: book, Approver: queue, SignIn: &mcpguard.SignIn{
		Verify: verify,
		Identify: func(_ context.Context, token *auth.TokenInfo) (subject, role string, err error) {
			if groups, _ := token.Extra["groups"].([]any); slices.Contains(groups, "editors") {
				return token.UserID, "editor", nil
			}
			return token.UserID, "reader", nil
		},
		Metadata: oauthex.ProtectedResourceMetadata{
			Resource:             "https://tools.example/mcp",
			AuthorizationServers: []string{"https://login.example"},
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", guarded)
	mux.Handle(mcpguard.MetadataPath+"/mcp", guarded)

	web := &http.Server{Addr: ":8443", Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	go func() { log.Print(web.ListenAndServeTLS("cert.pem", "key.pem")) }()
	<-ctx.Done()

	patience, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := errors.Join(web.Shutdown(patience), queue.Drain(patience)); err != nil {
		log.Print("some calls were cut off: ", err)
	}
	book.Close()
	db.Close()
}
