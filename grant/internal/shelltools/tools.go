// Package shelltools has the five MCP tools that show a terminal and type into
// it. They rely on a guard for all authority, and to refuse ambiguous JSON.
package shelltools

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/terminal"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

// page is the most output in one result, in bytes.
const page = 32 << 10

// A Terminal is what the tools need of a [terminal.Terminal].
type Terminal interface {
	Output() *terminal.Output
	Screen(ctx context.Context) (terminal.Screen, error)
	Size() controlproto.Size
	Exited() (status int, exited bool)
	Type(ctx context.Context, p []byte) error
}

type tools struct {
	terminal Terminal
	sender   Sender
}

// Add puts the tools on server, and returns the scope that each needs.
func Add(server *mcp.Server, term Terminal) map[string]controlproto.Scope {
	t := &tools{terminal: term}
	r := registry{server, map[string]controlproto.Scope{}}
	add(r, controlproto.ScopeObserve, t.status, &mcp.Tool{
		Name:        "shell_status",
		Description: "Whether the terminal's program is running, the size of its grid, and this grant's scopes and expiry.",
	})
	add(r, controlproto.ScopeObserve, t.screen, &mcp.Tool{
		Name:        "shell_screen",
		Description: "The terminal's grid as text, as a person would see it now.",
	})
	add(r, controlproto.ScopeObserve, t.output, &mcp.Tool{
		Name:        "shell_output",
		Description: "Up to 32 KiB of output since a cursor, without escape sequences. Pass the result's cursor to read on.",
	})
	add(r, controlproto.ScopeObserve, t.wait, &mcp.Tool{
		Name: "shell_wait",
		Description: "Wait up to 45 s for output after a cursor, or for a match in it. " +
			"Pass the cursor from shell_send to miss nothing. Typed text is echoed, and can match too.",
	})
	add(r, controlproto.ScopeInput, t.send, &mcp.Tool{
		Name: "shell_send",
		Description: "Type text into the terminal. A retry with the same operation_id types nothing again. " +
			"After delivery_uncertain, look at the screen before sending more.",
	})
	return r.scopes
}

type registry struct {
	server *mcp.Server
	scopes map[string]controlproto.Scope
}

func add[In, Out any](r registry, scope controlproto.Scope, run func(context.Context, In) (Out, error), tool *mcp.Tool) {
	r.scopes[tool.Name] = scope
	tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: scope == controlproto.ScopeObserve}
	mcp.AddTool(r.server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := run(ctx, in)
		return nil, out, err
	})
}

type statusResult struct {
	State     string               `json:"state" jsonschema:"running or exited"`
	ExitCode  *int                 `json:"exit_code,omitempty"`
	Cols      uint16               `json:"cols"`
	Rows      uint16               `json:"rows"`
	Cursor    int64                `json:"cursor" jsonschema:"the end of the output so far"`
	Scopes    []controlproto.Scope `json:"scopes"`
	ExpiresAt time.Time            `json:"expires_at"`
}

func (t *tools) status(ctx context.Context, _ struct{}) (statusResult, error) {
	g, size := mcpguard.GrantFrom(ctx), t.terminal.Size()
	result := statusResult{
		State: "running", Cols: size.Cols, Rows: size.Rows, Cursor: t.terminal.Output().End(),
		Scopes: g.Scopes().List(), ExpiresAt: g.ExpiresAt().UTC(),
	}
	if status, exited := t.terminal.Exited(); exited {
		result.State, result.ExitCode = "exited", &status
	}
	return result, nil
}

type screenResult struct {
	Text      string `json:"text"`
	Cols      uint16 `json:"cols"`
	Rows      uint16 `json:"rows"`
	CursorCol int    `json:"cursor_col" jsonschema:"counted from 1"`
	CursorRow int    `json:"cursor_row" jsonschema:"counted from 1"`
}

func (t *tools) screen(ctx context.Context, _ struct{}) (screenResult, error) {
	s, err := t.terminal.Screen(ctx)
	return screenResult{s.Text, s.Size.Cols, s.Size.Rows, s.CursorCol, s.CursorRow}, err
}

type outputArgs struct {
	Cursor *int64 `json:"cursor,omitempty" jsonschema:"from an earlier result, or 0 for the start; without it, the newest output"`
}

type excerpt struct {
	Text   string `json:"text"`
	Cursor int64  `json:"cursor" jsonschema:"where text ends"`
	Lost   bool   `json:"lost" jsonschema:"output before text is left out"`
	More   bool   `json:"more" jsonschema:"output after text is ready"`
}

func (t *tools) excerpt(span terminal.Span) excerpt {
	return excerpt{string(span.Text), span.End, span.Lost, span.End < t.terminal.Output().End()}
}

func (t *tools) output(_ context.Context, args outputArgs) (excerpt, error) {
	if args.Cursor == nil {
		span, err := t.terminal.Output().Since(0)
		return t.excerpt(span.Last(page)), err
	}
	span, err := t.terminal.Output().Since(*args.Cursor)
	return t.excerpt(span.First(page)), err
}
