package grant

import (
	"context"

	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
)

// Verbs returns what a control server needs to mint grants for roles.
func (b *Book) Verbs() []controlproto.Handler {
	mint := func(ctx context.Context, ask mcpverbs.RoleGrant) (mcpverbs.Minted, error) {
		g, bearer, err := b.MintRole(ctx, ask.Role, ask.Label, ask.TTL)
		if err != nil {
			return mcpverbs.Minted{}, err
		}
		return mcpverbs.Minted{ID: g.ID(), Bearer: bearer}, nil
	}
	revoke := func(ctx context.Context, lost mcpverbs.Minted) error { return b.Revoke(ctx, lost.ID) }
	return []controlproto.Handler{mcpverbs.GrantRole.HandleWithUndo(mint, revoke)}
}
