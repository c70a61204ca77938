// Package mcpguard enforces a [grant.Book] and its roles on a server of the
// official MCP Go SDK, over Streamable HTTP.
//
// The guard reads each message with [mcpwire.Read], and asks the grant's
// [policy.Role] about it. It is the server's transport, so the server gets only
// what was decided on. It checks the grant when a request arrives, before a call
// runs, and before each message leaves. Sessions and streams belong to one grant,
// and end with it.
package mcpguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/ratelog"
)

// A LiveCheck says whether a team grant may be used at this moment. No is
// answered with 403, and an error with 503. The guard caches no answer, and
// never asks about the owner's grants. The error is logged, so it must hold no
// secret.
type LiveCheck interface {
	Authorized(ctx context.Context, requester grant.Requester, id controlproto.GrantID) (bool, error)
}

// Config says what a server offers, and to whom.
type Config struct {
	// Book is required. Its roles are enforced as they are declared, and Tools,
	// Methods and Ask declare the three presets.
	Book *grant.Book

	// Tools gives the scope that each tool needs. A preset can neither list nor
	// call a tool that is not here.
	Tools map[string]controlproto.Scope

	// Methods does the same for [policy.Role.Methods], such as "resources/read".
	Methods map[string]controlproto.Scope

	// Ask lists scopes whose Tools wait for a person's approval on each call.
	Ask []controlproto.Scope

	// Approver holds the calls that need approval. It is required if any do.
	Approver *approvals.Queue

	// Hold is how long a call waits for a decision before the agent is told to
	// repeat it. The default is 45 seconds, since clients give up after a minute.
	Hold time.Duration

	// LiveCheck is asked about team grants. Without one they are refused.
	LiveCheck LiveCheck

	// AllowHost accepts further names in the Host header, given in lower case
	// and without a port. Loopback and the server's own address always pass.
	AllowHost func(name string) bool

	// Origins lists other sites whose pages may call, such as
	// "https://app.example". They also need a CORS handler in front of the guard.
	Origins []string

	// ResourceMetadata is a URL for WWW-Authenticate to name (RFC 9728).
	ResourceMetadata string

	// MaxBody bounds a request's body, at the SDK's 4 MiB by default.
	MaxBody int64

	// MaxCalls bounds each grant's calls in flight, at 64 by default. Grants share
	// no limit, so one cannot starve another.
	MaxCalls int

	// MaxSessions bounds each grant's sessions, and also its streams of
	// notifications, at 64 by default. A new session replaces the longest idle one.
	MaxSessions int

	// Logger gets a record of each request: refusals at Warn, the rest at Info.
	// Those without a live grant are rate-limited to 60 a minute. Nil logs no request.
	Logger *slog.Logger
}

type guard struct {
	Config
	server     *mcp.Server
	roles      policy.Roles
	presets    policy.Roles
	unknownLog *slog.Logger // for unauthenticated requests
	endedLog   *slog.Logger // for bearers of ended grants, which those cannot crowd out
	holders    sync.Map     // from *grant.Grant to *holder
}

// New returns the handler that serves server under config. From then on the
// server answers through a guard alone. The guard comes before all of the server's
// middleware, whenever that is added.
//
// New lists the server's tools and prompts. It fails if a declared name is a typo of
// one of them, and logs any other that is missing, since it may be added later.
func New(server *mcp.Server, config Config) (http.Handler, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("mcpguard: %w", err)
	}
	g := &guard{Config: config, server: server, roles: config.Book.Roles(), presets: config.presetRoles()}
	g.Tools, g.Methods, g.Origins = maps.Clone(g.Tools), maps.Clone(g.Methods), slices.Clone(g.Origins)
	g.Hold = cmp.Or(g.Hold, 45*time.Second)
	g.MaxBody = cmp.Or(g.MaxBody, mcp.DefaultMaxRequestBodyBytes)
	g.MaxCalls = cmp.Or(g.MaxCalls, 64)
	g.MaxSessions = cmp.Or(g.MaxSessions, 64)
	g.Logger = cmp.Or(g.Logger, slog.New(slog.DiscardHandler))
	g.unknownLog, g.endedLog = ratelog.Logger(g.Logger), ratelog.Logger(g.Logger)
	if err := g.checkNames(cmp.Or(config.Logger, slog.Default())); err != nil {
		return nil, fmt.Errorf("mcpguard: %w", err)
	}
	return g, nil
}

func (c Config) check() error {
	if c.Book == nil || c.MaxBody < 0 || c.MaxCalls < 0 || c.MaxSessions < 0 || c.Hold < 0 {
		return errors.New("a Config needs a Book, and limits that are not negative")
	}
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
	for method := range c.Methods {
		switch method {
		case methodInitialize, "notifications/initialized", "server/discover", "ping", "tools/list", methodCancelled, methodCallTool, methodListen:
			return fmt.Errorf("%q cannot be declared: the guard has its own rule for it", method)
		}
	}
	return c.Book.Roles().Check()
}

// presetRoles turns each preset into a role, so that one decision serves all grants.
func (c Config) presetRoles() policy.Roles {
	roles := policy.Roles{}
	for _, preset := range []controlproto.Scopes{controlproto.Observe, controlproto.Control, controlproto.ControlInterrupt} {
		role := policy.Role{Tools: policy.Tools{}}
		for name, scope := range c.Tools {
			if preset.Has(scope) {
				role.Tools[name] = policy.Tool{Ask: slices.Contains(c.Ask, scope)}
			}
		}
		for method, scope := range c.Methods {
			if preset.Has(scope) {
				role.Methods = append(role.Methods, method)
			}
		}
		roles[preset.String()] = role
	}
	return roles
}

// GrantFrom returns the grant that a handler runs under. It is nil if ctx did not
// come through a guard.
func GrantFrom(ctx context.Context) *grant.Grant {
	if s := sessionFrom(ctx); s != nil {
		return s.holder.grant
	}
	return nil
}
