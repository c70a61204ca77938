// Package policy decides what a role may do on an MCP server. Given a [Role]
// and a [Call], it answers allow, ask or deny, with a reason. It has no clock,
// lock or socket: package grant says who holds a role, and mcpguard enforces it.
//
//	site := policy.Under("/srv/site", os.DirFS("/"))
//	reader := policy.Role{TTL: 8 * time.Hour, Tools: policy.Tools{
//		"read_text_file": {Args: policy.Args{"path": site}},
//	}}
//	editor := reader.With(policy.Tools{
//		"write_file": {Ask: true, Args: policy.Args{"path": site, "content": policy.Any}},
//	})
//
// What a role does not name is denied. We cannot know how a server reads a
// value, so a [Rule] passes only a spelling that every reader takes the same
// way, and repairs nothing. For a decision that needs several arguments or the
// caller, such as "ask above 100", see [By].
package policy

import (
	"maps"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

// Roles are roles by name. A name is 1 to 64 ASCII letters, digits, dots,
// hyphens and underscores. The names of the three presets, observe, control and
// controlInterrupt, are reserved.
type Roles map[string]Role

// A Role says what its holder may do. Do not change one that is in use.
type Role struct {
	// TTL is the longest lifetime of a grant, and its default. Zero is one hour.
	TTL time.Duration

	Tools   Tools
	Prompts Prompts

	// Resources passes the URIs that may be listed, read and subscribed to. A
	// template is listed if its own text passes. The zero Rule passes none.
	Resources Rule

	// Methods are allowed whole, whatever they name: "resources/read" allows every
	// resource. What the server may ask of the client beyond elicitation, which is
	// [Sampling] and [Roots], must be here too.
	Methods []string
}

// What a server can ask of a client, for [Role.Methods].
const (
	Sampling = "sampling/createMessage"
	Roots    = "roots/list"
)

// Tools are a role's tools by name.
type Tools map[string]Tool

// A Tool says how a tool may be called.
type Tool struct {
	// Ask makes each call wait for a person's approval.
	Ask bool

	// Args limits the arguments. Left out, it is [AnyArgs].
	Args Args

	// Decide judges each call that passes Args, as a whole and with its caller. It
	// can deny the call or ask for approval, but cannot waive Ask. See [By].
	Decide Decider

	// Approvers are the only people who may decide on this tool's calls. Without
	// any, all of the host's approvers may.
	Approvers []envelope.PublicKey

	// Quorum is how many approvers must agree. Zero means one.
	Quorum int

	// IdempotencyKey names an argument, such as "operation_id". A repeat with the
	// same value gets the first call's result, and does not run. It needs Ask.
	IdempotencyKey string
}

// Prompts are a role's prompts by name, each with the rules for its arguments. Only
// one with nil Args offers completions.
type Prompts map[string]Args

// Args gives the rule for each argument. Only those listed may be present, and each
// must be unless its rule is [Rule.Optional], since the server's default could be
// anything.
//
// Unlike most maps, a nil Args differs from an empty one: it sets no limit. Write
// [AnyArgs] or [NoArgs] to say which you mean, and start from Args{} when you build
// one in a loop.
type Args map[string]Rule

var (
	// AnyArgs allows any arguments. It is nil.
	AnyArgs Args

	// NoArgs allows only a call without arguments.
	NoArgs = Args{}
)

// Everything returns a role that allows all of MCP. Tools that [Role.With] adds
// to it keep their rules. The server must have each of those, since a misspelt name
// would leave the real tool without its rule: see [Role.CheckServer].
func Everything() Role {
	return Role{Methods: []string{
		callTool, getPrompt, listPrompts, complete, Sampling, Roots,
		readResource, listResources, listTemplates, subscribe, unsubscribe,
	}}
}

// With returns a copy of r that also has these tools, in place of any of the same
// name.
func (r Role) With(tools Tools) Role {
	all := Tools{}
	maps.Copy(all, r.Tools)
	maps.Copy(all, tools)
	r.Tools = all
	return r
}
