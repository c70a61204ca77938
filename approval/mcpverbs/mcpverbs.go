// Package mcpverbs declares the control verbs for roles and approvals, which a host
// serves and "grantwire mcp" calls.
package mcpverbs

import (
	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict"
)

// MaxListed is the most requests that [Pending] lists.
const MaxListed = 1024

// The verbs.
var (
	// GrantRole mints a grant for a role or a preset.
	GrantRole = controlproto.DefineVerb("mcp grant-role", roleGrant, minted)

	// Pending lists the digests of the requests that wait, oldest first.
	Pending = controlproto.DefineVerb("mcp pending", strict.Empty, digests)

	// Show returns the request whose digest starts with these hex digits.
	Show = controlproto.DefineVerb("mcp show", prefix, request)

	// Decide delivers a decision.
	Decide = controlproto.DefineVerb("mcp decide", decided, strict.Empty)
)

// A RoleGrant asks for a grant. Role and TTL say how much; Label never does.
type RoleGrant struct {
	Role  string
	Label controlproto.Label
	TTL   controlproto.TTL
}

// Minted is a new grant.
type Minted struct {
	ID     controlproto.GrantID
	Bearer controlproto.Bearer
}

// Decided is a decision, and the digest of its request in hex.
type Decided struct {
	Digest string
	approval.Decision
}

func itself[T any](value *T) *T { return value }

var (
	roleGrant = strict.Define("role-grant-v1",
		strict.Required("role", func(g *RoleGrant) *string { return &g.Role }, strict.Text(1, 64)),
		strict.Required("label", func(g *RoleGrant) *controlproto.Label { return &g.Label },
			strict.Parsed(strict.Text(0, 256), controlproto.ParseLabel, func(l controlproto.Label) string { return string(l.Text()) })),
		strict.Required("ttl", func(g *RoleGrant) *controlproto.TTL { return &g.TTL },
			strict.Parsed(strict.Text(1, 19), controlproto.ParseTTL, controlproto.TTL.String)),
	)
	minted = strict.Define("minted-v1",
		strict.Required("id", func(m *Minted) *controlproto.GrantID { return &m.ID },
			strict.Parsed(strict.Text(22, 22), controlproto.ParseGrantID, controlproto.GrantID.String)),
		strict.Required("bearer", func(m *Minted) *controlproto.Bearer { return &m.Bearer },
			strict.Parsed(strict.Text(1, 8192), controlproto.ParseBearer, controlproto.Bearer.Reveal)),
	)
	digests = strict.Define("pending-v1", strict.Required("digests", itself[[]string], strict.List(0, MaxListed, strict.Text(64, 64))))
	prefix  = strict.Define("show-v1", strict.Required("digest", itself[string], strict.Text(12, 64)))
	request = strict.Define("shown-v1", strict.Required("request", itself[[]byte], strict.Bytes(1, 3*approval.MaxJSON)))
	decided = strict.Define("decided-v1",
		strict.Required("digest", func(d *Decided) *string { return &d.Digest }, strict.Text(64, 64)),
		strict.Required("approved", func(d *Decided) *bool { return &d.Approved }, strict.Bool()),
		strict.Required("envelope", func(d *Decided) *string { return &d.Envelope }, strict.Text(1, 256)),
		strict.Required("signature", func(d *Decided) *string { return &d.Signature }, strict.Text(1, 128)),
	)
)
