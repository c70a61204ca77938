package approvals_test

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/keyfile"
)

// Each call of deploy waits for "grantwire mcp approve".
func Example() {
	server := mcp.NewServer(&mcp.Implementation{Name: "deployer"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "deploy"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "deployed"}}}, nil, nil
	})
	session := controlproto.NewSessionID()
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"deployer": {Tools: policy.Tools{"deploy": {Ask: true}}}}})

	key, err := keyfile.DefaultApprover()
	if err != nil {
		log.Fatal(err)
	}
	approver, err := key.VerifyKey()
	if err != nil {
		log.Fatal(err)
	}
	queue, err := approvals.NewQueue(approvals.Config{Session: session, Approvers: []envelope.PublicKey{approver}})
	if err != nil {
		log.Fatal(err)
	}
	control := &controlproto.Server{Session: session, Grants: book, Verbs: append(book.Verbs(), queue.Verbs()...)}
	guarded, err := mcpguard.New(server, mcpguard.Config{Book: book, Approver: queue})
	if err != nil {
		log.Fatal(err)
	}

	socket, err := controlproto.Listen(session.SocketPath())
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(control.Serve(context.Background(), socket)) }()
	log.Printf("grantwire mcp grant --role deployer -- %s Agent", session)
	web := &http.Server{Addr: "127.0.0.1:8080", Handler: guarded, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	log.Fatal(web.ListenAndServe())
}
