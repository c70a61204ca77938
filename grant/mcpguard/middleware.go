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
	sdk     context.Context
	session mcp.Session
}

// handledKey finds the session in which a context has passed the middleware, so that
// an instance further back does nothing.
type handledKey struct{}

func (c *handlerContext) Value(key any) any {
	if key == (handledKey{}) {
		return c.session
	}
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.sdk.Value(key)
}

func (m middleware) handle(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	c := callFrom(ctx)
	switch {
	case c == nil:
		return nil, errRefused
	case ctx.Value(handledKey{}) == req.GetSession():
		return m.next(ctx, method, req)
	case c.internal:
		return c.recovering(func() (mcp.Result, error) { return m.next(ctx, method, req) })
	case !req.GetID().IsValid(): // a notification is handled after its request has ended
		ctx = &handlerContext{c.holder.grant.Context(), ctx, req.GetSession()}
		return c.recovering(func() (mcp.Result, error) { return m.next(ctx, method, req) })
	}
	if c = c.holder.joinCall(c, req); c == nil {
		return nil, errRefused
	}
	// The SDK waits for its handlers, and a refusal must not wait for a tool.
	var result mcp.Result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer c.leave()
		result, err = c.recovering(func() (mcp.Result, error) {
			return m.serve(&handlerContext{c.ctx, ctx, req.GetSession()}, c, method, req)
		})
	}()
	for closing := ctx.Done(); ; closing = nil {
		select {
		case <-done:
			return result, err
		case <-c.exchange.Done():
			return nil, errRefused
		case <-closing:
			c.cancel()
		}
	}
}

func (m middleware) serve(ctx context.Context, c *call, method string, req mcp.Request) (mcp.Result, error) {
	if c.approved {
		req.GetExtra().Header = http.Header{} // nobody was shown it
	}
	result, err := allPages(ctx, m.next, method, req)
	if err != nil {
		return nil, err
	}
	if begun, ok := result.(*mcp.InitializeResult); ok && req.GetSession().ID() != "" {
		s := session{req.GetSession().(*mcp.ServerSession), begun.ProtocolVersion}
		if refused := c.holder.addSession(s); refused != nil {
			c.refused.Store(refused)
			go s.Close()
		}
	}
	return filter(c.holder.role, result)
}

// recovering keeps a handler's panic from ending the process, as the SDK would let it.
func (c *call) recovering(handler func() (mcp.Result, error)) (result mcp.Result, err error) {
	defer func() {
		if value := recover(); value != nil {
			if result, err = nil, errInternal; c.holder != nil {
				c.panicked.Store(true)
				// The value may be a secret.
				c.holder.Logger.Error("mcp handler panicked", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			}
		}
	}()
	return handler()
}
