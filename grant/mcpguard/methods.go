package mcpguard

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	methodCallTool  = "tools/call"
	methodListTools = "tools/list"
	methodCancelled = "notifications/cancelled"
	methodListen    = "subscriptions/listen" // a stream, which has no last check
)

func isOpen(method string) bool {
	switch method {
	case "initialize", "notifications/initialized", "server/discover", "ping", methodListTools, methodCancelled:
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
		ctx = workContext{x.work, ctx}
		if list, ok := req.(*mcp.ListToolsRequest); ok {
			result, err = listAll(ctx, next, list)
		} else {
			result, err = next(ctx, method, req)
		}
		if err != nil {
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
