// Package mcpguard enforces a [grant.Book] and its roles on a server of the
// official MCP Go SDK, over Streamable HTTP.
//
// The guard is the server's transport, so the server gets only messages that the
// guard has read and decided on, and sends none past it. A request takes these steps
// once, in this order:
//
//  1. Its Host, Origin and bearer are checked, which gives its grant.
//  2. It is counted toward the grant's limits, and its body is read with [mcpwire.Read].
//  3. The grant's [policy.Role] allows it, denies it, or has a person asked.
//  4. The server answers it, and the result is cut down to what the role may see.
//  5. The grant is checked again before each message leaves.
//
// Sessions and streams belong to one grant, and end with it. MCP's tasks are not served.
//
// # Reading the source
//
// What is enforced is in enforce.go, watch.go, filter.go, approve.go, run.go and
// settings.go, which know nothing of HTTP. The files named http*.go are the transport.
// The others connect the two to the SDK's server.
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
	// Book is required. Its roles are enforced as they are declared, and Tools and
	// Methods declare the roles of the three presets.
	Book *grant.Book

	// Tools gives the scope that each tool needs. A preset can neither list nor
	// call a tool that is not here.
	Tools map[string]controlproto.Scope

	// Methods does the same for [policy.Role.Methods], such as "resources/read".
	Methods map[string]controlproto.Scope

	// Ask lists scopes whose Tools wait for a person's approval on each call, under
	// every role that may call them.
	Ask []controlproto.Scope

	// IdempotencyKeys gives [policy.Tool.IdempotencyKey] for the tools that Ask covers:
	// for each, the name of an argument such as "operation_id".
	IdempotencyKeys map[string]string

	// Approver holds the calls that need approval. It is required if any do.
	Approver *approvals.Queue

	// Hold is how long a call that needs approval waits for the decision and the
	// result, before the agent is told to repeat it. The default is 45 seconds, since
	// clients give up after a minute.
	Hold time.Duration

	// SignIn, if set, takes an identity provider's tokens beside the book's bearers.
	SignIn *SignIn

	// LiveCheck is asked about team grants. Without one they are refused.
	LiveCheck LiveCheck

	// AllowHost accepts further names in the Host header, given in lower case and
	// without a port. Loopback, the server's own address and the host of SignIn's
	// resource always pass.
	AllowHost func(name string) bool

	// Origins lists other sites whose pages may call, such as
	// "https://app.example". They also need a CORS handler in front of the guard.
	Origins []string

	// ResourceMetadata is a URL for WWW-Authenticate to name (RFC 9728). With SignIn,
	// the default is that of the metadata which the guard serves.
	ResourceMetadata string

	// MaxBody bounds a request's body, at the SDK's 4 MiB by default.
	MaxBody int64

	// MaxCalls bounds each grant's calls in flight, at 64 by default. Grants share
	// no limit, so one cannot starve another.
	MaxCalls int

	// MaxSessions bounds each grant's sessions, and also its streams of
	// notifications, at 64 by default. A new session replaces the longest idle one.
	MaxSessions int

	// Logger gets a record of each request: refusals at Warn, the rest at Info. Those
	// without a live grant are rate-limited to 60 a minute. If it is nil, no request is
	// logged, and warnings about the configuration and panics go to [slog.Default].
	Logger *slog.Logger
}

// A guard is the enforcement for one server.
type guard struct {
	config  Config
	logger  *slog.Logger
	roles   policy.Roles // the book's and the presets'
	server  *mcp.Server
	catalog *catalog
	bound   sync.Once // see [guard.connect]

	mu      sync.Mutex
	holders map[controlproto.GrantID]*holder // of the grants that have something open
}

// New returns the handler that serves server under config. From then on the server
// answers through a guard alone. Its middleware, whenever that is added, gets only
// what the guard has allowed, and what it returns is filtered like any result.
//
// New lists the server's tools and prompts, and holds each role to them with
// [policy.Role.CheckServer]. A missing name that can do no harm is logged, since it
// may be added later.
//
// [http.Server.Shutdown] drains the guard: streams of notifications end, calls that
// wait for a decision are told to repeat, and running calls send their results.
// After it, call [approvals.Queue.Drain], and only then close the book.
func New(server *mcp.Server, config Config) (http.Handler, error) {
	g, err := newGuard(server, config)
	if err != nil {
		return nil, fmt.Errorf("mcpguard: %w", err)
	}
	t, err := newTransport(g)
	if err != nil {
		return nil, fmt.Errorf("mcpguard: %w", err)
	}
	server.AddReceivingMiddleware(bindCall)
	return t, nil
}

func newGuard(server *mcp.Server, config Config) (*guard, error) {
	if server == nil || config.Book == nil {
		return nil, errors.New("New needs a server, and a Config with a Book")
	}
	if config.MaxBody < 0 || config.MaxCalls < 0 || config.MaxSessions < 0 || config.Hold < 0 {
		return nil, errors.New("a limit of the Config is negative")
	}
	config.Tools, config.Methods = maps.Clone(config.Tools), maps.Clone(config.Methods)
	config.Origins = slices.Clone(config.Origins)
	config.Hold = cmp.Or(config.Hold, 45*time.Second)
	config.MaxBody = cmp.Or(config.MaxBody, mcp.DefaultMaxRequestBodyBytes)
	config.MaxCalls = cmp.Or(config.MaxCalls, 64)
	config.MaxSessions = cmp.Or(config.MaxSessions, 64)

	roles, err := config.roles()
	if err != nil {
		return nil, err
	}
	g := &guard{
		config: config, logger: cmp.Or(config.Logger, slog.Default()), roles: roles, server: server,
		holders: map[controlproto.GrantID]*holder{},
	}
	if g.catalog, err = newCatalog(server, g.logger); err != nil {
		return nil, err
	}
	return g, g.checkRoles()
}

type grantKey struct{}

// GrantFrom returns the grant that a handler runs under. It is nil if ctx did not
// come through a guard. Tell grants apart by [grant.Grant.ID], not by their address.
func GrantFrom(ctx context.Context) *grant.Grant {
	g, _ := ctx.Value(grantKey{}).(*grant.Grant)
	return g
}
