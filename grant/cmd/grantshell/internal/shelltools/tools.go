// Package shelltools has the MCP tools that show a terminal and type into it.
// They rely on a guard for all authority, and to refuse ambiguous JSON.
package shelltools

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

// pageSize is the most output in one result, in bytes.
const pageSize = 32 << 10

// A Terminal is what the tools need of a [terminal.Terminal].
type Terminal interface {
	View(*grant.Grant) (*terminal.View, error)
	End() int64
	Screen() terminal.Screen
	Size() controlproto.Size
	Exited() (status int, exited bool)
	Type(context.Context, terminal.Input) error
}

type tools struct {
	terminal   Terminal
	operations Operations
	searches   *searchQueue
}

// Add puts the tools on server, and returns the scope that each needs.
func Add(server *mcp.Server, term Terminal) map[string]controlproto.Scope {
	t := &tools{terminal: term, searches: newSearchQueue()}
	server.AddReceivingMiddleware(dropNulls)
	r := registry{server, map[string]controlproto.Scope{}}
	add(r, controlproto.ScopeObserve, t.status, &mcp.Tool{
		Name: "shell_status",
		Description: "Whether the terminal's program is running, the size of its grid, " +
			"and this grant's scopes and expiry.",
	})
	add(r, controlproto.ScopeObserve, t.screen, &mcp.Tool{
		Name:        "shell_screen",
		Description: "The terminal's grid as text, as a person would see it now.",
	})
	add(r, controlproto.ScopeObserve, t.output, &mcp.Tool{
		Name: "shell_output",
		Description: "Up to 32 KiB of output since a cursor, without escape sequences. " +
			"Pass the result's cursor to read on.",
	})
	add(r, controlproto.ScopeObserve, t.wait, &mcp.Tool{
		Name: "shell_wait",
		Description: "Wait up to 45 s for output after a cursor, " +
			"or for literal text (contains) or a regular expression (pattern) in it. " +
			"Pass the cursor from shell_send to miss nothing. Typed text is echoed, and can match too.",
	})
	add(r, controlproto.ScopeInput, t.send, &mcp.Tool{
		Name: "shell_send",
		Description: "Type text, then press keys, then Enter; each is optional. " +
			"After an error nothing was typed; try again with a new operation_id. " +
			"Text of several lines, such as a heredoc, is pasted at a shell's prompt and runs only on Enter. " +
			"Without the scope interrupt, ctrl_d goes only to a program that was started from the shell. " +
			"A retry with the same operation_id types nothing again. " +
			"After delivery_uncertain, look at the screen before sending more.",
	})
	add(r, controlproto.ScopeInterrupt, t.interrupt, &mcp.Tool{
		Name:        "shell_interrupt",
		Description: "Press Ctrl-C. A retry with the same operation_id does not press it again.",
	})
	return r.scopes
}

type registry struct {
	server *mcp.Server
	scopes map[string]controlproto.Scope
}

type handler[In, Out any] = func(context.Context, *grant.Grant, In) (Out, error)

func add[In, Out any](r registry, scope controlproto.Scope, run handler[In, Out], tool *mcp.Tool) {
	r.scopes[tool.Name] = scope
	tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: scope == controlproto.ScopeObserve}
	tool.InputSchema, tool.OutputSchema = schemaFor[In](), schemaFor[Out]()
	call := func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := run(ctx, mcpguard.GrantFrom(ctx), in)
		return nil, out, err
	}
	mcp.AddTool(r.server, tool, call)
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

func (t *tools) status(_ context.Context, g *grant.Grant, _ struct{}) (statusResult, error) {
	size := t.terminal.Size()
	result := statusResult{
		State: "running", Cols: size.Cols, Rows: size.Rows, Cursor: t.terminal.End(),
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

func (t *tools) screen(context.Context, *grant.Grant, struct{}) (screenResult, error) {
	s := t.terminal.Screen()
	return screenResult{s.Text, s.Size.Cols, s.Size.Rows, s.CursorCol, s.CursorRow}, nil
}

type outputArgs struct {
	Cursor *int64 `json:"cursor,omitempty" jsonschema:"from an earlier result, or 0 for all that this grant may read; without it, the newest output"`
}

type excerpt struct {
	Text   string `json:"text"`
	Cursor int64  `json:"cursor" jsonschema:"where text ends"`
	Lost   bool   `json:"lost" jsonschema:"output before or within text is left out"`
	More   bool   `json:"more" jsonschema:"output after text is ready"`
}

// excerpt gives span to a grant that asked for the output from cursor.
func (t *tools) excerpt(view *terminal.View, cursor int64, span terminal.Span) excerpt {
	lost := span.Start() > cursor
	if !lost || len(span.Text) < pageSize-utf8.UTFMax { // or it may page back for the rest
		view.MarkRead(span.End)
	}
	return excerpt{string(span.Text), span.End, lost || view.HasGap(span), span.End < t.terminal.End()}
}

func firstPage(span terminal.Span) terminal.Span { return span.To(span.Start() + pageSize) }
func lastPage(span terminal.Span) terminal.Span  { return span.From(span.End - pageSize) }

func (t *tools) output(_ context.Context, g *grant.Grant, args outputArgs) (excerpt, error) {
	view, err := t.terminal.View(g)
	if err != nil {
		return excerpt{}, err
	}
	cursor, page := int64(0), lastPage
	if args.Cursor != nil {
		cursor, page = *args.Cursor, firstPage
	}
	span, err := view.Since(cursor)
	if err != nil {
		return excerpt{}, err
	}
	return t.excerpt(view, cursor, page(span)), nil
}
