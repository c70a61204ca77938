// Package teamapi holds what the account service and its clients send each
// other. docs/teams.md lists the routes.
package teamapi

import (
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/seal"
)

// The routes. All but LiveCheck follow Sessions and a session's id.
const (
	Sessions   = "/api/cli/sessions/"
	Automation = "/automation"
	Team       = "/mcp/team"
	Requests   = "/mcp/team-requests"
	Grant      = "/grant"
	RevokeAck  = "/revoke-ack"
	LiveCheck  = "/api/internal/mcp/team-authorized"
)

// Millis is a time in Unix milliseconds.
type Millis int64

// At returns t in milliseconds.
func At(t time.Time) Millis { return Millis(t.UnixMilli()) }

// Time is the inverse of [At].
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)) }

// Status is how far a request has come.
type Status string

// The statuses that a teammate is told.
const (
	Pending Status = "pending"
	Issued  Status = "issued"
)

// Action is what a host is to do about a request.
type Action string

// The actions.
const (
	Issue  Action = "issue"
	Revoke Action = "revoke"
)

// The bodies. Each pair is a request and its reply.
type (
	Open struct {
		Team string `json:"team,omitzero"`
	}
	Opened struct {
		Token string `json:"token"`
		Team  string `json:"team"`
	}

	SetConsent struct {
		On      *bool  `json:"mcpTeamAccess"`
		Version *int64 `json:"version,omitzero"`
	}
	Consent struct {
		On      *bool  `json:"mcpTeamAccess"`
		Version int64  `json:"version"`
		Team    string `json:"team"`
	}

	Ask struct {
		Key    seal.PublicKey       `json:"recipientPublicKey"`
		Scopes []controlproto.Scope `json:"scopes,omitzero"`
	}
	Asked struct {
		Request   string `json:"requestId"`
		ExpiresAt Millis `json:"expiresAt"`
	}

	Fetched struct {
		Status    Status               `json:"status"`
		Grant     controlproto.GrantID `json:"grantId,omitzero"`
		ExpiresAt Millis               `json:"expiresAt,omitzero"`
		Sealed    bool                 `json:"sealedToRecipient,omitzero"`
		Delivery  seal.Delivery        `json:"bearer,omitzero"`
	}

	Polled struct {
		Issues      []Task `json:"issues"`
		Revocations []Task `json:"revocations"`
	}
	Task struct {
		Request   string               `json:"requestId"`
		Requester grant.Requester      `json:"requesterUid"`
		Action    Action               `json:"action"`
		Grant     controlproto.GrantID `json:"grantId,omitzero"`
		ExpiresAt Millis               `json:"expiresAt,omitzero"`
	}

	Report struct {
		Grant     controlproto.GrantID `json:"grantId"`
		ExpiresAt Millis               `json:"expiresAt"`
		Bearer    string               `json:"bearer"`
	}

	Answer struct {
		Authorized bool `json:"authorized"`
	}

	Empty struct{}

	Failure struct {
		Code    string `json:"error"`
		Message string `json:"message"`
	}
)

// Binding is what a request's bearer is sealed under.
func Binding(session controlproto.SessionID, requester grant.Requester, request string) seal.Team {
	return seal.Team{Session: session.String(), Requester: string(requester.Text()), Request: request}
}
