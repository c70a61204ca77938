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

// handledKey marks a context that has passed the middleware, so that an instance
// further back does nothing.
type handledKey struct{}

func (m middleware) handle(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
	c := callFrom(ctx)
	if c == nil {
		return nil, errRefused
	}
	if ctx.Value(handledKey{}) == req.GetSession() {
		return m.next(ctx, method, req)
	}
	// The SDK would let a panic end the process. Its value may be a secret.
	h := c.holder
	defer func() {
		if value := recover(); value != nil {
			if result, err = nil, errInternal; h != nil {
				c.panicked.Store(true)
				h.Logger.Error("mcp handler panicked", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			}
		}
	}()
	ctx, cancel := context.WithCancel(context.WithValue(ctx, handledKey{}, req.GetSession()))
	defer cancel()
	switch {
	case c.internal:
		return m.next(ctx, method, req)
	case !req.GetID().IsValid(): // a notification is handled after its request has ended
		defer context.AfterFunc(h.grant.Context(), cancel)()
		return m.next(ctx, method, req)
	}
	joined := h.joinCall(c, req)
	if joined == nil {
		return nil, errRefused
	}
	c = joined
	defer c.leave()
	defer context.AfterFunc(c.ctx, cancel)()
	if c.approved {
		req.GetExtra().Header = http.Header{} // nobody was shown it
	}
	if result, err = allPages(ctx, m.next, method, req); err != nil {
		return nil, err
	}
	if begun, ok := result.(*mcp.InitializeResult); ok && req.GetSession().ID() != "" {
		s := session{req.GetSession().(*mcp.ServerSession), begun.ProtocolVersion}
		if refused := h.addSession(s); refused != nil {
			c.refused.Store(refused)
			go s.Close()
		}
	}
	return filter(h.role, result)
}
