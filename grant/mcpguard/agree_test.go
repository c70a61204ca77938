package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/grant/internal/nodetest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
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
		parse := nodetest.Start(t, "", `
		// JSON.stringify would lose -0 and the infinities on the way back.
		const spell = (v) => Object.is(v, -0) ? "-0" : v === Infinity ? "1e999" : v === -Infinity ? "-1e999" :
			Array.isArray(v) ? "[" + v.map(spell) + "]" :
			v instanceof Object ? "{" + Object.entries(v).map(([key, value]) => JSON.stringify(key) + ":" + spell(value)) + "}" : JSON.stringify(v);
		function read(text) {
			const m = JSON.parse(text);
			return spell({ method: String(m.method), tool: String(m.params?.name ?? ""), arguments: m.params?.arguments ?? null });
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

// The guard is the server's transport, and holds headers to the body as the SDK's does.
func TestHeadersAgreeWithTheSDK(t *testing.T) {
	newServer := func() *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{}, &mcp.ServerOptions{PageSize: 1})
		for name, schema := range map[string]string{"a": `{"type":"object"}`, "t": `{"type":"object","properties":{"any":true,
			"s":{"type":"string","x-mcp-header":"S"},"o":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`} {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
		}
		server.AddResource(&mcp.Resource{URI: "t:"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{}}, nil
		})
		return server
	}
	f, server := newRoleFixture(t, mcpguard.Config{}, policy.Roles{"all": policy.Everything()}), newServer()
	f.Handler = must.Get(mcpguard.New(newServer(), mcpguard.Config{Book: f.book}))
	bare := &fixture{Handler: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})}
	bearer, statuses := f.mintRole("all"), map[int]int{}
	compare := func(method, name, params, header string, values ...string) {
		var got [2]string
		for i, side := range []*fixture{bare, f} {
			r := sessionless(bearer, method, name, params)
			if r.Header[header] = values; header == "body" {
				r.Body, r.ContentLength = io.NopCloser(strings.NewReader(values[0])), -1
			}
			a := side.do(r)
			var response struct{ Error struct{ Code int } }
			_ = json.Unmarshal(a.Body.Bytes(), &response) // a notification has no body
			got[i] = fmt.Sprint(a.Code, response)
			statuses[a.Code]++
		}
		if got[0] != got[1] {
			t.Errorf("%s %s with %s: %q: the SDK gives %s, and the guard %s", method, params, header, values, got[0], got[1])
		}
	}
	texts := [][]string{nil, {""}, {"t"}, {"t", "t"}, {"T"}, {"é"}, {"~"}, {"=?base64?w6k=?="}, {"=?base64?dA==?="}, {"=?base64?dA?="}, {"=?base64?dA=="}, {"7"}, {"7.0"}, {"7.5"}, {"0"}, {"true"}, {"9007199254740992"}}
	texts = append(texts, []string{"dA==?="}, []string{"=?base64?dA==!?="}, []string{"=?base64?Nw==!?="}, []string{"=?base64?dHJ1ZQ==!?="})
	for _, values := range texts {
		for _, value := range []string{`"t"`, `"é"`, `"~"`, `""`, `7`, `7.5`, `0`, `9007199254740992`, `true`, `null`, `[]`} {
			compare("tools/call", "t", `"name":"t","arguments":{"s":`+value+`}`, "Mcp-Param-S", values...)
			compare("tools/call", "t", `"name":"t","arguments":{"o":{"n":`+value+`}}`, "Mcp-Param-N", values...)
		}
		compare("tools/call", "t", `"name":"t"`, "Mcp-Param-S", values...)
		compare("tools/call", "a", `"name":"a"`, "Mcp-Param-S", values...)
		compare("tools/call", "t", `"name":"t"`, "Mcp-Name", values...)
		compare("prompts/get", "t", `"name":"t"`, "Mcp-Name", values...)
		compare("resources/read", "t:", `"uri":"t:"`, "Mcp-Name", append(values, "t:")...)
	}
	for _, values := range [][]string{nil, {"tools/list"}, {"ping"}, {"tools/list", "tools/list"}} {
		compare("tools/list", "", `"a":1`, "Mcp-Method", values...)
	}
	for _, values := range [][]string{nil, {"2025-11-25"}, {"2099-01-01"}, {"2026-07-28", "2026-07-28"}} {
		compare("tools/list", "", `"a":1`, "Mcp-Protocol-Version", values...)
	}
	compare("ping", "", `"a":1`, "None")
	compare("tools/list", "", "", "body", message("tools/list", "{}"))
	compare("notifications/cancelled", "", "", "body", `{"jsonrpc":"2.0","method":"notifications/cancelled"}`)
	compare("tools/list", "", "", "body", `{"jsonrpc":"2.0","id":1,"result":{}}`)
	for _, method := range []string{"notifications/initialized", "ping"} {
		compare(method, "", "", "body", initialized)
	}
	if a := f.post(bearer, message("tools/call", `{"name":"t","arguments":{"s":"t"}}`)); a.Code != 200 || a.has("error") {
		t.Errorf("an earlier revision has no such headers, but got %s", a.Body)
	}
	if statuses[200] < 50 || statuses[400] < 50 {
		t.Errorf("too little was compared: %v", statuses)
	}
}

func TestUnreadableSchemaLetsNoCallThrough(t *testing.T) {
	f := newFixture(t, mcpguard.Config{})
	schema := map[string]any{"type": "object"}
	f.server.AddTool(&mcp.Tool{Name: "observe", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		t.Error("the tool ran with its headers unchecked")
		return nil, errors.ErrUnsupported
	})
	schema["properties"] = make(chan int)
	if a := f.do(sessionless(f.mint(controlproto.Observe), "tools/call", "observe", `"name":"observe"`)); !a.has(`"error"`) {
		t.Errorf("got %s", a.Body)
	}
}
