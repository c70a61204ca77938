package grant

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pipetest"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestGrantRoleVerb(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l := t.Context(), make(pipetest.Listener)
		b := NewBook(Config{Roles: policy.Roles{"reader": {}}})
		defer b.Close()
		server := &controlproto.Server{
			Session: controlproto.NewSessionID(), Verbs: b.Verbs(), Logger: slog.New(slog.DiscardHandler),
		}
		go server.Serve(ctx, l) //nolint:errcheck // the calls below fail if it does
		client, reader := controlproto.Client{Dial: l.Dial}, mcpverbs.RoleGrant{Role: "reader"}

		minted := must.Get(mcpverbs.GrantRole.Call(ctx, client, reader))
		if g := must.Get(b.Authenticate(t.Context(), minted.Bearer)); g.ID() != minted.ID || g.RoleName() != "reader" {
			t.Errorf("got %v, for the role %s", g, g.RoleName())
		}
		_, err := mcpverbs.GrantRole.Call(ctx, client, mcpverbs.RoleGrant{Role: "editor"})
		if err == nil || !strings.Contains(err.Error(), "this host has reader") {
			t.Errorf("an unknown role gave %v", err)
		}

		conn := must.Get(l.Dial(ctx))
		must.Get(conn.Write(must.Get(mcpverbs.GrantRole.Encode(reader))))
		conn.Close()
		synctest.Wait()
		if list := must.Get(b.List(ctx)); len(list) != 2 || !list[0].Live || !list[1].Revoked {
			t.Errorf("only the undelivered grant should be revoked: %+v", list)
		}
	})
}
