package mcpguard

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
)

const (
	methodCallTool  = "tools/call"
	methodCancelled = "notifications/cancelled"
	methodListen    = "subscriptions/listen" // a stream, which has no last check
)

func isOpen(method string) bool {
	switch method {
	case "initialize", "notifications/initialized", "server/discover", "ping", "tools/list", methodCancelled:
		return true
	}
	return false
}

// What is not declared is answered as what does not exist.
var (
	errNoMethod = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
	errNoTool   = &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown tool"}
	errRefused  = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "refused by the guard"}
	errPanicked = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error"}
)

func (g *guard) middleware(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		x := exchangeFrom(ctx)
		if x == nil {
			return nil, errRefused
		}
		// The SDK would let a panic end the process. Its value may be a secret.
		defer func() {
			if value := recover(); value != nil {
				g.Logger.Error("mcp handler panicked", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
				x.outcome, result, err = "panicked", nil, errPanicked
			}
		}()
		if !isOpen(method) {
			if err := g.authorize(x, method, req); err != nil {
				return nil, err
			}
		}
		if result, err = next(workContext{x.work, ctx}, method, req); err != nil {
			return nil, err
		}
		return g.narrow(result, x.grant.Scopes()), nil
	}
}

// authorize goes by the SDK's own reading of the message, so that no second
// parser can see one tool where the SDK runs another.
func (g *guard) authorize(x *exchange, method string, req mcp.Request) error {
	scope, undeclared := g.Methods[method], errNoMethod
	if call, ok := req.(*mcp.CallToolRequest); ok && method == methodCallTool {
		if scope, undeclared = g.Tools[call.Params.Name], errNoTool; scope != "" {
			x.tool = call.Params.Name
		}
	}
	switch {
	case scope == "":
		x.outcome = "undeclared"
		return undeclared
	case !x.grant.Scopes().Has(scope):
		x.refused = lacksScope(scope)
	default:
		if x.refused = g.startCall(x); x.refused == nil {
			x.refused = g.check(x)
		}
	}
	if x.refused != nil {
		return errRefused
	}
	return nil
}

// narrow shows a grant only what it may use, and keeps the result out of caches.
func (g *guard) narrow(result mcp.Result, scopes controlproto.Scopes) mcp.Result {
	result = uncached(result)
	switch r := result.(type) {
	case *mcp.ListToolsResult:
		tools := []*mcp.Tool{}
		for _, tool := range r.Tools {
			if scopes.Has(g.Tools[tool.Name]) {
				tools = append(tools, tool)
			}
		}
		r.Tools = tools
	case *mcp.InitializeResult:
		r.Capabilities = g.capabilities(r.Capabilities, scopes)
	case *mcp.DiscoverResult:
		r.Capabilities = g.capabilities(r.Capabilities, scopes)
	}
	return result
}

// uncached returns a copy of a cacheable result, marked private and stale. It
// uses reflection to cover the types that a later SDK adds.
func uncached(result mcp.Result) mcp.Result {
	if _, ok := result.(mcp.CacheableResult); !ok {
		return result
	}
	clone := reflect.New(reflect.TypeOf(result).Elem())
	clone.Elem().Set(reflect.ValueOf(result).Elem())
	clone.Elem().FieldByName("Cacheable").Set(reflect.ValueOf(mcp.Cacheable{CacheScope: "private"}))
	return clone.Interface().(mcp.Result)
}

// capabilities leaves out what the grant cannot use, and every promise of a
// notification.
func (g *guard) capabilities(all *mcp.ServerCapabilities, scopes controlproto.Scopes) *mcp.ServerCapabilities {
	may := func(method string) bool { return scopes.Has(g.Methods[method]) }
	shown := new(mcp.ServerCapabilities)
	if all.Tools != nil {
		shown.Tools = new(mcp.ToolCapabilities)
	}
	if all.Prompts != nil && (may("prompts/list") || may("prompts/get")) {
		shown.Prompts = new(mcp.PromptCapabilities)
	}
	if all.Resources != nil && (may("resources/list") || may("resources/read")) {
		shown.Resources = new(mcp.ResourceCapabilities)
	}
	if may("completion/complete") {
		shown.Completions = all.Completions
	}
	return shown
}
