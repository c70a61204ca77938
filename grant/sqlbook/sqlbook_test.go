package sqlbook_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/dev/pipetest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

func count(t testing.TB, source, from string) (n int) {
	t.Helper()
	must.Succeed(t, teamtest.Raw(t, source).QueryRow(`SELECT count(*) FROM `+from).Scan(&n))
	return n
}

type brokenListener struct{ pipetest.Listener }

func (brokenListener) Accept() (net.Conn, error) { return nil, errors.New("the socket is gone") }

func TestAReplicaThatStopsRevokesNothing(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		ctx, source := t.Context(), database(t)
		db := open(t, source)
		book := bookOn(t, db.Grants(), 0)
		g, bearer := mint(t, book, "reader")
		watched := g.Context()

		server := controlproto.Server{Session: controlproto.NewSessionID(), Grants: book}
		if err := server.Serve(ctx, brokenListener{make(pipetest.Listener)}); err == nil {
			t.Fatal("the server did not fail")
		}
		book.Close()
		must.Be(t, context.Cause(watched), grant.ErrClosed)
		must.Succeed(t, g.Check(ctx)) // a call that is finishing still gets its result
		_, _, err := book.Mint(ctx, controlproto.Grant{Scopes: controlproto.Observe})
		must.Be(t, err, grant.ErrClosed)
		must.Succeed(t, db.Close())

		must.Succeed(t, must.Err(bookOn(t, open(t, source).Grants(), 0).Authenticate(ctx, bearer)))
	})
}

func TestADatabaseThatCannotAnswerEndsNoGrant(t *testing.T) {
	ctx, db := t.Context(), open(t, teamtest.SQLite(t))
	book := bookOn(t, db.Grants(), 0)
	g, bearer := mint(t, book, "reader")
	must.Succeed(t, db.Close())
	_, _, mintErr := book.MintRole(ctx, "reader", controlproto.Label{}, controlproto.TTL{})
	for i, err := range []error{
		mintErr, g.Check(ctx), book.Revoke(ctx, g.ID()), book.RevokeAll(ctx), must.Err(book.List(ctx)),
		must.Err(book.Authenticate(ctx, bearer)), must.Err(book.Grant(ctx, g.ID())),
		must.Err(book.Identify(ctx, token("ann", "reader"))),
	} {
		if !errors.Is(err, grant.ErrUnavailable) || errors.Is(err, grant.ErrUnknown) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	must.Be(t, must.Err(book.Authenticate(ctx, must.Get(controlproto.ParseBearer("ey.a.token")))), grant.ErrUnknown)
}

func TestADatabaseThatHangsGivesAnError(t *testing.T) {
	longtest.Skip(t)
	ctx, source := t.Context(), pgtest.URL(t)
	g, _ := mint(t, bookOn(t, open(t, source).Grants(), 0), "reader")
	lock := must.Get(teamtest.Raw(t, source).Begin())
	must.Get(lock.Exec(`LOCK TABLE grantwire_book_grants`))
	must.Be(t, g.Check(ctx), grant.ErrUnavailable)
	must.Succeed(t, lock.Rollback())
	must.Succeed(t, g.Check(ctx))
}

func TestReplicasThatStartTogetherShareAnIDAndNonces(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		var replicas [3]*sqlbook.DB
		var wg sync.WaitGroup
		for i := range replicas {
			wg.Go(func() { replicas[i] = open(t, source) })
		}
		wg.Wait()
		id := replicas[0].ID()
		if id == "" || replicas[1].ID() != id || replicas[2].ID() != id || open(t, database(t)).ID() == id {
			t.Errorf("the ID %q is not this database's alone", id)
		}
		now := envelope.UnixTime(time.Now().Unix())
		claim := envelope.Claim{Address: envelope.NewAddress(0, 1), Time: now, Now: now}
		must.Succeed(t, replicas[0].Nonces().Spend(t.Context(), claim))
		must.Be(t, replicas[1].Nonces().Spend(t.Context(), claim), envelope.ErrReplay)
	})
}

