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
	phase   phase
	hurried bool // this phase has its deadline
}

type phase uint8

const (
	reading phase = iota
	working
	sending // the last check has passed
	refusing
)

func (g *guard) enter(x *exchange, next phase) (last phase) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, x.phase, x.hurried = x.phase, next, false
	return last
}

// conn may have no deadlines, if the writer is wrapped; its server's then apply.
func (x *exchange) conn() *http.ResponseController { return http.NewResponseController(x.response.w) }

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
	if !known {
		go g.watch(x.grant)
	}
	x.work, x.cancel = context.WithCancel(x.request)
	g.flights[x.grant] = append(flights, x)
	return nil
}

// watch looks after a grant's exchanges until it dies.
func (g *guard) watch(under *grant.Grant) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			g.hurry(under, time.Now().Add(patience-time.Second))
		case <-under.Context().Done():
			g.abort(under)
			return
		}
	}
}

// hurry sets a deadline for each client that is being waited on. Few ever are,
// and two timers on every request were a fifth of the guard's cost.
func (g *guard) hurry(under *grant.Grant, deadline time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, x := range g.flights[under] {
		switch {
		case x.hurried:
		case x.phase == reading:
			_ = x.conn().SetReadDeadline(deadline)
		case x.phase == sending:
			_ = x.conn().SetWriteDeadline(deadline)
		}
		x.hurried = true
	}
}

// abort stops a dead grant's work. It also cuts off a response that is on its
// way, so that a client cannot put off its reading until after a revocation.
func (g *guard) abort(dead *grant.Grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, x := range g.flights[dead] {
		switch x.cancel(); x.phase {
		case reading:
			_ = x.conn().SetReadDeadline(time.Now().Add(time.Second)) // nobody is left to hurry it
		case sending:
			_ = x.conn().SetWriteDeadline(time.Unix(1, 0))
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
	if x.grant.Context().Err() != nil {
		return badBearer
	}
	x.phase, x.hurried = sending, false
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
