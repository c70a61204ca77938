package mcpguard

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

// serveMessage asks the role about x.message, and has the server answer it if it may.
func (x *exchange) serveMessage(body []byte) (reply, *refusal) {
	decision := policy.Decision{Verdict: policy.Allow} // a response, to a request that the role let out
	if x.message.Method != "" {
		decision = x.role.Decide(x.message.Call)
	}
	// A scope can also be declared for a method that is open to every role.
	if decision.Verdict == policy.Deny || x.missingScope() != "" {
		return x.deny(decision)
	}
	if err := x.checkHeaders(); err != nil {
		return x.replyWith(&jsonrpc.Response{ID: parseID(x.message.ID), Error: err}), nil
	}
	switch x.message.Method {
	case methodInitialize:
		if len(x.message.Params) > maxInitialize {
			return reply{}, tooLarge(maxInitialize)
		}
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
	defer c.abandon()
	switch {
	case decision.Verdict == policy.Ask:
		return x.serveApproved(c)
	case x.message.Method == "":
		message, _ := jsonrpc.DecodeMessage(body) // nil on an error
		if response, ok := message.(*jsonrpc.Response); ok {
			return x.forward(c, response)
		}
		return reply{}, badRequest("it is not a JSON-RPC response")
	case c.counted:
		if refused := x.check(x.ctx); refused != nil {
			return reply{}, refused
		}
	}
	return x.forward(c, x.request(c, x.message.Params))
}

// missingScope returns the scope that x.message is declared to need, if a preset lacks it.
func (x *exchange) missingScope() controlproto.Scope {
	scope := x.Methods[x.message.Method]
	if x.message.Method == methodCallTool {
		scope = x.Tools[x.message.Name]
	}
	if preset := x.grant.Scopes(); preset == 0 || preset.Has(scope) {
		return ""
	}
	return scope
}

// deny answers what the role does not name as what does not exist, but tells a
// preset which scope it lacks.
func (x *exchange) deny(decision policy.Decision) (reply, *refusal) {
	switch method, scope := x.message.Method, x.missingScope(); {
	case scope != "":
		return reply{}, lacksScope(scope)
	case !decision.Hidden && method == methodCallTool:
		return x.toolError("denied", "denied by the grant's role: "+decision.Reason), nil
	case !decision.Hidden:
		return x.rpcError("denied", jsonrpc.CodeInvalidParams, "denied by the grant's role: "+decision.Reason), nil
	case method == methodCallTool:
		return x.rpcError("undeclared", jsonrpc.CodeInvalidParams, "unknown tool"), nil
	case x.message.URIs != nil && hasResources(x.role):
		return x.rpcError("undeclared", jsonrpc.CodeInvalidParams, "Resource not found"), nil
	case x.message.Name != "" && hasPrompts(x.role):
		return x.rpcError("undeclared", jsonrpc.CodeInvalidParams, "unknown prompt"), nil
	}
	return x.rpcError("undeclared", jsonrpc.CodeMethodNotFound, "method not found"), nil
}

func (x *exchange) rpcError(outcome string, code int64, message string) reply {
	x.outcome = outcome
	return x.replyWith(&jsonrpc.Response{ID: parseID(x.message.ID), Error: &jsonrpc.Error{Code: code, Message: message}})
}

// toolError is an answer that the model gets to read.
func (x *exchange) toolError(outcome, text string) reply {
	x.outcome = outcome
	result := map[string]any{"isError": true, "content": []map[string]string{{"type": "text", "text": text}}}
	if x.sessionless() {
		result["resultType"] = "complete"
	}
	return x.replyWith(&jsonrpc.Response{ID: parseID(x.message.ID), Result: marshal(result)})
}

// marshal is for the guard's own values, and raw ones that mcpwire has read.
func marshal(value any) []byte {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return data
}
