//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/seal"
)

func TestTeamGrants(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		t.Parallel()
		for _, postQuantum := range []bool{false, true} {
			t.Run(fmt.Sprint("post-quantum=", postQuantum), func(t *testing.T) {
				t.Parallel()
				teamStory(t, database(t), postQuantum)
			})
		}
	})
	t.Run("PgBouncer", func(t *testing.T) { t.Parallel(); teamStory(t, teamtest.PgBouncer(t), false) })
}

func teamStory(t *testing.T, db string, postQuantum bool) {
	s := startService(t, db)
	owner, mate := newPerson(t, db, 1), newPerson(t, db, 2)
	h := startRig(t, slices.Concat(owner.args(s, "--allow-input"), plainBash)...)
	session, own := h.Session.String(), h.mint(controlproto.Control)
	ask := mate.args(s, "team", fmt.Sprint("--post-quantum=", postQuantum), session)
	consent := func(on string) { mustRun(t, owner.args(s, "permissions", "--mcp-team-access", on, session)...) }
	h.want(own, "shell_send", rigLine("echo early$((6*7))"), 200)
	h.await(own, "early42")

	for want, args := range map[string][]string{
		"is off": ask, "another member's": mate.args(s, "permissions", "--mcp-team-access=true", session),
	} {
		if stdout, stderr, code := run(args...); code != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Fatalf("exit %d, %q, %q", code, stdout, stderr)
		}
	}
	consent("true")
	bearer := mustRun(t, ask...)
	_, stderr, code := run(mate.args(s, "permissions", "--mcp-team-access=false", session)...)
	if code != 1 || !strings.Contains(stderr, "another member's") {
		t.Errorf("a teammate's withdrawal: exit %d, %q", code, stderr)
	}
	if got := h.want(bearer, "shell_screen", "{}", 200); !strings.Contains(got.Text, "early42") {
		t.Errorf("the screen is %q", got.Text)
	}
	h.want(bearer, "shell_send", rigLine("echo no"), 403)
	var version string
	must.Succeed(t, teamtest.Raw(t, db).QueryRow(`SELECT recipient_key FROM grantwire_requests`).Scan(&version))
	if strings.HasPrefix(version, "xwing.") != postQuantum {
		t.Errorf("the key is %.10s", version)
	}

	waited := make(chan rigResult)
	go func() { waited <- h.call(bearer, "shell_wait", `{"pattern":"late42"}`) }()
	time.Sleep(time.Second) // if the wait has not begun by then, it must be refused all the same
	consent("false")
	h.want(own, "shell_send", rigLine("echo late$((6*7))"), 200)
	if got := <-waited; got.Code != 403 && got.Code != 401 || strings.Contains(got.Body, "late") {
		t.Errorf("the wait gave %d %s", got.Code, got.Body)
	}
	h.want(bearer, "shell_screen", "{}", 401)
	consent("true")
	fresh := mustRun(t, ask...)
	h.want(bearer, "shell_screen", "{}", 401)

	if code := s.stop(syscall.SIGTERM); code != 0 {
		t.Errorf("the service exited with %d", code)
	}
	h.want(fresh, "shell_screen", "{}", 503)
	h.want(own, "shell_screen", "{}", 200)
	h.want(h.mint(controlproto.Observe), "shell_screen", "{}", 200)
	s.start()
	h.want(fresh, "shell_screen", "{}", 200)
	mustRun(t, "member", "remove", "--db", db, mate.address.String())
	h.want(fresh, "shell_screen", "{}", 401)

	must.Succeed(t, h.control.Stop(t.Context()))
	h.exit()
	if _, stderr, code := run(owner.args(s, "permissions", session)...); code != 1 ||
		!strings.Contains(stderr, "no such session") {
		t.Errorf("once the host has ended: exit %d, %q", code, stderr)
	}
}

func TestHostJoinsOnceTheServiceIsUp(t *testing.T) {
	t.Parallel()
	db := teamtest.SQLite(t)
	s, owner := startService(t, db), newPerson(t, db, 1)
	_, stderr, code := run(newPerson(t, "", 9).args(s, "host", "true")...)
	if code != 1 || !strings.Contains(stderr, "is a member") {
		t.Errorf("a non-member's host: exit %d, %q", code, stderr)
	}
	withdraw := newPerson(t, "", 1).args(s, "permissions", "--mcp-team-access=false",
		controlproto.NewSessionID().String())
	for _, cause := range []string{"is a member", "unavailable"} {
		_, stderr, code := run(withdraw...)
		if code != 1 || !strings.Contains(stderr, cause) || !strings.Contains(stderr, "may still be on") {
			t.Errorf("a withdrawal that failed: exit %d, %q", code, stderr)
		}
		s.stop(os.Kill)
	}
	h := startRig(t, owner.args(s, "--json", "cat")...)
	h.want(h.mint(controlproto.Observe), "shell_status", "{}", 200)
	s.start()
	eventually(t, "the session is open", func() bool {
		got, err := owner.client(s, s.web).Consent(t.Context(), h.Session)
		return err == nil && !got.On
	})
}

