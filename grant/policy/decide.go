package policy

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/mcpwire"
)

const (
	callTool      = "tools/call"
	getPrompt     = "prompts/get"
	listPrompts   = "prompts/list"
	readResource  = "resources/read"
	listResources = "resources/list"
	listTemplates = "resources/templates/list"
	subscribe     = "resources/subscribe"
	unsubscribe   = "resources/unsubscribe"
	listen        = "subscriptions/listen"
	complete      = "completion/complete"
)

// A Call is what a message asks for, as [mcpwire.Read] finds it.
type Call = mcpwire.Call

// A Verdict is the answer to a call. The zero Verdict denies.
type Verdict uint8

// The verdicts.
const (
	Deny Verdict = iota
	Ask          // allow once a person has approved this very call
	Allow
)

// String returns "deny", "ask" or "allow".
func (v Verdict) String() string { return [...]string{"deny", "ask", "allow"}[v] }

// A Decision is a verdict with its reason.
type Decision struct {
	Verdict Verdict

	// Hidden marks a denial of something that the role does not name. Answer it
	// as if that did not exist. Any other denial is a rule's.
	Hidden bool

	// Reason is for the model to read. A rule's names the argument and the rule, so
	// that the model can correct itself, and repeats nothing from the call.
	Reason string
}

var (
	allowed = Decision{Verdict: Allow, Reason: "the role allows it"}
	asks    = Decision{Verdict: Ask, Reason: "the role needs a person's approval for this tool"}
	hidden  = Decision{Hidden: true, Reason: "the role does not name it"}
)

func allowIf(ok bool) Decision {
	if ok {
		return allowed
	}
	return hidden
}

// Decide is [Role.DecideFor] for a caller of whom nothing is known.
func (r Role) Decide(call Call) Decision { return r.DecideFor(context.Background(), Caller{}, call) }

// DecideFor answers a request or notification of a client. Only a tool's [Decider]
// gets ctx and the caller.
func (r Role) DecideFor(ctx context.Context, caller Caller, call Call) Decision {
	if tool, named := r.Tools[call.Name]; named && call.Method == callTool {
		return tool.decide(ctx, caller, call.Arguments)
	}
	if args, named := r.Prompts[call.Name]; named && call.Method == getPrompt {
		return args.decide(call.Arguments)
	}
	if slices.Contains(r.Methods, call.Method) {
		return allowed
	}
	switch call.Method {
	case "initialize", "server/discover", "ping", "tools/list", "logging/setLevel",
		"notifications/initialized", "notifications/cancelled", "notifications/progress":
		return allowed
	case "notifications/roots/list_changed":
		return allowIf(r.Requests(Roots))
	case listPrompts:
		return allowIf(len(r.Prompts) > 0)
	case listResources, listTemplates:
		return allowIf(r.Resources.pass != nil)
	case readResource, subscribe, unsubscribe:
		return allowIf(len(call.URIs) == 1 && r.hasResource(call.URIs[0]))
	case listen:
		return allowIf(slices.Contains(r.Methods, subscribe) || r.hasResources(call.URIs))
	case complete:
		args, prompt := r.Prompts[call.Name] // a completion could list what a rule forbids
		return allowIf((prompt && args == nil || call.Name == "" && len(call.URIs) > 0) && r.hasResources(call.URIs))
	}
	return hidden
}

func (t Tool) decide(ctx context.Context, caller Caller, arguments jsontext.Value) Decision {
	decision := t.Args.decide(arguments)
	if decision.Verdict == Allow && t.Decide.decide != nil {
		decision = t.Decide.decide(ctx, caller, arguments)
	}
	if decision.Verdict != Allow || !t.Ask {
		return decision
	}
	if len(arguments) > 0 && mcpwire.Check(arguments) != nil {
		return ambiguous
	}
	return asks
}

// Lists reports whether the result of a list method, such as "tools/list", may
// show the entry with this name, URI or template.
func (r Role) Lists(method, entry string) bool {
	switch method {
	case "tools/list":
		_, named := r.Tools[entry]
		return named || slices.Contains(r.Methods, callTool)
	case listPrompts:
		_, named := r.Prompts[entry]
		return named || slices.Contains(r.Methods, method)
	case listResources, listTemplates:
		return slices.Contains(r.Methods, method) || r.hasResource(entry)
	}
	return false
}

// Requests reports whether the server may send the client a request of this method.
func (r Role) Requests(method string) bool {
	return method == "ping" || method == "elicitation/create" || slices.Contains(r.Methods, method)
}

func (r Role) hasResources(uris []string) bool {
	return !slices.ContainsFunc(uris, func(uri string) bool { return !r.hasResource(uri) })
}

// hasResource also refuses a URI that a server could resolve to one outside a
// pattern such as file:///site/.* by removing a dot segment.
func (r Role) hasResource(uri string) bool {
	quoted, err := jsontext.AppendQuote(nil, uri)
	return err == nil && r.Resources.passes(quoted) && everyReading(uri, func(uri string) bool {
		segments := strings.FieldsFunc(uri, func(c rune) bool { return strings.ContainsRune("/?#", c) })
		return !slices.ContainsFunc(segments, unclean)
	})
}
