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

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

// asClient lets the guard ask the server what it has, through its middleware and
// under the holder's grant.
func (h *holder) asClient(ctx context.Context, ask func(*mcp.ClientSession) error) error {
	h.putMiddlewareFirst()
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	served, err := h.server.Connect(context.WithValue(ctx, sessionKey{}, &session{holder: h}), serverEnd, nil)
	if err != nil {
		return err
	}
	defer served.Close()
	client, err := mcp.NewClient(&mcp.Implementation{Name: "mcpguard"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	return ask(client)
}

// definition returns the JSON of a tool as the server now lists it.
func (h *holder) definition(ctx context.Context, name string) (definition []byte, _ error) {
	err := h.asClient(ctx, func(client *mcp.ClientSession) error {
		for tool, err := range client.Tools(ctx, nil) {
			if err == nil && tool.Name == name {
				definition, err = json.Marshal(tool, json.Deterministic(true))
				return err
			}
		}
		return errors.New("unknown tool")
	})
	return definition, err
}

// checkNames reports what the roles declare and cannot work.
func (g *guard) checkNames(logger *slog.Logger) error {
	var tools, prompts, methods []string
	for _, role := range slices.AppendSeq(slices.Collect(maps.Values(g.presets)), maps.Values(g.roles)) {
		for name, tool := range role.Tools {
			if tools = append(tools, name); tool.Ask && g.Approver == nil {
				return fmt.Errorf("the tool %q needs approval, so the Config needs an Approver", name)
			}
		}
		prompts, methods = slices.AppendSeq(prompts, maps.Keys(role.Prompts)), append(methods, role.Methods...)
	}

	// Middleware may count on a grant, so it gets one that allows nothing.
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"none": {}}})
	defer book.Close()
	ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
	defer cancel()
	none, _, err := book.MintRole(ctx, "none", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		return err
	}
	var hasTools, hasPrompts []string
	_ = (&holder{guard: g, grant: none}).asClient(ctx, func(client *mcp.ClientSession) error { // what is not listed is reported
		for tool, err := range client.Tools(ctx, nil) {
			if err == nil {
				hasTools = append(hasTools, tool.Name)
			}
		}
		for prompt, err := range client.Prompts(ctx, nil) {
			if err == nil {
				hasPrompts = append(hasPrompts, prompt.Name)
			}
		}
		return nil
	})
	return errors.Join(
		reportMissing(logger, "tool", tools, hasTools),
		reportMissing(logger, "prompt", prompts, hasPrompts),
		reportMissing(slog.New(slog.DiscardHandler), "method", methods, roleMethods), // a server does not list its own
	)
}

// reportMissing returns an error for each misspelt name, and logs the others that are missing.
func reportMissing(logger *slog.Logger, kind string, declared, present []string) error {
	var errs []error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(declared))) {
		if slices.Contains(present, name) {
			continue
		}
		if i := slices.IndexFunc(present, func(other string) bool { return isTypo(name, other) && !slices.Contains(declared, other) }); i >= 0 {
			errs = append(errs, fmt.Errorf("the server has no %s %q, though it has %q; correct the name, or add the %[1]s before New", kind, name, present[i]))
		} else {
			logger.Warn("mcpguard: the server lacks a declared "+kind, kind, name)
		}
	}
	return errors.Join(errs...)
}

// isTypo reports whether two names differ only in case, hyphens and underscores, and
// by one letter that is dropped or two that are swapped. A changed letter, as in get
// and set, often makes another name.
func isTypo(a, b string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	a, b = plain.Replace(strings.ToLower(a)), plain.Replace(strings.ToLower(b))
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return a == b || a != "" && a[1:] == b || b != "" && b[1:] == a || len(a) > 1 && b == a[1:2]+a[:1]+a[2:]
}
