package mcpguard

import (
	"context"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
)

// allPages calls next, and for a list gathers every page. The SDK's cursor spells
// the name of a page's last entry, which the role may not be meant to see.
func allPages(ctx context.Context, next mcp.MethodHandler, method string, req mcp.Request) (mcp.Result, error) {
	page := func() (mcp.Result, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return next(ctx, method, req)
	}
	switch r := req.(type) {
	case *mcp.ListToolsRequest:
		return gather(page, &orNew(&r.Params).Cursor, func(l *mcp.ListToolsResult) (*[]*mcp.Tool, string) { return &l.Tools, l.NextCursor })
	case *mcp.ListPromptsRequest:
		return gather(page, &orNew(&r.Params).Cursor, func(l *mcp.ListPromptsResult) (*[]*mcp.Prompt, string) { return &l.Prompts, l.NextCursor })
	case *mcp.ListResourcesRequest:
		return gather(page, &orNew(&r.Params).Cursor, func(l *mcp.ListResourcesResult) (*[]*mcp.Resource, string) { return &l.Resources, l.NextCursor })
	case *mcp.ListResourceTemplatesRequest:
		return gather(page, &orNew(&r.Params).Cursor, func(l *mcp.ListResourceTemplatesResult) (*[]*mcp.ResourceTemplate, string) {
			return &l.ResourceTemplates, l.NextCursor
		})
	}
	return next(ctx, method, req)
}

func orNew[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func gather[List, Entry any](page func() (mcp.Result, error), cursor *string, parts func(*List) (entries *[]Entry, next string)) (mcp.Result, error) {
	all := []Entry{}
	for {
		result, err := page()
		if err != nil {
			return nil, err
		}
		shared, ok := any(result).(*List)
		if !ok {
			return nil, errInternal // it could not be filtered
		}
		list := *shared
		entries, next := parts(&list)
		if all, *cursor = append(all, *entries...), next; next == "" {
			*entries = all
			return any(&list).(mcp.Result), nil
		}
	}
}

// filter shows a role only what it may use, and keeps the result out of caches.
func filter(role policy.Role, result mcp.Result) (mcp.Result, error) {
	var inputs mcp.InputRequestMap
	switch result = uncached(result); r := result.(type) {
	case *mcp.ListToolsResult:
		r.Tools = slices.DeleteFunc(r.Tools, func(t *mcp.Tool) bool { return !role.Lists("tools/list", t.Name) })
	case *mcp.ListPromptsResult:
		r.Prompts = slices.DeleteFunc(r.Prompts, func(p *mcp.Prompt) bool { return !role.Lists("prompts/list", p.Name) })
	case *mcp.ListResourcesResult:
		r.Resources = slices.DeleteFunc(r.Resources, func(r *mcp.Resource) bool { return !role.Lists("resources/list", r.URI) })
	case *mcp.ListResourceTemplatesResult:
		r.ResourceTemplates = slices.DeleteFunc(r.ResourceTemplates, func(t *mcp.ResourceTemplate) bool {
			return !role.Lists("resources/templates/list", t.URITemplate)
		})
	case *mcp.InitializeResult:
		shown := *r
		shown.Capabilities, result = capabilities(role, r.Capabilities), &shown
	case *mcp.DiscoverResult:
		r.Capabilities = capabilities(role, r.Capabilities)
	case *mcp.CallToolResult:
		inputs = r.InputRequests
	case *mcp.GetPromptResult:
		inputs = r.InputRequests
	case *mcp.ReadResourceResult:
		inputs = r.InputRequests
	}
	// From 2026-07-28 on, a server's requests of the client travel in its result.
	for _, input := range inputs {
		method := policy.Sampling
		switch input.(type) {
		case *mcp.ElicitParams:
			continue
		case *mcp.ListRootsParams: //nolint:staticcheck // deprecated, but servers still send it
			method = policy.Roots
		}
		if !role.Requests(method) {
			return nil, errMayNotRequest(method)
		}
	}
	return result, nil
}

func errMayNotRequest(method string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the grant's role does not let the server ask the client for " + method}
}

// uncached returns a copy of a cacheable result, marked private and stale. It
// uses reflection to cover the types that a later SDK adds.
func uncached(result mcp.Result) mcp.Result {
	if _, ok := result.(mcp.CacheableResult); !ok {
		return result
	}
	clone := reflect.New(reflect.TypeOf(result).Elem())
	clone.Elem().Set(reflect.ValueOf(result).Elem())
	clone.Elem().FieldByName("Cacheable").Set(reflect.ValueOf(mcp.Cacheable{CacheScope: "private"}))
	return clone.Interface().(mcp.Result)
}

func mayUse(role policy.Role, methods ...string) bool {
	return slices.ContainsFunc(methods, func(method string) bool {
		return role.Decide(policy.Call{Method: method}).Verdict == policy.Allow
	})
}

func hasPrompts(role policy.Role) bool   { return mayUse(role, "prompts/list", "prompts/get") }
func hasResources(role policy.Role) bool { return mayUse(role, "resources/list", "resources/read") }

// capabilities leaves out what the role cannot use.
func capabilities(role policy.Role, all *mcp.ServerCapabilities) *mcp.ServerCapabilities {
	shown := *orNew(&all)
	if !hasPrompts(role) {
		shown.Prompts = nil
	}
	if !hasResources(role) {
		shown.Resources = nil
	}
	if shown.Prompts == nil && shown.Resources == nil && !mayUse(role, "completion/complete") {
		shown.Completions = nil
	}
	return &shown
}

// mayNotify reports whether a notification is about something that the role sees.
func mayNotify(role policy.Role, method string) bool {
	switch method {
	case "notifications/prompts/list_changed":
		return hasPrompts(role)
	case "notifications/resources/list_changed":
		return hasResources(role)
	}
	return true
}
