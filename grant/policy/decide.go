package policy

import (
	"bytes"
	"fmt"
	"maps"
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

	// Reason repeats nothing from the call. A rule's names the argument and the
	// rule, so that a model can correct itself.
	Reason string
}

var (
	allowed   = Decision{Verdict: Allow, Reason: "the role allows it"}
	asks      = Decision{Verdict: Ask, Reason: "the role needs a person's approval for this tool"}
	ambiguous = Decision{Reason: "the arguments must be one JSON object in valid Unicode, with no key twice, even in another case"}
	hidden    = Decision{Hidden: true, Reason: "the role does not name it"}
)

func allowIf(ok bool) Decision {
	if ok {
		return allowed
	}
	return hidden
}

// Decide answers a request or notification of a client.
func (r Role) Decide(call Call) Decision {
	if tool, named := r.Tools[call.Name]; named && call.Method == callTool {
		if tool.Ask {
			if len(call.Arguments) > 0 && mcpwire.Check(call.Arguments) != nil {
				return ambiguous
			}
			return tool.Args.decide(call.Arguments, asks)
		}
		return tool.Args.decide(call.Arguments, allowed)
	}
	if args, named := r.Prompts[call.Name]; named && call.Method == getPrompt {
		return args.decide(call.Arguments, allowed)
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
		return !slices.ContainsFunc(strings.FieldsFunc(uri, func(c rune) bool { return strings.ContainsRune("/?#", c) }), unclean)
	})
}

// decide returns yes if the arguments pass.
func (args Args) decide(arguments jsontext.Value, yes Decision) Decision {
	if args == nil {
		return yes
	}
	required := 0
	for _, rule := range args {
		if !rule.optional {
			required++
		}
	}
	var reason string
	present := make([]string, 0, 8)
	err := mcpwire.Members(arguments, func(name string, value jsontext.Value) bool {
		switch rule, listed := args[name]; {
		case !listed:
			reason = fmt.Sprintf("only these arguments are allowed: %q", slices.Sorted(maps.Keys(args)))
		case !rule.anything && bytes.IndexByte(value, '{') >= 0 && mcpwire.Check(value) != nil:
			reason = ambiguous.Reason
		case !rule.passes(value):
			reason = fmt.Sprintf("the argument %q must be %s", name, rule)
		case !rule.optional:
			present = append(present, name)
		}
		return reason == ""
	})
	switch {
	case err != nil:
		return ambiguous
	case reason != "":
		return Decision{Reason: reason}
	case len(present) < required:
		for _, name := range slices.Sorted(maps.Keys(args)) {
			if rule := args[name]; !rule.optional && !slices.Contains(present, name) {
				return Decision{Reason: fmt.Sprintf("the argument %q is missing, and must be %s", name, rule)}
			}
		}
	}
	return yes
}
