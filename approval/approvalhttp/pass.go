// Package approvalhttp lets approvers read and decide requests from anywhere.
// [NewHandler] serves an [approval.Host], and [NewClient] is one at the other end,
// as "grantwire mcp" uses it. Only an approver's key can read a call, and every
// approver can read them all.
//
// # Protocol
//
// A key in an agent or in hardware may ask its owner about each signature, and a
// client polls. So the client makes a temporary key, which never leaves its memory,
// and the approver's key signs one pass for it. The pass is the signed strict message
// "approver-pass-v1", with the temporary key, the URL, and an expiry within 12 hours.
//
// Each request is a POST to that URL, with the pass in the header Grantwire-Pass. The
// temporary key signs it with package signedhttp, for the audience
// "approvers.grantwire.invalid", and so it is accepted once. The body is the strict
// message "approvals-v1", as on the control socket. A pass cannot decide anything:
// each decision has a signature of the approver's own key.
//
// The handler keeps nothing but spent nonces, so any replica takes any request.
// Replies are neither signed nor sealed. A URL must therefore be https, or http on
// loopback, and both ends refuse any other.
package approvalhttp

import (
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

const (
	passHeader = "Grantwire-Pass"

	// The pass says which service is meant, so all share an audience. None has this name.
	audience envelope.Audience = "approvers.grantwire.invalid"

	passLifetime    = 8 * time.Hour // a working day
	maxPassLifetime = 12 * time.Hour
)

type pass struct {
	key     envelope.PublicKey
	url     string
	expires time.Time
}

var passMessage = strict.Define("approver-pass-v1",
	strict.Required("key", func(p *pass) *envelope.PublicKey { return &p.key },
		strict.Parsed(strict.Text(44, 44), envelope.ParsePublicKey, envelope.PublicKey.String)),
	strict.Required("url", func(p *pass) *string { return &p.url }, strict.Text(1, 2048)),
	strict.Required("expires", func(p *pass) *time.Time { return &p.expires }, strict.Time()),
)
