package mcpguard

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var errRefused = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "refused by the guard"}

type callKey struct{}

// bindCall is the guard's middleware. It refuses what came by another transport, gives a
// handler the context of its call, and keeps a panic from ending the process. No decision
// about a guarded message rests on it, so its place among other middleware does not matter.
func bindCall(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		s, _ := ctx.Value(sessionKey{}).(*session)
		if s == nil || req.GetSession() != s.server {
			return nil, errRefused
		}
		if s.holder == nil || ctx.Value(callKey{}) != nil { // the catalog asks, or the call is bound already
			return next(ctx, method, req)
		}
		c := s.startCall(req)
		if c == nil || c.ctx.Err() != nil {
			return nil, context.Canceled
		}
		defer func() {
			if value := recover(); value != nil {
				logPanic(s.holder.guard.logger, value)
				c.panicked.Store(true)
				result, err = nil, errInternal
			}
			if c.notification {
				s.finish(&jsonrpc.Response{ID: c.id})
			}
		}()
		ctx, cancel := context.WithCancel(handlerContext{ctx, c})
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		return next(ctx, method, req)
	}
}

// startCall returns the call that a handler is to serve.
func (s *session) startCall(req mcp.Request) *call {
	h := s.holder
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.calls {
		if &c.extra == req.GetExtra() {
			if !c.notification {
				h.dequeue(c)
			}
			return c
		}
	}
	return nil
}

// A handlerContext adds a call, and the values of its request, to the SDK's context.
type handlerContext struct {
	context.Context
	call *call
}

func (c handlerContext) Value(key any) any {
	switch key {
	case callKey{}:
		return c.call
	case grantKey{}:
		return c.call.values.Value(key)
	}
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.call.values.Value(key)
}

// logPanic leaves out the value, which may be a secret.
func logPanic(logger *slog.Logger, value any) {
	logger.Error("mcp handler panicked", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
}
