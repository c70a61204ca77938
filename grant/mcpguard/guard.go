// Package mcpguard enforces a [grant.Book] on a server of the official MCP Go
// SDK, over Streamable HTTP.
//
// A grant is checked when a request arrives, before a tool runs, and before the
// response leaves. The whole response is held back until that last check, and
// the transport is stateless, so no notification, error text or replayed event
// can get out ahead of it. What the [Config] does not declare is denied.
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
	"github.com/grantwire/grantwire/ratelog"
)

// A LiveCheck says whether a team grant may be used at this moment. No is
// answered with 403, and an error with 503. The guard keeps no answer, and
// never asks about the owner's grants. The error is logged, so it must hold no
// secret.
type LiveCheck interface {
	Authorized(ctx context.Context, requester grant.Requester, id controlproto.GrantID) (bool, error)
}

// Config says what a server offers, and to whom.
type Config struct {
	Book *grant.Book // required

	// Tools gives the scope that each tool needs. A tool that is not here can be
	// neither listed nor called.
	Tools map[string]controlproto.Scope

	// Methods does the same for other methods, such as "resources/read". The
	// handshake, ping and the list of tools are open to every live grant.
	Methods map[string]controlproto.Scope

	// Ask lists scopes whose Tools wait for a person's approval on each call.
	Ask []controlproto.Scope

	// Approver holds the calls that need approval. It is required if any do.
	Approver Approver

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

	// MaxBody bounds a request's body, at 128 KiB by default.
	MaxBody int64

	// MaxCalls bounds each grant's calls in flight, at 64 by default. Grants share
	// no limit, so one cannot starve another.
	MaxCalls int

	// Logger gets a record of each request: refusals at Warn, the rest at Info.
	// Of those that have no grant it gets 60 a minute. Nil logs nothing.
	Logger *slog.Logger
}

type guard struct {
	Config
	sdk       http.Handler
	strangers *slog.Logger

	mu      sync.Mutex
	flights map[*grant.Grant][]*exchange
}

// New returns the handler that serves server under config. From then on the
// server answers through this handler alone. Add any receiving middleware
// first: what is added later runs outside the check of scopes.
func New(server *mcp.Server, config Config) (http.Handler, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("mcpguard: %w", err)
	}
	config.Tools, config.Methods = maps.Clone(config.Tools), maps.Clone(config.Methods)
	config.Origins = slices.Clone(config.Origins)
	config.MaxBody = cmp.Or(config.MaxBody, 128<<10)
	config.MaxCalls = cmp.Or(config.MaxCalls, 64)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))

	g := &guard{Config: config, strangers: ratelog.Logger(config.Logger), flights: map[*grant.Grant][]*exchange{}}
	server.AddReceivingMiddleware(g.middleware)
	g.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:                  true,
		JSONResponse:               true,
		DisableLocalhostProtection: true, // ours is stricter, and knows AllowHost
		MaxRequestBodyBytes:        -1,   // the body is read already
		StreamKeepAlive:            -1,
		OnRequestSummary:           g.noteRequest,
	})
	return g, nil
}

func (c Config) check() error {
	if c.Approver != nil || c.Ask != nil {
		return errors.New("approvals are not enforced yet")
	}
	if c.Book == nil || c.MaxBody < 0 || c.MaxCalls < 0 {
		return errors.New("a Config needs a Book, and limits that are not negative")
	}
	for _, declared := range []map[string]controlproto.Scope{c.Tools, c.Methods} {
		for name, scope := range declared {
			if !controlproto.ControlInterrupt.Has(scope) {
				return fmt.Errorf("%w: %q must need observe, input or interrupt", controlproto.ErrBadScopes, name)
			}
		}
	}
	for method := range c.Methods {
		if isOpen(method) || method == methodCallTool || method == methodListen {
			return fmt.Errorf("%q cannot be declared: the guard has its own rule for it", method)
		}
	}
	return nil
}

// GrantFrom returns the grant that a handler runs under, or nil if ctx did not
// come through a guard.
func GrantFrom(ctx context.Context) *grant.Grant {
	if x := exchangeFrom(ctx); x != nil {
		return x.grant
	}
	return nil
}

// check decides whether the grant may be used now.
func (g *guard) check(x *exchange) *refusal {
	if x.grant.Err() != nil {
		return badBearer
	}
	return g.ask(x)
}

// ask runs the live check, if the grant is a team's.
func (g *guard) ask(x *exchange) *refusal {
	requester, team := x.grant.Requester()
	if !team {
		return nil
	}
	if g.LiveCheck == nil {
		return noConsent
	}
	ctx, cancel := context.WithTimeout(x.request, patience)
	defer cancel()
	defer context.AfterFunc(x.grant.Context(), cancel)()
	yes, err := g.LiveCheck.Authorized(ctx, requester, x.grant.ID())
	switch {
	case x.grant.Err() != nil: // it died while we asked
		return badBearer
	case err != nil:
		return unavailable(err)
	case !yes:
		return noConsent
	}
	return nil
}
