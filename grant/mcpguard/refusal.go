package mcpguard

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
)

// A refusal is an HTTP error. Nothing in it comes from a request or a tool.
type refusal struct {
	status    int
	outcome   string // for the log
	message   string
	challenge string // the parameters of WWW-Authenticate
	cause     error  // for the log
}

var (
	badHost   = &refusal{status: http.StatusForbidden, outcome: "bad-host", message: "this server does not go by that host name"}
	badOrigin = &refusal{status: http.StatusForbidden, outcome: "bad-origin", message: "pages of that origin may not call this server"}
	noBearer  = &refusal{status: http.StatusUnauthorized, outcome: "no-bearer", message: "send a grant's bearer as Authorization: Bearer"}
	badBearer = &refusal{
		status: http.StatusUnauthorized, outcome: "bad-bearer", challenge: `error="invalid_token"`,
		message: "the grant is unknown, expired or revoked; ask for a new one",
	}
	noConsent = &refusal{status: http.StatusForbidden, outcome: "no-consent", message: "the session's owner does not allow this team grant"}
	notPost   = &refusal{status: http.StatusMethodNotAllowed, outcome: "bad-request", message: "this server takes POST only"}
	notOne    = &refusal{
		status: http.StatusBadRequest, outcome: "bad-request",
		message: "the body must be one JSON-RPC message, not a batch, in valid Unicode and with no key twice",
	}
	cutBody  = &refusal{status: http.StatusRequestTimeout, outcome: "bad-request", message: "the body did not arrive whole and in time"}
	tooLarge = &refusal{status: http.StatusRequestEntityTooLarge, outcome: "too-large", message: "the body is too large"}
	tooMany  = &refusal{status: http.StatusTooManyRequests, outcome: "too-many", message: "this grant has too many calls in flight"}
)

func lacksScope(scope controlproto.Scope) *refusal {
	return &refusal{
		status: http.StatusForbidden, outcome: "lacks-scope",
		challenge: fmt.Sprintf(`error="insufficient_scope", scope="%s"`, scope),
		message:   fmt.Sprintf("the grant lacks the scope %s", scope),
	}
}

func unavailable(cause error) *refusal {
	return &refusal{
		status: http.StatusServiceUnavailable, outcome: "unavailable", cause: cause,
		message: "the owner's consent cannot be checked now; try again",
	}
}

func (g *guard) refuse(w http.ResponseWriter, r *refusal) {
	if r.status == http.StatusUnauthorized || r.challenge != "" {
		params := []string{`Bearer realm="mcp"`}
		if r.challenge != "" {
			params = append(params, r.challenge)
		}
		if g.ResourceMetadata != "" {
			params = append(params, fmt.Sprintf("resource_metadata=%q", g.ResourceMetadata))
		}
		w.Header().Set("WWW-Authenticate", strings.Join(params, ", "))
	}
	switch r.status {
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, r.message, r.status)
}
