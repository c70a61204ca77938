// Package teamapi holds what the account service and its clients send each
// other. docs/teams.md lists the routes. Signatures and signed messages are
// opaque here: the service only relays them, and package team reads them.
package teamapi

import (
	"math"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

// The routes. All but LiveCheck follow Sessions and a session's id.
const (
	Sessions  = "/api/cli/sessions/"
	Members   = "/members"
	Commands  = "/commands"
	Consent   = "/consent"
	Poll      = "/poll"
	Team      = "/mcp/team"
	Requests  = "/mcp/team-requests"
	Delivery  = "/delivery"
	RevokeAck = "/revoke-ack"
	LiveCheck = "/api/internal/mcp/team-authorized"

	// Wait is the query parameter that makes a call a long poll.
	Wait = "wait"
)

const (
	// MaxBody bounds a request's body, and a reply is at most twice that.
	MaxBody = 1 << 20

	maxSignature = 512
	maxSigned    = MaxBody / 2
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

// Action is what a command asks of a host.
type Action string

// The actions. The owner signs the first three, and the service sends Remove.
const (
	Show     Action = "show"
	Allow    Action = "allow"
	Withdraw Action = "withdraw"
	Remove   Action = "remove"
)

// The bodies of requests.
type (
	Open struct{ Team string }

	Send struct {
		Action Action
		Signed string
	}

	Answer struct {
		On     bool
		Signed string
	}

	Ask struct {
		Request   string
		Key       seal.PublicKey
		Signature string
	}

	Report struct {
		Grant     controlproto.GrantID
		ExpiresAt Millis
		Delivery  seal.Delivery
		Signature string
	}

	Ack struct{ Refusal string }
)

// The types of fields that both bodies and signed messages have.
var (
	OwnerAction = strict.Enum(Show, Allow, Withdraw)
	Name        = strict.Text(1, 64)
	Time        = strict.Int[Millis](0, math.MaxInt64)
	SessionID   = strict.Parsed(Name, controlproto.ParseSessionID, controlproto.SessionID.String)
	GrantID     = strict.Parsed(Name, controlproto.ParseGrantID, controlproto.GrantID.String)
	RequestKey  = strict.Parsed(strict.Text(1, 2048), seal.ParsePublicKey, seal.PublicKey.String)
	Sealed      = strict.Parsed(strict.Text(1, seal.MaxDelivery),
		func(s string) (seal.Delivery, error) { return seal.ParseDelivery([]byte(s)) }, seal.Delivery.String)
)

// The declarations of the bodies.
var (
	OpenBody = strict.Define("open", strict.Optional("team", func(b *Open) *string { return &b.Team }, Name))

	SendBody = strict.Define("send",
		strict.Required("action", func(b *Send) *Action { return &b.Action }, OwnerAction),
		strict.Required("signed", func(b *Send) *string { return &b.Signed }, strict.Text(1, maxSigned)))

	AnswerBody = strict.Define("answer",
		strict.Required("mcpTeamAccess", func(b *Answer) *bool { return &b.On }, strict.Bool()),
		strict.Optional("signed", func(b *Answer) *string { return &b.Signed }, strict.Text(1, maxSigned)))

	AskBody = strict.Define("ask",
		strict.Required("requestId", func(b *Ask) *string { return &b.Request }, Name),
		strict.Required("recipientPublicKey", func(b *Ask) *seal.PublicKey { return &b.Key }, RequestKey),
		strict.Required("signature", func(b *Ask) *string { return &b.Signature }, strict.Text(1, maxSignature)))

	ReportBody = strict.Define("report",
		strict.Required("grantId", func(b *Report) *controlproto.GrantID { return &b.Grant }, GrantID),
		strict.Required("expiresAt", func(b *Report) *Millis { return &b.ExpiresAt }, Time),
		strict.Required("delivery", func(b *Report) *seal.Delivery { return &b.Delivery }, Sealed),
		strict.Required("signature", func(b *Report) *string { return &b.Signature }, strict.Text(1, maxSignature)))

	AckBody = strict.Define("ack",
		strict.Optional("refusal", func(b *Ack) *string { return &b.Refusal },
			strict.Enum("no-consent", "not-covered", "bad-signature", "full")))
)

// The replies.
type (
	Opened struct {
		Token string `json:"token"`
		Team  string `json:"team"`
	}

	Listed struct {
		Members []Member `json:"members"`
	}
	Member struct {
		ID       grant.Requester    `json:"member"`
		Key      envelope.PublicKey `json:"publicKey"`
		Removals uint32             `json:"removals,omitzero"`
	}

	Answered struct {
		Signed string `json:"signed"`
	}

	Asked struct {
		ExpiresAt Millis `json:"expiresAt"`
	}

	Fetched struct {
		Status    Status               `json:"status"`
		Grant     controlproto.GrantID `json:"grantId,omitzero"`
		ExpiresAt Millis               `json:"expiresAt,omitzero"`
		Delivery  seal.Delivery        `json:"delivery,omitzero"`
		Signature string               `json:"signature,omitzero"`
	}

	Polled struct {
		On          bool     `json:"mcpTeamAccess"`
		Command     *Command `json:"command,omitzero"`
		Requests    []Task   `json:"requests"`
		Revocations []string `json:"revocations"`
	}
	Command struct {
		ID     string `json:"commandId"`
		Action Action `json:"action"`
		Body   string `json:"body"` // what the owner signed, or the member to remove
	}
	Task struct {
		Request   string          `json:"requestId"`
		Requester grant.Requester `json:"requesterUid"`
		Key       seal.PublicKey  `json:"recipientPublicKey"`
		Signature string          `json:"signature"`
	}

	Authorized struct {
		Authorized bool `json:"authorized"`
	}

	Empty struct{}

	Failure struct {
		Code    string `json:"error"`
		Message string `json:"message"`
	}
)
