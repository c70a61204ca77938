package mcpguard

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant"
)

// spareRequests lets a grant that is at its limit of calls still cancel one.
const spareRequests = 8

// An exchange is one HTTP request, and so one MCP message.
type exchange struct {
	grant *grant.Grant
	ctx   context.Context // ends with the request or the grant
	end   func()

	// Set while the SDK serves the request.
	method, tool string
	outcome      string   // of a denial that is answered in JSON-RPC
	refused      *refusal // replaces the response
	response     heldResponse

	// Under guard.mu.
	id     jsonrpc.ID
	cancel context.CancelFunc // set once a handler runs
}

type exchangeKey struct{}

func exchangeFrom(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (g *guard) admit(request context.Context, x *exchange) *refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.flights[x.grant])-spareRequests >= g.MaxCalls {
		return tooMany
	}
	g.flights[x.grant] = append(g.flights[x.grant], x)
	ctx, cancel := context.WithCancel(request)
	stop := context.AfterFunc(x.grant.Context(), cancel)
	x.ctx, x.end = ctx, func() { stop(); cancel() }
	return nil
}

func (g *guard) release(x *exchange) {
	x.end()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flights[x.grant] = slices.DeleteFunc(g.flights[x.grant], func(other *exchange) bool { return other == x })
	if len(g.flights[x.grant]) == 0 {
		delete(g.flights, x.grant)
	}
}

func (g *guard) noteRequest(ctx context.Context, summary mcp.StreamableHTTPRequestSummary) {
	x := exchangeFrom(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	x.method, x.id = summary.Method, summary.RequestID
}

// startCall counts x as a call in flight, which cancel stops.
func (g *guard) startCall(x *exchange, cancel context.CancelFunc) *refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := 0
	for _, other := range g.flights[x.grant] {
		if other.cancel != nil {
			calls++
		}
	}
	if calls >= g.MaxCalls {
		return tooMany
	}
	x.cancel = cancel
	return nil
}

// cancelCall acts on a cancellation, which a stateless SDK server cannot match
// to its call. Clients that share a bearer may use the same id; then neither
// call is cancelled.
func (g *guard) cancelCall(under *grant.Grant, notification []byte) {
	var message struct{ Params mcp.CancelledParams }
	if json.Unmarshal(notification, &message) != nil {
		return
	}
	id, err := jsonrpc.MakeID(message.Params.RequestID)
	if err != nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var calls []*exchange
	for _, x := range g.flights[under] {
		if x.cancel != nil && x.id == id {
			calls = append(calls, x)
		}
	}
	if len(calls) == 1 {
		calls[0].cancel()
	}
}
