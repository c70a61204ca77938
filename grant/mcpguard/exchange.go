package mcpguard

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant"
)

// spareRequests lets a grant that is at its limit of calls still cancel one.
const spareRequests = 8

// An exchange is one HTTP request, and so one MCP message.
type exchange struct {
	grant   *grant.Grant
	request context.Context
	work    context.Context // ends with the request, the grant or a cancellation
	cancel  context.CancelFunc

	// Set while the SDK serves the request.
	method, tool string
	outcome      string   // of a denial that is answered in JSON-RPC
	refused      *refusal // replaces the response
	response     heldResponse

	// Under guard.mu.
	id      jsonrpc.ID
	calling bool // a handler runs
	sending bool // the last check has passed
}

type exchangeKey struct{}

func exchangeFrom(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// workContext is the SDK's context for a handler, made to end with the
// exchange's work. The SDK's own outlasts even the request.
type workContext struct {
	context.Context
	sdk context.Context
}

func (c workContext) Value(key any) any { return c.sdk.Value(key) }

func (g *guard) admit(x *exchange) *refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	flights, known := g.flights[x.grant]
	if len(flights)-spareRequests >= g.MaxCalls {
		return tooMany
	}
	if under := x.grant; !known {
		context.AfterFunc(under.Context(), func() { g.abort(under) })
	}
	x.work, x.cancel = context.WithCancel(x.request)
	g.flights[x.grant] = append(flights, x)
	return nil
}

// abort stops a dead grant's work. It also cuts off a response that is on its
// way, so that a client cannot put off its reading until after a revocation.
func (g *guard) abort(dead *grant.Grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, x := range g.flights[dead] {
		if x.cancel(); x.sending {
			_ = http.NewResponseController(x.response.w).SetWriteDeadline(time.Unix(1, 0))
		}
	}
	delete(g.flights, dead)
}

func (g *guard) release(x *exchange) {
	x.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	if flights, known := g.flights[x.grant]; known {
		g.flights[x.grant] = slices.DeleteFunc(flights, func(other *exchange) bool { return other == x })
	}
}

// startSending leaves no moment at which a death neither refuses the response
// nor cuts it off.
func (g *guard) startSending(x *exchange) *refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	if x.sending = x.grant.Context().Err() == nil; !x.sending {
		return badBearer
	}
	return nil
}

func (g *guard) noteRequest(ctx context.Context, summary mcp.StreamableHTTPRequestSummary) {
	x := exchangeFrom(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	x.method, x.id = summary.Method, summary.RequestID
}

// startCall counts x as a call in flight.
func (g *guard) startCall(x *exchange) *refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := 0
	for _, other := range g.flights[x.grant] {
		if other.calling {
			calls++
		}
	}
	if calls >= g.MaxCalls {
		return tooMany
	}
	x.calling = true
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
		if x.calling && x.id == id {
			calls = append(calls, x)
		}
	}
	if len(calls) == 1 {
		calls[0].cancel()
	}
}
