package mcpguard

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/grant/policy"
)

// lists gives, for each method that lists, the key of its entries and of an entry's name.
var lists = map[string]struct{ entries, name string }{
	methodListTools:            {"tools", "name"},
	methodListPrompts:          {"prompts", "name"},
	"resources/list":           {"resources", "uri"},
	"resources/templates/list": {"resourceTemplates", "uriTemplate"},
}

// filter shows a role only what it may use, and keeps the result out of caches. It works
// on the JSON that is about to leave, so it holds whichever handler made that.
func filter(role policy.Role, method string, response *jsonrpc.Response) *jsonrpc.Response {
	if response.Error != nil {
		return response
	}
	result := jsontext.Value(response.Result)
	if method == methodCallTool && !bytes.Contains(result, []byte(`"inputRequests"`)) {
		return response // nothing below applies, and a tool's result can be large
	}
	list, isList := lists[method]
	var denial *jsonrpc.Error
	result = rewrite(result, func(key string, value jsontext.Value) jsontext.Value {
		switch {
		case isList && key == list.entries:
			return filterList(role, method, elements(value))
		case key == "capabilities" && (method == methodInitialize || method == methodDiscover):
			return filterCapabilities(role, value)
		case key == "cacheScope":
			return marshal("private")
		case key == "ttlMs":
			return marshal(0)
		case key == "inputRequests": // from 2026-07-28 on, the server's requests travel in its result
			for _, input := range members(value) {
				denial = cmp.Or(denial, mayRequest(role, unquote(member(input, "method"))))
			}
		}
		return value
	})
	if denial != nil {
		return &jsonrpc.Response{ID: response.ID, Error: denial}
	}
	return &jsonrpc.Response{ID: response.ID, Result: []byte(result)}
}

func filterList(role policy.Role, method string, entries []jsontext.Value) jsontext.Value {
	var shown []jsontext.Value
	for _, entry := range entries {
		name := unquote(member(entry, lists[method].name))
		switch {
		case !role.Lists(method, name):
			continue
		case method == methodListTools && role.Tools[name].Args != nil:
			entry = replace(entry, "inputSchema", filterSchema(role.Tools[name].Args, member(entry, "inputSchema")))
		case method == methodListPrompts && role.Prompts[name] != nil:
			arguments := slices.DeleteFunc(elements(member(entry, "arguments")), func(argument jsontext.Value) bool {
				return !allows(role.Prompts[name], unquote(member(argument, "name")))
			})
			entry = replace(entry, "arguments", marshal(arguments))
		}
		shown = append(shown, entry)
	}
	return marshal(shown)
}

// filterSchema leaves out the arguments that the role would deny.
func filterSchema(args policy.Args, schema jsontext.Value) jsontext.Value {
	return rewrite(schema, func(key string, value jsontext.Value) jsontext.Value {
		switch key {
		case "properties":
			return rewrite(value, func(name string, property jsontext.Value) jsontext.Value {
				if !allows(args, name) {
					return nil
				}
				return property
			})
		case "required":
			return marshal(slices.DeleteFunc(elements(value), func(name jsontext.Value) bool {
				return !allows(args, unquote(name))
			}))
		}
		return value
	})
}

func allows(args policy.Args, name string) bool {
	_, listed := args[name]
	return listed
}

func filterCapabilities(role policy.Role, all jsontext.Value) jsontext.Value {
	prompts, resources := hasPrompts(role), hasResources(role)
	hidden := map[string]bool{
		"prompts":     !prompts,
		"resources":   !resources,
		"completions": !prompts && !resources && !mayUse(role, "completion/complete"),
	}
	return rewrite(all, func(name string, capability jsontext.Value) jsontext.Value {
		if hidden[name] {
			return nil
		}
		return capability
	})
}

// mayReachClient judges a request or notification of the server.
func mayReachClient(role policy.Role, message *jsonrpc.Request) *jsonrpc.Error {
	switch {
	case message.IsCall():
		return mayRequest(role, message.Method)
	case message.Method == "notifications/prompts/list_changed" && !hasPrompts(role),
		message.Method == "notifications/resources/list_changed" && !hasResources(role):
		return errRefused
	}
	return nil
}

func mayRequest(role policy.Role, method string) *jsonrpc.Error {
	if role.Requests(method) {
		return nil
	}
	return &jsonrpc.Error{
		Code:    jsonrpc.CodeInvalidRequest,
		Message: "the grant's role does not let the server ask the client for " + method,
	}
}

// mayUse reports whether the role allows one of the methods, whatever it names.
func mayUse(role policy.Role, methods ...string) bool {
	return slices.ContainsFunc(methods, func(method string) bool {
		return role.Decide(policy.Call{Method: method}).Verdict == policy.Allow
	})
}

func hasPrompts(role policy.Role) bool   { return mayUse(role, methodListPrompts, "prompts/get") }
func hasResources(role policy.Role) bool { return mayUse(role, "resources/list", "resources/read") }
