package mcpguard

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
)

// serveMessage asks the role about x.message, and has the server answer it if it may.
func (x *exchange) serveMessage(body []byte) (reply, *refusal) {
	decision := policy.Decision{Verdict: policy.Allow} // a response, to a request that the role let out
	if x.message.Method != "" {
		decision = x.role.Decide(x.message.Call)
	}
	if decision.Verdict == policy.Deny {
		return x.deny(decision)
	}
	switch x.message.Method {
	case methodCancelled:
		x.cancelCall(x)
	case methodListen:
		if refused := x.admitListener(x); refused != nil {
			return reply{}, refused
		}
	}
	c, refused := x.startCall(x)
	if refused != nil {
		return reply{}, refused
	}
	defer c.leave()
	if decision.Verdict == policy.Ask {
		return x.serveApproved(c)
	}
	if c.counted {
		if refused := x.check(x.ctx); refused != nil {
			return reply{}, refused
		}
	}
	return x.run(c, body)
}

func (x *exchange) run(c *call, body []byte) (reply, *refusal) {
	if x.ctx.Err() != nil {
		return reply{}, x.aborted()
	}
	answer, refused := x.forward(context.WithValue(x.ctx, callKey{}, c), http.MethodPost, body)
	if c.panicked.Load() {
		x.outcome = "panicked"
	}
	if full := c.refused.Load(); full != nil && refused == nil {
		return reply{}, full
	}
	return answer, refused
}

// deny answers what the role does not name as what does not exist, but tells a
// preset which scope it lacks.
func (x *exchange) deny(decision policy.Decision) (reply, *refusal) {
	method, scope := x.message.Method, x.Methods[x.message.Method]
	if method == methodCallTool {
		scope = x.Tools[x.message.Name]
	}
	if scope != "" && x.grant.Scopes() != 0 {
		return reply{}, lacksScope(scope)
	}
	x.outcome = "undeclared"
	switch {
	case !decision.Hidden && method == methodCallTool:
		return x.toolError("denied", "denied by the grant's role: "+decision.Reason), nil
	case !decision.Hidden:
		x.outcome = "denied"
		return x.rpcError(jsonrpc.CodeInvalidParams, "denied by the grant's role: "+decision.Reason), nil
	case method == methodCallTool:
		return x.rpcError(jsonrpc.CodeInvalidParams, "unknown tool"), nil
	case x.message.URIs != nil && hasResources(x.role):
		return x.rpcError(mcp.CodeResourceNotFound, "Resource not found"), nil
	case x.message.Name != "" && hasPrompts(x.role):
		return x.rpcError(jsonrpc.CodeInvalidParams, "unknown prompt"), nil
	}
	return x.rpcError(jsonrpc.CodeMethodNotFound, "method not found"), nil
}

// rpcError has the status that the request's revision gives the code.
func (x *exchange) rpcError(code int64, message string) reply {
	status := http.StatusOK
	switch {
	case x.message.ID == nil:
		return reply{status: http.StatusAccepted} // a notification has no answer
	case x.sessionless() && code == jsonrpc.CodeMethodNotFound:
		status = http.StatusNotFound
	case x.sessionless():
		status = http.StatusBadRequest
	}
	return reply{status: status, body: encode(rpc{ID: x.message.ID, Error: &jsonrpc.Error{Code: code, Message: message}})}
}

// toolError is an answer that the model gets to read.
func (x *exchange) toolError(outcome, text string) reply {
	if x.outcome = outcome; x.message.ID == nil {
		return reply{status: http.StatusAccepted}
	}
	result := map[string]any{"isError": true, "content": []map[string]string{{"type": "text", "text": text}}}
	if x.sessionless() {
		result["resultType"] = "complete"
	}
	return reply{status: http.StatusOK, body: encode(rpc{ID: x.message.ID, Result: result})}
}

// An rpc is a JSON-RPC message of the guard's own.
type rpc struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  any            `json:"params,omitzero"`
	Result  any            `json:"result,omitzero"`
	Error   *jsonrpc.Error `json:"error,omitzero"`
}

func encode(message rpc) []byte {
	message.Version = "2.0"
	// It cannot fail: the raw values in it were read by mcpwire.
	data, _ := json.Marshal(message, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}
