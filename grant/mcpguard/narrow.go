package mcpguard

import (
	"context"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
)

// listAll gathers every page, since the SDK's cursor spells the name of a page's
// last tool, which the grant may not be meant to see.
func listAll(ctx context.Context, next mcp.MethodHandler, req *mcp.ListToolsRequest) (mcp.Result, error) {
	var earlier []*mcp.Tool
	for {
		result, err := next(ctx, methodListTools, req)
		page, ok := result.(*mcp.ListToolsResult)
		if err != nil || !ok {
			return result, err
		}
		if page.NextCursor == "" {
			all := *page
			all.Tools = slices.Concat(earlier, page.Tools)
			return &all, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		earlier = append(earlier, page.Tools...)
		if req.Params == nil {
			req.Params = new(mcp.ListToolsParams)
		}
		req.Params.Cursor = page.NextCursor
	}
}

// narrow shows a grant only what it may use, and keeps the result out of caches.
func (g *guard) narrow(result mcp.Result, scopes controlproto.Scopes) mcp.Result {
	result = uncached(result)
	switch r := result.(type) {
	case *mcp.ListToolsResult:
		tools := []*mcp.Tool{}
		for _, tool := range r.Tools {
			if scopes.Has(g.Tools[tool.Name]) {
				tools = append(tools, tool)
			}
		}
		r.Tools = tools
	case *mcp.InitializeResult:
		r.Capabilities = g.capabilities(r.Capabilities, scopes)
	case *mcp.DiscoverResult:
		r.Capabilities = g.capabilities(r.Capabilities, scopes)
	}
	return result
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

// capabilities leaves out what the grant cannot use, and every promise of a
// notification.
func (g *guard) capabilities(all *mcp.ServerCapabilities, scopes controlproto.Scopes) *mcp.ServerCapabilities {
	may := func(method string) bool { return scopes.Has(g.Methods[method]) }
	shown := new(mcp.ServerCapabilities)
	if all.Tools != nil {
		shown.Tools = new(mcp.ToolCapabilities)
	}
	if all.Prompts != nil && (may("prompts/list") || may("prompts/get")) {
		shown.Prompts = new(mcp.PromptCapabilities)
	}
	if all.Resources != nil && (may("resources/list") || may("resources/read")) {
		shown.Resources = new(mcp.ResourceCapabilities)
	}
	if may("completion/complete") {
		shown.Completions = all.Completions
	}
	return shown
}
