package mcpguard

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var (
	errRefused  = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "refused by the guard"}
	errInternal = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error"}
)

// A middleware is the guard's part inside the server. It gives a handler the
// context of its call, and filters its result.
type middleware struct{ next mcp.MethodHandler }

var middlewareCode = reflect.ValueOf(middleware{}.handle).Pointer()

// putMiddlewareFirst is called before each message, since the SDK puts whatever was
// added last in front.
func (g *guard) putMiddlewareFirst() {
	g.server.AddReceivingMiddleware(func(first mcp.MethodHandler) mcp.MethodHandler {
		if reflect.ValueOf(first).Pointer() == middlewareCode {
			return first
		}
		return middleware{first}.handle
	})
}

// A handlerContext has the lifetime and values of a call, and then the values that
// the SDK gives its handlers.
type handlerContext struct {
	context.Context
	sdk  context.Context
	call *call // nil for a notification
	in   mcp.Session
}

type handlerKey struct{}

func (c *handlerContext) Value(key any) any {
	switch key {
	case handlerKey{}:
		return c
	case sessionKey{}: // the request may have been made by a tool behind another guard
		return c.sdk.Value(key)
	}
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.sdk.Value(key)
}

func callFrom(ctx context.Context) *call {
	if handler, ok := ctx.Value(handlerKey{}).(*handlerContext); ok {
		return handler.call
	}
	return nil
}

func (m middleware) handle(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
	s := sessionFrom(ctx)
	if s == nil || s.incoming != nil && req.GetSession() != s.server {
		return nil, errRefused
	}
	if handler, ok := ctx.Value(handlerKey{}).(*handlerContext); ok && handler.in == req.GetSession() {
		return m.next(ctx, method, req) // an instance further in front has done the work
	}
	// The SDK would let a panic end the process. Its value may be a secret.
	h := s.holder
	var c *call
	defer func() {
		if value := recover(); value != nil {
			h.Logger.Error("mcp handler panicked", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			if result, err = nil, errInternal; c != nil {
				c.panicked.Store(true)
			}
		}
	}()
	switch {
	case s.incoming == nil: // the guard lists tools for itself
		return m.next(ctx, method, req)
	case !req.GetID().IsValid(): // a notification is handled after its request has ended
		defer s.notificationDone(req.GetExtra())
		return m.next(&handlerContext{h.grant.Context(), ctx, nil, req.GetSession()}, method, req)
	}
	if c = s.joinCall(req.GetExtra()); c == nil {
		return nil, errRefused
	}
	defer c.leave()
	defer context.AfterFunc(ctx, c.cancel)()
	ctx = &handlerContext{c.ctx, ctx, c, req.GetSession()}
	if tool, ok := req.(*mcp.CallToolRequest); ok && tool.Extra.Header.Get(versionHeader) >= sessionlessRevision {
		if err := checkParamHeaders(ctx, tool); err != nil {
			return nil, err
		}
	}
	if c.approved {
		req.GetExtra().Header = http.Header{} // nobody was shown it
	}
	if result, err = allPages(ctx, m.next, method, req); err != nil {
		return nil, err
	}
	return filter(h.role, result)
}
