package team_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// An unattended owner has no Confirm, and is in team red with a teammate.
type unattended struct {
	*rig
	t            *testing.T
	source, file string
	owner        *team.Client
}

var (
	theOwner = team.MemberAt(envelope.NewAddress(1, 0xa1))
	theMate  = team.MemberAt(envelope.NewAddress(1, 0xb2))
	stranger = team.MemberAt(envelope.NewAddress(1, 0xc3))
)

func newUnattended(t *testing.T) unattended {
	u := unattended{t: t, source: teamtest.SQLite(t), file: filepath.Join(t.TempDir(), "known")}
	u.rig = newRig(t, u.source, accounts.Limits{})
	must.Succeed(t, errors.Join(u.add("red", theOwner), u.add("red", theMate)))
	u.owner = must.Get(team.NewClient(team.ClientConfig{
		URL: u.URL, Member: theOwner, Signer: u.signer(theOwner), KnownMembers: u.file,
		Identity: roundTripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Member", asMember(theOwner).Get("Member"))
			return u.Client().Transport.RoundTrip(req)
		}),
	}))
	return u
}

// withHost runs a new session, for the named team if there is one, while do runs.
func (u unattended) withHost(name team.Name, do func(controlproto.SessionID) error) error {
	session, book := u.owner.NewSessionID(), grant.NewBook(grant.Config{})
	defer book.Close()
	host := must.Get(team.NewHost(team.HostConfig{
		Owner: u.owner, Session: session, Team: name, Book: book, Logger: quiet,
	}))
	must.Succeed(u.t, host.Sync(background))
	ctx, stop := context.WithCancel(background)
	done := make(chan struct{})
	go func() { host.Run(ctx); close(done) }()
	defer func() { stop(); <-done }()
	return do(session)
}

func (u unattended) allow(name team.Name, accept ...team.Member) error {
	var keys []team.Teammate
	for _, m := range accept {
		keys = append(keys, team.Teammate{Member: m, Key: u.signer(m).PublicKey()})
	}
	return u.withHost(name, func(session controlproto.SessionID) error {
		seen := must.Get(u.owner.Consent(background, session))
		return must.Err(u.owner.Allow(background, session, seen.Version, keys...))
	})
}

func (u unattended) sql(statement string, args ...any) error {
	return must.Err(teamtest.Raw(u.t, u.source).Exec(statement, args...))
}

func TestAfterTheFirstListANewMemberNeedsAYes(t *testing.T) {
	const deleteRow = `DELETE FROM grantwire_members WHERE member = $1`
	for name, c := range map[string]struct {
		team   team.Name
		member team.Member
		change func(unattended) error
	}{
		"added": {"", stranger, func(u unattended) error { return u.add("red", stranger) }},
		"added to a team that the service has renamed": {"", stranger, func(u unattended) error {
			err := errors.Join(u.add("red", stranger), u.sql(`UPDATE grantwire_members SET team = 'pink'`))
			return errors.Join(err, u.sql(deleteRow, theMate.String()))
		}},
		"known from another team": {"red", stranger, func(u unattended) error {
			return errors.Join(u.add("blue", theOwner), u.add("blue", stranger), u.allow("blue"),
				u.add("red", stranger))
		}},
		"removed while no host ran": {"", theMate, func(u unattended) error {
			return errors.Join(u.store.RemoveMember(background, "red", theMate, u.now()), u.add("red", theMate))
		}},
		"removed while access was off, and restored from a backup": {"", theMate, func(u unattended) error {
			err := u.withHost("", func(session controlproto.SessionID) error {
				err := u.store.RemoveMember(background, "red", theMate, u.now())
				return errors.Join(err, must.Err(u.owner.Consent(background, session))) // queues behind the removal
			})
			_ = u.sql(`DELETE FROM grantwire_removals`)
			return errors.Join(err, u.add("red", theMate))
		}},
		"missing from one list": {"", theMate, func(u unattended) error {
			return errors.Join(u.sql(deleteRow, theMate.String()), u.allow(""), u.add("red", theMate))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUnattended(t)
			must.Succeed(t, errors.Join(u.allow(c.team), u.allow(c.team), c.change(u)))
			for range 2 { // a refusal must not make them known
				err := u.allow(c.team)
				if !errors.Is(err, team.ErrUnconfirmed) || !strings.Contains(err.Error(), c.member.String()) {
					t.Fatalf("got %v", err)
				}
			}
			must.Succeed(t, errors.Join(u.allow(c.team, c.member), u.allow(c.team)))
		})
	}
}

func TestAListOfOnlyTheOwnerIsTheFirst(t *testing.T) {
	u := newUnattended(t)
	must.Succeed(t, errors.Join(u.store.RemoveMember(background, "red", theMate, u.now()), u.allow(""),
		u.add("red", stranger)))
	must.Be(t, u.allow(""), team.ErrUnconfirmed)
}

func TestAnAddressInLowerCaseIsTheSameMember(t *testing.T) {
	u := newUnattended(t)
	line := u.signer(theMate).PublicKey().String() + ` "` + strings.ToLower(theMate.String()) + `"`
	for _, key := range []envelope.PublicKey{u.signer(theMate).PublicKey(), newSigner().PublicKey()} {
		must.Succeed(t, os.WriteFile(u.file, []byte(line), 0o600))
		must.Succeed(t, u.sql(`UPDATE grantwire_members SET public_key = $1 WHERE member = $2`,
			key.String(), theMate.String()))
		err := u.allow("")
		changed := key != u.signer(theMate).PublicKey()
		if errors.As(err, new(*team.KeyChangedError)) != changed || !changed && err != nil {
			t.Errorf("with changed=%v: %v", changed, err)
		}
	}
}

func TestASessionIDMustBeBoundToItsOwner(t *testing.T) {
	u, session := newUnattended(t), controlproto.NewSessionID()
	_, err := team.NewHost(team.HostConfig{Owner: u.owner, Session: session, Book: grant.NewBook(grant.Config{})})
	if err == nil || !strings.Contains(err.Error(), "NewSessionID") {
		t.Errorf("a host got %v", err)
	}
	if status, _ := u.do(asMember(theOwner), "PUT", "/api/cli/sessions/"+session.String(), "{}"); status != 403 {
		t.Errorf("the service answered %d", status)
	}
	if _, err := u.owner.Ask(t.Context(), session, seal.V2); err == nil || !strings.Contains(err.Error(), "not bound") {
		t.Errorf("a teammate got %v", err)
	}
}
