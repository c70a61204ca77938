package mcpguard

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

// A catalog asks the server what it offers. The SDK cannot be asked for one tool, and
// tells of a change late or never. So the catalog keeps an index of the tools for a
// moment, and finds a tool's present definition by listing just the page that it is on.
type catalog struct {
	server    *mcp.Server
	session   *mcp.ServerSession // closed; handlers reach the server through it
	logger    *slog.Logger
	revisions []string // that the server has

	index   atomic.Pointer[toolIndex]
	reading sync.Mutex // held while the index is renewed
}

type toolIndex struct {
	tools   map[string]*indexedTool
	expires time.Time
}

type indexedTool struct {
	tool   *mcp.Tool
	cursor string // of its page

	once   sync.Once
	copied []copiedParam
	err    error
}

// dispatch is the SDK's handler without any middleware. It serves a request on the
// server of the request's session.
var dispatch = handlerOf(mcp.NewServer(new(mcp.Implementation), nil))

// handlerOf returns a server's handler, with all of its middleware.
func handlerOf(server *mcp.Server) (handler mcp.MethodHandler) {
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		handler = next
		return next
	})
	return handler
}

func newCatalog(server *mcp.Server, logger *slog.Logger) (*catalog, error) {
	ctx := context.Background()
	transport, _ := mcp.NewInMemoryTransports()
	session, err := server.Connect(ctx, transport, &mcp.ServerSessionOptions{State: &mcp.ServerSessionState{
		InitializeParams: &mcp.InitializeParams{
			ProtocolVersion: sessionlessRevision,
			ClientInfo:      &mcp.Implementation{Name: "mcpguard"},
			Capabilities:    new(mcp.ClientCapabilities),
		},
	}})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	discover := &mcp.ServerRequest[*mcp.DiscoverParams]{Session: session, Params: new(mcp.DiscoverParams)}
	found, err := dispatch(ctx, methodDiscover, discover)
	if err != nil {
		return nil, err
	}
	c := &catalog{server: server, session: session, logger: logger}
	c.revisions = found.(*mcp.DiscoverResult).SupportedVersions
	c.index.Store(new(toolIndex))
	return c, nil
}

// under returns the server's handler as a grant meets it: with the middleware, which can
// add, hide or change a tool.
func (c *catalog) under(g *grant.Grant) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (_ mcp.Result, err error) {
		defer func() {
			if value := recover(); value != nil {
				logPanic(c.logger, value)
				err = errInternal
			}
		}()
		ctx = context.WithValue(context.WithValue(ctx, grantKey{}, g), sessionKey{}, &session{server: c.session})
		return handlerOf(c.server)(ctx, method, req)
	}
}

// toolPages visits each page of tools from the cursor on, until visit returns false or
// a page cannot be had.
func (c *catalog) toolPages(
	ctx context.Context, handler mcp.MethodHandler, cursor string, visit func(cursor string, tools []*mcp.Tool) bool,
) {
	for ctx.Err() == nil {
		req := &mcp.ListToolsRequest{Session: c.session, Params: &mcp.ListToolsParams{Cursor: cursor}, Extra: noExtra()}
		result, _ := handler(ctx, methodListTools, req)
		page, _ := result.(*mcp.ListToolsResult)
		if page == nil || !visit(cursor, page.Tools) || page.NextCursor == "" {
			return
		}
		cursor = page.NextCursor
	}
}

// offered lists the server's tools and prompts. What cannot be listed is missing.
func (c *catalog) offered(ctx context.Context, g *grant.Grant) policy.Server {
	offered := policy.Server{Tools: map[string]jsontext.Value{}, Prompts: map[string][]string{}}
	c.toolPages(ctx, c.under(g), "", func(_ string, tools []*mcp.Tool) bool {
		for _, tool := range tools {
			offered.Tools[tool.Name], _ = stdjson.Marshal(tool.InputSchema) // the role reports a missing one
		}
		return true
	})
	for params := new(mcp.ListPromptsParams); ctx.Err() == nil; {
		req := &mcp.ListPromptsRequest{Session: c.session, Params: params, Extra: noExtra()}
		result, _ := c.under(g)(ctx, methodListPrompts, req)
		page, _ := result.(*mcp.ListPromptsResult)
		if page == nil {
			break
		}
		for _, prompt := range page.Prompts {
			names := []string{}
			for _, argument := range prompt.Arguments {
				names = append(names, argument.Name)
			}
			offered.Prompts[prompt.Name] = names
		}
		if params.Cursor = page.NextCursor; params.Cursor == "" {
			break
		}
	}
	return offered
}

