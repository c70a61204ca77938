package policy

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/mcpwire"
)

var ambiguous = Decision{
	Reason: "the arguments must be one JSON object in valid Unicode, with no key twice, even in another case",
}

func (args Args) decide(arguments jsontext.Value) Decision {
	if args == nil {
		return allowed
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
			reason = fmt.Sprintf("only these arguments are allowed: %q", args.names())
		case !rule.anything && bytes.IndexByte(value, '{') >= 0 && mcpwire.Check(value) != nil:
			reason = ambiguous.Reason
		case args.unset(name, value):
			reason = fmt.Sprintf("the argument %q cannot be null; leave it out, or make it %s", name, rule)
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
		for _, name := range args.names() {
			if rule := args[name]; !rule.optional && !slices.Contains(present, name) {
				return Decision{Reason: fmt.Sprintf("the argument %q is missing, and must be %s", name, rule)}
			}
		}
	}
	return allowed
}

// unset reports whether an argument is a null that is refused, though it may be left out.
func (args Args) unset(name string, value jsontext.Value) bool {
	if value.Kind() != 'n' {
		return false
	}
	rule, listed := args[name]
	return !listed || rule.optional && !rule.passes(value)
}

// DropNulls returns a call's arguments without each null that the role refuses where
// it allows the argument to be left out. Many clients send null for what is unset, but
// a server can read null as "no limit", so it must not get it. Call DropNulls before
// you decide, and pass on only what it returns. The other values keep their spelling.
func (r Role) DropNulls(call Call) (arguments jsontext.Value, dropped bool) {
	var args Args
	switch call.Method {
	case callTool:
		args = r.Tools[call.Name].Args
	case getPrompt:
		args = r.Prompts[call.Name]
	}
	if args == nil || !bytes.Contains(call.Arguments, []byte("null")) {
		return call.Arguments, false
	}
	var members [][]byte
	err := mcpwire.Members(call.Arguments, func(name string, value jsontext.Value) bool {
		if args.unset(name, value) {
			dropped = true
			return true
		}
		key, _ := jsontext.AppendQuote(nil, name) // Members gives only valid UTF-8
		members = append(members, slices.Concat(key, []byte(":"), value))
		return true
	})
	if err != nil || !dropped {
		return call.Arguments, false
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), true
}
