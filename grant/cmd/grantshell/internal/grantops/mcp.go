package grantops

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

var errNotServed = errors.New("the guard passed nothing on")

// readMCP posts the body to a guard whose role allows everything, and reports what
// the server behind it was asked.
func readMCP(in *adapter.Inputs, out corpus.Values) error {
	book := newBook(grant.Config{Roles: policy.Roles{"all": policy.Everything()}})
	defer book.Close()
	_, bearer, err := book.MintRole(context.Background(), "all", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "corpus"}, nil)
	guard, err := mcpguard.New(server, mcpguard.Config{Book: book})
	if err != nil {
		return err
	}
	server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
		return func(_ context.Context, method string, req mcp.Request) (mcp.Result, error) {
			out.SetText("method", method)
			if call, ok := req.(*mcp.CallToolRequest); ok {
				out.SetText("tool", call.Params.Name)
				if out.SetText("arguments", "{}"); call.Params.Arguments != nil {
					out.SetText("arguments", string(call.Params.Arguments))
				}
			}
			return nil, errors.ErrUnsupported
		}
	})
	r := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(in.Text("body")))
	r.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Mcp-Protocol-Version", "2025-11-25")
	if guard.ServeHTTP(httptest.NewRecorder(), r); !out.Has("method") {
		return errNotServed
	}
	return nil
}
