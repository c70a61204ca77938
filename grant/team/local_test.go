//go:build linux || darwin

package team_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

func TestLocalNeedsNoService(t *testing.T) {
	r := newRig(t, teamtest.SQLite(t), accounts.Limits{})
	h, ctx := newHosting(t, r), t.Context()
	defer h.book.Close()
	request := must.Get(h.mate.Ask(ctx, h.id, seal.V2))
	must.Succeed(t, h.Sync(ctx))
	got := must.Get(request.Wait(ctx, nil))

	dir := must.Get(os.MkdirTemp("/tmp", "team")) // short enough for a socket
	defer os.RemoveAll(dir)
	socket := must.Get(controlproto.Listen(filepath.Join(dir, "s")))
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = (&controlproto.Server{Session: h.id, Verbs: h.Verbs(), Logger: quiet}).Serve(ctx, socket) })

	client := controlproto.NewClient(filepath.Join(dir, "s"))
	if _, err := (team.Local{Socket: client, Owner: h.people[1]}).Withdraw(ctx); err == nil {
		t.Error("another member's host withdrew")
	}
	before := must.Get(team.Local{Socket: client, Owner: h.people[0]}.Consent(ctx))
	if !before.On || len(before.Members) != 3 || before.Team != h.name || before.Session != h.id {
		t.Errorf("it shows %+v", before)
	}
	after := must.Get(team.Local{Socket: client}.Withdraw(ctx))
	if after.On || after.Members != nil || after.Version != before.Version+1 || h.book.Live(got.ID) {
		t.Errorf("it left %+v", after)
	}
	must.Succeed(t, h.Sync(ctx))
	if _, err := h.mate.Ask(ctx, h.id, seal.V2); !errors.Is(err, team.ErrNoConsent) {
		t.Errorf("the service was not told: %v", err)
	}
}
