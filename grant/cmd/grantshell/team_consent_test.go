//go:build linux || darwin

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
)

// A sharing is a service, a host that has its own --socket, and two members.
type sharing struct {
	*hostRig
	service     *serviceRig
	owner, mate person
	session     string
}

func newSharing(t *testing.T, db string) sharing {
	s := sharing{service: startService(t, db), owner: newPerson(t, db, 1), mate: newPerson(t, db, 2)}
	s.hostRig = startRig(t, slices.Concat(s.owner.args(s.service, "--allow-input"), plainBash)...)
	s.session = s.Session.String()
	return s
}

func (s sharing) allow(flags ...string) []string {
	return s.owner.args(s.service, "permissions", append(flags, "--mcp-team-access=true", s.session)...)
}

func (s sharing) ask(p person) []string { return p.args(s.service, "team", s.session) }

func (s sharing) grant() (bearer string) {
	mustRun(s.t, s.allow()...)
	bearer = mustRun(s.t, s.ask(s.mate)...)
	s.want(bearer, "shell_screen", "{}", 200)
	return bearer
}

func (s sharing) refused(args []string, says string) {
	s.t.Helper()
	if stdout, stderr, code := run(args...); code != 1 || stdout != "" || !strings.Contains(stderr, says) {
		s.t.Fatalf("%v: exit %d, %q, %q; want %q", args, code, stdout, stderr, says)
	}
}

// askUntil asks while the host has yet to reach a service that was restarted.
func (s sharing) askUntil(says ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(says), func() bool {
		stdout, stderr, _ := run(s.ask(s.mate)...)
		if stdout != "" {
			s.t.Fatal("the teammate got a bearer")
		}
		return slices.ContainsFunc(says, func(text string) bool { return strings.Contains(stderr, text) })
	})
}

// backUp returns what restores the database as it is now, and restarts the service.
func (s sharing) backUp() (restore func()) {
	db, file := s.service.db, filepath.Join(s.t.TempDir(), "backup")
	if sqldb.IsURL(db) {
		must.Succeed(s.t, exec.Command("pg_dump", "--clean", "--file", file, db).Run()) //nolint:gosec // the test's own server
	} else {
		raw := teamtest.Raw(s.t, db)
		_, err := raw.Exec(`VACUUM INTO $1`, file)
		must.Succeed(s.t, err)
		must.Succeed(s.t, raw.Close())
	}
	return func() {
		s.service.stop(os.Kill)
		if sqldb.IsURL(db) {
			must.Succeed(s.t, exec.Command("psql", "--set", "ON_ERROR_STOP=1", "--file", file, db).Run()) //nolint:gosec // the test's own server
		} else {
			data, err := os.ReadFile(file)
			must.Succeed(s.t, err)
			_, _ = os.Remove(db+"-wal"), os.Remove(db+"-shm")
			must.Succeed(s.t, os.WriteFile(db, data, 0o600))
		}
		s.service.start()
	}
}

func TestOffNeedsNoService(t *testing.T) {
	t.Parallel()
	s := newSharing(t, teamtest.SQLite(t))
	for _, target := range []string{s.session, s.Socket} {
		bearer := s.grant()
		s.service.stop(os.Kill)
		got := mustRun(t, "permissions", target)
		if !strings.Contains(got, s.mate.address.String()+"  "+s.mate.signer.PublicKey().String()) {
			t.Errorf("it shows %q", got)
		}
		mustRun(t, "permissions", "--mcp-team-access=false", target)
		s.want(bearer, "shell_screen", "{}", 401)
		s.service.start()
		s.askUntil("is off")
		s.want(bearer, "shell_screen", "{}", 401)
	}

	bearer := s.grant()
	teamtest.RefuseWrites(t, s.service.db)
	resp, err := s.web.Get(s.service.URL + "/healthz")
	must.Succeed(t, err)
	if resp.Body.Close(); resp.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("/healthz gives %d with a full disk", resp.StatusCode)
	}
	mustRun(t, s.owner.args(s.service, "permissions", "--mcp-team-access=false", s.session)...)
	s.want(bearer, "shell_screen", "{}", 401)
}

func TestARestoredBackupRevivesNothing(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		t.Parallel()
		s := newSharing(t, database(t))
		bearer, restore := s.grant(), s.backUp()
		_, err := s.owner.client(s.service, s.service.web).Withdraw(t.Context(), s.Session) // as from another machine
		must.Succeed(t, err)
		restore()
		s.want(bearer, "shell_screen", "{}", 401)
		s.askUntil("is off")

		bearer, restore = s.grant(), s.backUp()
		mustRun(t, "member", "remove", "--db", s.service.db, s.mate.address.String())
		restore()
		s.want(bearer, "shell_screen", "{}", 401)
		s.askUntil("does not cover you")
		s.refused(s.allow(), "was removed")
	})
}