// renew replaces an index that is out of date, unless another call has done so. The new
// one lasts 100 times as long as it took to read, and at most a second. So the index
// costs a busy server about one percent of a core, however many tools it has.
func (c *catalog) renew(old *toolIndex) *toolIndex {
	c.reading.Lock()
	defer c.reading.Unlock()
	if index := c.index.Load(); index != old {
		return index
	}
	start := time.Now()
	index := &toolIndex{tools: make(map[string]*indexedTool, len(old.tools))}
	c.toolPages(context.Background(), dispatch, "", func(cursor string, tools []*mcp.Tool) bool {
		for _, tool := range tools {
			entry := old.tools[tool.Name]
			if entry == nil || entry.tool != tool || entry.cursor != cursor {
				entry = &indexedTool{tool: tool, cursor: cursor}
			}
			index.tools[tool.Name] = entry
		}
		return true
	})
	index.expires = start.Add(min(100*time.Since(start), time.Second))
	c.index.Store(index)
	return index
}

// checkParams has the client compare a call with the copies that its tool's schema asks
// for. A call is refused only on an index that was read for it.
func (c *catalog) checkParams(from client, call policy.Call) *jsonrpc.Error {
	index := c.index.Load()
	if tool := index.tools[call.Name]; tool != nil && time.Now().Before(index.expires) {
		copied, err := tool.copiedParams()
		if err == nil && from.checkParams(copied, call.Arguments) == nil && from.copies() <= len(copied) {
			return nil
		}
	}
	tool := c.renew(index).tools[call.Name]
	if tool == nil {
		return nil // the server answers that
	}
	copied, err := tool.copiedParams()
	if err != nil {
		return errInternal
	}
	return from.checkParams(copied, call.Arguments)
}

func (t *indexedTool) copiedParams() ([]copiedParam, error) {
	t.once.Do(func() {
		var schema []byte
		schema, t.err = stdjson.Marshal(t.tool.InputSchema)
		t.copied = copiedParams(schema, nil)
	})
	return t.copied, t.err
}

// A copiedParam is an argument that a client must repeat beside the body, for proxies
// to act on. A schema asks for that with x-mcp-header.
type copiedParam struct {
	name string
	path []string // of keys, from the arguments down
}

func copiedParams(schema jsontext.Value, path []string) (copied []copiedParam) {
	if name := unquote(member(schema, "x-mcp-header")); name != "" {
		copied = append(copied, copiedParam{name, path})
	}
	for key, property := range members(member(schema, "properties")) {
		copied = append(copied, copiedParams(property, append(slices.Clone(path), key))...)
	}
	return copied
}

var errNotListed = errors.New("the server does not list the tool")

// definition returns the JSON of a tool as the server lists it for a grant, at this moment.
func (c *catalog) definition(ctx context.Context, g *grant.Grant, name string) (jsontext.Value, error) {
	var found *mcp.Tool
	find := func(_ string, tools []*mcp.Tool) bool {
		if i := slices.IndexFunc(tools, func(tool *mcp.Tool) bool { return tool.Name == name }); i >= 0 {
			found = tools[i]
		}
		return found == nil
	}
	index := c.index.Load()
	if index.tools[name] == nil {
		index = c.renew(index)
	}
	if hint := index.tools[name]; hint != nil && hint.cursor != "" {
		c.toolPages(ctx, c.under(g), hint.cursor, find)
	}
	if found == nil {
		c.toolPages(ctx, c.under(g), "", find)
	}
	if found == nil {
		return nil, errNotListed
	}
	definition, err := stdjson.Marshal(found) // as the SDK does, with the keys of a map in order
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotListed, err)
	}
	return definition, nil
}
