package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/grant/internal/nodetest"
	"github.com/grantwire/grantwire/mcpwire"
)

// describe spells a call so that two readings compare. JavaScript has only float64,
// so the corpus has the cases for large numbers.
func describe(method, tool string, arguments []byte) []string {
	var value map[string]any
	if _ = json.Unmarshal(arguments, &value); method != "tools/call" { // none is nil
		return []string{method}
	}
	return []string{fmt.Sprintf("%s %q %#v", method, tool, value)}
}

// What the guard decides on must be what the server behind it acts on.
func TestReadersAgree(t *testing.T) {
	agree := func(t *testing.T, server func([]byte) []string) {
		freetext.Agree(t, freetext.Readers[string]{
			Samples: []string{
				message("tools/call", `{"name":"read","arguments":{"path":"/a"}}`),
				message("tools/call", `{"name":"erase","arguments":{"path":"/b","keys":[{"k":true}]}}`), message("ping", "{}"),
			},
			First: func(body []byte) []string {
				if m, err := mcpwire.Read(body); err == nil && m.Method != "" {
					return describe(m.Method, m.Name, m.Arguments)
				}
				return nil
			},
			Second: server, Tries: nodetest.Tries(),
		})
	}
	t.Run("Go SDK", func(t *testing.T) {
		var got []string
		server := mcp.NewServer(&mcp.Implementation{}, nil)
		server.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(_ context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if got = []string{method}; method == "tools/call" {
					call := req.(*mcp.CallToolRequest).Params
					got = describe(method, call.Name, call.Arguments)
				}
				return nil, errors.ErrUnsupported
			}
		})
		bare := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
		bearer := controlproto.NewBearer()
		agree(t, func(body []byte) []string {
			got = nil
			r := request("http://localhost/", bearer, string(body))
			r.Header.Set("Mcp-Protocol-Version", "2025-11-25")
			bare.ServeHTTP(httptest.NewRecorder(), r)
			return got
		})
	})
	t.Run("JSON.parse", func(t *testing.T) {
		parse := nodetest.Start(t, "", `function read(text) {
			const m = JSON.parse(text);
			return JSON.stringify({ method: String(m.method), tool: String(m.params?.name ?? ""), arguments: m.params?.arguments });
		}`)
		agree(t, func(body []byte) []string {
			var m struct {
				Method, Tool string
				Arguments    json.RawMessage
			}
			if answers := parse(body); answers == nil || json.Unmarshal([]byte(answers[0]), &m) != nil {
				return nil
			}
			return describe(m.Method, m.Tool, m.Arguments)
		})
	})
}
