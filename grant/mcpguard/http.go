package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// patience is how long a client gets to send a body or take a response, and a
// live check to answer.
const patience = 10 * time.Second

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A wrapped writer may have no deadlines; its server's then apply.
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	x := &exchange{request: r.Context(), response: heldResponse{w: w}}
	refused := g.authenticate(x, r)
	if refused == nil {
		refused = g.admit(x)
	}
	if refused == nil {
		defer g.release(x)
		refused = g.serve(x, w, r)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	if refused == nil {
		refused = g.startSending(x)
	}
	if refused == nil {
		x.response.send()
	} else {
		g.refuse(w, refused)
	}
	g.log(r.Context(), x, refused)
}

func (g *guard) authenticate(x *exchange, r *http.Request) *refusal {
	if !g.knowsHost(r) {
		return badHost
	}
	own := "http://"
	if r.TLS != nil {
		own = "https://"
	}
	for _, origin := range r.Header["Origin"] {
		if origin != own+r.Host && !slices.Contains(g.Origins, origin) {
			return badOrigin
		}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return noBearer
	}
	bearer, err := controlproto.ParseBearer(strings.TrimLeft(token, " "))
	if err != nil || len(r.Header["Authorization"]) > 1 {
		return badBearer
	}
	if x.grant, err = g.Book.Check(bearer); err != nil {
		return badBearer
	}
	return nil
}

// knowsHost stops DNS rebinding, where a page reaches this server under a name
// of its own site.
func (g *guard) knowsHost(r *http.Request) bool {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if addr, err := netip.ParseAddr(name); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if addr.IsLoopback() || addr == local.AddrPort().Addr().Unmap() {
			return true
		}
	}
	return name == "localhost" || g.AllowHost != nil && g.AllowHost(name)
}

// serve leaves in x a response that may be sent, or refuses.
func (g *guard) serve(x *exchange, w http.ResponseWriter, r *http.Request) *refusal {
	if refused := g.check(x); refused != nil {
		return refused
	}
	if r.Method != http.MethodPost {
		return notPost
	}
	body, refused := g.readBody(w, r)
	if refused != nil {
		return refused
	}

	inner := r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	inner.Body = io.NopCloser(bytes.NewReader(body))
	g.sdk.ServeHTTP(&x.response, inner) // returns once the handler has

	if x.method == methodCancelled {
		g.cancelCall(x.grant, body)
	}
	if x.refused != nil {
		return x.refused
	}
	return g.check(x)
}

func (g *guard) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	if r.ContentLength > g.MaxBody {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, g.MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, cutBody
	}
	// Left in place, a deadline would cancel a long call.
	conn := http.NewResponseController(w)
	_, _ = conn.SetReadDeadline(time.Time{}), conn.SetWriteDeadline(time.Time{})
	// MCP has dropped batches, and one status cannot answer for several calls.
	if !bytes.HasPrefix(bytes.TrimLeft(body, " \t\r\n"), []byte("{")) {
		return nil, notOne
	}
	return body, nil
}

// A heldResponse keeps the status and the body until the last check has passed.
// No handler can set a header.
type heldResponse struct {
	w      http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (h *heldResponse) Header() http.Header         { return h.w.Header() }
func (h *heldResponse) WriteHeader(status int)      { h.status = cmp.Or(h.status, status) }
func (h *heldResponse) Write(p []byte) (int, error) { return h.body.Write(p) }

func (h *heldResponse) send() {
	h.Header().Set("Cache-Control", "no-store")
	h.Header().Set("Content-Length", strconv.Itoa(h.body.Len()))
	h.w.WriteHeader(cmp.Or(h.status, http.StatusOK))
	_, _ = h.body.WriteTo(h.w)                  // nobody is left to tell
	_ = http.NewResponseController(h.w).Flush() // while a death can still cut it off
}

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
	attrs := []slog.Attr{slog.String("outcome", outcome)}
	if x.grant != nil {
		attrs = append(attrs, slog.String("grant", x.grant.String()))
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
	g.Logger.LogAttrs(ctx, level, "mcp request", attrs...)
}
