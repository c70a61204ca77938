package mcpguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

var presets = []controlproto.Scopes{controlproto.Observe, controlproto.Control, controlproto.ControlInterrupt}

// roles returns every role that a grant can have: the book's, and one for each preset.
func (c Config) roles() (policy.Roles, error) {
	if err := errors.Join(c.checkScopes(), c.Book.Roles().Check()); err != nil {
		return nil, err
	}
	roles := policy.Roles{}
	maps.Copy(roles, c.Book.Roles())
	for _, preset := range presets {
		roles[preset.String()] = c.presetRole(preset)
	}
	for name, role := range roles {
		roles[name] = c.withAsk(role)
	}
	return roles, nil
}

func (c Config) checkScopes() error {
	for _, declared := range []map[string]controlproto.Scope{c.Tools, c.Methods} {
		for name, scope := range declared {
			if !controlproto.ControlInterrupt.Has(scope) {
				return fmt.Errorf("%w: %q must need observe, input or interrupt", controlproto.ErrBadScopes, name)
			}
		}
	}
	for _, scope := range c.Ask {
		if !controlproto.ControlInterrupt.Has(scope) {
			return fmt.Errorf("%w: Ask has %q; want observe, input or interrupt", controlproto.ErrBadScopes, scope)
		}
	}
	for name := range c.IdempotencyKeys {
		if !slices.Contains(c.Ask, c.Tools[name]) {
			return fmt.Errorf("IdempotencyKeys names the tool %q, which Ask does not cover", name)
		}
	}
	for method := range c.Methods {
		switch method {
		case methodInitialize, methodInitialized, methodDiscover, methodPing, methodCancelled,
			methodListTools, methodCallTool, methodListen:
			return fmt.Errorf("%q cannot be declared: the guard has its own rule for it", method)
		}
	}
	return nil
}

func (c Config) presetRole(preset controlproto.Scopes) policy.Role {
	role := policy.Role{Tools: policy.Tools{}}
	for name, scope := range c.Tools {
		if preset.Has(scope) {
			role.Tools[name] = policy.Tool{}
		}
	}
	for method, scope := range c.Methods {
		if preset.Has(scope) {
			role.Methods = append(role.Methods, method)
		}
	}
	return role
}

// withAsk applies [Config.Ask] to the tools that a role may call.
func (c Config) withAsk(role policy.Role) policy.Role {
	asking := policy.Tools{}
	for name, scope := range c.Tools {
		if slices.Contains(c.Ask, scope) && role.Lists(methodListTools, name) {
			tool := role.Tools[name]
			tool.Ask, tool.IdempotencyKey = true, cmp.Or(tool.IdempotencyKey, c.IdempotencyKeys[name])
			asking[name] = tool
		}
	}
	return role.With(asking)
}

// checkRoles holds each role to what the server offers now.
func (g *guard) checkRoles() error {
	// Middleware may count on a grant, so it gets one that allows nothing.
	book := grant.NewBook(grant.Config{Roles: policy.Roles{"none": {}}, Logger: slog.New(slog.DiscardHandler)})
	defer book.Close()
	ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
	defer cancel()
	none, _, err := book.MintRole(ctx, "none", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		return err
	}
	offered := g.catalog.offered(ctx, none)

	var errs []error
	warnings := map[string]bool{} // roles share many
	for _, name := range slices.Sorted(maps.Keys(g.roles)) {
		role := g.roles[name]
		missing, err := role.CheckServer(offered)
		if err == nil {
			err = g.checkApprover(role)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the role %q: %w", name, err))
		}
		for _, method := range role.Methods {
			if !slices.Contains(standardMethods, method) && !mayUse(policy.Role{}, method) {
				missing = append(missing, fmt.Sprintf("%q is no method of MCP, so it must be the server's own", method))
			}
		}
		for _, warning := range missing {
			warnings[warning] = true
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(warnings)) {
		g.logger.Warn("mcpguard: a role names what the server does not list", "detail", warning)
	}
	return errors.Join(errs...)
}

func (g *guard) checkApprover(role policy.Role) error {
	for name, tool := range role.Tools {
		if tool.Ask && g.config.Approver == nil {
			return fmt.Errorf("the tool %q needs approval, so the Config needs an Approver", name)
		}
	}
	return nil
}
