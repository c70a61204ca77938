package mcpguard

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

// log names a method or a tool only if it is declared: any other name is the
// client's free text.
func (g *guard) log(x *exchange, refused *refusal) {
	level, outcome := slog.LevelWarn, x.outcome
	switch {
	case refused == hungUp:
		level, outcome = slog.LevelInfo, refused.outcome
	case refused != nil:
		outcome = refused.outcome
	case outcome == "" || outcome == "pending":
		level, outcome = slog.LevelInfo, cmp.Or(outcome, "allowed")
	}
	if !g.Logger.Enabled(x.r.Context(), level) {
		return
	}
	logger, attrs := g.unknownLog, []slog.Attr{slog.String("outcome", outcome)}
	if x.endedID != (controlproto.GrantID{}) {
		logger, attrs = g.endedLog, append(attrs, slog.String("grant", x.endedID.String()))
	}
	if x.holder != nil {
		logger, attrs = g.Logger, append(attrs, slog.String("grant", x.grant.String()))
		method, name := x.message.Method, x.message.Name
		if slices.Contains(roleMethods, method) || g.Methods[method] != "" || mayUse(x.role, method) {
			attrs = append(attrs, slog.String("method", method))
		}
		if _, named := x.role.Tools[name]; method == methodCallTool && (named || g.Tools[name] != "") {
			attrs = append(attrs, slog.String("tool", name))
		}
	}
	if refused != nil && refused.cause != nil {
		attrs = append(attrs, slog.String("cause", refused.cause.Error()))
	}
	logger.LogAttrs(x.r.Context(), level, "mcp request", attrs...)
}

var roleMethods = policy.Everything().Methods
