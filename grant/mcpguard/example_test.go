package mcpguard_test

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// A server of one's own, whose grants "grantwire mcp" mints and revokes.
func Example() {
	server := mcp.NewServer(&mcp.Implementation{Name: "clock"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "now"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: time.Now().String()}}}, nil, nil
	})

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
	web := &http.Server{Addr: "127.0.0.1:8080", Handler: guarded, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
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