func TestTeamCommands(t *testing.T) {
	t.Parallel()
	db := teamtest.SQLite(t)
	one, two := newPerson(t, db, 1), newPerson(t, "", 2)
	session, nowhere := controlproto.NewSessionID().String(), filepath.Join(t.TempDir(), "typo.db")
	words := strings.NewReplacer(
		"DB", db, "NOWHERE", nowhere, "KEY1", one.keyPath, "KEY2", two.keyPath, "SESSION", session)
	for _, step := range []struct {
		command string
		code    int
		says    string
	}{
		{"member add --db DB 1:0001.0000.0001 KEY1", 0, ""},
		{"member add --db DB --team ops 1:0001.0000.0001 KEY2", 1, "has another key"},
		{"member add --db DB --team ops 000100000002 KEY2", 0, ""},
		{"member list --db DB", 0, "1:0001.0000.0001  " + one.signer.PublicKey().String() + "  default\n"},
		{"member list --db DB --team ops --json", 0, `[{"team":"ops","member":"1:0001.0000.0002","public_key":"`},
		{"member remove --db DB 1:0001.0000.0002", 1, "not in team default"},
		{"member remove --db DB --team ops 1:0001.0000.0002", 0, ""},
		{"member list --db DB --team ops --json", 0, "[]\n"},
		{"member add --db DB --team ops 000100000001 KEY1", 0, ""},
		{"member remove --db DB 000100000001", 0, "still in team ops"},
		{"member list --db NOWHERE", 1, "no such file"},
		{"member add --db NOWHERE 1.2.3.4 KEY1", 2, "ADDRESS"},
		{"member add --db NOWHERE --team a/b 000100000002 KEY1", 2, "--team"},
		{"accounts", 2, "--db"},
		{"accounts --db NOWHERE --listen 0.0.0.0:0 --audience a", 2, "TLS"},
		{"accounts --db NOWHERE --behind-tls-proxy", 2, "--audience"},
		{"team SESSION", 2, "GRANTWIRE_ACCOUNTS"},
		{"team --accounts http://accounts.example --key KEY1 --address 000100000001 SESSION", 2, "https"},
		{"permissions --mcp-team-access=maybe SESSION", 2, "true or false"},
		{"permissions --mcp-team-access=true short", 2, "SESSION"},
		{"permissions --mcp-team-access=false --member 000100000002=KEY2 SESSION", 2, "for everyone"},
		{
			"permissions --mcp-team-access=true --accounts http://127.0.0.1:0 " +
				"--key KEY1 --address 000100000001 --member KEY2 SESSION",
			2, "ADDRESS=KEYFILE",
		},
		{"host --key KEY1 true", 2, "--accounts"},
	} {
		args := strings.Fields(step.command)
		for i := range args {
			args[i] = words.Replace(args[i])
		}
		if stdout, stderr, code := run(args...); code != step.code || !strings.Contains(stdout+stderr, step.says) {
			t.Errorf("%s: exit %d, %q, %q", step.command, code, stdout, stderr)
		}
	}
	if _, err := os.Stat(nowhere); err == nil {
		t.Error("a refused command made a database")
	}
}

// A librarySession is a host without a terminal, with consent on.
type librarySession struct {
	*team.Host
	id    controlproto.SessionID
	book  *grant.Book
	owner *team.Client
}

func newLibrarySession(s *serviceRig, owner person, base http.RoundTripper) librarySession {
	l := librarySession{book: grant.NewBook(grant.Config{}), owner: owner.client(s, base)}
	l.id = l.owner.NewSessionID()
	s.t.Cleanup(l.book.Close)
	var err error
	l.Host, err = team.NewHost(team.HostConfig{
		Owner: l.owner, Session: l.id, Book: l.book, Transport: base, Logger: slog.New(slog.DiscardHandler),
	})
	must.Succeed(s.t, err)
	must.Succeed(s.t, l.Sync(s.t.Context()))
	var running sync.WaitGroup
	running.Go(func() { l.Run(s.t.Context()) })
	s.t.Cleanup(running.Wait)
	must.Succeed(s.t, l.allow(s.t.Context()))
	return l
}

func (l librarySession) allow(ctx context.Context) error {
	seen, err := l.owner.Consent(ctx, l.id)
	if err == nil {
		_, err = l.owner.Allow(ctx, l.id, seen.Version)
	}
	return err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTwoServicesDeliverOnce(t *testing.T) {
	db := pgtest.URL(t)
	services := []*serviceRig{startService(t, db), startService(t, db)}
	var turn, fetches atomic.Int64
	balancer := roundTripper(func(r *http.Request) (*http.Response, error) {
		s := services[turn.Add(1)%2]
		r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			GotFirstResponseByte: func() { fetches.Add(1) },
		}))
		r.URL.Host = strings.TrimPrefix(s.URL, "http://")
		return s.web.RoundTrip(r)
	})
	mate := newPerson(t, db, 2).client(services[0], balancer)
	l := newLibrarySession(services[0], newPerson(t, db, 1), services[0].web)
	requests := int64(200)
	if !longtest.Enabled() {
		requests = 20
	}
	for range requests {
		request, err := mate.Ask(t.Context(), l.id, seal.V2)
		must.Succeed(t, err)
		var delivered atomic.Int32
		var racers sync.WaitGroup
		for range 64 {
			racers.Go(func() {
				if got, err := request.Wait(t.Context(), nil); err == nil && l.book.Live(got.ID) {
					delivered.Add(1)
				} else if !errors.Is(err, team.ErrGone) {
					t.Error(err)
				}
			})
		}
		if racers.Wait(); delivered.Load() != 1 {
			t.Fatalf("delivered %d times", delivered.Load())
		}
		must.Succeed(t, l.book.RevokeAll(t.Context()))
	}
	if fetches.Load() < requests*64 {
		t.Errorf("only %d calls were answered", fetches.Load())
	}
}
