package mcpguard

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/policy"
)

var standardMethods = policy.Everything().Methods

// log names a method or a tool only if it is declared: any other name is the
// client's free text.
func (x *exchange) log(refused *refusal) {
	t, r := x.transport, &x.request
	result := cmp.Or(r.outcome, allowed)
	if refused != nil {
		result = refused.outcome
	}
	level := slog.LevelWarn
	if result == allowed || result == pending || result == running || result == disconnected {
		level = slog.LevelInfo
	}
	if !t.log.Enabled(x.r.Context(), level) {
		return
	}
	logger, attrs := t.unknownLog, []slog.Attr{slog.String("outcome", string(result))}
	if x.endedID != (controlproto.GrantID{}) {
		logger, attrs = t.endedLog, append(attrs, slog.String("grant", x.endedID.String()))
	}
	if r.holder != nil {
		logger, attrs = t.log, append(attrs, slog.String("grant", r.grant.String()))
		config, role, method, name := &t.guard.config, r.holder.role, x.message.Method, x.message.Name
		if slices.Contains(standardMethods, method) || config.Methods[method] != "" || mayUse(role, method) {
			attrs = append(attrs, slog.String("method", method))
		}
		if _, named := role.Tools[name]; method == methodCallTool && (named || config.Tools[name] != "") {
			attrs = append(attrs, slog.String("tool", name))
		}
		if subject := r.grant.Subject(); subject != "" {
			attrs = append(attrs, slog.Any("subject", controlproto.Text(subject)))
		}
	}
	if refused != nil && refused.cause != nil {
		attrs = append(attrs, slog.String("cause", refused.cause.Error()))
	}
	attrs = append(attrs, slog.Duration("duration", time.Since(x.began)))
	logger.LogAttrs(x.r.Context(), level, "mcp request", attrs...)
}
