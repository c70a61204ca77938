package mcpguard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/mcpwire"
)

// A client is the transport's side of a request.
type client interface {
	// push sends a message ahead of the response, or for nil a sign of life.
	push(message []byte)

	// checkParams compares a call's arguments with the copies that came beside the body.
	checkParams(copied []copiedParam, arguments jsontext.Value) *jsonrpc.Error

	// copies returns how many such copies came.
	copies() int

	// extra returns what a handler may know of the request.
	extra() mcp.RequestExtra
}

// A request is what a client sent at once under one grant: a message, a batch of
// them, or the wish to listen to a session.
type request struct {
	// Set by the transport.
	client   client
	grant    *grant.Grant
	revision string          // as the client claims it, or ""
	streams  bool            // the client takes messages ahead of the response
	draining context.Context // ends when the request should wait for nothing but a running call

	// Set by [guard.admit].
	holder *holder
	ctx    context.Context // ends when the client leaves, or with a refusal as its cause
	cancel context.CancelCauseFunc

	outcome outcome // of the last message, if it got a response
	started bool    // a call may have reached the server
	clock   requestClock

	// Written under holder.mu.
	session  *session // the client's, if it has one
	listens  bool
	withheld *refusal // see [request.withhold]
}

func (r *request) sessionless() bool { return r.revision >= sessionlessRevision }

// negotiated returns the revision of the client's session, or else the one that it claims.
func (r *request) negotiated() string {
	if r.session != nil {
		return r.session.revision
	}
	return r.revision
}

// serve decides on one message, and has the server answer it if it may. A notification
// that is accepted has no response.
func (r *request) serve(m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	r.outcome = allowed
	role := r.holder.role
	if arguments, dropped := role.DropNulls(m.Call); dropped {
		m.Arguments, m.Params = arguments, replace(m.Params, "arguments", arguments)
	}
	if scope := r.missingScope(m); scope != "" {
		return nil, &refusal{outcome: lacksScope, scope: scope, message: "the grant lacks the scope " + string(scope)}
	}
	decision := r.decide(r.ctx, m.Call)
	switch joins, err := r.joinsRequest(m, decision.Verdict); {
	case err != nil:
		return nil, r.withhold(grantRefusal(err))
	case joins:
		return r.serveApproved(m)
	case decision.Verdict == policy.Deny:
		return r.deny(m, decision), nil
	case m.ID == nil && !strings.HasPrefix(m.Method, "notifications/"):
		return nil, refuse(badRequest, "a request needs an id")
	case decision.Verdict == policy.Ask:
		return r.serveApproved(m)
	}
	if m.Method == methodCallTool && r.sessionless() {
		if err := r.holder.guard.catalog.checkParams(r.client, m.Call); err != nil {
			return r.fail(m, badRequest, err), nil
		}
	}
	response, refused := r.forward(m)
	if response != nil {
		response = filter(role, m.Method, response)
	}
	return response, refused
}

// decide is the one decision, for presets and declared roles alike. It denies a call
// on which a role's own function panics, or for which there is nobody to ask.
func (r *request) decide(ctx context.Context, call policy.Call) (decision policy.Decision) {
	g := r.holder.guard
	defer func() {
		if value := recover(); value != nil {
			logPanic(g.logger, value)
			decision = policy.Decision{Reason: "its rule failed"}
		}
	}()
	decision = r.holder.role.DecideFor(ctx, r.grant.Caller(), call)
	if decision.Verdict == policy.Ask && g.config.Approver == nil {
		return policy.Decision{Reason: "the call needs a person's approval, and this server has no approvers"}
	}
	return decision
}

// missingScope returns the scope that a message is declared to need, if the grant is a
// preset without it. OAuth clients expect to be told, so that they can ask for more.
func (r *request) missingScope(m mcpwire.Message) controlproto.Scope {
	config := &r.holder.guard.config
	scope := config.Methods[m.Method]
	if m.Method == methodCallTool {
		scope = config.Tools[m.Name]
	}
	if preset := r.grant.Scopes(); preset == 0 || preset.Has(scope) {
		return ""
	}
	return scope
}

var errUnknownTool = invalidParams("unknown tool")

func invalidParams(message string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}

func errMissingMeta(key string) *jsonrpc.Error {
	return invalidParams(fmt.Sprintf("missing or invalid _meta field %q", key))
}

// deny answers what the role does not name as what does not exist.
func (r *request) deny(m mcpwire.Message, decision policy.Decision) *jsonrpc.Response {
	switch role, reason := r.holder.role, "denied by the grant's role: "+decision.Reason; {
	case !decision.Hidden && m.Method == methodCallTool:
		return r.toolError(m, denied, reason)
	case !decision.Hidden:
		return r.fail(m, denied, invalidParams(reason))
	case m.Method == methodCallTool:
		return r.fail(m, undeclared, errUnknownTool)
	case m.URIs != nil && hasResources(role):
		return r.fail(m, undeclared, invalidParams("Resource not found"))
	case m.Name != "" && hasPrompts(role):
		return r.fail(m, undeclared, invalidParams("unknown prompt"))
	}
	return r.fail(m, undeclared, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"})
}

func (r *request) fail(m mcpwire.Message, why outcome, err *jsonrpc.Error) *jsonrpc.Response {
	r.outcome = why
	return &jsonrpc.Response{ID: parseID(m.ID), Error: err}
}

// toolError is a response that the model gets to read.
func (r *request) toolError(m mcpwire.Message, why outcome, text string) *jsonrpc.Response {
	if m.ID == nil {
		return r.fail(m, why, invalidParams(text))
	}
	r.outcome = why
	return &jsonrpc.Response{ID: parseID(m.ID), Result: errorResult(text, r.sessionless())}
}

func errorResult(text string, typed bool) []byte {
	result := object{"isError": marshal(true), "content": marshal([]map[string]string{{"type": "text", "text": text}})}
	if typed {
		result["resultType"] = marshal("complete")
	}
	return marshal(result)
}

// push sends a message ahead of the response, if the grant may still be used.
func (r *request) push(message *jsonrpc.Request) *refusal {
	refused := r.maySend()
	if refused == nil {
		r.client.push(encode(message))
	}
	return refused
}

// aborted returns why r.ctx has ended.
func (r *request) aborted() *refusal {
	if refused, ok := errors.AsType[*refusal](context.Cause(r.ctx)); ok {
		return refused
	}
	return errHungUp
}