func TestADeployChangesRoles(t *testing.T) {
	ctx, store := t.Context(), open(t, teamtest.SQLite(t)).Grants()
	before := grant.NewBook(grant.Config{Roles: roles, MaxScopes: controlproto.Control, Store: store, Logger: quiet})
	_, reader := mint(t, before, "reader")
	_, editor := mint(t, before, "editor")
	_, control := mint(t, before, "control")

	after := grant.NewBook(grant.Config{Roles: policy.Roles{"reader": {}}, Store: store})
	must.Succeed(t, must.Err(after.Authenticate(ctx, reader)))
	must.Be(t, must.Err(after.Authenticate(ctx, editor)), grant.ErrUnknown)
	must.Be(t, must.Err(after.Authenticate(ctx, editor)), grant.ErrUnknownRole)
	if role := must.Get(after.Authenticate(ctx, control)).RoleName(); role != "observe" {
		t.Errorf("with a lower MaxScopes, the grant is %s", role)
	}
	if _, _, err := after.MintTeam(ctx, must.Get(grant.ParseRequester("ann")), controlproto.TTL{}); err == nil {
		t.Error("a team grant was stored, and would be read back as the owner's")
	}
}

func TestNoBearerIsStoredOrLogged(t *testing.T) {
	var log strings.Builder
	source := teamtest.SQLite(t)
	book := grant.NewBook(grant.Config{
		Roles: roles, Store: open(t, source).Grants(), Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	g, bearer := mint(t, book, "reader")
	ann := must.Get(book.Identify(t.Context(), token("ann", "editor")))
	must.Get(book.Identify(t.Context(), token("ann", "editor")))
	must.Succeed(t, errors.Join(book.Revoke(t.Context(), g.ID()), book.RevokeAll(t.Context())))

	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	for i, want := range []string{
		`"grant minted" grant=` + g.String() + ` role=reader label="Agent 007 é"`,
		`"grant minted" grant=` + ann.String() + ` role=editor label=user:ann`,
		`"grant revoked" grant=` + g.String(), `"all grants revoked"`,
	} {
		if len(lines) != 4 || !strings.Contains(lines[i], want) {
			t.Fatalf("the log lacks %s:\n%s", want, &log)
		}
	}
	stored := string(must.Get(os.ReadFile(source))) + string(must.Get(os.ReadFile(source+"-wal")))
	if !strings.Contains(stored, g.String()) || leaktest.Shows(stored+log.String(), []byte(bearer.Reveal()[3:])) {
		t.Error("want the grant's id in the files, and not its bearer")
	}
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		book := bookOn(t, open(t, source).Grants(), 0)
		g, _ := mint(t, book, "reader")
		must.Get(teamtest.Raw(t, source).Exec(`INSERT INTO grantwire_book_migrations VALUES (99)`))
		must.Be(t, must.Err(sqlbook.Open(t.Context(), source)), sqlbook.ErrNewerRelease)
		must.Succeed(t, g.Check(t.Context()))
	})
}

