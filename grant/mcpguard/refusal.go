package mcpguard

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
)

// A refusal is an HTTP error. Nothing in it comes from a tool.
type refusal struct {
	status    int
	outcome   string // for the log
	message   string
	challenge string // the parameters of WWW-Authenticate
	ofGrant   bool   // it holds for every message of the grant
	cause     error  // for the log
}

func (r *refusal) Error() string { return r.message }

var (
	badHost   = &refusal{status: http.StatusForbidden, outcome: "bad-host", message: "this server does not go by that host name"}
	badOrigin = &refusal{status: http.StatusForbidden, outcome: "bad-origin", message: "pages of that origin may not call this server"}
	noBearer  = &refusal{status: http.StatusUnauthorized, outcome: "no-bearer", message: "send a grant's bearer as Authorization: Bearer"}
	badBearer = &refusal{
		status: http.StatusUnauthorized, outcome: "bad-bearer", challenge: `error="invalid_token"`, ofGrant: true,
		message: "the grant is unknown, expired or revoked; ask for a new one",
	}
	noConsent = &refusal{status: http.StatusForbidden, outcome: "no-consent", ofGrant: true, message: "the session's owner does not allow this team grant"}
	noSession = &refusal{status: http.StatusNotFound, outcome: "no-session", message: "this grant has no such session; initialize a new one"}
	badMethod = &refusal{status: http.StatusMethodNotAllowed, outcome: "bad-request", message: "this server takes POST, and GET or DELETE in a session"}
	cutBody   = &refusal{status: http.StatusRequestTimeout, outcome: "bad-request", message: "the body did not arrive whole and in time"}
	hungUp    = &refusal{status: http.StatusRequestTimeout, outcome: "disconnected", message: "the request was cancelled"}

	hasListener   = &refusal{status: http.StatusConflict, outcome: "bad-request", message: "this session has a stream open already"}
	notJSON       = &refusal{status: http.StatusUnsupportedMediaType, outcome: "bad-request", message: "Content-Type must be " + jsonType}
	notAcceptable = &refusal{
		status: http.StatusNotAcceptable, outcome: "bad-request",
		message: "Accept must have " + jsonType + ", or " + streamType + " for notifications",
	}
)

// grantEnded looks like badBearer to the client, and tells the log why.
func grantEnded(cause error) *refusal {
	r := *badBearer
	if r.outcome = "revoked"; errors.Is(cause, grant.ErrExpired) {
		r.outcome = "expired"
	}
	return &r
}

func badRequest(message string) *refusal {
	return &refusal{status: http.StatusBadRequest, outcome: "bad-request", message: message}
}

func tooLarge(limit int64) *refusal {
	return &refusal{status: http.StatusRequestEntityTooLarge, outcome: "too-large", message: fmt.Sprintf("the body is over the limit of %d bytes", limit)}
}

func tooMany(what, setting string, limit int) *refusal {
	return &refusal{status: http.StatusTooManyRequests, outcome: "too-many", message: fmt.Sprintf("this grant has too many %s (%s is %d)", what, setting, limit)}
}

func lacksScope(scope controlproto.Scope) *refusal {
	return &refusal{
		status: http.StatusForbidden, outcome: "lacks-scope",
		challenge: fmt.Sprintf(`error="insufficient_scope", scope="%s"`, scope),
		message:   fmt.Sprintf("the grant lacks the scope %s", scope),
	}
}

func unavailable(cause error) *refusal {
	return &refusal{
		status: http.StatusServiceUnavailable, outcome: "unavailable", cause: cause, ofGrant: true,
		message: "the owner's consent cannot be checked now; try again",
	}
}

// response is the refusal in JSON-RPC. It fails one call, where plain text would
// end the Go SDK client's session.
func (r *refusal) response(id jsontext.Value) []byte {
	return marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: r.message}})
}

func (g *guard) refuse(x *exchange, r *refusal) {
	deadline := time.Now().Add(ioTimeout)
	if x.enter(working); r != cutBody { // net/http will drain what is left of the body
		_ = x.conn().SetReadDeadline(deadline)
	}
	_ = x.conn().SetWriteDeadline(deadline)
	if x.streaming() {
		if x.message.ID != nil {
			_ = x.writeEvent(r.response(x.message.ID)) // nobody is left to tell
		}
		return
	}
	header := x.w.Header()
	header.Del(sessionHeader)
	if r.status == http.StatusUnauthorized || r.challenge != "" {
		params := []string{`Bearer realm="mcp"`}
		if r.challenge != "" {
			params = append(params, r.challenge)
		}
		if g.ResourceMetadata != "" {
			params = append(params, fmt.Sprintf("resource_metadata=%q", g.ResourceMetadata))
		}
		header.Set("WWW-Authenticate", strings.Join(params, ", "))
	}
	switch r.status {
	case http.StatusMethodNotAllowed:
		header.Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	if x.holder == nil || r.status == http.StatusUnauthorized || r == noSession { // the client's session is over
		x.write(reply{r.status, []byte(r.message + "\n")}, "text/plain; charset=utf-8")
	} else {
		x.write(reply{status: r.status, body: r.response(x.message.ID)}, jsonType)
	}
}
