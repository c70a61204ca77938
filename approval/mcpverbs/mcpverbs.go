// Package mcpverbs declares the control verbs for roles and approvals, which a host
// serves and "grantwire mcp" calls.
package mcpverbs

import (
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict"
)

// GrantRole mints a grant for a role or a preset.
var GrantRole = controlproto.DefineVerb("mcp grant-role", roleGrant, minted)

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

var (
	roleGrant = strict.Define("role-grant-v1",
		strict.Required("role", func(g *RoleGrant) *string { return &g.Role }, strict.Text(1, 64)),
		strict.Required("label", func(g *RoleGrant) *controlproto.Label { return &g.Label },
			strict.Parsed(strict.Text(0, 256), controlproto.ParseLabel, labelText)),
		strict.Required("ttl", func(g *RoleGrant) *controlproto.TTL { return &g.TTL },
			strict.Parsed(strict.Text(1, 19), controlproto.ParseTTL, controlproto.TTL.String)),
	)
	minted = strict.Define("minted-v1",
		strict.Required("id", func(m *Minted) *controlproto.GrantID { return &m.ID },
			strict.Parsed(strict.Text(22, 22), controlproto.ParseGrantID, controlproto.GrantID.String)),
		strict.Required("bearer", func(m *Minted) *controlproto.Bearer { return &m.Bearer },
			strict.Parsed(strict.Text(1, 8192), controlproto.ParseBearer, controlproto.Bearer.Reveal)),
	)
)

func labelText(l controlproto.Label) string { return string(l.Text()) }
