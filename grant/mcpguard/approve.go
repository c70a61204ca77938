package mcpguard

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/mcpwire"
)

const (
	progressInterval = 5 * time.Second
	logLevelKey      = mcp.MetaKeyLogLevel //nolint:staticcheck // deprecated, but clients send it
)

// A Call is a tool call that needs a person's approval. Nothing of the request
// but this, the progress token and the protocol's own settings reaches the server.
type Call struct {
	Grant      *grant.Grant
	Tool       string
	Definition []byte // the tool's JSON, as the server lists it
	Arguments  []byte // a JSON object, as it was received
	Input      []byte // nil, or a JSON object with inputResponses and requestState
}

// A starter hands the approved call back to its exchange.
type starter struct {
	x     *exchange
	asked Call
}

func (s starter) Check(ctx context.Context, _ approvals.Call) error { return s.x.recheck(ctx, s.asked) }

func (s starter) Run(_ context.Context, approved approvals.Call) approvals.Result {
	return approvals.Result{Response: marshal([][]byte{approved.Arguments, approved.Input})}
}

func (x *exchange) await(ctx context.Context, c Call) (Call, error) {
	call := approvals.Call{Grant: c.Grant, Tool: c.Tool, Definition: c.Definition, Arguments: c.Arguments, Input: c.Input}
	result, err := x.Approver.Await(ctx, call, starter{x, c})
	if err != nil {
		return Call{}, err
	}
	var parts [2][]byte
	err = json.Unmarshal(result.Response, &parts)
	c.Arguments, c.Input = parts[0], parts[1]
	return c, err
}

// serveApproved runs the call that a person approves in place of x.message.
func (x *exchange) serveApproved(c *call) (reply, *refusal) {
	if x.message.ID == nil {
		return reply{status: http.StatusAccepted}, nil // no caller would wait
	}
	asked := Call{Grant: x.grant, Tool: x.message.Name, Arguments: x.message.Arguments}
	if asked.Arguments == nil {
		asked.Arguments = []byte("{}")
	}
	if input := pick(x.message.Params, "inputResponses", "requestState"); len(input) > 0 {
		asked.Input = marshal(input)
	}
	var err error
	if asked.Definition, err = x.definition(c.ctx, asked.Tool); err != nil {
		return x.rpcError("undeclared", jsonrpc.CodeInvalidParams, "unknown tool"), nil
	}
	meta := protocolMeta(x.message.Meta)

	approved, err := x.hold(c, asked, meta["progressToken"])
	if refused, ok := errors.AsType[*refusal](err); ok {
		return reply{}, refused
	}
	switch {
	case errors.Is(err, approvals.ErrPending):
		return x.toolError("pending", "This call is waiting for a person's approval, and has not run. Repeat exactly the same call to keep waiting."), nil
	case err != nil:
		return x.toolError("not-approved", err.Error()), nil
	}
	message, err := mcpwire.Read(approved.request(meta))
	if err != nil || x.role.Decide(message.Call).Verdict == policy.Deny {
		return x.toolError("denied", "This call has not run: the grant's role does not allow what was approved"), nil
	}
	c.approved = true
	return x.forward(c, x.request(c, message.Params))
}

// hold waits for the Approver, and meanwhile sends progress if there is a token.
func (x *exchange) hold(c *call, asked Call, token jsontext.Value) (approved Call, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, x.Hold)
	defer cancel()
	decided := make(chan struct{})
	go func() {
		defer close(decided)
		approved, err = x.await(ctx, asked)
	}()
	tick := time.Tick(progressInterval)
	for n := 1.0; ; n++ {
		if token != nil && x.acceptsStream {
			// Progress must rise, so ours stays below what the tool is likely to report.
			params := map[string]any{"progressToken": token, "progress": n / 1e6, "message": "waiting for a person's approval"}
			_ = x.sendEvent(encode(&jsonrpc.Request{Method: "notifications/progress", Params: marshal(params)})) // a refusal ends ctx
		}
		select {
		case <-tick:
		case <-decided:
			return approved, err
		}
	}
}

// recheck repeats every check, since a link or a tool may have changed in the wait.
func (x *exchange) recheck(ctx context.Context, asked Call) error {
	definition, err := x.definition(ctx, asked.Tool)
	refused := x.check(ctx)
	switch decision := x.role.Decide(x.message.Call); {
	case ctx.Err() != nil:
		return ctx.Err()
	case refused != nil:
		return refused
	case decision.Verdict == policy.Deny:
		return errors.New(decision.Reason)
	case err != nil || !bytes.Equal(definition, asked.Definition):
		return errors.New("the tool has changed since approval was asked; repeat the call to ask again")
	}
	return nil
}

// protocolMeta keeps of _meta what the protocol needs, and none of the agent's free
// text but the progress token. The SDK refuses a version that it does not know.
func protocolMeta(all jsontext.Value) map[string]jsontext.Value {
	meta := pick(all, "progressToken", mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, logLevelKey)
	if kind := meta["progressToken"].Kind(); kind != '"' && kind != '0' {
		delete(meta, "progressToken")
	}
	if meta[mcp.MetaKeyProtocolVersion].Kind() != '"' {
		delete(meta, mcp.MetaKeyProtocolVersion)
	}
	if !logLevel.Match(meta[logLevelKey]) {
		delete(meta, logLevelKey)
	}
	if claimed := meta[mcp.MetaKeyClientCapabilities]; claimed != nil {
		type flag *struct{} // present or not, and nothing more
		var known struct {
			Elicitation *struct {
				Form flag `json:"form,omitzero"`
				URL  flag `json:"url,omitzero"`
			} `json:"elicitation,omitzero"`
			Sampling *struct {
				Context flag `json:"context,omitzero"`
				Tools   flag `json:"tools,omitzero"`
			} `json:"sampling,omitzero"`
			Roots flag `json:"roots,omitzero"`
		}
		_ = json.Unmarshal(claimed, &known) // what cannot be read is not claimed
		meta[mcp.MetaKeyClientCapabilities] = marshal(known)
	}
	return meta
}

var logLevel = regexp.MustCompile(`^"(debug|info|notice|warning|error|critical|alert|emergency)"$`)

// request spells the call's arguments and input byte for byte.
func (c Call) request(meta map[string]jsontext.Value) []byte {
	params := pick(c.Input, "inputResponses", "requestState")
	params["name"] = marshal(c.Tool)
	params["_meta"] = marshal(meta)
	body := append([]byte(`{"jsonrpc":"2.0","method":"tools/call","params":{"arguments":`), c.Arguments...)
	for key, value := range params {
		body = append(append(body, `,"`+key+`":`...), value...)
	}
	return append(body, "}}"...)
}

// pick returns those of the keys that an object has.
func pick(object jsontext.Value, keys ...string) map[string]jsontext.Value {
	picked := map[string]jsontext.Value{}
	_ = mcpwire.Members(object, func(key string, value jsontext.Value) bool { // what is no object has no key
		if slices.Contains(keys, key) {
			picked[key] = value
		}
		return true
	})
	return picked
}
