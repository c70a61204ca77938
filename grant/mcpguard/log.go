package mcpguard

import (
	"context"
	"log/slog"
	"net/http"
)

// log names a method or a tool only if it is declared: any other name is the
// client's free text.
func (g *guard) log(ctx context.Context, x *exchange, refused *refusal) {
	level, outcome := slog.LevelWarn, x.outcome
	switch {
	case refused != nil:
		outcome = refused.outcome
	case outcome != "":
	case x.response.status >= http.StatusBadRequest:
		outcome = "bad-request"
	default:
		level, outcome = slog.LevelInfo, "allowed"
	}
	if !g.Logger.Enabled(ctx, level) {
		return
	}
	logger, attrs := g.strangers, []slog.Attr{slog.String("outcome", outcome)}
	if x.grant != nil {
		logger, attrs = g.Logger, append(attrs, slog.String("grant", x.grant.String()))
	}
	if isOpen(x.method) || x.method == methodCallTool || g.Methods[x.method] != "" {
		attrs = append(attrs, slog.String("method", x.method))
	}
	if x.tool != "" {
		attrs = append(attrs, slog.String("tool", x.tool))
	}
	if refused != nil && refused.cause != nil {
		attrs = append(attrs, slog.String("cause", refused.cause.Error()))
	}
	logger.LogAttrs(ctx, level, "mcp request", attrs...)
}
