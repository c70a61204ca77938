package main

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type refund struct {
	Customer string `json:"customer"`
	Amount   int    `json:"amount"`
}

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "refunds"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund"},
		func(_ context.Context, _ *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, any, error) {
			text := fmt.Sprintf("Refunded %d to %s.", in.Amount, in.Customer)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	return server
}