// The impostor is the real service, on a database that names its own key as the
// teammate's and that says yes to everything.
func TestAnImpostorGetsNoGrant(t *testing.T) {
	t.Parallel()
	s := newSharing(t, teamtest.SQLite(t))
	s.grant()
	impostor := newPerson(t, "", 2)
	_, err := teamtest.Raw(t, s.service.db).Exec(`UPDATE grantwire_members SET public_key = $1 WHERE member = $2`,
		impostor.signer.PublicKey().String(), impostor.address.String())
	must.Succeed(t, err)
	s.refused(s.ask(impostor), "does not cover you")
	s.refused(s.allow(), "--accept-key "+impostor.address.String())
	s.refused(s.allow("--accept-key", impostor.address.String()+"="+s.mate.keyPath), "has changed")
	s.refused(s.ask(impostor), "does not cover you")

	extra := newPerson(t, s.service.db, 3)
	mustRun(t, s.allow("--member", s.mate.address.String()+"="+s.mate.keyPath)...)
	s.refused(s.ask(extra), "does not cover you")
	s.refused(s.ask(impostor), "does not cover you")

	// Had it been the teammate's new key, the owner would accept it. That is no yes to anyone else.
	accept := []string{"--accept-key", impostor.address.String() + "=" + impostor.keyPath}
	s.refused(s.allow(accept...), "--accept-key "+extra.address.String())
	mustRun(t, s.allow(append(accept, "--accept-key", extra.address.String()+"="+extra.keyPath)...)...)
	s.want(mustRun(t, s.ask(impostor)...), "shell_screen", "{}", 200)
}

func TestAScriptTakesOnlyTheFirstList(t *testing.T) {
	t.Parallel()
	s := newSharing(t, teamtest.SQLite(t))
	var shown struct {
		Members []struct{ Member string }
		New     []string `json:"new_members"`
	}
	must.Succeed(t, json.Unmarshal([]byte(mustRun(t, s.allow("--json")...)), &shown))
	if len(shown.Members) != 2 || !slices.Equal(shown.New, []string{s.mate.address.String()}) {
		t.Errorf("it shows %+v", shown)
	}
	stranger := newPerson(t, s.service.db, 3)
	s.refused(s.allow(), stranger.signer.PublicKey().String()+"  (new)")
	s.refused(s.ask(stranger), "does not cover you")
	mustRun(t, s.allow("--accept-key", stranger.address.String()+"="+stranger.keyPath)...)
	mustRun(t, s.ask(stranger)...)

	mustRun(t, "permissions", "--mcp-team-access=false", s.session)
	mustRun(t, "member", "remove", "--db", s.service.db, s.mate.address.String())
	mustRun(t, "member", "add", "--db", s.service.db, s.mate.address.String(), s.mate.keyPath)
	s.refused(s.allow(), "was removed")
}

func TestTheOwnerConfirmsNewMembers(t *testing.T) {
	t.Parallel()
	s := newSharing(t, teamtest.SQLite(t))
	for _, answer := range []string{"", "no", "yes"} {
		cmd := selfCommand(s.allow()...)
		tty, err := pty.Start(cmd)
		must.Succeed(t, err)
		shown, _ := bufio.NewReader(tty).ReadString('?')
		if !strings.Contains(shown, s.mate.signer.PublicKey().String()+"  (new)") {
			t.Errorf("it shows %q", shown)
		}
		s.refused(s.ask(s.mate), "is off")
		fmt.Fprintln(tty, answer)
		_, _ = io.Copy(io.Discard, tty)
		if err := errors.Join(cmd.Wait(), tty.Close()); (err == nil) != (answer == "yes") {
			t.Fatalf("%q: %v", answer, err)
		}
	}
	mustRun(t, s.ask(s.mate)...)

	const respell = `UPDATE grantwire_members SET member = member || ' ' WHERE member = $1`
	_, err := teamtest.Raw(t, s.service.db).Exec(respell, s.mate.address.String())
	must.Succeed(t, err)
	s.refused(s.allow(), "not an address")
}

// How a wait ends must not tell whether its pattern matched later output.
func TestParkedWaitsEndAlike(t *testing.T) {
	for name, end := range map[string]func(sharing){
		"withdrawal": func(s sharing) { mustRun(s.t, "permissions", "--mcp-team-access=false", s.session) },
		"removal, before the host hears of it": func(s sharing) {
			_, err := teamtest.Raw(s.t, s.service.db).Exec(`DELETE FROM grantwire_members WHERE member = $1`,
				s.mate.address.String())
			must.Succeed(s.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSharing(t, teamtest.SQLite(t))
			bearer, own := s.grant(), s.mint(controlproto.Control)
			ends := make([]rigResult, 6)
			var waits sync.WaitGroup
			for i := range ends {
				waits.Go(func() { ends[i] = s.call(bearer, "shell_wait", fmt.Sprintf(`{"pattern":"secret%d"}`, 40+i)) })
			}
			time.Sleep(time.Second) // a wait that has not begun by then must end alike too
			end(s)
			s.want(own, "shell_send", rigLine("echo secret$((6*7))"), 200)
			s.await(own, "secret42")
			time.Sleep(500 * time.Millisecond)
			mustRun(t, "permissions", "--mcp-team-access=false", s.session)
			waits.Wait()
			for i, got := range ends {
				if got.Code != ends[0].Code || got.Body != ends[0].Body || strings.Contains(got.Body, "secret") {
					t.Errorf("wait %d ended with %d %s, and wait 0 with %d %s",
						i, got.Code, got.Body, ends[0].Code, ends[0].Body)
				}
			}
		})
	}
}