func TestABadSourceIsRefused(t *testing.T) {
	closed := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	must.Succeed(t, closed.Close())
	dir := filepath.Dir(teamtest.SQLite(t))
	t.Chdir(dir)
	notes := strings.Repeat("some notes\n", 100)
	must.Succeed(t, os.WriteFile("notes.txt", []byte(notes), 0o600))
	for source, want := range map[string]string{
		"":                "path is empty",
		dir:               "is a directory",
		"missing/book.db": "the directory of",
		"notes.txt":       "not a database",

		"mysql://ann:hunter2@127.0.0.1/db":                         "a URL like postgres://",
		"postgres://ann:hunter2@127.0.0.1:port/db":                 "a URL like postgres://",
		"postgres:/ann:hunter2@127.0.0.1/db":                       "a URL like postgres://",
		fmt.Sprintf("postgres://ann:hunter2@%s/db", closed.Addr()): "connect",
	} {
		_, err := sqlbook.Open(t.Context(), source)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
	if len(must.Get(os.ReadDir("."))) != 1 || string(must.Get(os.ReadFile("notes.txt"))) != notes {
		t.Error("a refusal changed the directory")
	}
}

func TestThePasswordIsNotPrinted(t *testing.T) {
	const password = "correct-horse-battery"
	source := pgtest.URL(t)
	if strings.Contains(strings.TrimPrefix(source[:strings.Index(source, "@")+1], "postgres:"), ":") {
		t.Skip("the test's server needs its own password")
	}
	db := open(t, strings.Replace(source, "@", ":"+password+"@", 1))
	leaktest.Check(t, db, []byte(password))
	leaktest.Check(t, grant.Config{Store: db.Grants()}, []byte(password))
	leaktest.Check(t, approvals.Config{Store: db.Requests()}, []byte(password))
}

func TestADatabaseIsSharedWithTheAccountService(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		for _, bookFirst := range []bool{true, false} {
			source := database(t)
			if bookFirst {
				open(t, source)
			}
			teamtest.Open(t, source)
			g, _ := mint(t, bookOn(t, open(t, source).Grants(), 0), "reader")
			teamtest.Open(t, source)
			must.Succeed(t, g.Check(t.Context()))
		}
	})
}

func TestOldRowsArePruned(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		synctest.Test(t, func(t *testing.T) {
			db := open(t, source)
			book := bookOn(t, db.Grants(), 0)
			expired, _ := mint(t, book, "editor")
			revoked, _ := mint(t, book, "reader")
			must.Succeed(t, book.Revoke(t.Context(), revoked.ID()))
			addRequests(t, source, 1200)
			time.Sleep(26 * time.Hour)
			mint(t, book, "reader")
			mint(t, book, "reader")
			must.Be(t, must.Err(db.Grants().ByID(t.Context(), expired.ID())), grant.ErrUnknown)
			must.Succeed(t, must.Err(db.Grants().ByID(t.Context(), revoked.ID())))
			must.Be(t, expired.Check(t.Context()), grant.ErrExpired)

			must.Succeed(t, db.Requests().Prune(t.Context(), time.Time{}, time.Now()))
			if n := count(t, source, `grantwire_book_requests WHERE result IS NULL`); n != 1200 {
				t.Errorf("%d results were dropped", n)
			}
			must.Succeed(t, db.Requests().Prune(t.Context(), time.Now(), time.Time{}))
			if n := count(t, source, `grantwire_book_requests`); n != 0 {
				t.Errorf("%d requests are left", n)
			}
		})
	})
}

// Both a list that fits one page but no reply, and one of several pages, reach the client whole.
func TestAnyReplicaListsEveryGrant(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		ctx, source, l := t.Context(), database(t), make(pipetest.Listener)
		book := bookOn(t, open(t, source).Grants(), 0)
		server := &controlproto.Server{
			Session: controlproto.NewSessionID(), Grants: bookOn(t, open(t, source).Grants(), 0),
		}
		go server.Serve(ctx, l) //nolint:errcheck // the calls below fail if it does
		client := controlproto.Client{Dial: l.Dial}

		revoked, _ := mint(t, book, "reader")
		must.Succeed(t, client.Revoke(ctx, revoked.ID()))
		live := 0
		for _, more := range []int{9, 291, 1700, 1} {
			addGrants(t, source, more)
			live += more
			list, ids := must.Get(client.List(ctx)), map[controlproto.GrantID]bool{}
			for _, g := range list {
				ids[g.ID] = g.Live
			}
			if len(list) != live+1 || len(ids) != live+1 || list[live].ID != revoked.ID() || !list[live-1].Live {
				t.Errorf("of %d grants, %d were listed", live+1, len(list))
			}
		}
	})
}
