package mcpguard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
)

// listTools asks the server for its tools, as a client would. Its handlers get
// the values of ctx.
func (h *holder) listTools(ctx context.Context) (map[string]*mcp.Tool, error) {
	ctx = context.WithValue(ctx, sessionKey{}, &session{holder: h})
	h.putMiddlewareFirst()
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	served, err := h.server.Connect(ctx, serverEnd, nil)
	if err != nil {
		return nil, err
	}
	defer served.Close()
	client, err := mcp.NewClient(&mcp.Implementation{Name: "mcpguard"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	tools := map[string]*mcp.Tool{}
	for tool, err := range client.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools[tool.Name] = tool
	}
	return tools, nil
}

// definition returns the JSON of a tool as the server now lists it for this grant.
func (h *holder) definition(ctx context.Context, name string) ([]byte, error) {
	tools, err := h.listTools(ctx)
	if tools[name] == nil {
		return nil, errors.Join(errors.New("unknown tool"), err)
	}
	return json.Marshal(tools[name], json.Deterministic(true))
}

// checkTools reports the declared tools that cannot work.
func (g *guard) checkTools(logger *slog.Logger) error {
	declared := policy.Tools{}
	for _, role := range slices.AppendSeq(slices.Collect(maps.Values(g.presets)), maps.Values(g.roles)) {
		for name, tool := range role.Tools {
			if declared[name] = tool; tool.Ask && g.Approver == nil {
				return fmt.Errorf("the tool %q needs approval, so the Config needs an Approver", name)
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
	defer cancel()
	tools, err := (&holder{guard: g}).listTools(ctx)
	if err != nil { // such as middleware that wants a grant
		logger.Warn("mcpguard: cannot check the names of the declared tools", "cause", err.Error())
		return nil
	}
	var errs []error
	names := slices.Sorted(maps.Keys(tools))
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if tools[name] != nil {
			continue
		}
		meant := slices.IndexFunc(names, func(other string) bool {
			_, taken := declared[other]
			return !taken && editDistance(strings.ToLower(name), strings.ToLower(other)) <= min(2, len(name)-1)
		})
		if meant >= 0 {
			errs = append(errs, fmt.Errorf("the server has no tool %q; did you mean %q?", name, names[meant]))
		} else {
			logger.Warn("mcpguard: the server lacks a declared tool", "tool", name)
		}
	}
	return errors.Join(errs...)
}

// editDistance is Levenshtein's, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
