package main

import (
	"context"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// guarded takes the place of mcp.NewStreamableHTTPHandler in the SDK's
// everything-server; see .ci/conformance. The suite sends no bearer, so it adds one.
func guarded(server func(*http.Request) *mcp.Server, _ *mcp.StreamableHTTPOptions) http.Handler {
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"all": policy.Everything()}})
	_, bearer, err := book.MintRole(context.Background(), "all", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := mcpguard.New(server(nil), mcpguard.Config{Book: book})
	if err != nil {
		log.Fatal(err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+bearer.Reveal())
		guard.ServeHTTP(w, r)
	})
}
