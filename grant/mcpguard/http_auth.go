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

var errBadBearer = refuse(badBearer, noGrantText)

// authenticate finds the request's grant.
func (x *exchange) authenticate() *refusal {
	t, r := x.transport, x.r
	if !t.knowsHost(r) {
		return refuse(badHost, "this server does not go by that host name")
	}
	if !t.knowsOrigin(r) {
		return refuse(badOrigin, "pages of that origin may not call this server")
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refuse(noBearer, "send a grant's bearer as Authorization: Bearer")
	}
	if x.bearer = strings.TrimLeft(token, " "); x.bearer == "" || len(r.Header["Authorization"]) > 1 {
		return errBadBearer
	}

	err := grant.ErrUnknown
	if bearer, malformed := controlproto.ParseBearer(x.bearer); malformed == nil {
		x.request.grant, err = t.guard.config.Book.Authenticate(r.Context(), bearer)
	}
	_, known := errors.AsType[*grant.EndedError](err)
	if !known && errors.Is(err, grant.ErrUnknown) && t.signIn != nil {
		x.request.grant, x.token, err = t.signIn.authenticate(t.guard.config.Book, x.bearer, r)
	}

	if ended, ok := errors.AsType[*grant.EndedError](err); ok {
		x.endedID = ended.ID
	} else if errors.Is(err, grant.ErrUnknown) {
		return errBadBearer
	}
	return grantRefusal(err)
}

// knowsHost stops DNS rebinding, where a page reaches this server under a name
// of its own site.
func (t *transport) knowsHost(r *http.Request) bool {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if addr, err := netip.ParseAddr(name); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if addr.IsLoopback() || addr == local.AddrPort().Addr().Unmap() {
			return true
		}
	}
	if name == "localhost" || t.signIn != nil && strings.EqualFold(name, t.signIn.metadataURL.Hostname()) {
		return true
	}
	allow := t.guard.config.AllowHost
	return allow != nil && allow(name)
}

func (t *transport) knowsOrigin(r *http.Request) bool {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return !slices.ContainsFunc(r.Header["Origin"], func(origin string) bool {
		return origin != scheme+r.Host && !slices.Contains(t.guard.config.Origins, origin)
	})
}
