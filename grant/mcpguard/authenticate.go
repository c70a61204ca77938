package mcpguard

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
)

func (g *guard) authenticate(x *exchange) *refusal {
	r := x.r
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
	under, err := g.Book.Check(bearer)
	if ended, ok := errors.AsType[*grant.EndedError](err); ok {
		x.endedID = ended.ID
		return grantEnded(ended.Cause)
	}
	if err != nil {
		return badBearer
	}
	x.holder, x.bearer = g.holderOf(under), bearer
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
