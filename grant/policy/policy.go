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
// way, and repairs nothing.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"
)

// Roles are roles by name. A name is 1 to 64 ASCII letters, digits, dots,
// hyphens and underscores.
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
	Ask  bool // each call waits for a person's approval
	Args Args
}

// Prompts are a role's prompts by name, each with the rules for its arguments. Only
// one with nil Args offers completions.
type Prompts map[string]Args

// Args gives the rule for each argument. Nil allows any arguments. Otherwise only
// those listed may be present, and each must be unless its rule is
// [Rule.Optional], since the server's default could be anything.
type Args map[string]Rule

// Everything returns a role that allows all of MCP. Tools that [Role.With] adds
// to it keep their rules.
func Everything() Role {
	return Role{Methods: []string{
		callTool, getPrompt, listPrompts, readResource, listResources, listTemplates, subscribe, unsubscribe, complete, Sampling, Roots,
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

// ErrBadRole is the class of the errors of [Roles.Check].
var ErrBadRole = errors.New("bad role")

var roleName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// Check reports every mistake in the declarations, such as a pattern that does
// not compile. A rule with a mistake passes nothing.
func (roles Roles) Check() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		role := roles[name]
		report := func(where string, err error) {
			if err != nil {
				errs = append(errs, fmt.Errorf("%w %q: %s: %w", ErrBadRole, name, where, err))
			}
		}
		if !roleName.MatchString(name) {
			report("name", errors.New("want 1 to 64 letters, digits, dots, hyphens or underscores"))
		}
		if role.TTL != 0 && role.TTL < time.Second {
			report("TTL", errors.New("want at least one second"))
		}
		report("Resources", role.Resources.err)
		for tool, t := range role.Tools {
			report(fmt.Sprintf("tool %q", tool), t.Args.mistake())
		}
		for prompt, args := range role.Prompts {
			report(fmt.Sprintf("prompt %q", prompt), args.mistake())
		}
	}
	return errors.Join(errs...)
}

func (args Args) mistake() error {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if err := args[name].mistake(); err != nil {
			return fmt.Errorf("argument %q: %w", name, err)
		}
	}
	return nil
}
